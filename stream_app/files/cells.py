"""This module converts the cells of a CSV or Parquet table to the types of the events' fields."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import polars as pl

from reputed.errors import InvalidEventError, ReputedError
from reputed.times import from_microseconds
from stream_app.codec.layouts import CATALOG, Column, Layout, nulls
from stream_app.files.batches import BATCH_ROWS, Batch
from stream_app.files.dates import read_times
from stream_app.files.headers import FileOptions

_MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)


def table_batches(table: pl.DataFrame, layout: Layout, options: FileOptions) -> Iterator[Batch]:
    if table.is_empty():
        raise ReputedError("there are no rows below the header")
    table = _with_measures(table)
    given = [column for column in layout.fields if column.name in table]
    # How a time is spelled is settled by its whole column.
    times = {c.name: read_times(table[c.name], options.dates) for c in given if c.kind == "instant"}
    for start in range(0, len(table), BATCH_ROWS):
        rows = table.slice(start, BATCH_ROWS)
        typed = {name: micros.slice(start, BATCH_ROWS) for name, micros in times.items()}
        unread = rows["problem"].is_not_null() | (layout is CATALOG)
        for column in given:
            if column.name not in typed:
                typed[column.name] = _typed(column, rows[column.name])
            unread |= _unconverted(column, rows[column.name], typed[column.name])
        columns = {c.name: typed.get(c.name, nulls(c.kind, len(rows))) for c in layout.columns}
        read_fields = partial(_fields, layout, rows, typed)
        yield Batch(pl.DataFrame({**columns, "unread": unread}), rows["line"], read_fields)


def _with_measures(table: pl.DataFrame) -> pl.DataFrame:
    """Gather the columns of single measures, such as `metrics.late`, into JSON objects."""
    entries = defaultdict(list)
    for name in table.columns:
        outer, _, inner = name.partition(".")
        if not inner:
            continue
        if outer in table:
            raise ReputedError(f"there is both a column {outer!r} and a column {name!r}")
        cells = table[name].cast(pl.String)
        flags = _typed(Column(name, "flag"), cells).cast(pl.Float64)
        numbers = _typed(Column(name, "number"), table[name]).fill_nan(None).fill_null(flags)
        # A cell that is no number stays text, for the model to refuse.
        text = pl.when(~pl.lit(cells).str.to_lowercase().is_in(_MISSING)).then(cells.alias(inner))
        entry = pl.coalesce(
            pl.when(value.is_not_null()).then(pl.struct(value.alias(inner)).struct.json_encode())
            for value in (pl.lit(numbers), text)
        )
        entries[outer].append(entry.str.slice(1).str.head(-1))
    joined = {
        outer: pl.concat_str(some, separator=",", ignore_nulls=True).replace("", None)
        for outer, some in entries.items()
    }
    return table.with_columns(**{outer: "{" + some + "}" for outer, some in joined.items()})


def _typed(column: Column, cells: pl.Series) -> pl.Series:
    if column.kind == "number" and cells.dtype.is_numeric():
        return cells.cast(pl.Float64)
    if column.kind == "json" and cells.dtype.is_nested():
        encoded = (None if v is None else msgspec.json.encode(v).decode() for v in cells.to_list())
        return pl.Series(encoded, dtype=pl.String)
    texts = cells.cast(pl.String)
    if cells.dtype.is_float():  # Data frames turn whole numbers with gaps into floats.
        whole = cells.set(cells != cells.round(), None).cast(pl.Int64, strict=False)
        texts = whole.cast(pl.String).fill_null(texts)
    if column.kind == "number":
        numbers = texts.cast(pl.Float64, strict=False)
        if numbers.null_count() == texts.null_count():
            return numbers
        # 4,5 has a decimal comma. 1,234 could be either, so it is refused.
        texts = texts.str.replace(r"^([-+]?\d+),(\d{1,2}|\d{4,})$", "$1.$2")
        return texts.str.replace("\N{MINUS SIGN}", "-").cast(pl.Float64, strict=False)
    if column.kind == "flag":
        return texts.str.to_lowercase().replace_strict(
            _FLAGS, default=None, return_dtype=pl.Boolean
        )
    return texts.str.to_lowercase() if {"enum", "const"} & column.limits.keys() else texts


def _unconverted(column: Column, cells: pl.Series, typed: pl.Series) -> pl.Series | bool:
    if column.kind == "json":
        return typed.is_not_null()
    if typed.null_count() == cells.null_count():
        return False
    missing = cells.cast(pl.String).str.to_lowercase().is_in(_MISSING)
    return typed.is_null() & ~missing.fill_null(True)


def _fields(
    layout: Layout, table: pl.DataFrame, typed: dict[str, pl.Series], position: int
) -> dict[str, Any]:
    """Return one row for the model to validate. A cell that did not convert goes as written."""
    cells = table.row(position, named=True)
    if cells["problem"]:
        raise InvalidEventError(cells["problem"])
    fields = {}
    for column in layout.fields:
        if cells.get(column.name) is None:
            continue
        value = typed[column.name][position]
        if value is None:
            value = None if str(cells[column.name]).lower() in _MISSING else cells[column.name]
            # The model would take a number for seconds.
            value = str(value) if value and column.kind == "instant" else value
        elif column.kind == "instant":
            value = from_microseconds(value)
        elif column.limits.get("type") == "integer" and value.is_integer():
            value = int(value)
        elif column.kind == "json":
            try:
                value = msgspec.json.decode(value)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InvalidEventError(f"{column.name}: {error}") from None
        fields[column.name] = value
    return fields
