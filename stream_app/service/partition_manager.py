"""The partitions that the group has given this worker: loading, feeding and saving them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from redis.asyncio import Redis

from reputed.errors import ReputedError
from reputed.names import INPUTS
from stream_app.codec.layouts import Layout
from stream_app.kafka.faust_driver import Ends, Fetch, Positions
from stream_app.kafka.topics import NEW_NAMESPACE, extents
from stream_app.service.culprits import find_culprits
from stream_app.service.partition import Partition
from stream_app.service.router import Router
from stream_app.storage.parts import OvertakenError

log = logging.getLogger(__name__)


class PartitionManager:
    """Keeps one `Partition` loaded for each number that is assigned to this worker."""

    def __init__(
        self,
        intake: Router,
        redis: Redis,
        seek: Callable[[], Awaitable[None]],
        keep_identity: Callable[[], None],
    ) -> None:
        """`seek` moves the consumer to our `positions`."""
        self._intake, self._redis, self._settings, self._seek = intake, redis, intake.settings, seek
        self._keep_identity = keep_identity
        self.accepts_loss = False
        """Whether the partitions that are loaded first may pass over events that Kafka has lost."""
        self.by_number: dict[int, Partition] = {}
        self.save_error: str | None = None
        self._assigned: set[int] | None = None
        self._is_uneven = False
        self._reassigned, self._saving = asyncio.Event(), asyncio.Lock()

    @property
    def partitions(self) -> list[Partition]:
        return list(self.by_number.values())

    @property
    def is_loaded(self) -> bool:
        return self._assigned == set(self.by_number)

    @property
    def lag(self) -> int:
        """How many events could be applied now."""
        return sum(partition.lag.readable for partition in self.partitions)

    def positions(self) -> Positions:
        return {
            (self._settings.names.topic(kind), number): offset
            for number, partition in list(self.by_number.items())
            for kind, offset in partition.offsets.items()
        }

    def note_ends(self, ends: Ends) -> None:
        for (topic, number), both in ends.items():
            if partition := self.by_number.get(number):
                partition.lag.note(self._settings.names.kind(topic), *both)
        for partition in self.partitions:
            if not partition.lag.readable:
                partition.moved_at = time.monotonic()

    def assign(self, places: set[tuple[str, int]]) -> None:
        numbers = {number for _, number in places}
        self._is_uneven = len(places) < len(INPUTS) * len(numbers)
        self._assigned = set() if self._is_uneven else numbers
        self.by_number = {n: p for n, p in self.by_number.items() if n in self._assigned}
        log.info("Assigned partitions %s", sorted(numbers))
        self._reassigned.set()

    async def keep_loaded(self, on_ready: Callable[[], None]) -> None:
        first = True
        while await self._reassigned.wait():
            self._reassigned.clear()
            if self._is_uneven:
                raise ReputedError(
                    "The input topics no longer have equal numbers of partitions. Add partitions "
                    f"to the smaller ones. If a topic was deleted: {NEW_NAMESPACE}"
                )
            loaded = {
                number: await asyncio.to_thread(Partition, number, self._intake, self._redis)
                for number in sorted((self._assigned or set()) - self.by_number.keys())
            }
            if loaded:
                _log_loaded(loaded)
                await self._check_offsets(loaded)
                self.accepts_loss = False
                self.by_number |= {n: p for n, p in loaded.items() if n in (self._assigned or ())}
                await self._seek()
            # Or this would hold on to partitions that we lose.
            del loaded
            if first:
                on_ready()
                first = False

    async def consume(self, layout: Layout, fetch: Fetch) -> None:
        if not (partition := self.by_number.get(fetch.partition)):
            return
        if fetch.start <= partition.offsets[layout.name] <= fetch.high_water:
            try:
                await partition.consume(layout, fetch)
            except ReputedError:
                raise
            except Exception as error:
                await self._blame(layout, fetch, partition, error)
        else:
            # A rebalance dropped a fetch, or Kafka has lost events: before ours, or after.
            await self._check_offsets({fetch.partition: partition})
            await self._seek()

    async def _blame(
        self, layout: Layout, fetch: Fetch, partition: Partition, error: Exception
    ) -> None:
        """The ledger may be half changed. Load it again, and this time refuse the culprits."""
        partition.checkpoints.is_abandoned = True
        self._drop(fetch.partition, partition)
        known = self._intake.culprits.setdefault((fetch.topic, fetch.partition), {})
        found = await asyncio.to_thread(find_culprits, layout, fetch.records, self._settings)
        if not found.keys() - known.keys():
            raise error
        known |= found
        where = f"{fetch.topic}:{fetch.partition}"
        log.error("Refusing the offsets %s of %s", sorted(found)[:10], where, exc_info=error)
        self._reassigned.set()

    def _drop(self, number: int, partition: Partition) -> None:
        if self.by_number.get(number) is partition:
            del self.by_number[number]

    async def save(self) -> None:
        """When the state cannot be written, grading goes on: Kafka still has the events."""
        async with self._saving:
            errors: list[Exception] = []
            for number, partition in list(self.by_number.items()):
                try:
                    if self.by_number.get(number) is partition:
                        await partition.checkpoint()
                except OvertakenError:
                    log.warning("Another worker checkpointed partition %d; reloading", number)
                    self._drop(number, partition)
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

    def _report(self, errors: list[Exception]) -> None:
        self._intake.meter.failures["checkpoint"] += len(errors)
        failure = None
        if errors:
            bug = None if isinstance(errors[0], OSError) else errors[0]
            cause = type(bug).__name__ if bug else errors[0]
            failure = f"Cannot write a checkpoint to {self._settings.state}: {cause}"
            if failure != self.save_error:
                log.error(failure, exc_info=bug)
        self.save_error = failure

    async def _check_offsets(self, partitions: dict[int, Partition]) -> None:
        wanted = {(k, n): at for n, p in partitions.items() for k, at in p.offsets.items()}
        kept = await asyncio.to_thread(extents, self._settings, list(partitions))
        for (kind, number), offset in wanted.items():
            first, end, _ = kept[kind, number]
            if first <= offset <= end:
                continue
            gap = (
                f"Partition {number} of {self._settings.names.topic(kind)} is needed from offset "
                f"{offset}, but Kafka has only {first} to {end}"
            )
            if not self.accepts_loss:
                raise ReputedError(
                    "".join(f"{cause}. " for cause in partitions[number].checkpoints.damage)
                    + f"{gap}, and grades from part of the data would be wrong. Point --state at "
                    "the newest checkpoints, or restore them from a backup. Otherwise stop all "
                    "workers, run `reputed worker --accept-loss` once, and send the lost events "
                    "again with `reputed send`."
                )
            log.warning("%s. Going on from %d, as told", gap, first)
            partitions[number].offsets[kind] = first
        for partition in partitions.values():
            partition.horizon.set_from(kept)


def _log_loaded(partitions: dict[int, Partition]) -> None:
    for number, partition in partitions.items():
        checkpoints = partition.checkpoints
        if checkpoints.is_found:
            message = "Partition %d: loaded the checkpoint in %s, up to the offsets %s"
            log.info(message, number, checkpoints.store, partition.offsets)
        else:
            message = "Partition %d: found no checkpoint in %s, so reading Kafka from the start"
            log.info(message, number, checkpoints.store)
