"""This module copies a company's own topic into an input topic."""

import contextlib
import logging
from collections import defaultdict
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError

from reputed.errors import ReputedError, UnavailableError
from reputed.homes import home_partition
from stream_app.codec.renaming import Renamer
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import admin_client, read_topology
from stream_app.settings import Settings

log = logging.getLogger(__name__)

_RECORDS = 20_000


class Bridge:
    """The bridge reshapes each record of a topic and sends it to its category's home partition.

    It commits an offset only once Kafka has the copies.
    """

    def __init__(self, settings: Settings, source: str, kind: str, renamer: Renamer) -> None:
        self._settings = settings
        self._source = source
        self._kind = kind
        self._renamer = renamer
        self.copied = 0
        self._homes = read_topology(settings).partitions
        # Some brokers create a topic that is merely asked for by name.
        with admin_client(settings) as admin:
            if source not in admin.list_topics():
                raise ReputedError(f"Kafka at {settings.kafka} has no topic {source!r}.")

    async def run(self, once: bool) -> None:
        consumer = AIOKafkaConsumer(
            self._source,
            **self._settings.kafka_options(asynchronous=True),
            group_id=f"{self._settings.names.topic(self._kind)}.from.{self._source}",
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
        )
        try:
            async with Outbox(self._settings, compress=True) as outbox, consumer:
                await self._report_losses(consumer)
                ends = await consumer.end_offsets(list(consumer.assignment())) if once else None
                log.info("bridge ready")
                while ends is None or await _is_short_of(consumer, ends):
                    fetched = await consumer.getmany(timeout_ms=200, max_records=_RECORDS)
                    await self._copy(fetched, outbox)
                    await _commit(consumer, fetched)
        except KafkaError as error:
            raise UnavailableError(f"Kafka at {self._settings.kafka} failed: {error}") from None

    async def _copy(self, fetched: dict[TopicPartition, list[Any]], outbox: Outbox) -> None:
        homes = defaultdict(list)
        for place, records in fetched.items():
            for record in records:
                origin = f"{place.topic}:{place.partition}:{record.offset}"
                category, message = self._renamer.reshape(
                    record.value, record.timestamp, record.offset, origin
                )
                homes[home_partition(category, self._homes)].append(message)
        for home, messages in homes.items():
            await outbox.send(self._kind, home, messages, too_large=_cut_short)
        await outbox.confirm()
        self.copied += sum(map(len, homes.values()))

    async def _report_losses(self, consumer: Any) -> None:
        firsts = await consumer.beginning_offsets(list(consumer.assignment()))
        for place, first in firsts.items():
            done = await consumer.committed(place)
            if done is not None and done < first:
                lost = f"offsets {done} to {first - 1} of {place.topic}:{place.partition}"
                log.error("Kafka deleted %s before they were copied. Send them anew.", lost)


async def _commit(consumer: Any, fetched: dict[TopicPartition, list[Any]]) -> None:
    offsets = {place: records[-1].offset + 1 for place, records in fetched.items()}
    if offsets:
        # After a rebalance the new owner copies them again, which changes nothing.
        with contextlib.suppress(CommitFailedError, IllegalStateError):
            await consumer.commit(offsets)


async def _cut_short(message: bytes) -> bytes:
    """Truncate a message, so that a worker makes it a dead letter and the bridge can go on."""
    log.error("A message of %d bytes is over the broker's limit, and is refused", len(message))
    return message[: len(message) // 8]


async def _is_short_of(consumer: Any, ends: dict[TopicPartition, int]) -> bool:
    held = ends.keys() & consumer.assignment()
    return any([await consumer.position(place) < ends[place] for place in held])
