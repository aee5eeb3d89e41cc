"""`reputed dead-letters` lists refused messages, or resends those that are valid now."""

import asyncio
import base64
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from itertools import compress

import polars as pl
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from reputed.errors import ReputedError, UnavailableError
from reputed.events import user_hash
from reputed.results import DeadLetter
from stream_app.codec.admission import Admitted
from stream_app.codec.decode import decode
from stream_app.codec.layouts import LAYOUTS, RATINGS, Layout
from stream_app.codec.stamps import Stamps
from stream_app.engine.state.erasures import users_named
from stream_app.files.output import write
from stream_app.files.printable import printable
from stream_app.kafka.bulk import send_events
from stream_app.kafka.topics import read_topology, workers_scales
from stream_app.redis_client import open_lookup
from stream_app.scales import Scales
from stream_app.settings import Settings

_SHOWN = 10


def run(arguments: Namespace, settings: Settings) -> None:
    read_topology(settings)
    action = _resend if arguments.resend else _list
    asyncio.run(action(arguments, settings))


async def _list(arguments: Namespace, settings: Settings) -> None:
    newest: list[DeadLetter] = []
    total = 0
    async for letters in _letters(arguments, settings):
        newest = [*newest, *letters][-arguments.count :]
        total = total + len(letters)
    print(f"{total:,} dead letters; showing {len(newest):,}.", file=sys.stderr)
    rows = pl.DataFrame([letter.model_dump() for letter in newest], list(DeadLetter.model_fields))
    if arguments.format == "table":
        rows = rows.select("id", "reason", pl.col("preview").cast(pl.String).str.head(100))
    write(rows, arguments.format)


async def _resend(arguments: Namespace, settings: Settings) -> None:
    """Validate each letter as of its original time, and send only the valid ones.

    One that is still bad therefore makes no new letter.
    """
    scales = workers_scales(settings) or Scales()
    sent = 0
    still_bad = []
    async for fetched in _letters(arguments, settings):
        for kind, layout in LAYOUTS.items():
            letters = [letter for letter in fetched if letter.topic == settings.names.topic(kind)]
            if not letters:
                continue
            admitted = _decode(layout, letters, scales.fill_in(settings))
            if layout is RATINGS:
                scales.check(settings, admitted.events["category"].unique().sort())
            events = _not_erased(admitted.events, settings)
            if len(events):
                await send_events(settings, layout, events)
            sent += len(events)
            still_bad += [f"{letters[at].id}: {reason}" for at, reason in admitted.refusals]
    print(f"Sent {sent:,} events again.", file=sys.stderr)
    if still_bad:
        lines = map(printable, still_bad[:_SHOWN])
        raise ReputedError("\n  ".join([f"{len(still_bad):,} are still bad:", *lines]))


def _decode(layout: Layout, letters: list[DeadLetter], settings: Settings) -> Admitted:
    values = [base64.b64decode(letter.value_base64 or "") for letter in letters]
    stamps = Stamps(
        created=[letter.timestamp for letter in letters],
        appended=[letter.appended or letter.timestamp for letter in letters],
        offsets=[letter.offset for letter in letters],
    )
    return decode(layout, values, stamps, settings)


def _not_erased(events: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Drop the events of erased users, which Kafka would otherwise retain all over again."""
    users = users_named(events)
    if not (names := users.drop_nulls().unique().to_list()):
        return events
    with open_lookup(settings) as lookup:
        erased = lookup.redis.smismember(settings.names.erased(0), list(map(user_hash, names)))
    return events.filter(~users.is_in(list(compress(names, erased))).fill_null(False))


async def _letters(arguments: Namespace, settings: Settings) -> AsyncIterator[list[DeadLetter]]:
    """Yield the chosen dead letters that the topic holds now, without repeats."""
    seen: set[str] = set()
    place = TopicPartition(settings.names.topic("dead-letters"), 0)
    try:
        async with AIOKafkaConsumer(
            **settings.kafka_options(asynchronous=True), auto_offset_reset="earliest"
        ) as topic:
            topic.assign([place])
            end = (await topic.end_offsets([place]))[place]
            while await topic.position(place) < end:
                records = (await topic.getmany(timeout_ms=30_000)).get(place)
                if not records:
                    raise UnavailableError(f"Kafka at {settings.kafka} stopped answering.")
                parsed = (_parse(record.value) for record in records)
                letters = {letter.id: letter for letter in parsed if letter}
                unseen = [letter for letter in letters.values() if letter.id not in seen]
                chosen = [letter for letter in unseen if _is_chosen(letter, arguments)]
                seen.update(letter.id for letter in chosen)
                yield chosen
    except KafkaError as error:
        raise UnavailableError(f"Kafka at {settings.kafka} failed: {error}") from None


def _is_chosen(letter: DeadLetter, arguments: Namespace) -> bool:
    has_id = not arguments.id or letter.id in arguments.id
    return has_id and arguments.reason in letter.reason


def _parse(value: bytes | None) -> DeadLetter | None:
    try:
        return DeadLetter.model_validate_json(value or b"")
    except ValidationError:
        print("Passing over a message that is not a dead letter.", file=sys.stderr)
        return None
