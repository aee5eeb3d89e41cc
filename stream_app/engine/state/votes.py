"""Derive one vote for each user and service, for the co-association counts.

A single rating is its own vote. Several have their average, rounded to a whole number, since votes
are only compared for equality. Nothing is stored until a user can have several.
"""

from typing import NamedTuple

import numpy as np

from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import PairIndex
from stream_app.engine.tables.table import LatestTable
from workers.arrays import Flags, Floats, Ints

# Sums of whole numbers are the same in any order.
_RESOLUTION = 1e6


class Votes(NamedTuple):
    """These are some users' votes for some services. A score of NaN withdraws a vote."""

    users: Ints
    services: Ints
    scores: Floats


class VoteCounter:
    """This follows a table of ratings, and says which votes each change sets."""

    def __init__(self, ratings: LatestTable) -> None:
        self._ratings = ratings
        self.may_repeat = False
        """Whether a user may have several ratings that count for one service."""
        self._pairs = PairIndex(np.int32)
        # The exclusive or of the scores' bits gives a lone score back exactly.
        self._sums = Columns(count=(np.int32, 0), total=(np.int64, 0), bits=(np.int64, 0))

    def allow_repeats(self) -> None:
        """Call this before the first rating with an id of its own, and before the first merge."""
        if not self.may_repeat:
            self.may_repeat = True
            rows = np.flatnonzero(self._ratings["retracted"] == 0)
            self.count(rows, rows, self._ratings["service_id"][rows], 1)

    def count(self, rows: Ints, standing: Ints, services: Ints, sign: int) -> Votes:
        """Add rows, or take them away. Those that are `standing` count for these `services`."""
        ratings = self._ratings
        if not self.may_repeat:
            return self._of_rows(rows if sign > 0 else rows[:0])
        pairs = self._pairs.intern(ratings["user_id"][standing], services)
        self._sums.grow_to(len(self._pairs))
        scores = ratings["score"][standing]
        np.add.at(self._sums["count"], pairs, np.int32(sign))
        np.add.at(self._sums["total"], pairs, sign * np.rint(scores * _RESOLUTION).astype(np.int64))
        np.bitwise_xor.at(self._sums["bits"], pairs, scores.view(np.int64))
        return self._of_pairs(pairs)

    def for_services(self, wanted: Flags) -> Votes:
        if self.may_repeat:
            return self._of_pairs(np.flatnonzero(wanted[self._pairs.pairs[:, 1]]))
        return self._of_rows(np.flatnonzero(wanted[self._ratings["service_id"]]))

    def _of_rows(self, rows: Ints) -> Votes:
        return Votes(*(self._ratings[name][rows] for name in ("user_id", "service_id", "score")))

    def _of_pairs(self, pairs: Ints) -> Votes:
        count = self._sums["count"][pairs]
        average = self._sums["total"][pairs] / np.where(count, count, np.nan) / _RESOLUTION
        lone = self._sums["bits"][pairs].view(np.float64)
        users, services = self._pairs.pairs[pairs].T
        return Votes(users, services, np.where(count == 1, lone, np.floor(average + 0.5)))
