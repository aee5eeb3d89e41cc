"""This module reads CSV, TSV or Parquet into a table whose columns are named for the fields.

The table has two more columns: `line`, and `problem` for a row that could not be split.
"""

import codecs
import csv
import io
import logging
import re
from itertools import islice
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from stream_app.codec.layouts import Layout
from stream_app.files.headers import FileOptions, candidates, positions, required
from stream_app.files.unpacking import check_size

log = logging.getLogger(__name__)

_SEPARATORS = ",\t;| "
_HEAD_BYTES = 256 * 1024
_HEAD_ROWS = 100
_REPEATED = {"category", "service_id"}


class _Start(NamedTuple):
    """This is a row that may be the file's header, as one of the separators splits it."""

    separator: str
    cells: list[str]
    lines_before: int
    lines_through: int


def read_parquet(content: bytes, stored: int, layout: Layout, options: FileOptions) -> pl.DataFrame:
    """`stored` is the size of the file on disk, which limits what it may unpack to."""
    scan = pl.scan_parquet(content)
    check_size(0, scan.select(pl.len()).collect().item(), stored)
    found = positions(scan.collect_schema().names(), layout, options)
    scan = scan.select(**{name: pl.nth(i) for name, i in found.items()})
    # A text that is stored once for many rows takes its room in each of them later.
    sizes = (
        cs.string().str.len_bytes(),
        cs.binary().bin.size(),
        (cs.categorical() | cs.enum()).cat.len_bytes(),
    )
    lengths = scan.select(size.cast(pl.Int64).sum() for size in sizes)
    check_size(lengths.collect(engine="streaming").to_numpy().sum(), 0, stored)
    table = scan.collect()
    return table.with_row_index("line", 1).with_columns(problem=pl.lit(None, pl.String))


def read_delimited(content: bytes, layout: Layout, options: FileOptions) -> pl.DataFrame:
    head = codecs.getincrementaldecoder("utf-8")().decode(content[:_HEAD_BYTES])
    start = _find_start(head, layout, options)
    found = positions(start.cells, layout, options)
    # With --columns the first row is a header only if it has no number where data has one.
    is_header = not options.columns or _is_header(start.cells, found, layout, options)
    skipped = start.lines_through if is_header else start.lines_before
    if options.columns and skipped:
        log.warning("Reading from line %d: what comes before is a header or a title", skipped + 1)

    # One column more than the first row has, to catch rows with a separator too many.
    names = [str(i) for i in range(len(start.cells) + 1)]
    scan = pl.scan_csv(
        content,
        has_header=False,
        separator=start.separator,
        skip_lines=skipped,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        row_index_name="row",
    )
    line = pl.col("row") + (skipped + 1)
    if b'"' in content:
        breaks = pl.sum_horizontal(pl.col(names).str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    cells = {name: pl.col(str(i)).str.strip_chars().replace("", None) for name, i in found.items()}
    too_many = pl.col(names[-1]).str.strip_chars() != ""
    # As categories, ids take a fraction of the memory.
    for name in _REPEATED.intersection(cells):
        cells[name] = cells[name].cast(pl.Categorical(pl.Categories.random()))
    problem = f"more than {len(start.cells)} cells"
    scan = scan.select(
        **cells,
        line=line,
        problem=pl.when(too_many).then(pl.lit(problem, pl.Enum([problem]))),
        filled=pl.any_horizontal(pl.col(names).str.contains(r"\S")),
    )
    return scan.filter("filled").drop("filled").collect(engine="streaming")


def _find_start(head: str, layout: Layout, options: FileOptions) -> _Start:
    """Find the header or, with --columns, the first full row, below any titles and blank lines."""
    starts = []
    csv.field_size_limit(_HEAD_BYTES)
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
        before = 0
        for cells in islice(reader, _HEAD_ROWS):
            starts.append(_Start(separator, [c.strip() for c in cells], before, reader.line_num))
            before = reader.line_num

    def likelihood(start: _Start) -> tuple[float, ...]:
        filled = sum(map(bool, start.cells))
        if options.columns:
            enough = len(start.cells) >= len(options.columns) and filled >= len(required(layout))
            return enough, start.separator != " ", -start.lines_before
        named = len(candidates(start.cells, layout, options).keys() & required(layout))
        return named, filled > 1, start.separator != " ", -start.lines_before, filled

    return max(starts, key=likelihood)


def _is_header(
    cells: list[str], found: dict[str, int], layout: Layout, options: FileOptions
) -> bool:
    if "score" in found:
        return not any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in cells)
    return len(candidates(cells, layout, options)) >= min(2, len(found))
