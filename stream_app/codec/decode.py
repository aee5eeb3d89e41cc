"""JSON messages to a frame of events."""

import re
from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import accumulate
from operator import iadd, length_hint
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from reputed.errors import InvalidEventError
from reputed.events import MAX_MESSAGE_BYTES
from stream_app.codec import instants
from stream_app.codec.admission import Admitted, admit, canonical_json
from stream_app.codec.layouts import CATALOG, DTYPES, Column, Layout, nulls
from stream_app.settings import Settings

MAX_NESTING = 200

# The year 2100. A later timestamp is in the wrong unit, and cannot date an event.
_LAST_ARRIVAL = 4_102_444_800_000_000
# Few enough that a slice's objects stay in the processor's cache until they are columns.
_SLICE = 4096
_UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, TypeError, RecursionError)
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_DEPTH_STEP = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}
_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def decode(
    layout: Layout,
    messages: Sequence[bytes | None],
    timestamps: ArrayLike,
    settings: Settings,
) -> Admitted:
    """Decode and validate messages, whose Kafka timestamps are in milliseconds."""
    if layout is CATALOG:
        batch = pl.DataFrame(schema=layout.schema).clear(len(messages)).with_columns(unread=True)
    else:
        batch = _read_columns(layout, messages)
    # Producers may send any timestamp, and -1 for none.
    stamp = np.clip(np.asarray(timestamps, np.int64), 0, 2**52) * 1000
    context = {
        "arrival": np.minimum(stamp, _LAST_ARRIVAL),
        "default_time": stamp,
        "default_updated_at": stamp,
    }
    batch = batch.hstack(pl.DataFrame(context))
    return admit(layout, batch, lambda at: read_message(layout, messages[at]), settings)


def read_message(layout: Layout, message: bytes | None) -> dict[str, Any]:
    """The fields of one message for the model to judge. Unknown ones are skipped, not decoded."""
    if message is None:
        raise InvalidEventError('the value is null; to withdraw an event send "retracted": true')
    if excess := _excess(message):
        raise InvalidEventError(excess)
    try:
        fields = _split_fields(message)
        known = _known_fields(layout)
        return {name: msgspec.json.decode(raw) for name, raw in fields.items() if name in known}
    except _UNREADABLE as error:
        raise InvalidEventError(f"not a readable JSON object: {error}") from None


@cache
def _known_fields(layout: Layout) -> frozenset[str]:
    return frozenset(column.name for column in layout.fields)


def _excess(message: bytes) -> str | None:
    if len(message) > MAX_MESSAGE_BYTES:
        return f"the message has {len(message)} bytes; the limit is {MAX_MESSAGE_BYTES}"
    if message.count(b"[") + message.count(b"{") > MAX_NESTING:
        steps = (_DEPTH_STEP.get(token[0], 0) for token in _STRING_OR_BRACKET.finditer(message))
        if any(depth > MAX_NESTING for depth in accumulate(steps)):
            return f"the message is nested more than {MAX_NESTING} levels deep"
    return None


@cache
def _decoder(layout: Layout) -> tuple[type[msgspec.Struct], Callable[[Any], Any]]:
    fields = [(column.name, _python_type(column) | None, None) for column in layout.columns]
    struct = msgspec.defstruct(layout.name, fields, gc=False)
    return struct, msgspec.json.Decoder(struct).decode


def _python_type(column: Column) -> Any:
    if column.kind != "json":
        plain = {
            "id": str | int,
            "instant": float | str,
            "flag": bool,
            "number": float,
            "text": str,
            "choice": str,
        }
        return plain[column.kind]
    names = column.limits["propertyNames"]
    name = Annotated[
        str, msgspec.Meta(min_length=names["minLength"], max_length=names["maxLength"])
    ]
    return Annotated[dict[name, float], msgspec.Meta(max_length=column.limits["maxProperties"])]


def _read_columns(layout: Layout, messages: Sequence[bytes | None]) -> pl.DataFrame:
    width = len(layout.columns)
    parts: list[list[pl.Series]] = [[] for _ in layout.columns]
    times: dict[str, list[Any]] = {c.name: [] for c in layout.columns if c.kind == "instant"}
    for start in range(0, len(messages), _SLICE):
        fields = _read_fields(layout, messages[start : start + _SLICE])
        for i, column in enumerate(layout.columns):
            if column.kind == "instant":
                times[column.name] += fields[i::width]
            else:
                parts[i].append(_series(column, fields[i::width]))

    columns, unread = {}, pl.Series([False]).new_from_index(0, len(messages))
    for column, part in zip(layout.columns, parts, strict=True):
        if column.kind != "instant":
            columns[column.name] = pl.concat(part, rechunk=True)
        elif _absent(times[column.name]):
            columns[column.name] = nulls(column.kind, len(messages))
        else:
            columns[column.name], given = _instants(times[column.name])
            unread |= given & columns[column.name].is_null()
    return pl.DataFrame({**columns, "unread": unread})


def _read_fields(layout: Layout, messages: Sequence[bytes | None]) -> list[Any]:
    """The fields of one event after another's. A message that does not decode gives only nulls,
    so the model will judge it."""
    struct, decode_one = _decoder(layout)
    events: list[msgspec.Struct] = []
    remaining = iter(_within_limits(messages))
    while len(events) < len(messages):
        try:
            events.extend(map(decode_one, remaining))
        except _UNREADABLE:
            events.append(struct())
    return reduce(iadd, map(msgspec.structs.astuple, events), [])


def _within_limits(messages: Sequence[bytes | None]) -> Sequence[bytes | None]:
    # Valid JSON needs two bytes a level, so short messages need no closer look.
    short = 2 * MAX_NESTING
    if max(map(length_hint, messages)) <= short:
        return messages
    return [None if m and len(m) > short and _excess(m) else m for m in messages]


def _absent(values: list[Any]) -> bool:
    return values[0] is None and values.count(None) == len(values)


def _series(column: Column, values: list[Any]) -> pl.Series:
    if _absent(values):
        return nulls(column.kind, len(values))
    if column.kind == "json":
        lines = canonical_json.encode_lines(values).decode().split("\n")[:-1]
        return pl.Series(lines, dtype=pl.String).replace("null", None)
    try:
        return pl.Series(values, dtype=DTYPES[column.kind])
    except (TypeError, OverflowError):  # Some ids are integers.
        return pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)


def _instants(values: list[Any]) -> tuple[pl.Series, pl.Series]:
    """The microseconds, and where a value was given."""
    if str not in set(map(type, values)):
        numbers = pl.Series(values, dtype=pl.Float64)
        return instants.from_numbers(numbers), numbers.is_not_null()
    texts = pl.Series([v if type(v) is str else None for v in values], dtype=pl.String)
    micros, given = instants.from_iso(texts), texts.is_not_null()
    if given.all():
        return micros, given
    from_numbers, is_number = _instants([None if type(v) is str else v for v in values])
    return micros.fill_null(from_numbers), given | is_number
