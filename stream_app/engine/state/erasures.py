"""Remember who has been erased, by a hash of their id alone."""

import json
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from reputed.events import user_hash
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Flags, Ints

_OPENING = '{"type":"erase_user",'
_PREFIX_DIGITS = 16


@dataclass
class Erasure:
    """These users have left the ledger, but may not yet have left what was made from it."""

    count: int
    """How many hashes there were by then."""
    users: Ints
    changes: dict[int, int] = field(default_factory=dict)
    """By category: results that take in this many changes are free of them."""


class Erasures:
    """This recognises erased users, and lists the erasures that are not yet confirmed."""

    def __init__(self, users: Ids) -> None:
        self._ids = users
        self.hashes: dict[str, None] = {}
        """In order of arrival."""
        self.users = 0
        """How many of the ledger's users have been erased."""
        self.superseded = 0
        """How many stored events an erased user's version has replaced."""
        self.unfinished: list[Erasure] = []
        self._prefixes: set[int] = set()
        self._known = Columns(prefix=(np.uint64, 0), erased=(np.bool_, False))

    @property
    def categories(self) -> set[int]:
        return {category for erasure in self.unfinished for category in erasure.changes}

    def add(self, catalog_events: pl.DataFrame) -> Erasure | None:
        """Take in the erasures among events that have been through `with_hashes`."""
        keys = catalog_events["key"].filter(catalog_events["key"].str.starts_with(_OPENING))
        new = {json.loads(key)["user_hash"] for key in keys}.difference(self.hashes)
        if not new:
            return None
        self._hash_new_users()
        prefixes = np.array(list(map(_prefix, new)), np.uint64)
        self.hashes |= dict.fromkeys(new)
        self._prefixes.update(prefixes.tolist())
        users = self._mark(np.flatnonzero(np.isin(self._known["prefix"], prefixes)))
        self.users += len(users)
        self.unfinished.append(Erasure(len(self.hashes), users))
        return self.unfinished[-1]

    def covers(self, users: Ints) -> Flags:
        """Say which of the users are erased. The code -1, for no user, never is."""
        if not self.hashes or not len(self._ids):
            return np.zeros(len(users), np.bool_)
        self._hash_new_users()
        covered: Flags = self._known["erased"][users] & (users >= 0)
        return covered

    def finish(self, erasure: Erasure) -> None:
        """Forget the users' ids, which were needed until now to take them out of Redis."""
        self._ids.forget(erasure.users)
        self.unfinished = [other for other in self.unfinished if other is not erasure]

    def _hash_new_users(self) -> None:
        """Each id is hashed once, and none until there is an erasure."""
        new = np.arange(len(self._known), len(self._ids))
        if len(new):
            prefixes = [_prefix(user_hash(name)) for name in self._ids.names(new).to_list()]
            self._known.grow_to(len(self._ids))
            self._known["prefix"][new] = np.array(prefixes, np.uint64)
            suspects = new[[prefix in self._prefixes for prefix in prefixes]]
            self._ids.forget(self._mark(suspects))

    def _mark(self, suspects: Ints) -> Ints:
        users: Ints = suspects[[user_hash(n) in self.hashes for n in self._ids.names(suspects)]]
        self._known["erased"][users] = True
        return users


def with_hashes(catalog_events: pl.DataFrame) -> pl.DataFrame:
    """Replace the user's id in each erasure by its hash."""
    keys = catalog_events["key"]
    hashed = {
        key: f'{_OPENING}"user_hash":"{user_hash(json.loads(key)["user_id"])}"}}'
        for key in keys.filter(keys.str.starts_with(f'{_OPENING}"user_id"'))
    }
    return catalog_events.with_columns(pl.col("key", "body").replace(hashed))


def _prefix(digest: str) -> int:
    return int(digest[:_PREFIX_DIGITS], 16)


def users_named(events: pl.DataFrame) -> pl.Series:
    """Return each event's user, or null."""
    return events["key"].str.json_path_match("$.user_id") if "key" in events else events["user_id"]
