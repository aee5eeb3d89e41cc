"""What the next publication should hold: which services to rescore, and how much of a refresh.

Rescoring reads all of a service's ratings. So that an event costs no more as they pile up, a
service in which little has changed is rescored only as a budget allows, the most changed first.
Until then it keeps its score, with its count and time brought up to date.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stream_app.engine.grading.records import Grades, iso_time
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints

# A service with this share of its ratings changed never waits.
_URGENT_SHARE = 1 / 5
# A turn takes about 50 ms. Apart from its ratings, a service costs as much as some more.
_BUDGET_RATINGS, _SERVICE_RATINGS = 300_000, 200
# For one that is larger than the whole budget.
_OVERSIZE_SHARE = 1 / 50
# A refresh is handed on in small parts, so that new ratings never queue behind it.
_PART_SERVICES, _PART_RATINGS = 1_500, 150_000


@dataclass(frozen=True)
class Turn:
    refreshed: Grades
    to_rescore: Flags
    recounted: Grades


class RescoreQueue:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # How many of each service's touches its published score, and its count, take in.
        self._seen = Columns(scored=(np.int64, 0), counted=(np.int64, 0))
        self._refreshed: Grades | None = None
        self._touches: Ints = np.empty(0, np.int64)
        self._handed_on = self._urgent = 0
        # The last records of the services that are large enough to wait.
        self._large = pl.DataFrame()

    @property
    def is_settled(self) -> bool:
        """Whether all of the last refresh has been handed on."""
        return self._handed_on == len(self._touches)

    def add_refresh(self, graded: Grades, touches: Ints, categories: list[int]) -> None:
        self._seen.grow_to(len(self._ledger.services))
        newer = np.isin(self._ledger.services.category, categories)
        newer[graded.asked] = False
        for column in (self._seen["scored"], self._seen["counted"]):
            column[newer] = 0
            column[graded.asked] = np.maximum(column[graded.asked], touches)
        if self._refreshed is None:
            self._large = graded.records.clear()
        self._refreshed, self._touches, self._handed_on = graded, touches, 0

    def put_first(self, services: Ints) -> None:
        """Have these services, of the refresh that was just added, in its first part."""
        if self._refreshed is not None and len(services):
            is_urgent = np.isin(self._refreshed.asked, services)
            order = np.argsort(~is_urgent, kind="stable")
            self._refreshed = replace(self._refreshed, asked=self._refreshed.asked[order])
            self._touches, self._urgent = self._touches[order], int(is_urgent.sum())

    def next_turn(self, fitted: list[int]) -> Turn | None:
        """Only services of the `fitted` categories can be rescored."""
        ledger, seen = self._ledger, self._seen
        seen.grow_to(len(ledger.services))
        is_idle = self.is_settled and np.array_equal(ledger.touches, seen["scored"])
        if self._refreshed is None or is_idle:
            return None
        refreshed = self._next_part(self._refreshed)
        due = (ledger.touches > seen["scored"]) & np.isin(ledger.services.category, fitted)
        large = self._large["service"].to_numpy()
        waits = self._can_wait(large, due[large] & ~np.isin(large, refreshed.asked))
        due[large[waits]] = False
        waits &= ledger.touches[large] > seen["counted"][large]
        if not (due.any() or waits.any() or len(refreshed.asked)):
            return None
        waiting = large[waits]
        recounted = self._large.filter(waits).with_columns(
            ratings=ledger.standing[waiting],
            as_of=iso_time(pl.lit(pl.Series(ledger.newest[waiting]))),
        )
        seen["counted"][waiting] = ledger.touches[waiting]
        seen["counted"][due] = seen["scored"][due] = ledger.touches[due]
        return Turn(refreshed, due, Grades(waiting, recounted))

    def finish(self, turn: Turn, rescored: Grades) -> Grades:
        graded = turn.refreshed.then(rescored)
        large = Grades(graded.asked, graded.records.filter(pl.col("ratings") > 1 / _URGENT_SHARE))
        self._large = Grades(graded.asked, self._large).then(large).records
        return graded.then(turn.recounted)

    def _can_wait(self, services: Ints, due: Flags) -> Flags:
        standing = np.maximum(self._ledger.standing[services], 1)
        changed = (self._ledger.touches[services] - self._seen["scored"][services]) / standing
        cost = standing + _SERVICE_RATINGS
        fits = cost <= _BUDGET_RATINGS
        waits: Flags = due & (changed < np.where(fits, _URGENT_SHARE, _OVERSIZE_SHARE))
        queue = np.flatnonzero(waits & fits)
        queue = queue[np.argsort(-changed[queue])]
        waits[queue[np.cumsum(cost[queue]) <= _BUDGET_RATINGS]] = False
        return waits

    def _next_part(self, refreshed: Grades) -> Grades:
        """Services in it that were touched since the refresh froze become due again."""
        services, touches = refreshed.asked[self._handed_on :], self._touches[self._handed_on :]
        since, standing = self._ledger.touches[services] - touches, self._ledger.standing[services]
        work = np.maximum(standing * (since > 0) / _PART_RATINGS, 1 / _PART_SERVICES)
        # Those that have changed much are about to be rescored anyway.
        work[since > _URGENT_SHARE * standing] = 0
        count = max(1 + int(np.searchsorted(np.cumsum(work), 1)), self._urgent)
        count, self._urgent = min(count, len(services)), 0
        self._handed_on += count
        self._seen["scored"][services[:count]] = touches[:count]
        return refreshed.only(services[:count])
