"""Write services' grades as a CSV or Parquet file."""

import io
from collections.abc import Iterable
from itertools import batched
from typing import Any, Literal

import polars as pl

from reputed.answers import ServiceRow
from stream_app.files.output import as_csv

type Format = Literal["csv", "parquet"]

MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_ROWS = 50_000
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("category", "service_id", "name"), pl.String),
    "grade": pl.Int64,
    **dict.fromkeys(("score", "low", "high"), pl.Float64),
    **dict.fromkeys(("ratings", "discounted"), pl.Int64),
    "provisional": pl.Boolean,
    "source": pl.String,
    "as_of": pl.Datetime("us", "UTC"),
    "stars": pl.Float64,
    "contested": pl.Boolean,
    "capped_by": pl.String,
    "at_most": pl.Int64,
}


def grades_file(services: Iterable[ServiceRow], form: Format) -> bytes:
    rows = (vars(service) | vars(service.record) for service in services)
    parts = (pl.DataFrame(some, _COLUMNS) for some in batched(rows, _ROWS, strict=False))
    table = pl.concat([pl.DataFrame(schema=_COLUMNS), *parts])
    if form == "csv":
        # Without the byte order mark, Excel misreads every accent.
        return as_csv(table.with_columns(pl.col("as_of").dt.strftime("%FT%T%.fZ"))).encode(
            "utf-8-sig"
        )
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()
