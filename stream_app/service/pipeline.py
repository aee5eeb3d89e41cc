"""Lead one partition's data from its ledger, through the jobs, to Redis.

The worker's loops call three methods here: `start_jobs`, `publish_grades` and `publish_lists`.
"""

import asyncio
import time

from reputed.connections import REDIS_ERRORS
from reputed.errors import ReputedError
from stream_app.engine.grading.rescore_queue import QueuedRefresh, RescoreQueue
from stream_app.engine.grading.rescoring import CurrentModels, rescore
from stream_app.service.answering.answerer import Answerer
from stream_app.service.clock import NEVER, Size
from stream_app.service.context import Context
from stream_app.service.failures import Failures
from stream_app.service.jobs.executor import Executor
from stream_app.service.jobs.fits import Fits
from stream_app.service.jobs.lanes import Lanes, Runs
from stream_app.service.jobs.refreshes import Refreshes
from stream_app.service.jobs.schedule import Plan, Schedule
from stream_app.service.lifecycle import Lifecycle
from stream_app.service.pace import Pace
from stream_app.service.partition import Partition
from stream_app.service.publishing.catalog import catalog_writes, mark_whole_catalog
from stream_app.service.publishing.claims import Claims
from stream_app.service.publishing.erasure_receipts import ErasureReceipts
from stream_app.service.publishing.fence import Fence
from stream_app.service.publishing.horizon import Horizon
from stream_app.service.publishing.publisher import Publisher
from stream_app.service.publishing.recommendations import ListPublisher
from stream_app.service.publishing.turns import Turn, Turns
from stream_app.service.publishing.writer import Writer


class Pipeline:
    """This connects the parts that serve one partition, and passes each one's results on."""

    def __init__(
        self, partition: Partition, context: Context, executor: Executor, lanes: Lanes
    ) -> None:
        ledger = partition.ledger
        clock = context.clock
        self._context = context
        self.partition = partition
        self.lifecycle = Lifecycle(ledger)
        self.failures = Failures(ledger.category_names, context.counters)

        self.schedule = Schedule(ledger, self.lifecycle, partition.backfill, clock)
        self.runs = Runs(lanes, context.wakeups.jobs)
        self._models = CurrentModels(ledger)
        self._refreshes = Refreshes(
            context, executor, partition, self.schedule, self._models, self.failures
        )
        self._fits = Fits(context, executor, ledger, self.schedule.fits, self.failures)
        self._queue = RescoreQueue(ledger)
        self._publishing: dict[Plan, QueuedRefresh] = {}
        self._turns = Turns(ledger, clock)

        fence = Fence(context.redis, context.settings, context.topology)
        self.horizon = Horizon(partition.number, context.extents, clock)
        self.claims = Claims(ledger, self.lifecycle, fence, self.horizon, clock)
        self._writer = Writer(context, ledger, self.claims, fence)
        self._publisher = Publisher(
            context, partition, self.lifecycle, self.claims, self._writer, self._models
        )
        self._lists = ListPublisher(ledger, self.lifecycle, self._writer)
        self._receipts = ErasureReceipts(
            context, partition, self.lifecycle, self.claims, self.schedule, self._lists
        )
        self.answerer = Answerer(partition, self._models, self._publisher)
        self._has_been_level = False

    def can_answer(self) -> bool:
        """Say whether it has been level with Redis. Until then, its answers would be partial."""
        return self._has_been_level or self._is_level()

    def _is_level(self) -> bool:
        is_done = self.lifecycle.is_live | self.schedule.refreshes.has_failed
        is_behind = self.horizon.is_ahead_of(self.partition.offsets)
        return bool(is_done[1:].all()) and not is_behind

    def is_publishing(self, size: Size) -> bool:
        """Say whether a refresh of this size is only partly published."""
        return any(plan.lane.size == size for plan in self._publishing)

    @property
    def publish_at(self) -> float:
        """When `publish_grades` has work even if no event comes."""
        return min(self._writer.beat_at, self.claims.check_at)

    def start_jobs(self, pace: Pace) -> float:
        """Start the refreshes and fits that are due, and return when to ask again at the latest."""
        if not self.partition.ledger.categories:
            return NEVER
        fitting = self._fits.unfinished | self._lists.relisting
        unfitted = self._models.unfitted()
        plans, ask_at = self.schedule.start_due(self.runs.lanes, pace, unfitted, fitting)
        for plan in plans:
            self.runs.start(plan.lane, self._refreshes.run(plan))
        return min(ask_at, self._fits.start_due(self.runs))

    async def publish_grades(self, size: Size, can_receive: bool) -> bool:
        """Take one turn with the categories of a size, and say whether there was work.

        The heartbeat says that grades are current, so it stops unless we `can_receive` events.
        """
        with self._turns.take(size, self._unpublished) as turn:
            try:
                await self._begin_refreshes(turn)
                had_work = await self._publish_batch(turn)
                self._end_refreshes(turn)
                if can_receive and size == "small":
                    await self._publisher.beat(self._turns.stuck())
                    await self.claims.check(self.partition.offsets)
            except (*REDIS_ERRORS, ReputedError):
                raise
            except Exception as error:
                self._start_over(turn, error)
                return False
        # What the other loop still held is taken up in the next turn.
        return had_work or turn.has_left_out

    async def publish_lists(self, only_urgent: bool) -> bool:
        """Take one turn with users' lists, the catalog and erasures. Say whether there was work."""
        ledger = self.partition.ledger
        offsets = dict(self.partition.offsets)
        if fresh := sorted(self.claims.fresh):
            self.claims.fresh.clear()
            with self.claims.given_up_on_error(fresh):
                await self._lists.start_over(fresh, offsets)
                await mark_whole_catalog(ledger, self._writer, fresh, offsets)
        fitted = self._fits.take_results()
        self._lists.adopt(fitted)
        catalog = list(catalog_writes(ledger, self.lifecycle.ours))
        await self._writer.write_in_trips(catalog, offsets)
        had_lists = await self._lists.publish(offsets, only_urgent)
        await self._receipts.update()
        return had_lists or bool(catalog or fitted)

    @property
    def _unpublished(self) -> list[Plan]:
        return [*self._publishing, *self._refreshes.results]

    async def _begin_refreshes(self, turn: Turn) -> None:
        for plan in list(filter(turn.covers, self._refreshes.results)):
            refresh = self._refreshes.results[plan]
            # At every moment `_start_over` must find the plan, in one place or the other.
            queued = self._publishing[plan] = self._queue.add_refresh(refresh)
            del self._refreshes.results[plan]
            self._models.adopt(plan.categories, refresh)
            offsets = dict(self.partition.offsets)
            regraded = await self._publisher.begin(refresh, plan.categories, plan.loaded, offsets)
            queued.put_first(regraded)

    async def _publish_batch(self, turn: Turn) -> bool:
        offsets = dict(self.partition.offsets)
        stamps = self.partition.take_stamps() if turn.is_slowest else {}
        refreshes = [queued for plan, queued in self._publishing.items() if turn.covers(plan)]
        batch = None
        if turn.codes.size:
            batch = self._queue.next_batch(turn.among(self._models.can_rescore()), refreshes)
        if batch:
            request = self._models.request_rescoring(batch.to_rescore)
            rescored = await asyncio.to_thread(rescore, request)
            grades = await asyncio.to_thread(self._queue.finish, batch, rescored)
            # The next refresh makes up for it.
            self.schedule.refreshes.fail(grades.failures)
            self.failures.note("rescore", grades.failures)
            self._lists.recommenders.note(grades)
            await self._publisher.publish(grades, rescored, turn.codes, offsets)
        for stamp, events in stamps.items():
            self._context.counters.note_delay(time.time() - stamp / 1000, events)
        return batch is not None

    def _end_refreshes(self, turn: Turn) -> None:
        for plan in list(filter(turn.covers, self._publishing)):
            if len(self._publishing[plan].services):
                continue
            self._fits.add(plan.refit, self._publishing[plan].refresh)
            del self._publishing[plan]
            refreshed, retrained = self.schedule.finish(plan)
            for job in ("refresh", "rescore", "publish"):
                self.failures.clear(job, refreshed)
            self.failures.clear("retrain", retrained)
            # A category may belong to the other loop now, and have services left to rescore.
            self._context.wakeups.announce_events()
            self._has_been_level = self.can_answer()

    def _start_over(self, turn: Turn, error: Exception) -> None:
        """After an error of our own, what Redis lacks is unknown, so all is claimed afresh."""
        affected = self.claims.held.keys() & turn.codes.tolist()
        self.claims.give_up(affected)
        for plan in filter(turn.covers, self._unpublished):
            affected.update(plan.categories)
            self.schedule.abandon(plan)
            self._publishing.pop(plan, None)
            self._refreshes.results.pop(plan, None)
        # With nothing claimed yet, the error is what keeps every category from being claimed.
        affected = affected or set(self.partition.ledger.categories)
        self.schedule.refreshes.fail(affected)
        self.failures.note("publish", dict.fromkeys(affected, error))
