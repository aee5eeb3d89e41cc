"""One partition number of the input topics, from the moment its checkpoint is loaded."""

import asyncio
import logging
import time

import numpy as np
from redis.asyncio import Redis

from stream_app.codec.layouts import CATALOG, Layout
from stream_app.engine.grader import Grader, Refresh
from stream_app.engine.ledger import Ledger
from stream_app.kafka.faust_driver import Fetch
from stream_app.service.checkpoints import Checkpoints
from stream_app.service.counsel import Counsel
from stream_app.service.intake import Intake
from stream_app.service.loading import Loading
from stream_app.service.publisher import Publisher
from stream_app.service.shelf import SharedShelf
from stream_app.service.timers import Timer
from workers.arrays import Flags
from workers.grading.model import TooLargeError

log = logging.getLogger(__name__)

_RECLAIM_SECONDS = 0.5


class Partition:
    def __init__(
        self, checkpoints: Checkpoints, ledger: Ledger, intake: Intake, redis: Redis
    ) -> None:
        self._checkpoints, self._ledger, self._intake = checkpoints, ledger, intake
        self._settings = intake.settings
        self.offsets = dict(checkpoints.manifest.offsets)
        """The next offset to apply, by kind of input."""
        self.lag = dict.fromkeys(self.offsets, 0)
        self.failures: dict[str, str] = {}
        """Why the last refresh of a category failed."""
        self._grader = Grader(
            ledger,
            self._settings,
            shelf=SharedShelf(self._settings.state / self._settings.namespace / "reviews"),
        )
        self._publisher = Publisher(redis, intake, ledger)
        self.counsel = Counsel(ledger, self._settings, self._publisher)
        self._loading = Loading()
        self._loads_ending: list[int] = []
        self._refreshes, self._trainings = (
            Timer(self._settings.refresh),
            Timer(self._settings.retrain_seconds),
        )
        self._to_claim: set[int] = set()
        self._next_claim_check = 0.0
        self._categories_checked = 0
        self._finished: Refresh | None = None
        self._rested_at = 0.0

    async def consume(self, layout: Layout, fetch: Fetch) -> None:
        """Apply a fetch that starts at or before our offset."""
        if fetch.end <= self.offsets[layout.name]:
            return
        events = await self._intake.take(layout, fetch, self.offsets[layout.name])
        if len(events):
            rows = self._ledger.apply(layout, events)
            if layout is not CATALOG:
                table = self._ledger.tables[layout]
                rows = rows[table["retracted"][rows] == 0]
                categories = self._ledger.services.category[table["service_id"][rows]]
                self._loading.observe(categories, table["time"][rows])
        self.offsets[layout.name] = fetch.end
        self.lag[layout.name] = max(0, fetch.high_water - fetch.end)

    async def checkpoint(self) -> None:
        if self.offsets != self._checkpoints.manifest.offsets:
            await self._checkpoints.save(self._ledger, dict(self.offsets), self._intake.confirm)

    async def refresh(self, behind: bool) -> bool:
        """Refresh the categories that are due, and leave the results for `publish`."""
        if self.has_results or self._loads_ending:
            return False
        ledger, started = self._ledger, time.monotonic()
        stopped = self._loading.has_stopped(len(ledger.category_names))
        refit = self.counsel.due(stopped, behind)
        retrain = ledger.profiled & self._trainings.is_due(
            ledger.changes, stopped | ledger.needs_training, behind
        )
        retrain |= refit & ledger.profiled & self._trainings.has_changed(ledger.changes)
        unfitted = self._grader.unfitted() & self._refreshes.has_changed(ledger.changes)
        wanted = (
            refit | retrain | self._refreshes.is_due(ledger.changes, stopped | unfitted, behind)
        )
        rested = np.flatnonzero(wanted).tolist() if started >= self._rested_at else []
        due = sorted(self._to_claim.union(c for c in rested if c in self._publisher.claims))
        if not due:
            return False
        trained = [c for c in due if retrain[c] or c in self._to_claim]
        self._refreshes.restart(due, ledger.changes)
        self._trainings.restart(trained, ledger.changes)
        ledger.needs_training[trained] = False
        ending = [category for category in due if stopped[category] and not behind]
        refitted = [category for category in due if refit[category]]
        self.counsel.expect(refitted)
        refresh = await asyncio.to_thread(self._grader.prepare_refresh(due, trained, refitted))
        self.counsel.learn_from(refresh, refitted)
        self._finished = refresh
        self._loads_ending = ending
        # Refreshes take at most half the time, however short their interval.
        self._rested_at = 2 * time.monotonic() - started
        return True

    @property
    def has_results(self) -> bool:
        return bool(self._finished) or not self._grader.backlog.is_settled

    @property
    def awaits_refresh(self) -> bool:
        """Whether a category needs a refresh before anything of it can be published."""
        return bool(self._to_claim)

    async def publish(self, is_live: bool) -> None:
        """The heartbeat says that grades are current, so it stops when events cannot arrive."""
        if refresh := self._finished:
            self._finished = None
            self._to_claim.difference_update(refresh.categories)
            self._adopt(refresh)
            await self._publisher.take_over(
                refresh, dict(self.offsets), self._is_loading(), self._loads_ending
            )
        offsets = dict(self.offsets)
        if rescore := self._grader.prepare_rescore():
            graded = await asyncio.to_thread(rescore)
            self.counsel.advisor.note(graded)
            await self._publisher.publish(graded, offsets, self._is_loading())
        if self._loads_ending and not self.has_results:
            self._loading.end(self._loads_ending)
            self._loads_ending = []
        if is_live:
            await self._publisher.beat()
        await self._find_claimable()

    async def advise(self, behind: bool) -> bool:
        return await self.counsel.publish(dict(self.offsets), not self.has_results, behind)

    def _is_loading(self) -> Flags:
        return self._loading.is_loading(len(self._ledger.category_names))

    def _adopt(self, refresh: Refresh) -> None:
        self._grader.adopt(refresh)
        for category in refresh.categories:
            name = self._ledger.category_names[category]
            self.failures.pop(name, None)
            if error := refresh.failures.get(category) or refresh.training.failures.get(category):
                self.failures[name] = str(error)
                cause = None if isinstance(error, TooLargeError) else error
                log.error("Cannot refresh category %r: %s", name, error, exc_info=cause)

    async def _find_claimable(self) -> None:
        ledger, claims, now = self._ledger, self._publisher.claims, time.monotonic()
        categories = ledger.categories
        if len(claims) + len(self._to_claim) >= len(categories):
            return
        if now < self._next_claim_check and len(categories) == self._categories_checked:
            return
        self._next_claim_check, self._categories_checked = now + _RECLAIM_SECONDS, len(categories)
        retry = self._refreshes.has_elapsed(len(ledger.category_names))
        unclaimed = [
            category
            for category in categories
            if category not in claims
            and category not in self._to_claim
            and (retry[category] or ledger.category_names[category] not in self.failures)
        ]
        self._to_claim.update(await self._publisher.claimable(unclaimed, self.offsets))
