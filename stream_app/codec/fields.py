"""This module reads the fields of many JSON messages into columns.

Any message that it cannot convert is left for the pydantic model to validate.
"""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import msgspec
import nanoarrow
import numpy as np
import polars as pl

from reputed.events import MAX_MESSAGE_BYTES
from stream_app.codec import instants, scan
from stream_app.codec.admission import canonical_json
from stream_app.codec.layouts import CATALOG, Column, Layout, nulls, unread_columns
from stream_app.codec.messages import Messages
from stream_app.codec.objects import Keys
from workers.arrays import Bytes, Ints

_STRINGS = (scan.STRING, scan.ESCAPED)
_NUMBERS = (scan.INTEGER, scan.NUMBER)
# An escape such as \u0061 takes six bytes for one.
_ESCAPE_BYTES = 6


def read_columns(
    layout: Layout,
    messages: Messages,
    keys: Keys | None = None,
    times: Mapping[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """Return the layout's columns, and `unread` where a value was there but did not convert.

    By default each field is under its own name. `times` has, by field, the microseconds of the
    time strings that the caller has read already.
    """
    count = len(messages)
    if layout is CATALOG or not count:
        return unread_columns(layout, count)
    names = tuple(c.name if keys is None else keys.get(c.name) for c in layout.columns)
    forms, spans = _scan(messages, names)
    columns = {}
    unread = np.zeros(count, np.bool_)
    for column, form, span in zip(layout.columns, forms, spans, strict=True):
        given = np.count_nonzero(form)
        if not given:
            values = nulls(column.kind, count)
        elif times and column.name in times:
            numbers = _numbers(messages.buffer, form, span)
            # The count below relies on a null wherever the scanner gave up.
            from_strings = times[column.name].set(pl.Series(form == scan.ABSENT), None)
            values = instants.from_numbers(numbers).fill_null(from_strings)
        else:
            values = _values(column, messages.buffer, form, span)
        if given and values.count() < given:
            unread |= (form != scan.ABSENT) & values.is_null().to_numpy()
        columns[column.name] = values
    return pl.DataFrame({**columns, "unread": unread})


def read_scalars(messages: Messages, key: str) -> tuple[pl.Series, pl.Series]:
    """Return the numbers and the strings under one key, each with nulls for other values."""
    [forms], [spans] = _scan(messages, (key,))
    strings = _texts(messages.buffer, _only(forms, *_STRINGS), spans)
    return _numbers(messages.buffer, forms, spans), strings


def hash_keys(messages: Messages) -> Ints:
    """Return a number that messages with the same keys share, or 0 where the scanner gives up."""
    hashes = np.empty(len(messages), np.int64)
    scan.hash_keys(messages.buffer, messages.starts, _ends(messages), hashes)
    return hashes


def _scan(messages: Messages, keys: tuple[str | None, ...]) -> tuple[Ints, Ints]:
    """Find the form and the span of the value under each key, in each message."""
    names = _name_table(keys)
    forms = np.zeros((len(keys), len(messages)), np.int8)
    spans = np.empty((*forms.shape, 2), np.int64)
    scratch = np.empty(_ESCAPE_BYTES * names.shape[1], np.uint8)
    scan.scan(messages.buffer, messages.starts, _ends(messages), names, forms, spans, scratch)
    return forms, spans


def _ends(messages: Messages) -> Ints:
    """A message over the size limit counts as empty, so that the scanner gives up on it."""
    ends: Ints = messages.starts + messages.lengths * (messages.lengths <= MAX_MESSAGE_BYTES)
    return ends


@cache
def _name_table(keys: tuple[str | None, ...]) -> Ints:
    """Each row is a length and then that many bytes. A length of -1 matches no key."""
    encoded = {row: key.encode() for row, key in enumerate(keys) if key is not None}
    longest = max(map(len, encoded.values()), default=0)
    table = np.full((len(keys), 1 + longest), -1, np.int32)
    for row, name in encoded.items():
        table[row, : 1 + len(name)] = [len(name), *name]
    return table


def _values(column: Column, text: Bytes, forms: Ints, spans: Ints) -> pl.Series:
    match column.kind:
        case "id":
            return _texts(text, _only(forms, scan.STRING, scan.INTEGER), spans)
        case "number":
            return _numbers(text, forms, spans)
        case "flag":
            is_other = _only(forms, scan.TRUE, scan.FALSE) == scan.ABSENT
            return pl.Series(forms == scan.TRUE).set(pl.Series(is_other), None)
        case "instant":
            micros = instants.from_numbers(_numbers(text, forms, spans))
            if (strings := _only(forms, *_STRINGS)).any():
                return micros.fill_null(instants.from_iso(_texts(text, strings, spans)))
            return micros
        case "json":
            return _measures(column, _texts(text, _only(forms, scan.OBJECT, scan.OBJECT), spans))
    return _texts(text, _only(forms, *_STRINGS), spans)


def _only(forms: Ints, first: int, last: int) -> Ints:
    kept: Ints = forms * ((forms >= first) & (forms <= last))
    return kept


def _texts(text: Bytes, forms: Ints, spans: Ints) -> pl.Series:
    given = forms != scan.ABSENT
    offsets = np.zeros(len(forms) + 1, np.int64)
    out = np.empty(int((spans[:, 1] - spans[:, 0]).sum(where=given)), np.uint8)
    scan.gather(text, forms, spans, offsets, out)
    buffers = [np.packbits(given, bitorder="little"), offsets, out]
    return pl.Series(nanoarrow.c_array_from_buffers(nanoarrow.large_string(), len(forms), buffers))


def _numbers(text: Bytes, forms: Ints, spans: Ints) -> pl.Series:
    values = np.empty(len(forms))
    scan.short_numbers(text, forms, spans, values)
    numbers = pl.Series(values, nan_to_null=True)
    if not numbers.has_nulls():
        return numbers
    long = _only(forms, *_NUMBERS) * np.isnan(values)
    if not long.any():
        return numbers
    return numbers.fill_null(_texts(text, long, spans).cast(pl.Float64, strict=False))


def _measures(column: Column, objects: pl.Series) -> pl.Series:
    """Rewrite JSON objects in canonical form, decoding each distinct one only once."""
    names = column.limits["propertyNames"]
    decode = _decoder(names["minLength"], names["maxLength"], column.limits["maxProperties"])

    def canonical(written: str) -> bytes | None:
        try:
            return canonical_json.encode(decode(written))
        except msgspec.MsgspecError:
            return None

    distinct = objects.drop_nulls().unique()
    forms = pl.Series(list(map(canonical, distinct.to_list())), dtype=pl.Binary).cast(pl.String)
    return objects.replace_strict(distinct, forms, default=None, return_dtype=pl.String)


@cache
def _decoder(shortest: int, longest: int, most: int) -> Any:
    name: Any = Annotated[str, msgspec.Meta(min_length=shortest, max_length=longest)]
    return msgspec.json.Decoder(Annotated[dict[name, float], msgspec.Meta(max_length=most)]).decode
