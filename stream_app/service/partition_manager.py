"""Load, feed and save the partitions that the consumer group has given this worker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from reputed.errors import ReputedError
from reputed.names import INPUTS
from stream_app.codec.layouts import Layout
from stream_app.kafka.faust_driver import Ends, Fetch, Positions
from stream_app.kafka.topics import NEW_NAMESPACE
from stream_app.service.context import Context
from stream_app.service.culprits import find_culprits
from stream_app.service.jobs.executor import Executor
from stream_app.service.jobs.lanes import Lanes
from stream_app.service.partition import Partition
from stream_app.service.pipeline import Pipeline
from stream_app.service.router import Router
from stream_app.storage.parts import OvertakenError

log = logging.getLogger(__name__)

Seek = Callable[[], Awaitable[None]]
"""It moves the consumer to our `positions`."""


class PartitionManager:
    """This keeps one partition loaded, with its pipeline, for each number that is assigned."""

    def __init__(
        self,
        context: Context,
        router: Router,
        executor: Executor,
        keep_identity: Callable[[], None],
        accepts_loss: bool,
    ) -> None:
        """With `accepts_loss`, the first partitions may pass over events that Kafka has lost."""
        self._context = context
        self._settings = context.settings
        self._router = router
        self._executor = executor
        self._lanes = Lanes(context.clock)
        self._keep_identity = keep_identity
        self._accepts_loss = accepts_loss
        self._by_number: dict[int, Pipeline] = {}
        self.save_error: str | None = None
        self._assigned: set[int] | None = None
        self._is_uneven = False
        self._reassigned = asyncio.Event()
        self._saving = asyncio.Lock()

    @property
    def pipelines(self) -> list[Pipeline]:
        return list(self._by_number.values())

    @property
    def partitions(self) -> list[Partition]:
        return [pipeline.partition for pipeline in self.pipelines]

    @property
    def is_loaded(self) -> bool:
        return self._assigned == set(self._by_number)

    def positions(self) -> Positions:
        return {
            (self._settings.names.topic(kind), partition.number): offset
            for partition in self.partitions
            for kind, offset in partition.offsets.items()
        }

    def note_ends(self, ends: Ends) -> None:
        for (topic, number), both in ends.items():
            if pipeline := self._by_number.get(number):
                pipeline.partition.lag.note(self._settings.names.kind(topic), *both)
        for partition in self.partitions:
            if not partition.lag.readable:
                partition.lag.moved_at = self._context.clock()

    def assign(self, places: set[tuple[str, int]]) -> None:
        numbers = {number for _, number in places}
        self._is_uneven = len(places) < len(INPUTS) * len(numbers)
        self._assigned = set() if self._is_uneven else numbers
        for partition in self.partitions:
            if partition.number not in self._assigned:
                self._drop(partition)
        log.info("Assigned partitions %s", sorted(numbers))
        self._reassigned.set()

    async def keep_loaded(self, seek: Seek, on_loaded: Callable[[], None]) -> None:
        while await self._reassigned.wait():
            self._reassigned.clear()
            if self._is_uneven:
                raise ReputedError(
                    "The input topics no longer have equal numbers of partitions. Add partitions "
                    f"to the smaller ones. If a topic was deleted: {NEW_NAMESPACE}"
                )
            if missing := (self._assigned or set()) - self._by_number.keys():
                await self._load(sorted(missing))
                await seek()
            on_loaded()

    async def consume(self, layout: Layout, fetch: Fetch, seek: Seek) -> None:
        if not (pipeline := self._by_number.get(fetch.partition)):
            return
        partition = pipeline.partition
        if not fetch.start <= partition.offsets[layout.name] <= fetch.high_water:
            # A rebalance dropped a fetch, or Kafka has lost events: before ours, or after.
            await self._check_offsets([pipeline])
            await seek()
            return
        try:
            await self._apply(layout, fetch, partition)
        except ReputedError:
            raise
        except Exception as error:
            await self._blame(layout, fetch, partition, error)

    async def _load(self, numbers: list[int]) -> None:
        loaded = []
        for number in numbers:
            partition = await asyncio.to_thread(Partition, number, self._context)
            _log_loaded(partition)
            loaded.append(Pipeline(partition, self._context, self._executor, self._lanes))
        await self._check_offsets(loaded)
        self._accepts_loss = False
        for pipeline in loaded:
            if pipeline.partition.number in (self._assigned or ()):
                self._by_number[pipeline.partition.number] = pipeline
        self._context.wakeups.announce_events()

    async def _apply(self, layout: Layout, fetch: Fetch, partition: Partition) -> None:
        records = fetch.records
        position = partition.offsets[layout.name]
        if records.end <= position:
            return
        events = await self._router.take(layout, fetch, position)
        stamp = int(records.appended[len(records.appended) // 2]) if len(events) else 0
        partition.apply(layout, events, records.end, stamp)
        partition.lag.note(layout.name, fetch.high_water)
        partition.lag.moved_at = self._context.clock()
        self._context.wakeups.announce_events()

    async def _blame(
        self, layout: Layout, fetch: Fetch, partition: Partition, error: Exception
    ) -> None:
        """The ledger may be half changed. Load it again, and this time refuse the culprits."""
        partition.checkpoints.is_abandoned = True
        self._drop(partition)
        known = self._router.culprits.setdefault((fetch.topic, fetch.partition), {})
        found = await asyncio.to_thread(find_culprits, layout, fetch.records, self._settings)
        if not found.keys() - known.keys():
            raise error
        known |= found
        where = f"{fetch.topic}:{fetch.partition}"
        log.error("Refusing the offsets %s of %s", sorted(found)[:10], where, exc_info=error)
        self._reassigned.set()

    def _drop(self, partition: Partition) -> None:
        if partition in self.partitions:
            self._by_number.pop(partition.number).runs.cancel()

    async def save(self) -> float:
        """Return the seconds of work that it took, which leave out the waits for Kafka.

        When the state cannot be written, grading goes on: Kafka still has the events.
        """
        clock = self._context.clock
        waited = 0.0

        async def confirm_sent() -> None:
            nonlocal waited
            asked_at = clock()
            await self._router.confirm()
            waited += clock() - asked_at

        async with self._saving:
            started = clock()
            errors: list[Exception] = []
            for partition in self.partitions:
                try:
                    if partition in self.partitions:
                        await partition.checkpoint(confirm_sent)
                except OvertakenError:
                    number = partition.number
                    log.warning("Another worker checkpointed partition %d; reloading", number)
                    self._drop(partition)
                    self._reassigned.set()
                except ReputedError:
                    raise
                except Exception as error:
                    errors.append(error)
            try:
                await asyncio.to_thread(self._keep_identity)
            except OSError as error:
                errors.append(error)
            self._report(errors)
        return clock() - started - waited

    def _report(self, errors: list[Exception]) -> None:
        self._context.counters.failures["checkpoint"] += len(errors)
        failure = None
        if errors:
            bug = None if isinstance(errors[0], OSError) else errors[0]
            cause = type(bug).__name__ if bug else errors[0]
            failure = f"Cannot write a checkpoint to {self._settings.state}: {cause}"
            if failure != self.save_error:
                log.error(failure, exc_info=bug)
        self.save_error = failure

    async def _check_offsets(self, pipelines: list[Pipeline]) -> None:
        partitions = {pipeline.partition.number: pipeline.partition for pipeline in pipelines}
        wanted = {(k, n): at for n, p in partitions.items() for k, at in p.offsets.items()}
        kept = await asyncio.to_thread(self._context.extents, list(partitions))
        for (kind, number), offset in wanted.items():
            first, end, _ = kept[kind, number]
            if first <= offset <= end:
                continue
            gap = (
                f"Partition {number} of {self._settings.names.topic(kind)} is needed from offset "
                f"{offset}, but Kafka has only {first} to {end}"
            )
            if not self._accepts_loss:
                raise ReputedError(
                    "".join(f"{cause}. " for cause in partitions[number].checkpoints.damage)
                    + f"{gap}, and grades from part of the data would be wrong. Point --state at "
                    "the newest checkpoints, or restore them from a backup. Otherwise stop all "
                    "workers, run `reputed worker --accept-loss` once, and send the lost events "
                    "again with `reputed send`."
                )
            log.warning("%s. Going on from %d, as told", gap, first)
            partitions[number].offsets[kind] = first
        for pipeline in pipelines:
            pipeline.horizon.set_from(kept)


def _log_loaded(partition: Partition) -> None:
    store = partition.checkpoints.store
    if partition.checkpoints.is_found:
        message = "Partition %d: loaded the checkpoint in %s, up to the offsets %s"
        log.info(message, partition.number, store, partition.offsets)
    else:
        message = "Partition %d: found no checkpoint in %s, so reading Kafka from the start"
        log.info(message, partition.number, store)
