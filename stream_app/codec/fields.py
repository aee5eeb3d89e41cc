"""The fields of many JSON messages as columns. What is not plain is left for the model."""

from functools import cache
from typing import Annotated, Any

import msgspec
import nanoarrow
import numpy as np
import polars as pl

from reputed.events import MAX_MESSAGE_BYTES
from stream_app.codec import instants, scan
from stream_app.codec.admission import canonical_json
from stream_app.codec.layouts import CATALOG, Column, Layout, nulls
from stream_app.codec.messages import Messages
from workers.arrays import Bytes, Ints

_STRINGS, _NUMBERS = (scan.STRING, scan.ESCAPED), (scan.INTEGER, scan.NUMBER)


def read_columns(layout: Layout, messages: Messages) -> pl.DataFrame:
    """The layout's columns, and `unread` where a value was there but did not convert."""
    count = len(messages)
    if layout is CATALOG or not count:
        return pl.DataFrame(schema=layout.schema).clear(count).with_columns(unread=True)
    forms = np.zeros((len(layout.columns), count), np.int8)
    spans = np.empty((*forms.shape, 2), np.int64)
    ends = messages.starts + messages.lengths * (messages.lengths <= MAX_MESSAGE_BYTES)
    scan.scan(messages.buffer, messages.starts, ends, _names(layout), forms, spans)
    columns, unread = {}, np.zeros(count, np.bool_)
    for column, form, span in zip(layout.columns, forms, spans, strict=True):
        given = np.count_nonzero(form)
        values = _values(column, messages.buffer, form, span) if given else None
        columns[column.name] = nulls(column.kind, count) if values is None else values
        if values is not None and values.count() < given:
            unread |= (form != scan.ABSENT) & values.is_null().to_numpy()
    return pl.DataFrame({**columns, "unread": unread})


@cache
def _names(layout: Layout) -> Bytes:
    names = [bytes([len(c.name)]) + c.name.encode() for c in layout.columns]
    return np.array(names).view(np.uint8).reshape(len(names), -1)


def _values(column: Column, text: Bytes, forms: Ints, spans: Ints) -> pl.Series:
    match column.kind:
        case "id":
            return _texts(text, _only(forms, scan.STRING, scan.INTEGER), spans)
        case "number":
            return _numbers(text, forms, spans)
        case "flag":
            return pl.Series(forms == scan.TRUE).set(
                pl.Series(_only(forms, scan.TRUE, scan.FALSE) == scan.ABSENT), None
            )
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
    if numbers.has_nulls() and (long := _only(forms, *_NUMBERS) * np.isnan(values)).any():
        return numbers.fill_null(_texts(text, long, spans).cast(pl.Float64, strict=False))
    return numbers


def _measures(column: Column, objects: pl.Series) -> pl.Series:
    """In canonical form. Most are repeats."""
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
