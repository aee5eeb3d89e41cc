"""Choose what the next publication holds: which services to rescore, and how much of a refresh.

Rescoring reads all of a service's ratings. So that an event costs no more as they pile up, a
service in which little has changed is rescored only as a budget allows, the most changed first.
Until then it keeps its score, with its count and time brought up to date.
"""

import threading
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from stream_app.engine.grading.records import Grades, iso_time
from stream_app.engine.grading.refresh import Refresh
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints

# A service with this share of its ratings changed never waits.
_URGENT_SHARE = 1 / 5
# A batch of this many ratings takes about 50 ms.
_BUDGET_RATINGS = 300_000
# Apart from its own ratings, a service costs as much as this many.
_SERVICE_RATINGS = 200
# A service that is larger than the whole budget waits until this share has changed.
_OVERSIZE_SHARE = 1 / 50
# A refresh is handed on in small parts, so that new ratings never queue behind it.
_PART_SERVICES = 1_500
_PART_RATINGS = 150_000


@dataclass(eq=False)
class QueuedRefresh:
    """This is a refresh whose results are being handed on, part by part."""

    refresh: Refresh
    services: Ints
    """Those that have not been handed on yet, in the order in which they will be."""
    urgent: int = 0
    """How many of them must be in the next part."""

    def put_first(self, services: Ints) -> None:
        is_urgent = np.isin(self.services, services)
        self.services = self.services[np.argsort(~is_urgent, kind="stable")]
        self.urgent = int(is_urgent.sum())


@dataclass(frozen=True)
class RescoreBatch:
    """This says what one publication is made of."""

    refreshed: list[Grades]
    to_rescore: Flags
    recounted: Grades


class RescoreQueue:
    """This knows how far each service's published results lag behind the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # How many of each service's touches its published score, and its count, take in.
        self._seen = Columns(scored=(np.int64, 0), counted=(np.int64, 0))
        # The last records of the services that have enough ratings to wait.
        self._large: pl.DataFrame | None = None
        self._finishing = threading.Lock()

    def add_refresh(self, refresh: Refresh) -> QueuedRefresh:
        self._seen.grow_to(len(self._ledger.services))
        services = refresh.grades.asked
        # Services that came after the snapshot must be scored again, with the new parameters.
        newer = np.isin(self._ledger.services.category, list(refresh.models))
        newer[services] = False
        for column in (self._seen["scored"], self._seen["counted"]):
            column[newer] = 0
            column[services] = np.maximum(column[services], refresh.scope.touches_of(services))
        if self._large is None:
            self._large = refresh.grades.records.clear()
        return QueuedRefresh(refresh, services)

    def next_batch(self, categories: Flags, refreshes: list[QueuedRefresh]) -> RescoreBatch | None:
        """Take the next part of each refresh, and what is due in these categories, if anything.

        Batches of different categories may be under way at once.
        """
        self._seen.grow_to(len(self._ledger.services))
        touches = self._ledger.dirty.touches
        scored = self._seen["scored"]
        counted = self._seen["counted"]
        refreshed = [self._next_part(queued) for queued in refreshes if len(queued.services)]
        records = self._large
        if records is None or (not refreshed and np.array_equal(touches, scored)):
            return None

        due = (touches > scored) & categories[self._ledger.services.category]
        large = records["service"].to_numpy()
        may_wait = due[large]
        for part in refreshed:
            may_wait &= ~np.isin(large, part.asked)
        waits = self._must_wait(large, may_wait)
        due[large[waits]] = False
        recount = waits & (touches[large] > counted[large])
        if not (due.any() or recount.any() or refreshed):
            return None

        waiting = large[recount]
        totals = self._ledger.totals
        recounted = records.filter(recount).with_columns(
            ratings=totals.ratings[waiting],
            as_of=iso_time(pl.lit(pl.Series(totals.newest[waiting]))),
        )
        counted[waiting] = touches[waiting]
        counted[due] = scored[due] = touches[due]
        return RescoreBatch(refreshed, due, Grades(waiting, recounted))

    def finish(self, batch: RescoreBatch, rescored: Grades) -> Grades:
        """Return the whole publication. Call it before their categories' next batch is taken."""
        assert self._large is not None
        refreshed = batch.refreshed
        if rescored.failures:
            # These have changed since the refresh's snapshot, so Redis may have newer results.
            missed = np.setdiff1d(np.flatnonzero(batch.to_rescore), rescored.asked)
            refreshed = [part.only(np.setdiff1d(part.asked, missed)) for part in refreshed]
        grades = reduce(Grades.then, [*refreshed, rescored])
        large = Grades(grades.asked, grades.records.filter(pl.col("ratings") > 1 / _URGENT_SHARE))
        with self._finishing:
            self._large = Grades(grades.asked, self._large).then(large).records.rechunk()
        return grades.then(batch.recounted)

    def _must_wait(self, services: Ints, may_wait: Flags) -> Flags:
        ratings = np.maximum(self._ledger.totals.ratings[services], 1)
        changed = (self._ledger.dirty.touches[services] - self._seen["scored"][services]) / ratings
        cost = ratings + _SERVICE_RATINGS
        fits = cost <= _BUDGET_RATINGS
        waits: Flags = may_wait & (changed < np.where(fits, _URGENT_SHARE, _OVERSIZE_SHARE))
        queue = np.flatnonzero(waits & fits)
        queue = queue[np.argsort(-changed[queue])]
        waits[queue[np.cumsum(cost[queue]) <= _BUDGET_RATINGS]] = False
        return waits

    def _next_part(self, queued: QueuedRefresh) -> Grades:
        """Services in it that were touched since the snapshot become due again."""
        services = queued.services
        touches = queued.refresh.scope.touches_of(services)
        since = self._ledger.dirty.touches[services] - touches
        ratings = self._ledger.totals.ratings[services]
        work = np.maximum(ratings * (since > 0) / _PART_RATINGS, 1 / _PART_SERVICES)
        # Those that have changed much are about to be rescored anyway.
        work[since > _URGENT_SHARE * ratings] = 0
        count = max(1 + int(np.searchsorted(np.cumsum(work), 1)), queued.urgent)
        queued.services = queued.services[count:]
        queued.urgent = 0
        self._seen["scored"][services[:count]] = touches[:count]
        return queued.refresh.grades.only(services[:count])
