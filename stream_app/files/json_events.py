"""This module reads JSON Lines and JSON arrays with the decoder that reads Kafka's messages.

A value means here what it means in a message. A file may also use other names for its keys and
other spellings for its dates. Both are settled from the whole file before any of it is decoded.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from reputed.errors import InvalidEventError, ReputedError
from reputed.times import from_microseconds, parse_instant
from stream_app.codec.layouts import Layout, nulls, unread_columns
from stream_app.codec.messages import Messages
from stream_app.codec.objects import Keys, read_fields, split_object
from stream_app.files.batches import BATCH_ROWS, Batch
from stream_app.files.dates import find_day_numbers, read_time_strings
from stream_app.files.headers import FileOptions, positions

# The scanner imports numba.
lazy from stream_app.codec.fields import hash_keys, read_columns, read_scalars

_NEWLINE, _RETURN, _SPACE = b"\n\r "
# The model alone reads so many events in less time than the scanner takes to load.
_MOST_UNSCANNED = 5_000


@dataclass(frozen=True)
class _Times:
    """This holds what the whole file says about one time field, with an entry for each row."""

    from_strings: pl.Series
    """The microseconds of a string in any spelling that files may use, or null."""
    is_day_number: pl.Series
    """Whether the value looks like a spreadsheet's day number."""

    def __getitem__(self, rows: slice) -> _Times:
        return _Times(self.from_strings[rows], self.is_day_number[rows])


def split_lines(content: bytes) -> tuple[Messages, NDArray[np.int64]]:
    """Return the lines that are not blank, and their numbers."""
    # A read-only buffer would make numba compile the scanner a second time.
    buffer = np.frombuffer(bytearray(content), np.uint8)
    ends = np.append(np.flatnonzero(buffer == _NEWLINE), len(buffer))
    starts = np.append(0, ends[:-1] + 1)
    ends -= (ends > starts) & (buffer[ends - 1] == _RETURN)
    is_filled = ends > starts
    for row in np.flatnonzero(is_filled & (buffer[ends - 1] <= _SPACE)):
        is_filled[row] = not content[starts[row] : ends[row]].isspace()
    return Messages(buffer, starts, ends - starts)[is_filled], np.flatnonzero(is_filled) + 1


def split_array(content: bytes) -> tuple[Messages, NDArray[np.int64]]:
    """Return the elements of an array, and their numbers."""
    elements: list[Any] = msgspec.json.decode(content, type=list[msgspec.Raw])
    return Messages.of(elements), np.arange(len(elements)) + 1


def json_batches(
    messages: Messages, lines: NDArray[np.int64], layout: Layout, options: FileOptions
) -> Iterator[Batch]:
    hashes = _hash_keys(messages)
    names = _distinct_keys(messages, lines, hashes)
    # As on Kafka, a key such as `metrics.late` is no field.
    found = positions(names, layout, options).items()
    keys = {field: names[at] for field, at in found if "." not in field}
    unscanned = np.flatnonzero(hashes == 0)
    times = {
        column.name: _read_times(messages, keys[column.name], unscanned, options)
        for column in layout.fields
        if column.kind == "instant" and column.name in keys
    }
    for start in range(0, len(messages), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        their_times = {field: column[rows] for field, column in times.items()}
        if hashes[rows].any():
            columns = _scan_columns(layout, messages[rows], keys, their_times)
        else:
            columns = unread_columns(layout, len(lines[rows]))
        fields_at = partial(_fields_at, layout, messages[rows], keys, their_times)
        yield Batch(columns, pl.Series(lines[rows]), fields_at)


def _hash_keys(messages: Messages) -> NDArray[np.int64]:
    """Return a number for each message's keys, or 0 for a message that is left to the model."""
    if len(messages) <= _MOST_UNSCANNED:
        return np.zeros(len(messages), np.int64)
    return hash_keys(messages)


def _distinct_keys(
    messages: Messages, lines: NDArray[np.int64], hashes: NDArray[np.int64]
) -> list[str]:
    """List the keys in the order of their first use, by splitting one object of each shape."""
    is_sample = pl.Series(hashes).is_first_distinct().to_numpy() | (hashes == 0)
    keys: dict[str, None] = {}
    problem = None
    for row in np.flatnonzero(is_sample).tolist():
        try:
            keys |= dict.fromkeys(split_object(messages, row))
        except InvalidEventError as error:
            problem = problem or f"line {lines[row]}: {error}"
    if problem and not keys:
        raise ReputedError(f"{problem}. Each line should hold one event")
    return list(keys)


def _read_times(
    messages: Messages, key: str, unscanned: NDArray[np.int64], options: FileOptions
) -> _Times:
    if len(unscanned) < len(messages):
        numbers, strings = read_scalars(messages, key)
    else:
        numbers = nulls("number", len(messages))
        strings = nulls("text", len(messages))
    if len(unscanned):
        values = [_value_under(messages, row, key) for row in unscanned.tolist()]
        numbers.scatter(unscanned, _those_of(values, float))
        strings.scatter(unscanned, _those_of(values, str))
    filled = numbers.count() + strings.count()
    from_strings = read_time_strings(strings, filled, options.dates)
    return _Times(from_strings, find_day_numbers(numbers, filled))


def _value_under(messages: Messages, row: int, key: str) -> object:
    """Return the number or string in a message that the scanner gave up on, if it has one."""
    with contextlib.suppress(InvalidEventError, KeyError, msgspec.MsgspecError, UnicodeDecodeError):
        return msgspec.json.decode(split_object(messages, row)[key], type=float | str)
    return None


def _those_of(values: list[object], kind: type[float] | type[str]) -> pl.Series:
    kept = [value if isinstance(value, kind) else None for value in values]
    return pl.Series(kept, dtype=pl.Float64 if kind is float else pl.String)


def _is_iso(text: str) -> bool:
    """Say whether the model reads this time itself, so that a refusal can quote it as written."""
    try:
        parse_instant(text)
    except ValueError:
        return False
    return True


def _scan_columns(
    layout: Layout, messages: Messages, keys: Keys, times: dict[str, _Times]
) -> pl.DataFrame:
    from_strings = {name: column.from_strings for name, column in times.items()}
    columns = read_columns(layout, messages, keys, from_strings)
    unread = pl.any_horizontal("unread", *(column.is_day_number for column in times.values()))
    return columns.with_columns(unread=unread)


def _fields_at(
    layout: Layout, messages: Messages, keys: Keys, times: dict[str, _Times], row: int
) -> dict[str, Any]:
    fields = read_fields(layout, messages, row, keys)
    for name, column in times.items():
        if column.is_day_number[row]:
            raise InvalidEventError(
                f"{name}: {fields[name]} looks like a spreadsheet's day number, but in JSON it "
                'means seconds into 1970. Write dates as "2026-01-31", or save the sheet as CSV'
            )
        micros = column.from_strings[row]
        if micros is not None and not _is_iso(fields[name]):
            fields[name] = from_microseconds(micros)
    return fields
