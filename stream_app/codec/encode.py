"""This module encodes a data frame of events as JSON messages that state their times."""

import polars as pl

from reputed.times import SECOND
from stream_app.codec.instants import FIRST_PLAIN_SECONDS
from stream_app.codec.layouts import CATALOG, EVERY_CATEGORY, Layout


def encode(layout: Layout, events: pl.DataFrame) -> list[bytes]:
    plain: list[pl.Expr | pl.Series] = []
    spliced: list[pl.Expr] = []
    for column in layout.columns:
        values = events[column.name]
        if _can_be_omitted(layout, events, column.name):
            continue
        if column.name == "category":
            plain.append(values.replace(EVERY_CATEGORY, None))
        elif column.kind == "instant":
            plain.append(_instants(values))
        elif layout is CATALOG and column.name == "body":
            spliced.append("," + pl.col("body").str.slice(1).str.head(-1))
        elif column.kind == "json":
            spliced.append(f',"{column.name}":' + pl.col(column.name))
        else:
            plain.append(values)
    message = pl.struct(plain).struct.json_encode()
    if spliced:
        message = pl.concat_str(message.str.head(-1), *spliced, pl.lit("}"), ignore_nulls=True)
    return events.select(message.cast(pl.Binary)).to_series().to_list()


def _instants(micros: pl.Series) -> pl.Series:
    # So small a number could be read back as YYYYMMDD, or refused as a spreadsheet's day number.
    if micros.is_between(1, FIRST_PLAIN_SECONDS * SECOND).any():
        return micros.cast(pl.Datetime("us")).dt.strftime("%FT%T%.fZ")
    # NumPy's division is correctly rounded, so the microseconds survive the round trip.
    return pl.Series(micros.name, micros.to_numpy() / SECOND)


def _can_be_omitted(layout: Layout, events: pl.DataFrame, name: str) -> bool:
    values = events[name]
    if name == "updated_at":
        return values.equals(events["time"])
    if name == "retracted":
        return not values.any()
    return values.null_count() == len(values) or (layout is CATALOG and name == "key")
