"""The partitions that the group has given this worker: loading, feeding and saving them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from redis.asyncio import Redis

from reputed.errors import ReputedError
from reputed.names import INPUTS
from stream_app.codec.layouts import Layout
from stream_app.kafka.faust_driver import Fetch, Positions
from stream_app.kafka.topics import NEW_NAMESPACE, extents
from stream_app.service.intake import Intake
from stream_app.service.partition import Partition
from stream_app.storage.checkpoints import OvertakenError

log = logging.getLogger(__name__)


class Holdings:
    def __init__(self, intake: Intake, redis: Redis, seek: Callable[[], Awaitable[None]]) -> None:
        """`seek` moves the consumer to our `positions`."""
        self._intake, self._redis, self._settings, self._seek = intake, redis, intake.settings, seek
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
        return sum(partition.lag for partition in self.partitions)

    def positions(self) -> Positions:
        return {
            (self._settings.names.topic(kind), number): offset
            for number, partition in list(self.by_number.items())
            for kind, offset in partition.offsets.items()
        }

    def note_ends(self, ends: Positions) -> None:
        for (topic, number), end in ends.items():
            if partition := self.by_number.get(number):
                partition.ends[self._settings.names.kind(topic)] = end
        for partition in self.partitions:
            if not partition.lag:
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
                await self._check_offsets(loaded)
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
            await partition.consume(layout, fetch)
        else:
            # A rebalance dropped a fetch, or Kafka has lost events: before ours, or after.
            await self._check_offsets({fetch.partition: partition})
            await self._seek()

    async def save(self) -> None:
        """When the state cannot be written, grading goes on: Kafka still has the events."""
        async with self._saving:
            failure = None
            for number, partition in list(self.by_number.items()):
                try:
                    await partition.checkpoint()
                except OvertakenError:
                    log.warning("Another worker checkpointed partition %d; reloading", number)
                    if self.by_number.get(number) is partition:
                        del self.by_number[number]
                    self._reassigned.set()
                except OSError as error:
                    failure = f"Cannot write a checkpoint to {self._settings.state}: {error}"
                    self._intake.meter.failures["checkpoint"] += 1
            if failure and failure != self.save_error:
                log.error(failure)
            self.save_error = failure

    async def _check_offsets(self, partitions: dict[int, Partition]) -> None:
        wanted = {(k, n): at for n, p in partitions.items() for k, at in p.offsets.items()}
        kept = await asyncio.to_thread(extents, self._settings, list(partitions))
        for (kind, number), offset in wanted.items():
            first, end, _ = kept[kind, number]
            if not first <= offset <= end:
                raise ReputedError(
                    "".join(f"{cause}. " for cause in partitions[number].checkpoints.damage)
                    + f"Partition {number} of {self._settings.names.topic(kind)} is needed from "
                    f"offset {offset}, but Kafka has only {first} to {end}, and grades from part "
                    "of the data would be wrong. Point --state at the newest checkpoints, or "
                    f"restore them from a backup. Otherwise: {NEW_NAMESPACE}"
                )
        for partition in partitions.values():
            partition.horizon.set_from(kept)
