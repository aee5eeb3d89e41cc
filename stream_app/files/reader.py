"""A file of events, validated by the same rules as the stream."""

import contextlib
import logging
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from reputed.errors import InvalidEventError, ReputedError
from reputed.times import DAY, UNKNOWN, from_microseconds
from stream_app.codec.admission import Admitted, admit
from stream_app.codec.layouts import CATALOG, OFFSET, SENT, Column, Layout, nulls
from stream_app.files.dates import read_times
from stream_app.files.headers import FileOptions, check_options
from stream_app.files.tables import read_table
from stream_app.settings import Settings

log = logging.getLogger(__name__)

_SHOWN_ROWS, _SLICE_ROWS = 10, 500_000
_MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
# Rows with no time may be history, so they count as written when read, but 55 years back. A later
# file then wins over an earlier one, and any event that has a time wins over both. The catalog is
# an operator's word rather than history, so its rows are not moved back.
_UNDATED_SHIFT = 55 * 365 * DAY


def read_events(
    path: Path, layout: Layout, options: FileOptions, settings: Settings
) -> pl.DataFrame:
    return pl.concat(read_slices(path, layout, options, settings))


def read_slices(
    path: Path, layout: Layout, options: FileOptions, settings: Settings
) -> Iterator[pl.DataFrame]:
    """Bad rows are reported after the last slice."""
    check_options(layout, options)
    with _naming(path):
        table = read_table(path, layout, options)
        if table.is_empty():
            raise ReputedError("there are no rows below the header")
        # How a time is spelled is settled by its whole column.
        given = [c for c in layout.fields if c.name in table]
        times = {c.name: _typed(c, table[c.name], options) for c in given if c.kind == "instant"}
    now, bad, shown, scores = time.time_ns() // 1000, 0, list[str](), list[Any]()
    ahead = pl.DataFrame(schema=layout.schema)
    for start in range(0, len(table), _SLICE_ROWS):
        rows = table.slice(start, _SLICE_ROWS)
        typed = {name: column.slice(start, _SLICE_ROWS) for name, column in times.items()}
        with _naming(path):
            admitted = _admit(layout, rows, typed, now, options, settings)
        bad += len(admitted.refusals)
        shown += [
            f"  line {rows['line'][at]}: {why}" for at, why in admitted.refusals[:_SHOWN_ROWS]
        ]
        if "score" in typed:
            scores += typed["score"].min(), typed["score"].max()
        if not start:
            _warn_of_lookalikes(path, admitted.events)
        ahead = pl.concat([ahead, admitted.events.filter(pl.col("time") > now)])
        yield _overruling(admitted.events, ahead, layout) if len(ahead) else admitted.events
    if bad:
        summary = "\n".join(
            [f"{path}: {bad:,} of {len(table):,} rows are bad:", *shown[:_SHOWN_ROWS]]
        )
        if not options.skip_bad_rows or bad == len(table):
            raise ReputedError(
                f"{summary}\n{_remedy(summary, pl.Series(scores, dtype=pl.Float64))}"
            )
        log.warning("%s\nThese rows are left out.", summary)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ReputedError as error:
        raise ReputedError(f"{path}: {str(error).rstrip('.')}.") from None
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ReputedError(f"{path}: a column has the wrong type: {cause}") from None


def _admit(
    layout: Layout,
    table: pl.DataFrame,
    typed: dict[str, pl.Series],
    now: int,
    options: FileOptions,
    settings: Settings,
) -> Admitted:
    """Add the remaining columns to `typed`, and judge the rows."""
    if options.category is not None:
        given = [pl.col("category").cast(pl.String)] if "category" in table else []
        table = table.with_columns(category=pl.coalesce(*given, pl.lit(options.category)))
    unread = table["problem"].is_not_null() | (layout is CATALOG)
    for column in layout.fields:
        if column.name in table:
            if column.name not in typed:
                typed[column.name] = _typed(column, table[column.name], options)
            unread |= _unconverted(column, table[column.name], typed[column.name])
    # A retraction of unknown time withdraws all that came before it.
    undated = pl.when("retracted").then(UNKNOWN).otherwise(now - _UNDATED_SHIFT)
    batch = pl.DataFrame(
        {c.name: typed.get(c.name, nulls(c.kind, len(table))) for c in layout.columns}
    ).with_columns(
        unread=unread,
        arrival=pl.lit(now),
        default_time=pl.lit(UNKNOWN, pl.Int64),
        default_updated_at=pl.lit(now) if layout is CATALOG else undated,
        default_sent=pl.lit(now),
        default_offset=table["line"].cast(pl.Float64),
    )
    return admit(layout, batch, partial(_fields, layout, table, typed), settings)


def _overruling(events: pl.DataFrame, ahead: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """An undated row that follows one dated `ahead` of now is no history, and replaces it."""
    key = ["category", *layout.key]
    firsts = ahead.group_by(key).agg(first=pl.col(OFFSET).min())
    follows = (pl.col("time") == UNKNOWN) & (pl.col(OFFSET) > pl.col("first"))
    version = pl.when(follows & ~pl.col("retracted")).then(SENT).otherwise("updated_at")
    return events.join(firsts, on=key, how="left").with_columns(updated_at=version).drop("first")


def _warn_of_lookalikes(path: Path, events: pl.DataFrame) -> None:
    """Some ids differ by letter case alone, so all are exact. But a typed name may be a slip."""
    for name in {"category", "service_id"}.intersection(events.columns):
        ids = events.select(pl.col(name).drop_nulls().unique().sort())
        plain = pl.col(name).str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .\t")
        if len(alike := ids.filter(plain.is_duplicated()).sort(plain, name)[name]):
            log.warning("%s: %a and %a look alike, but are two ids in %s", path, *alike[:2], name)


def _remedy(summary: str, scores: pl.Series) -> str:
    remedy = "Mend them, or leave them out with --skip-bad-rows."
    if "outside the scale" in summary:
        extent = f"{scores.min()!r}:{scores.max()!r}".replace(".0:", ":")
        remedy += f" If the scores are right, set --scale={extent.removesuffix('.0')}."
    return remedy


def _typed(column: Column, cells: pl.Series, options: FileOptions) -> pl.Series:
    if column.kind == "instant":
        return read_times(cells, options.dates)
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
    """One row for the model to judge. A cell that did not convert goes as it was written."""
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
