"""This module defines the form in which every file format hands over its rows for validation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

BATCH_ROWS = 500_000
"""Files are converted this many rows at a time, which bounds the memory that it takes."""


@dataclass(frozen=True)
class Batch:
    """A batch holds consecutive rows of a file, converted to typed columns but not validated."""

    columns: pl.DataFrame
    """The layout's columns, and `unread` for the rows in which a value did not convert."""
    lines: pl.Series
    """Each row's line in the file or, in a JSON array and Parquet, its number."""
    read_fields: Callable[[int], dict[str, Any]]
    """Returns one row's fields for the model to validate, or raises `InvalidEventError`."""
