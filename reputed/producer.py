"""Send events to Kafka, each straight to its home partition."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Self

import aiokafka
import kafka
from pydantic import TypeAdapter, ValidationError

from reputed.errors import DeliveryError, InvalidEventError, UnavailableError, describe
from reputed.events import MAX_MESSAGE_BYTES, CatalogEvent, Event, Rating, Transaction
from reputed.homes import home_partition
from reputed.names import DEFAULT_KAFKA, DEFAULT_NAMESPACE, Names
from reputed.security import KafkaSecurity

Sendable = Event | Mapping[str, Any]

_CATALOG: TypeAdapter[Event] = TypeAdapter(CatalogEvent)
# Past this many unconfirmed events, `send` waits for Kafka.
_MOST_PENDING = 20_000


class _Client:
    """This base class checks and encodes events, and reports failures, for both producers."""

    _is_async = False

    def __init__(
        self,
        kafka: str = DEFAULT_KAFKA,
        *,
        namespace: str = DEFAULT_NAMESPACE,
        security: KafkaSecurity | None = None,
        timeout: float = 30,
    ) -> None:
        """It connects when first used, and gives an event up after `timeout` seconds."""
        self._kafka = kafka
        self._names = Names(namespace)
        self._timeout = timeout
        self._options = {
            "bootstrap_servers": kafka.split(","),
            "acks": "all",
            "linger_ms": 5,
            **(security or KafkaSecurity()).options(self._is_async),
        }
        self._client: Any = None
        self._pending: list[tuple[Event, Any, threading.Thread]] = []
        self._lock = threading.RLock()

    def _records(self, events: Iterable[Sendable]) -> Iterator[tuple[Event, str, bytes]]:
        for given in events:
            event = given if isinstance(given, Event) else _parse(given)
            # The time is stamped once, so that an event that is sent again replaces no later one.
            sent = event.reputed_sent_at or datetime.now(UTC)
            event = event.model_copy(update={"time": event.time or sent, "reputed_sent_at": sent})
            value = event.model_dump_json(exclude_none=True).encode()
            if len(value) > MAX_MESSAGE_BYTES:
                raise InvalidEventError(f"the event is over the limit of {MAX_MESSAGE_BYTES} bytes")
            yield event, self._names.topic(_kind(event)), value

    def _unavailable(self, topic: str, error: Exception) -> UnavailableError:
        return UnavailableError(f"Cannot send to {topic} on Kafka at {self._kafka}: {error}")

    def _report(self, outcomes: Iterable[tuple[Event, object]]) -> None:
        if failed := [(event, error) for event, error in outcomes if error]:
            raise DeliveryError(
                f"Kafka at {self._kafka} did not confirm {len(failed):,} events: {failed[0][1]}",
                [event for event, _ in failed],
            )


class Producer(_Client):
    """A producer checks events and sends them to Kafka. Threads may share one.

    Leaving a `with` block waits for Kafka, as `flush` does.

    >>> with Producer("127.0.0.1:9092") as producer:
    ...     producer.send(Rating(user_id="u17", service_id="maple", score=4))
    """

    def send(self, *events: Sendable) -> None:
        """Check all of the events, and queue them. A dict is taken for a catalog event if it has
        a `type`, for a transaction if it has a `transaction_id` but no `score` or `rating_id`, and
        else for a rating."""
        with self._lock:
            for event, topic, value in list(self._records(events)):
                try:
                    client = self._client = self._client or self._connect()
                    home = home_partition(event.category, len(client.partitions_for(topic)))
                    sent = client.send(topic, value, partition=home)
                    self._pending.append((event, sent, threading.current_thread()))
                except kafka.errors.KafkaError as error:
                    raise self._unavailable(topic, error) from error
            if len(self._pending) >= _MOST_PENDING:
                self.flush()

    def flush(self) -> None:
        """Return once Kafka has all that was sent, or raise `DeliveryError` with the rest. The
        failures of another thread are kept for it, while it lives."""
        self._settle(set(threading.enumerate()) - {threading.current_thread()})

    def _settle(self, others: set[threading.Thread]) -> None:
        with self._lock:
            if self._pending:
                self._client.flush()
            failed = [entry for entry in self._pending if entry[1].exception]
            self._pending = [entry for entry in failed if entry[2] in others]
        self._report((event, sent.exception) for event, sent, by in failed if by not in others)

    def close(self) -> None:
        try:
            self._settle(set())
        finally:
            if client := self._client:
                self._client = None
                client.close(self._timeout)

    def _connect(self) -> Any:
        milliseconds = int(self._timeout * 1000)
        return kafka.KafkaProducer(
            **self._options,
            bootstrap_timeout_ms=milliseconds,
            max_block_ms=milliseconds,
            request_timeout_ms=milliseconds // 2,
            delivery_timeout_ms=milliseconds,
            batch_size=256 * 1024,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncProducer(_Client):
    """This producer is for asyncio. Its `send` returns only once Kafka has the events."""

    _is_async = True

    async def send(self, *events: Sendable) -> None:
        records = list(self._records(events))
        sent = []
        for event, topic, value in records:
            try:
                async with asyncio.timeout(self._timeout):
                    client = await self._connected()
                    home = home_partition(event.category, len(await client.partitions_for(topic)))
                    sent.append(await client.send(topic, value, partition=home))
            except (aiokafka.errors.KafkaError, TimeoutError) as error:
                raise self._unavailable(topic, error) from error
        if sent:
            await asyncio.wait(sent, timeout=self._timeout)
        errors = (each.exception() if each.done() else "no answer in time" for each in sent)
        self._report(zip((event for event, _, _ in records), errors, strict=True))

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            await client.stop()

    async def _connected(self) -> Any:
        if not self._client:
            timeout = int(self._timeout * 1000)
            client = aiokafka.AIOKafkaProducer(**self._options, request_timeout_ms=timeout)
            try:
                await client.start()
                self._client = self._client or client
            finally:
                if self._client is not client:
                    await client.stop()
        return self._client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _kind(event: Event) -> str:
    if isinstance(event, Rating):
        return "ratings"
    return "transactions" if isinstance(event, Transaction) else "catalog"


def _parse(fields: object) -> Event:
    if not isinstance(fields, Mapping):
        kind = type(fields).__name__
        raise InvalidEventError(f"expected an event or a dict, got {kind}; for many, send(*events)")
    try:
        if "type" in fields:
            return _CATALOG.validate_python(dict(fields))
        is_deal = "transaction_id" in fields and not {"score", "rating_id"} & fields.keys()
        return (Transaction if is_deal else Rating).model_validate(dict(fields))
    except ValidationError as error:
        raise InvalidEventError(describe(error)) from None
