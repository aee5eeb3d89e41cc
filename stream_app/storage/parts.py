"""Write a ledger's rows to the Parquet files of a checkpoint, and read them back."""

import asyncio
import contextlib
import io
import math
import uuid
import zlib
from collections.abc import AsyncIterator

import polars as pl

from stream_app.codec.layouts import OFFSET, SENT, Layout
from stream_app.engine.state.ledger import Ledger
from stream_app.storage.manifest import DamagedError, Part
from stream_app.storage.store import Store
from workers.arrays import Ints

# Before compression. A slow link must be able to take a part in one request.
_PART_BYTES = 24 << 20
# Copying this many rows holds the event loop for about ten milliseconds.
_ROWS_PER_STEP = 50_000


class OvertakenError(Exception):
    """Another worker has written this checkpoint or a later one."""


async def in_parts(
    ledger: Ledger, layout: Layout, rows: Ints, sequence: int
) -> AsyncIterator[pl.DataFrame]:
    """The rows' events, a part at a time. The rows are marked as saved in `sequence`."""
    frames: list[pl.DataFrame] = []
    size = 0.0
    for start in range(0, len(rows), _ROWS_PER_STEP):
        some = rows[start : start + _ROWS_PER_STEP]
        events = ledger.events_to_keep(layout, some)
        ledger.tables[layout].mark_saved(some, sequence)
        pieces = math.ceil(2 * events.estimated_size() / _PART_BYTES)
        for piece in events.iter_slices(len(events) // max(pieces, 1) + 1):
            if frames and size + piece.estimated_size() > _PART_BYTES:
                yield pl.concat(frames)
                frames, size = [], 0
            frames.append(piece)
            size += piece.estimated_size()
        await asyncio.sleep(0)
    if frames:
        yield pl.concat(frames)


def write_part(store: Store, layout: Layout, events: pl.DataFrame, sequence: int) -> Part:
    buffer = io.BytesIO()
    events.write_parquet(buffer, compression_level=1, statistics=False)
    content = buffer.getvalue()
    name = f"{sequence:010}.{layout.name}.{uuid.uuid4().hex}.parquet"
    create(store, name, content)
    return Part(table=layout.name, name=name, crc32=zlib.crc32(content))


def create(store: Store, name: str, content: bytes) -> None:
    # A write that was repeated, because its answer was lost, finds itself in the way.
    if not (store.create(name, content) or holds(store, name, content)):
        raise OvertakenError


def holds(store: Store, name: str, content: bytes) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return store.read(name) == content
    return False


def read_file(store: Store, name: str, crc32: int | None = None) -> bytes:
    try:
        content = store.read(name)
    except FileNotFoundError:
        raise DamagedError(f"{store}/{name} is missing") from None
    if crc32 not in (None, zlib.crc32(content)):
        raise DamagedError(f"{store}/{name} does not match its checksum")
    return content


def read_part(store: Store, part: Part, layout: Layout) -> pl.DataFrame:
    events = pl.read_parquet(read_file(store, part.name, part.crc32))
    if SENT not in events:
        # In format 2 all count as sent together, so they tie as they did when they were stored.
        events = events.with_columns(**{SENT: pl.lit(0, pl.Int64), OFFSET: pl.lit(0.0)})
    # Format 2 also lacks the fields that events have gained since.
    return events.match_to_schema(layout.schema, missing_columns="insert")
