"""This module writes results to standard output as a table, CSV or JSON."""

import sys

import polars as pl
import polars.selectors as cs

from stream_app.files.printable import printable


def write(results: pl.DataFrame, form: str) -> None:
    if form == "json":
        sys.stdout.write(results.write_json() + "\n")
    elif form == "csv":
        sys.stdout.write(as_csv(results))
    else:
        sys.stdout.write(_table(results))


def as_csv(results: pl.DataFrame) -> str:
    return results.with_columns(_as_text(cs.string())).write_csv()


def _as_text(cells: pl.Expr) -> pl.Expr:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    formula = cells.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~cells.str.contains(r"^-?[0-9.]+$")
    return pl.when(formula).then(cells.str.replace("^", "'")).otherwise(cells)


def _table(results: pl.DataFrame) -> str:
    columns = []
    for values in results:
        cells = [values.name, *map(_cell, values)]
        width = max(map(len, cells))
        align = str.rjust if values.dtype.is_numeric() else str.ljust
        columns.append([align(cell, width) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))
