"""This module reads a file of events, and validates them by the same rules as the stream."""

import contextlib
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from reputed.errors import ReputedError
from reputed.times import DAY, UNKNOWN
from stream_app.codec.admission import Admitted, admit
from stream_app.codec.layouts import CATALOG, OFFSET, SENT, Layout
from stream_app.files.batches import Batch
from stream_app.files.formats import read_batches
from stream_app.files.headers import FileOptions, check_options
from stream_app.settings import Settings

log = logging.getLogger(__name__)

_SHOWN_ROWS = 10
_OUTSIDE_SCALE = r"^score: (\S+) is outside the scale"
# Rows with no time may be history, so they count as written when read, but 55 years back. A later
# file then wins over an earlier one, and any event that has a time wins over both. The catalog is
# an operator's word rather than history, so its rows are not moved back.
UNDATED_SHIFT = 55 * 365 * DAY


def read_events(
    path: Path, layout: Layout, options: FileOptions, settings: Settings
) -> pl.DataFrame:
    return pl.concat(read_slices(path, layout, options, settings))


def read_slices(
    path: Path, layout: Layout, options: FileOptions, settings: Settings
) -> Iterator[pl.DataFrame]:
    """Bad rows are reported after the last slice."""
    check_options(layout, options)
    now = time.time_ns() // 1000
    bad_rows = _BadRows()
    ahead = pl.DataFrame(schema=layout.schema)
    with _naming(path):
        for number, batch in enumerate(read_batches(path, layout, options)):
            admitted = _admit(layout, batch, now, options.category, settings)
            bad_rows.add(batch, admitted)
            events = admitted.events
            if number == 0:
                _warn_of_lookalikes(path, events)
            ahead = pl.concat([ahead, events.filter(pl.col("time") > now)])
            yield _overruling(events, ahead, layout) if len(ahead) else events
    bad_rows.report(path, options.skip_bad_rows)


class _BadRows:
    """This collects a file's refused rows, so that they are reported together at its end."""

    def __init__(self) -> None:
        self._rows = 0
        self._refused = 0
        self._shown: list[str] = []
        self._extreme_scores: list[Any] = []

    def add(self, batch: Batch, admitted: Admitted) -> None:
        self._rows += len(batch.lines)
        self._refused += len(admitted.refusals)
        for position, reason in admitted.refusals[: _SHOWN_ROWS - len(self._shown)]:
            self._shown.append(f"  line {batch.lines[position]}: {reason}")
        if "score" in admitted.events:
            # The batch's columns lack the scores of rows that only the model has read.
            reasons = pl.Series([reason for _, reason in admitted.refusals], dtype=pl.String)
            refused = reasons.str.extract(_OUTSIDE_SCALE).cast(pl.Float64)
            for scores in (admitted.events["score"], refused):
                if scores.count():
                    self._extreme_scores += [scores.min(), scores.max()]

    def report(self, path: Path, may_skip: bool) -> None:
        """Raise an error or, if they may be skipped and some rows are good, log a warning."""
        if not self._refused:
            return
        heading = f"{path}: {self._refused:,} of {self._rows:,} rows are bad:"
        summary = "\n".join([heading, *self._shown])
        if not may_skip or self._refused == self._rows:
            raise ReputedError(f"{summary}\n{self._remedy(summary)}")
        log.warning("%s\nThese rows are left out.", summary)

    def _remedy(self, summary: str) -> str:
        remedy = "Mend them, or leave them out with --skip-bad-rows."
        if "outside the scale" in summary and self._extreme_scores:
            scores = pl.Series(self._extreme_scores)
            extent = f"{scores.min()!r}:{scores.max()!r}".replace(".0:", ":")
            remedy += f" If the scores are right, set --scale={extent.removesuffix('.0')}."
        return remedy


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
    layout: Layout, batch: Batch, now: int, category: str | None, settings: Settings
) -> Admitted:
    """Validate a batch as sent `now`, in the order of its lines. `category` is the default one."""

    def read_fields(position: int) -> dict[str, Any]:
        fields = batch.read_fields(position)
        if category is not None and fields.get("category") is None:
            fields["category"] = category
        return fields

    columns = batch.columns.with_columns(
        arrival=pl.lit(now),
        default_time=pl.lit(UNKNOWN, pl.Int64),
        default_updated_at=pl.lit(now if layout is CATALOG else now - UNDATED_SHIFT),
        default_sent=pl.lit(now),
        default_offset=batch.lines.cast(pl.Float64),
    )
    if category is not None:
        columns = columns.with_columns(pl.col("category").fill_null(category))
    return admit(layout, columns, read_fields, settings)


def _overruling(events: pl.DataFrame, ahead: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Let an undated row replace an earlier row that is dated in the future, one of `ahead`."""
    parts = [pl.col("category"), *map(pl.col, layout.key)]
    if layout.has_two_keys:
        own_id = pl.col(str(layout.own_id))
        parts[1:] = [own_id, *(pl.when(own_id.is_null()).then(name) for name in layout.key)]
    key = pl.struct(parts).struct.json_encode().alias("whole_key")
    firsts = ahead.group_by(key).agg(first=pl.col(OFFSET).min())
    follows = (pl.col("time") == UNKNOWN) & (pl.col(OFFSET) > pl.col("first"))
    version = pl.when(follows & ~pl.col("retracted")).then(SENT).otherwise("updated_at")
    joined = events.with_columns(key).join(firsts, on="whole_key", how="left")
    return joined.with_columns(updated_at=version).drop("first", "whole_key")


def _warn_of_lookalikes(path: Path, events: pl.DataFrame) -> None:
    """Warn of ids that differ only in case or spacing, since one may be a typing mistake."""
    for name in {"category", "service_id"}.intersection(events.columns):
        ids = events.select(pl.col(name).drop_nulls().unique().sort())
        plain = pl.col(name).str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .\t")
        if len(alike := ids.filter(plain.is_duplicated()).sort(plain, name)[name]):
            log.warning("%s: %a and %a look alike, but are two ids in %s", path, *alike[:2], name)
