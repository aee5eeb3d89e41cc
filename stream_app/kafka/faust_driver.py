"""This module adapts Faust to deliver whole fetches, from offsets that the worker chooses.

Faust spends several tasks and a lock on each message, so here one message stands for one
partition's whole fetch. Every use of a private part of Faust or aiokafka is in this module.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import aiokafka
import faust
import mode
import polars as pl
from aiokafka.client import ConnectionGroup
from aiokafka.consumer import fetcher
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.errors import KafkaError
from aiokafka.protocol.commit import OffsetCommitRequest
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from stream_app.codec.fields import read_columns
from stream_app.codec.layouts import LAYOUTS
from stream_app.kafka.record_batches import RecordBatches, has_batch, unpack
from stream_app.settings import Settings

Positions = Mapping[tuple[str, int], int]
"""The next offset to apply, by topic and partition."""
Ends = Mapping[tuple[str, int], tuple[int, int]]
"""Where each partition's first open transaction starts, if it has one, and where it ends."""

_FETCH_BYTES = 4 * 1024 * 1024
# A broker holds an empty fetch this long, and partitions left out of it wait as well. So it is
# short while events flow, and long after some quiet seconds.
_BUSY_WAIT_MILLISECONDS = 30
_IDLE_WAIT_MILLISECONDS = 1000
_LEAST_WAKE_MILLISECONDS = 200
_QUIET_SECONDS = 3
SESSION_SECONDS = 10
# A batch has a fixed cost of a few milliseconds, so a trickle is gathered for a moment first.
_SMALL_FETCH = 2_000
_GATHER_SECONDS = 0.03


@dataclass
class Fetch:
    """A fetch holds the records that Kafka returned for one partition, from the offset `start`."""

    topic: str
    partition: int
    start: int
    records: RecordBatches
    columns: pl.DataFrame | None
    """None if reading them failed. The agent then tries, and finds the record to blame."""
    high_water: int = 0


@dataclass(frozen=True)
class ConsumerState:
    """This holds what the consumer's last fetches say about its partitions."""

    silence: float
    """The seconds since the stalest of them got an answer."""
    ends: Ends


class _Fetched:
    """This replaces aiokafka's `MemoryRecords`, which hides the fetched bytes."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def has_next(self) -> bool:
        return has_batch(self.content)

    def size_in_bytes(self) -> int:
        return len(self.content)


class _WholeFetch:
    """This replaces aiokafka's `PartitionRecords`, and yields one `Fetch` instead of records.

    It does so even when only aborted records were read. The fetch is unpacked on the consumer's
    thread, while the agents apply the previous one.
    """

    def __init__(self, place: TP, fetched: _Fetched, aborted: Any, start: int, *_: object) -> None:
        records = unpack(fetched.content, start, aborted or ())
        columns = None
        with contextlib.suppress(Exception):
            columns = read_columns(LAYOUTS[place.topic.rpartition(".")[2]], records.messages)
        self._fetch = Fetch(place.topic, place.partition, start, records, columns)
        self.next_fetch_offset = start

    def __iter__(self) -> Iterator[Fetch]:
        self.next_fetch_offset = self._fetch.records.end
        return iter([self._fetch])


class _Thread(driver.AIOKafkaConsumerThread):
    """This thread runs aiokafka's consumer, and seeks to the worker's own positions."""

    def _create_worker_consumer(self, transport: Any) -> Any:
        app: Any = self.app
        return aiokafka.AIOKafkaConsumer(
            **app.kafka_options,
            group_id=app.conf.id,
            client_id=app.conf.id,
            # Ranges give a worker the same partition numbers in every topic.
            partition_assignment_strategy=[RangePartitionAssignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            # A reset cannot skip events unseen: the next fetch would not start at our position.
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_max_bytes=2 * _FETCH_BYTES,
            fetch_max_wait_ms=_BUSY_WAIT_MILLISECONDS,
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=3 * SESSION_SECONDS * 1000,
            # Partitions that are added are noticed within this time.
            metadata_max_age_ms=20_000,
        )

    async def _keepalive2(self) -> None:
        """This would wake the worker's own loop every second, as its other tasks do already."""

    async def seek_to_committed(self) -> Mapping[TP, int]:
        await self.call_thread(self._seek_to_applied)
        return {}

    async def _seek_to_applied(self) -> None:
        app: Any = self.app
        consumer = self._ensure_consumer()
        positions = app.positions()
        for place in consumer.assignment():
            if place in positions:
                consumer.seek(place, positions[place])
                consumer.resume(place)
            else:
                consumer.pause(place)

    async def inspect(self) -> ConsumerState:
        self._check_group()
        return ConsumerState(self._silence(), self._ends())

    def _check_group(self) -> None:
        consumer = self._ensure_consumer()
        # Faust does not poll while it has no partitions, and aiokafka would leave the group.
        with consumer._subscription.fetch_context():
            consumer._coordinator.check_errors()
        if consumer._fetcher._fetch_task.done():
            consumer._fetcher._fetch_task.result()

    def _silence(self) -> float:
        consumer = self._ensure_consumer()
        polled = [consumer.last_poll_timestamp(place) for place in consumer.assignment()]
        now = time.time()
        oldest_milliseconds = min(filter(None, polled), default=now * 1000)
        return float(now - oldest_milliseconds / 1000)

    def _ends(self) -> Ends:
        consumer = self._ensure_consumer()
        return {
            place: (consumer.last_stable_offset(place) or 0, consumer.highwater(place) or 0)
            for place in consumer.assignment()
        }

    async def report(self, positions: Positions, note: str) -> bool:
        """Commit offsets with a request of our own, and say whether it worked.

        When aiokafka's commit meets a rebalance, it starts another. Workers that commit every
        second could then keep the group from ever settling.
        """
        consumer = self._ensure_consumer()
        group = consumer._coordinator
        held = [
            (p.topic, [(p.partition, positions[p], note)])
            for p in consumer.assignment()
            if p in positions
        ]
        if not held or group.coordinator_id is None:
            return False
        request = OffsetCommitRequest(group.group_id, group.generation, group.member_id, -1, held)
        with contextlib.suppress(KafkaError, TimeoutError):
            sent = group._client.send(
                group.coordinator_id, request, group=ConnectionGroup.COORDINATION
            )
            response = await asyncio.wait_for(sent, 1)
            return not any(error for _, places in response.topics for _, error in places)
        return False


class _Consumer(driver.Consumer):
    """This consumer wraps each fetch as a Faust message, and adapts its waits to the traffic."""

    _trickling = False
    _fetched_at = 0.0

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        if self._trickling:
            await asyncio.sleep(_GATHER_SECONDS)
        fetched = await super()._getmany(active_partitions, timeout)
        sizes = [len(fetch.records.offsets) for fetches in fetched.values() for fetch in fetches]
        self._trickling = 0 < sum(sizes) < _SMALL_FETCH
        if sizes or not self._fetched_at:
            self._fetched_at = time.monotonic()
        is_quiet = time.monotonic() - self._fetched_at > _QUIET_SECONDS
        wait = _IDLE_WAIT_MILLISECONDS if is_quiet else _BUSY_WAIT_MILLISECONDS
        fetching = self._thread._ensure_consumer()._fetcher
        fetching._fetch_max_wait_ms = wait
        # It also wakes by itself this often, which is most of what it costs while idle.
        fetching._fetcher_timeout = max(wait, _LEAST_WAKE_MILLISECONDS) / 1000
        return fetched

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        record.high_water = (
            self._thread._ensure_consumer().last_stable_offset(tp) or record.records.end
        )
        # Faust drops a message whose offset is below the last one's, so all have offset 0.
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            tp.topic,
            tp.partition,
            0,
            0.0,
            0,
            [],
            None,
            record,
            None,
            0,
            0,
            tp,
            generation_id=generation,
        )

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's livelock warnings watch its own commits, which we do not use."""


class _Transport(driver.Transport):
    """This transport makes Faust use `_Consumer`."""

    Consumer = _Consumer


class _UnsampledMonitor(faust.Monitor):
    """This monitor computes none of Faust's averages, since the worker has its own metrics."""

    @mode.Service.task
    async def _sampler(self) -> None:
        pass


class _PassThrough(faust.Schema):  # type: ignore[type-arg]
    """This schema hands a message's value to the agent without decoding it."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _ConsumerOnly(BootStrategy):
    """This boot strategy starts Faust without its producer and its web server."""

    enable_kafka_producer = False
    enable_web = False


class FetchApp(faust.App):
    """This Faust app gives its agents a `Fetch` at a time, and leaves the offsets to its owner."""

    BootStrategy = _ConsumerOnly

    def __init__(self, settings: Settings, positions: Callable[[], Positions]) -> None:
        """A partition that `positions` leaves out is paused until the next `seek`."""
        fetcher.MemoryRecords = _Fetched
        fetcher.PartitionRecords = _WholeFetch
        # Faust logs each start and stop of a service under the module that defines the service.
        logging.getLogger(__name__).setLevel(logging.ERROR)
        self.kafka_options = settings.kafka_options(asynchronous=True)
        self.positions = positions
        super().__init__(
            settings.namespace,
            broker=[f"kafka://{broker}" for broker in settings.kafka.split(",")],
            # Without a prefix, variables such as BROKER_URL would override these arguments.
            env_prefix="REPUTED_FAUST_",
            web_enabled=False,
            monitor=_UnsampledMonitor(),
            # Faust has nothing to commit, and would wake only to find that out.
            broker_commit_interval=3600,
            topic_allow_declare=False,
            topic_disable_leader=True,
            agent_supervisor=mode.CrashingSupervisor,
            stream_buffer_maxsize=2,
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )

    def _create_directories(self) -> None:
        """They are for Faust's tables, which we do not use."""

    def when_assigned(self, callback: Callable[[set[tuple[str, int]]], None]) -> None:
        """Call back with our topics and partitions after every rebalance."""

        async def receive(_: Any, assigned: set[TP], **__: Any) -> None:
            callback({(place.topic, place.partition) for place in assigned})

        signal: Any = self.on_partitions_assigned
        signal.connect(receive, weak=False)

    def fetches(self, topic: str) -> Any:
        """A topic whose values are `Fetch`es."""
        return self.topic(topic, schema=_PassThrough(), acks=False)

    async def seek(self) -> None:
        await self._consumer_thread.seek_to_committed()

    async def inspect(self) -> ConsumerState:
        """This raises what has stopped the app or its group. Faust itself would wait for ever."""
        if self.crash_reason:
            raise self.crash_reason
        thread = self._consumer_thread
        state: ConsumerState = await thread.call_thread(thread.inspect)
        return state

    async def report(self, positions: Positions, note: str) -> bool:
        """Commit offsets for lag monitors, with a note for senders, and say whether it worked.

        Nobody resumes from these offsets.
        """
        return bool(
            await self._consumer_thread.call_thread(self._consumer_thread.report, positions, note)
        )

    @property
    def _consumer_thread(self) -> _Thread:
        consumer: Any = self.consumer
        thread: _Thread = consumer._thread
        return thread

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker_consumer, self)
