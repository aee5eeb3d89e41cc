"""Drive the pipelines. Each loop sleeps until it is woken, or until a deadline that it was told."""

import asyncio
import logging

from reputed.connections import REDIS_ERRORS
from stream_app.engine.warm_up import warm_up_recommendations
from stream_app.processes.memory import release_freed_memory
from stream_app.service.clock import NEVER, Size
from stream_app.service.context import Context
from stream_app.service.monitoring.health import Health
from stream_app.service.pace import Pace
from stream_app.service.partition_manager import PartitionManager
from stream_app.service.publishing.writer import next_heartbeat

log = logging.getLogger(__name__)

# Between two turns, changes gather for so long.
_GRADES_SECONDS = 0.08
_LISTS_SECONDS = 0.5
# While the worker is behind, a loop rests so many times as long as its last turn took.
_BEHIND_REST_FACTOR = 8
_BEHIND_LISTS_SECONDS = 2
_BEHIND_JOBS_SECONDS = 0.2
_REDIS_RETRY_SECONDS = 1
# With nothing to do, a loop comes round this often, to show that it does not hang.
_IDLE_SECONDS = 60
# An erasure has a partition written anew. However many there are, that takes a fifth of the time.
_CHECKPOINT_REST_FACTOR = 4
_MOST_CHECKPOINT_REST_SECONDS = 240


class Loops:
    """This holds the loops that serve all of a worker's partitions."""

    def __init__(self, context: Context, manager: PartitionManager, health: Health) -> None:
        self._context = context
        self._clock = context.clock
        self._wakeups = context.wakeups
        self._manager = manager
        self._health = health
        self._pace = Pace(context.clock)
        # One loop's success says nothing of what Redis refuses the other.
        self._redis_errors: dict[Size, str] = {}

    async def start_jobs(self) -> None:
        while True:
            self._health.note_turn("refreshing")
            self._wakeups.jobs.clear()
            self._observe_backlog()
            # The partition that has waited longest gets the first pick of the lanes.
            pipelines = sorted(self._manager.pipelines, key=lambda p: p.runs.last_start)
            ask_at = min((p.start_jobs(self._pace) for p in pipelines), default=NEVER)
            del pipelines  # Or this would hold on to partitions that we lose.
            if self._pace.is_behind:
                # Catching up makes refreshes due, and the publication that wakes us may be long.
                ask_at = min(ask_at, self._clock() + _BEHIND_JOBS_SECONDS)
            await self._wakeups.jobs.wait_until(min(ask_at, self._clock() + _IDLE_SECONDS))

    async def publish_grades(self, size: Size) -> None:
        wakeups = self._wakeups.grades[size]
        while True:
            self._health.note_turn(f"publishing for {size} categories")
            started = self._clock()
            was_woken = wakeups.events.is_set()
            wakeups.events.clear()
            wakeups.results.clear()
            had_work = await self._try_publishing_grades(size)
            ended = self._clock()
            # A mere heartbeat gives the other loops nothing to do, unless a claim is at stake.
            all_live = all(pipeline.lifecycle.all_live for pipeline in self._manager.pipelines)
            if was_woken or had_work or not all_live:
                self._wakeups.jobs.set()
                self._wakeups.lists.set()

            await wakeups.results.wait_until(ended + _GRADES_SECONDS)
            if not had_work:
                await wakeups.events.wait_until(self._publish_at(size))
            rested_at = ended + _BEHIND_REST_FACTOR * (ended - started)
            while self._is_behind() and self._clock() < rested_at:
                if wakeups.results.is_set():
                    break
                await wakeups.results.wait_until(self._clock() + _GRADES_SECONDS)

    async def publish_lists(self) -> None:
        if self._context.settings.top:
            await asyncio.to_thread(warm_up_recommendations, self._context.settings)
        while True:
            self._health.note_turn("listing")
            started = self._clock()
            self._wakeups.lists.clear()
            is_behind = self._is_behind()
            had_work = await self._try_publishing_lists(only_urgent=is_behind)
            if had_work:
                # A category is not refitted until all its lists come from the last fit.
                self._wakeups.jobs.set()
            took = self._clock() - started
            if is_behind:
                await asyncio.sleep(max(_BEHIND_LISTS_SECONDS, _BEHIND_REST_FACTOR * took))
            else:
                await asyncio.sleep(_LISTS_SECONDS - took)
            if not had_work:
                await self._wakeups.lists.wait_until(self._clock() + _IDLE_SECONDS)

    async def checkpoint(self) -> None:
        rest = 0.0
        while True:
            await asyncio.sleep(max(self._context.settings.checkpoint, rest))
            self._health.note_turn("checkpointing")
            took = await self._manager.save()
            del self._health.turns["checkpointing"]
            rest = min(_CHECKPOINT_REST_FACTOR * took, _MOST_CHECKPOINT_REST_SECONDS)
            # An erasure may have been waiting for just this.
            self._wakeups.lists.set()
            if not self._is_behind():
                await asyncio.to_thread(release_freed_memory)

    async def _try_publishing_grades(self, size: Size) -> bool:
        settings = self._context.settings
        had_work = False
        try:
            if size in self._redis_errors:
                # A turn that has nothing to write would not show that Redis takes writes.
                await self._context.redis.set(f"{settings.namespace}:probe", 1, ex=1)
            for pipeline in self._manager.pipelines:
                had_work |= await pipeline.publish_grades(size, not self._health.kafka_is_silent)
                if pipeline.is_publishing(size) and not self._pace.is_behind:
                    self._wakeups.grades[size].announce_results()
            self._redis_errors.pop(size, None)
            self._health.redis_error = next(iter(self._redis_errors.values()), None)
        except REDIS_ERRORS as error:
            # redis-py quotes the command that failed, and so users' data.
            cause = str(error).rpartition("caused error: ")[2][:300]
            if not self._health.redis_error:
                log.error("Redis at %s failed; retrying: %s", settings.redis_address, cause)
            self._health.redis_error = self._redis_errors[size] = cause
            await asyncio.sleep(_REDIS_RETRY_SECONDS)
            return True
        return had_work

    async def _try_publishing_lists(self, only_urgent: bool) -> bool:
        had_work = False
        failure = None
        for pipeline in self._manager.pipelines:
            try:
                had_work |= await pipeline.publish_lists(only_urgent)
            except REDIS_ERRORS:
                # The loop of the grades reports it, and claims again what was given up.
                self._wakeups.announce_events()
                break
            except Exception as error:  # Grading goes on, and the turn is taken again.
                failure = type(error).__name__
                if failure != self._health.list_error:
                    log.exception("Cannot make lists")
                self._context.counters.failures["lists"] += 1
        self._health.list_error = failure
        return had_work or failure is not None

    def _publish_at(self, size: Size) -> float:
        if size == "large":
            return self._clock() + _IDLE_SECONDS
        heartbeat = next_heartbeat(self._clock())
        if self._health.kafka_is_silent:
            return heartbeat
        return min([heartbeat, *(pipeline.publish_at for pipeline in self._manager.pipelines)])

    def _is_behind(self) -> bool:
        self._observe_backlog()
        return self._pace.is_behind

    def _observe_backlog(self) -> None:
        pipelines = self._manager.pipelines
        self._pace.observe(
            events=sum(pipeline.partition.lag.readable for pipeline in pipelines),
            claims=sum(pipeline.schedule.waiting_claims for pipeline in pipelines),
        )
