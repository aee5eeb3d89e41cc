"""Send messages in whole batches, and learn when Kafka has them."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any, Self

import polars as pl
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from reputed.errors import UnavailableError
from reputed.homes import home_partition
from stream_app.codec.admission import MAX_TIME_AHEAD
from stream_app.codec.encode import encode
from stream_app.codec.layouts import Layout
from stream_app.settings import Settings

_BATCH_BYTES = 512 * 1024


class Outbox:
    def __init__(self, settings: Settings, compress: bool, patience: int = 120) -> None:
        """Output topics go uncompressed, so that a reader needs no codec."""
        self._settings, self._patience = settings, patience
        self._producer = AIOKafkaProducer(
            **settings.kafka_options,
            acks="all",
            enable_idempotence=True,
            compression_type="snappy" if compress else None,
            max_batch_size=_BATCH_BYTES,
            request_timeout_ms=patience * 1000,
        )
        self._unconfirmed: list[asyncio.Future[Any]] = []

    async def __aenter__(self) -> Self:
        try:
            await self._producer.start()
        except (KafkaError, asyncio.CancelledError) as error:
            await self._producer.stop()
            raise self._failure(error) if isinstance(error, KafkaError) else error from None
        return self

    async def __aexit__(self, *_: object) -> None:
        # Whoever needs the messages calls `confirm`; stopping must not wait for a dead broker.
        await asyncio.wait([asyncio.ensure_future(self._producer.stop())], timeout=3)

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
        messages: Iterable[bytes | None],
        header: str | None = None,
        not_before: int = 0,
    ) -> None:
        # Retention goes by the record's stamp, so it is now, whenever the event happened.
        now = max(int(time.time() * 1000), not_before)
        headers = [(header, b"")] if header else []
        batch = self._producer.create_batch()
        for message in messages:
            while batch.append(key=None, value=message, timestamp=now, headers=headers) is None:
                await self._submit(batch, kind, partition)
                batch = self._producer.create_batch()
        if batch.record_count():
            await self._submit(batch, kind, partition)

    async def send_events(
        self, layout: Layout, partition: int, events: pl.DataFrame, header: str | None = None
    ) -> None:
        # The clock of a producer may be ahead of ours, and a copy must be as valid as its original.
        latest = events.select(pl.max_horizontal("time", "updated_at").max()).item()
        not_before = -((MAX_TIME_AHEAD - latest) // 1000)
        await self.send(layout.name, partition, encode(layout, events), header, not_before)

    async def confirm(self) -> None:
        """Return once every replica in sync has all that was sent before this call."""
        waiting = list(self._unconfirmed)
        if waiting and (await asyncio.wait(waiting, timeout=self._patience))[1]:
            raise self._failure(f"no answer in {self._patience} s")
        self._forget_confirmed()

    async def _submit(self, batch: Any, kind: str, partition: int) -> None:
        self._forget_confirmed()
        topic = self._settings.names.topic(kind)
        try:
            sent = await self._producer.send_batch(batch, topic, partition=partition)
        except KafkaError as error:
            raise self._failure(error) from None
        self._unconfirmed.append(sent)

    def _forget_confirmed(self) -> None:
        for sent in self._unconfirmed:
            if sent.done() and (error := sent.exception()):
                raise self._failure(error)
        self._unconfirmed = [sent for sent in self._unconfirmed if not sent.done()]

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
