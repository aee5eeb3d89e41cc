"""One partition number of the input topics, from the moment its checkpoint is loaded."""

import asyncio
import logging
import time

import numpy as np
from redis.asyncio import Redis

from stream_app.codec.layouts import RATINGS, Layout
from stream_app.engine.columns import Columns
from stream_app.engine.grader import Grader, Refresh
from stream_app.engine.ledger import Ledger
from stream_app.kafka.faust_driver import Fetch
from stream_app.service.checkpoints import Checkpoints
from stream_app.service.intake import Intake
from stream_app.service.loading import Loading
from stream_app.service.publisher import Publisher
from workers.arrays import Flags
from workers.grading.model import TooLargeError

log = logging.getLogger(__name__)

# A category that has changed by this share has outgrown its parameters, and need not wait.
_OUTGROWN = 0.1
_OUTGROWN_SECONDS = 1.0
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
        self._grader = Grader(ledger, self._settings)
        self._publisher = Publisher(redis, intake, ledger)
        self._loading = Loading()
        self._loads_ending: list[int] = []
        self._last_refresh = Columns(
            at=(np.float64, -np.inf), changes=(np.int64, 0), ratings=(np.int64, 0)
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
            if layout is RATINGS:
                table = self._ledger.tables[layout]
                categories = self._ledger.services.category[table["service_id"][rows]]
                self._loading.observe(categories, table["time"][rows])
        self.offsets[layout.name] = fetch.end
        self.lag[layout.name] = max(0, fetch.high_water - fetch.end)

    async def checkpoint(self) -> None:
        if self.offsets != self._checkpoints.manifest.offsets:
            await self._checkpoints.save(self._ledger, dict(self.offsets), self._intake.confirm)

    async def refresh(self, behind: bool) -> bool:
        """Refresh the categories that are due, and leave the results for `publish`."""
        if self.has_results or self._loads_ending or not (due := self._due(behind)):
            return False
        started, last = time.monotonic(), self._last_refresh
        last["at"][due], last["changes"][due] = started, self._ledger.changes[due]
        stopped = self._loading.has_stopped(len(last))
        ending = [category for category in due if stopped[category] and not behind]
        self._finished = await asyncio.to_thread(self._grader.prepare_refresh(due))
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

    async def publish(self) -> None:
        if refresh := self._finished:
            self._finished = None
            self._to_claim.difference_update(refresh.categories)
            self._adopt(refresh)
            await self._publisher.take_over(refresh, dict(self.offsets), self._is_loading())
        offsets = dict(self.offsets)
        if rescore := self._grader.prepare_rescore():
            graded = await asyncio.to_thread(rescore)
            await self._publisher.publish(graded, offsets, self._is_loading())
        if self._loads_ending and not self.has_results:
            self._loading.end(self._loads_ending)
            self._loads_ending = []
        await self._publisher.beat()
        await self._find_claimable()

    def _is_loading(self) -> Flags:
        return self._loading.is_loading(len(self._ledger.category_names))

    def _due(self, behind: bool) -> list[int]:
        ledger, last, now = self._ledger, self._last_refresh, time.monotonic()
        last.grow_to(len(ledger.category_names))
        changes, age = ledger.changes - last["changes"], now - last["at"]
        due = (changes > 0) & (age >= self._settings.refresh)
        if not behind:
            outgrown = (changes > _OUTGROWN * last["ratings"]) & (age >= _OUTGROWN_SECONDS)
            due |= outgrown | self._loading.has_stopped(len(last))
        rested = np.flatnonzero(due).tolist() if now >= self._rested_at else []
        return sorted(self._to_claim.union(c for c in rested if c in self._publisher.claims))

    def _adopt(self, refresh: Refresh) -> None:
        self._grader.adopt(refresh)
        for category in refresh.categories:
            name = self._ledger.category_names[category]
            self.failures.pop(name, None)
            if error := refresh.failures.get(category):
                self.failures[name] = str(error)
                cause = None if isinstance(error, TooLargeError) else error
                log.error("Cannot refresh category %r: %s", name, error, exc_info=cause)
            else:
                fit = refresh.fits.get(category)
                self._last_refresh["ratings"][category] = fit.ratings if fit else 0

    async def _find_claimable(self) -> None:
        ledger, claims, now = self._ledger, self._publisher.claims, time.monotonic()
        categories = ledger.categories
        if len(claims) + len(self._to_claim) >= len(categories):
            return
        if now < self._next_claim_check and len(categories) == self._categories_checked:
            return
        self._next_claim_check, self._categories_checked = now + _RECLAIM_SECONDS, len(categories)
        self._last_refresh.grow_to(len(ledger.category_names))
        retry = now - self._last_refresh["at"] >= self._settings.refresh
        unclaimed = [
            category
            for category in categories
            if category not in claims
            and category not in self._to_claim
            and (retry[category] or ledger.category_names[category] not in self.failures)
        ]
        self._to_claim.update(await self._publisher.claimable(unclaimed, self.offsets))
