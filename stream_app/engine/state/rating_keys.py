"""Name each rating by a short hash, so that a `resolution` can list ratings and name no user."""

import json

import numpy as np

from reputed.events import user_hash
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.hashed_ids import hashed
from stream_app.engine.tables.interning import PairIndex
from stream_app.engine.tables.table import LatestTable
from workers.arrays import Ints

_DIGITS = 16


class RatingKeys:
    """This hashes the key of a row of ratings when it is first asked for, and remembers it."""

    def __init__(self, ratings: LatestTable) -> None:
        self._ratings = ratings
        self._rows = PairIndex(np.int32)
        self._known = Columns(key=(np.uint64, 0))

    def of(self, rows: Ints) -> Ints:
        """The rows must be distinct."""
        places = self._rows.intern(rows, rows)
        is_new = places >= len(self._known)
        self._known.grow_to(len(self._rows))
        if is_new.any():
            self._known["key"][places[is_new]] = self._hashes(rows[is_new])
        return self._known["key"][places]

    def spelled(self, rows: Ints) -> list[str]:
        return [f"{key:0{_DIGITS}x}" for key in self.of(rows).tolist()]

    def _hashes(self, rows: Ints) -> Ints:
        users, services, own = (
            self._ratings.values(name, rows) for name in ("user_id", "service_id", "rating_id")
        )
        # An id may be stored as its hash, so its key comes from that hash.
        of_own = iter(hashed(own.drop_nulls()))
        digests = (
            next(of_own) if has_own else user_hash(json.dumps([user, service]))
            for user, service, has_own in zip(users, services, own.is_not_null(), strict=True)
        )
        return np.fromiter((int(digest[-_DIGITS:], 16) for digest in digests), np.uint64)
