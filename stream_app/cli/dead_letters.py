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
from stream_app.codec.decode import decode
from stream_app.codec.layouts import LAYOUTS, RATINGS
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
    asyncio.run((_resend if arguments.resend else _list)(arguments, settings))


async def _list(arguments: Namespace, settings: Settings) -> None:
    newest: list[DeadLetter] = []
    total = 0
    async for letters in _letters(arguments, settings):
        newest, total = [*newest, *letters][-arguments.count :], total + len(letters)
    print(f"{total:,} dead letters; showing {len(newest):,}.", file=sys.stderr)
    rows = pl.DataFrame([letter.model_dump() for letter in newest], list(DeadLetter.model_fields))
    if arguments.format == "table":
        rows = rows.select("id", "reason", pl.col("preview").cast(pl.String).str.head(100))
    write(rows, arguments.format)


async def _resend(arguments: Namespace, settings: Settings) -> None:
    """Each is judged here, at its original time, so one that is still bad makes no new letter."""
    sent, still_bad, theirs = 0, [], workers_scales(settings) or Scales()
    async for letters in _letters(arguments, settings):
        for kind, layout in LAYOUTS.items():
            if some := [one for one in letters if one.topic == settings.names.topic(kind)]:
                values = [base64.b64decode(one.value_base64 or "") for one in some]
                records = [(x.timestamp, x.appended or x.timestamp, x.offset) for x in some]
                stamps = Stamps(*zip(*records, strict=True))
                admitted = decode(layout, values, stamps, theirs.fill_in(settings))
                if layout is RATINGS:
                    theirs.check(settings, admitted.events["category"].unique().sort())
                if len(events := _not_erased(admitted.events, settings)):
                    await send_events(settings, layout, events)
                sent += len(events)
                still_bad += [f"{some[at].id}: {why}" for at, why in admitted.refusals]
    print(f"Sent {sent:,} events again.", file=sys.stderr)
    if still_bad:
        lines = map(printable, still_bad[:_SHOWN])
        raise ReputedError("\n  ".join([f"{len(still_bad):,} are still bad:", *lines]))


def _not_erased(events: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A worker would drop them, but they would be in Kafka for another period of retention."""
    users = users_named(events)
    if not (names := users.drop_nulls().unique().to_list()):
        return events
    with open_lookup(settings) as lookup:
        erased = lookup.redis.smismember(settings.names.erased(0), list(map(user_hash, names)))
    return events.filter(~users.is_in(list(compress(names, erased))).fill_null(False))


async def _letters(arguments: Namespace, settings: Settings) -> AsyncIterator[list[DeadLetter]]:
    """Those that the topic holds now, each once."""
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
                letters = {one.id: one for r in records if (one := _parse(r.value))}
                wanted = (letters.keys() & (arguments.id or letters.keys())) - seen
                seen |= wanted
                yield [
                    v for k, v in letters.items() if k in wanted and arguments.reason in v.reason
                ]
    except KafkaError as error:
        raise UnavailableError(f"Kafka at {settings.kafka} failed: {error}") from None


def _parse(value: bytes | None) -> DeadLetter | None:
    try:
        return DeadLetter.model_validate_json(value or b"")
    except ValidationError:
        print("Passing over a message that is not a dead letter.", file=sys.stderr)
        return None
