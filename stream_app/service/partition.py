"""One partition number of the input topics, from the moment its checkpoint is loaded."""

import asyncio
import contextlib
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import takewhile

from redis.asyncio import Redis

from reputed.connections import REDIS_ERRORS
from reputed.errors import ReputedError
from stream_app.codec.layouts import CATALOG, Layout
from stream_app.engine.grading.grader import Grader, Refresh
from stream_app.engine.state.erasures import Erasure
from stream_app.kafka.faust_driver import Fetch
from stream_app.service.jobs.backfill import Backfill
from stream_app.service.jobs.executor import in_background
from stream_app.service.jobs.schedule import Round, Schedule
from stream_app.service.lag import Lag
from stream_app.service.publishing.erasure_receipts import ErasureReceipts
from stream_app.service.publishing.horizon import Horizon
from stream_app.service.publishing.publisher import Publisher
from stream_app.service.publishing.recommendations import Counsel
from stream_app.service.router import Router
from stream_app.service.stored_scales import refuse_scores_off_the_scale
from stream_app.storage.checkpoints import Checkpoints
from stream_app.storage.review_examples import SharedReviewExamples
from stream_app.storage.store import open_store
from workers.arrays import Flags
from workers.grading.model import TooLargeError

log = logging.getLogger(__name__)

_RECLAIM_SECONDS, _SLOW_SECONDS = 0.5, 2
_CLAIMS_PER_CHECK = 1_000


class Partition:
    def __init__(self, number: int, intake: Router, redis: Redis) -> None:
        """This loads the checkpoint, so it belongs on a thread."""
        settings, self._intake = intake.settings, intake
        self.checkpoints = Checkpoints(settings, intake.topology, number)
        self._ledger = ledger = self.checkpoints.load()
        if not settings.has_scale:
            refuse_scores_off_the_scale(ledger, settings)
        self.offsets = dict(self.checkpoints.manifest.offsets)
        """The next offset to apply, by kind of input."""
        self.lag = Lag(self.offsets)
        self.moved_at = self.saved_at = time.monotonic()
        """When it last applied a fetch or had none to apply, and last had a whole checkpoint."""
        self.held_back_since: float | None = None
        """Since when it has been unable to claim a category."""
        self.failures: dict[str, str] = {}
        """Why the last refresh of a category failed."""
        self._shelf = SharedReviewExamples(open_store(settings, "reviews"))
        self._grader = Grader(ledger, settings, shelf=self._shelf)
        self.horizon, self.schedule = Horizon(settings, number), Schedule(ledger, settings)
        self._publisher = Publisher(redis, intake, ledger, self.horizon.is_reached)
        self.counsel = Counsel(ledger, intake, self._publisher, self.schedule.fits)
        self._receipts = ErasureReceipts(ledger.erasures, redis, settings.names.erased(number))
        self._loading = Backfill()
        self._to_claim: dict[int, bool] = {}
        self._next_claim_check = 0.0
        self._categories_checked = 0
        # A round lasts until all of its refresh has been published.
        self._round: Round | None = None
        self._finished: Refresh | None = None
        self._unpublished: Counter[int] = Counter()

    async def consume(self, layout: Layout, fetch: Fetch) -> None:
        """Apply a fetch that starts at or before our offset."""
        if fetch.records.end <= self.offsets[layout.name]:
            return
        events = await self._intake.take(layout, fetch, self.offsets[layout.name])
        if len(events):
            table = self._ledger.tables[layout]
            outdated, rows = table.outdated, self._ledger.apply(layout, events)
            self._intake.meter.outdated[layout.name] += table.outdated - outdated
            if layout is not CATALOG:
                rows = rows[table["retracted"][rows] == 0]
                categories = self._ledger.services.category[table["service_id"][rows]]
                self._loading.observe(categories, table["time"][rows])
            self._intake.meter.applied[layout.name] += len(events)
            stamps = fetch.records.appended
            self._unpublished[int(stamps[len(stamps) // 2])] += len(events)
        self.offsets[layout.name] = fetch.records.end
        self.lag.note(layout.name, fetch.high_water)
        self.moved_at = time.monotonic()

    async def checkpoint(self) -> None:
        started = time.monotonic()
        await self.checkpoints.save(self._ledger, dict(self.offsets), self._intake.confirm)
        await asyncio.to_thread(self._shelf.sync, self._ledger.category_names[1:])
        self.saved_at = started

    async def refresh(self, behind: bool, busy: bool) -> bool:
        """Refresh the categories that are due, and leave the results for `publish`."""
        if self._round or not self._ledger.categories:
            return False
        started, stopped = time.monotonic(), self._loading.has_stopped(len(self._ledger.changes))
        state = stopped, self._grader.unfitted(), self.counsel.fitting()
        plan = self.schedule.next_round(
            self._publisher.ours(), self._to_claim, *state, behind, busy
        )
        if not plan:
            return False
        try:
            job = self._grader.prepare_refresh(plan.categories, plan.trained, plan.refitted)
            # A category that is being claimed has nothing fresh in Redis until this is done.
            refresh = await (asyncio.to_thread if self._to_claim else in_background)(job)
            self.schedule.ran(plan, refresh, took := time.monotonic() - started)
            self.counsel.learn_from(refresh, plan.refitted)
        except Exception as error:  # Its last results stand, and it is tried again.
            self._abandon(plan)
            self._note_failures("refresh", dict.fromkeys(plan.categories, error))
            return False
        if took > _SLOW_SECONDS:
            log.info("Refreshed %d categories in %.1f s", len(plan.categories), took)
        self._round, self._finished = plan, refresh
        if refresh.training.learned:
            await asyncio.to_thread(self._share_examples)
        return True

    def _share_examples(self) -> None:
        # The next checkpoint does this too, and reports any failure.
        with contextlib.suppress(Exception):
            if not self._shelf.is_synced and self.checkpoints.is_ours():
                self._shelf.sync(self._ledger.category_names[1:])

    def _abandon(self, plan: Round) -> None:
        self.schedule.fail(plan)
        self._round = self._finished = None
        for category in plan.categories:
            self._to_claim.pop(category, None)

    @property
    def has_results(self) -> bool:
        return bool(self._finished) or not self._grader.backlog.is_settled

    @property
    def awaiting_refresh(self) -> int:
        """How many categories need a refresh before anything of them can be published."""
        return len(self._to_claim)

    async def publish(self, is_live: bool) -> bool:
        """Take one turn, and say whether there was work. The heartbeat says that grades are
        current, so it stops when events cannot arrive."""
        try:
            return await self._publish(is_live)
        except (*REDIS_ERRORS, ReputedError):
            raise
        except Exception as error:  # What Redis lacks is unknown, so all is claimed afresh.
            affected = {*self._publisher.claims, *(self._round.categories if self._round else ())}
            self._publisher.claims.clear()
            if self._round:
                self._abandon(self._round)
            self._note_failures("publish", dict.fromkeys(affected, error))
            await asyncio.sleep(_RECLAIM_SECONDS)
            return False

    async def _publish(self, is_live: bool) -> bool:
        if self._round and (refresh := self._finished):
            self._finished = None
            for category in refresh.categories:
                self._to_claim.pop(category, None)
            self._adopt(refresh)
            regraded = await self._publisher.take_over(
                refresh, dict(self.offsets), self._is_loading(), self._round.loaded
            )
            self._grader.backlog.put_first(regraded)
        offsets, stamps, self._unpublished = dict(self.offsets), self._unpublished, Counter()
        if rescore := self._grader.prepare_rescore():
            graded = await asyncio.to_thread(rescore)
            # The next refresh makes up for it.
            self.schedule.refreshes.fail(graded.failures)
            self._note_failures("rescore", graded.failures)
            self.counsel.advisor.note(graded)
            await self._publisher.publish(graded, offsets, self._is_loading())
        for stamp, events in stamps.items():
            self._intake.meter.note_delay(time.time() - stamp / 1000, events)
        if self._round and not self.has_results:
            self._loading.end(self._round.loaded)
            self.schedule.finish(self._round)
            self._round = None
        if is_live:
            await self._publisher.beat()
            await self._find_claimable()
        return bool(rescore)

    async def advise(self, behind: bool) -> bool:
        if not (self._ledger.categories or self._ledger.erasures.hashes):
            return False
        busy = await self.counsel.publish(dict(self.offsets), not self.has_results, behind)
        if len(self._publisher.claims) == len(self._ledger.categories) and not self._round:
            for erasure in list(takewhile(self._is_complete, self._ledger.erasures.unfinished)):
                await self._receipts.issue(erasure)
            await self._receipts.restore()
        return busy

    def _is_complete(self, erasure: Erasure) -> bool:
        return (
            erasure.count <= self.checkpoints.erasures
            and self._shelf.is_synced
            and self.counsel.has_published(erasure.users)
            and all(self.schedule.has_shown(*pair) for pair in erasure.changes.items())
        )

    def _is_loading(self) -> Flags:
        return self._loading.is_loading(len(self._ledger.category_names))

    def _adopt(self, refresh: Refresh) -> None:
        self._grader.adopt(refresh)
        for category in refresh.categories:
            name = self._ledger.category_names[category]
            if category in refresh.training.categories or not self._ledger.profiled[category]:
                self.failures.pop(name, None)
        self._note_failures("refresh", refresh.failures)
        self._note_failures("retrain", refresh.training.failures)

    def _note_failures(self, job: str, failures: Mapping[int, Exception]) -> None:
        names = defaultdict(list)
        for category, error in failures.items():
            names[error].append(name := self._ledger.category_names[category])
            is_expected = isinstance(error, TooLargeError)
            # Other messages may quote a user, and these go to Redis.
            self.failures[name] = str(error) if is_expected else f"{job}: {type(error).__name__}"
        for error, some in names.items():
            self._intake.meter.failures[job] += 1
            cause = None if isinstance(error, TooLargeError) else error
            log.error("Cannot %s the categories %r: %s", job, some[:10], error, exc_info=cause)

    async def _find_claimable(self) -> None:
        ledger, now = self._ledger, time.monotonic()
        categories = len(ledger.categories)
        if len(self._publisher.claims) + len(self._to_claim) >= categories:
            self.held_back_since = None
            return
        if now < self._next_claim_check and categories == self._categories_checked:
            return
        self._next_claim_check, self._categories_checked = now + _RECLAIM_SECONDS, categories
        wanted = ~self._publisher.ours()
        wanted[[0, *self._to_claim]] = False
        unclaimed = wanted.nonzero()[0]
        unclaimed = unclaimed[(-ledger.changes[unclaimed]).argsort()[:_CLAIMS_PER_CHECK]]
        retry = self.schedule.refreshes.has_elapsed(len(wanted))
        asked = [
            category
            for category in unclaimed.tolist()
            if retry[category] or ledger.category_names[category] not in self.failures
        ]
        found = await self._publisher.claimable(asked, self.offsets)
        self._to_claim |= {category: bool(claim.offsets) for category, claim in found.items()}
        self.held_back_since = (self.held_back_since or now) if len(found) < len(asked) else None
