"""This module sends messages in whole batches, and confirms that Kafka has them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from reputed.errors import ReputedError, UnavailableError
from reputed.homes import home_partition
from stream_app.codec.encode import encode
from stream_app.codec.layouts import Layout
from stream_app.settings import Settings

_BATCH_BYTES = 500 * 1024
# What Kafka adds to a message, at most.
_RECORD_BYTES = 40

TooLarge = Callable[[bytes], Awaitable[bytes | None]]
"""Deals with a message that is over the broker's limit, and returns any to send in its place."""


class _Route(NamedTuple):
    """A route says where messages go, with which header, and what to do if one is too large."""

    topic: str
    partition: int
    header: str | None
    too_large: TooLarge | None


class Outbox:
    """The outbox is a producer that splits any batch which the broker finds too large.

    It may send a message twice.
    """

    def __init__(self, settings: Settings, compress: bool, patience: int = 120) -> None:
        """Output topics go uncompressed, so that a reader needs no codec."""
        self._settings = settings
        self._patience = patience
        self._batch_bytes = _BATCH_BYTES
        codec = settings.kafka_compression
        # Not idempotent, or one refused batch would have all later ones refused.
        self._producer = AIOKafkaProducer(
            **settings.kafka_options(asynchronous=True),
            acks="all",
            compression_type=codec if compress and codec != "none" else None,
            max_batch_size=2 * _BATCH_BYTES,
            request_timeout_ms=patience * 1000,
        )
        self._unconfirmed: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        try:
            await self._producer.start()
        except (KafkaError, asyncio.CancelledError) as error:
            await self._producer.stop()
            if isinstance(error, KafkaError):
                raise self._failure(error) from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        # Whoever needs the messages calls `confirm`; stopping must not wait for a dead broker.
        await asyncio.wait([asyncio.ensure_future(self._producer.stop())], timeout=3)
        for delivery in self._unconfirmed:
            delivery.cancel()
        await asyncio.gather(*self._unconfirmed, return_exceptions=True)

    async def partitions(self, kind: str) -> int:
        try:
            return len(await self._producer.partitions_for(self._settings.names.topic(kind)))
        except KafkaError as error:
            raise self._failure(error) from None

    async def is_answering(self) -> bool:
        try:
            return bool(await self._producer.client.fetch_all_metadata())
        except KafkaError:
            return False

    async def send(
        self,
        kind: str,
        partition: int,
        messages: Sequence[bytes | None],
        header: str | None = None,
        too_large: TooLarge | None = None,
    ) -> None:
        route = _Route(self._settings.names.topic(kind), partition, header, too_large)
        ends = np.cumsum([0, *(len(message or b"") + _RECORD_BYTES for message in messages)])
        first = 0
        while first < len(messages):
            end = int(np.searchsorted(ends, ends[first] + self._batch_bytes, "right")) - 1
            some = messages[first : max(end, first + 1)]
            self._forget_confirmed()
            sent = await self._submit(some, route)
            self._unconfirmed.append(asyncio.create_task(self._deliver(sent, some, route)))
            first += len(some)

    async def send_events(
        self,
        layout: Layout,
        partition: int,
        events: pl.DataFrame,
        header: str | None = None,
        too_large: TooLarge | None = None,
    ) -> None:
        await self.send(layout.name, partition, encode(layout, events), header, too_large)

    async def confirm(self) -> None:
        """Return once every replica in sync has all that was sent before this call."""
        waiting = list(self._unconfirmed)
        if waiting:
            _, unanswered = await asyncio.wait(waiting, timeout=self._patience)
            if unanswered:
                raise self._failure(f"no answer in {self._patience} s")
        self._forget_confirmed()

    async def _submit(self, messages: Sequence[bytes | None], route: _Route) -> Any:
        now = int(time.time() * 1000)
        headers = [(route.header, b"")] if route.header else []
        batch = self._producer.create_batch()
        for message in messages:
            batch.append(key=None, value=message, timestamp=now, headers=headers)
        assert batch.record_count() == len(messages)
        try:
            return await self._producer.send_batch(batch, route.topic, partition=route.partition)
        except KafkaError as error:
            raise self._failure(error) from None

    async def _deliver(self, sent: Any, messages: Sequence[bytes | None], route: _Route) -> None:
        try:
            await sent
        except MessageSizeTooLargeError, RecordListTooLargeError:
            size = sum(len(message or b"") for message in messages)
            half = len(messages) // 2
            if half:
                self._batch_bytes = min(self._batch_bytes, size)
                parts = [messages[:half], messages[half:]]
            elif route.too_large:
                smaller = await route.too_large(messages[0] or b"")
                parts = [[smaller]] if smaller else []
            else:
                raise ReputedError(
                    f"Kafka at {self._settings.kafka} refuses a message of {size:,} bytes, though "
                    f"it may have taken others. Raise max.message.bytes on {route.topic}."
                ) from None
            for part in parts:
                await self._deliver(await self._submit(part, route), part, route)
        except KafkaError as error:
            raise self._failure(error) from None

    def _forget_confirmed(self) -> None:
        for delivery in self._unconfirmed:
            if delivery.done():
                delivery.result()
        self._unconfirmed = [delivery for delivery in self._unconfirmed if not delivery.done()]

    def _failure(self, cause: object) -> UnavailableError:
        return UnavailableError(
            f"Kafka at {self._settings.kafka} did not take our messages: {cause}"
        )


def by_home(events: pl.DataFrame, partitions: int) -> dict[int, pl.DataFrame]:
    homes = {name: home_partition(name, partitions) for name in events["category"].unique()}
    if len(set(homes.values())) <= 1:
        return dict.fromkeys(homes.values(), events)
    placed = events.with_columns(home=pl.col("category").replace_strict(homes))
    parts = placed.partition_by("home", as_dict=True, include_key=False)
    return {home: part for (home,), part in parts.items()}
