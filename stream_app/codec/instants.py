"""This module reads whole columns of times as `reputed.times.parse_instant` reads one.

A null in the result means that the value is left for `parse_instant` to accept or refuse.
"""

import numpy as np
import polars as pl

from reputed.times import (
    FIRST_COMPACT_DATE,
    FIRST_MILLISECONDS,
    LAST_COMPACT_DATE,
    LAST_MILLISECONDS,
)

FIRST_PLAIN_SECONDS = 30_000_000
"""This is in December 1970. A smaller number may be YYYYMMDD or a spreadsheet's day number."""

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-2][0-9]:[0-5][0-9]:[0-5][0-9]"
_ZONE = r"[+-][01][0-9]:[0-5][0-9]"
# The patterns shut out what Polars reads and Python does not, such as leap seconds.
_SPELLINGS = [
    *(
        (f"^{_DATE}{gap}{_CLOCK}{part}{zone}$", f"%Y-%m-%d{gap}%H:%M:%S{part_format}{zone_format}")
        for gap in "T "
        for zone, zone_format in (("Z", "Z"), (_ZONE, "%:z"), ("", ""))
        # Whole seconds have a much faster parser.
        for part, part_format in (("", ""), (r"\.[0-9]{1,9}", "%.f"))
    ),
    (f"^{_DATE}$", "%Y-%m-%d"),
]


def from_numbers(numbers: pl.Series) -> pl.Series:
    """Read each number as YYYYMMDD if it is such a date, and otherwise as an epoch time."""
    micros = from_epoch(numbers)
    values = numbers.to_numpy()
    if ((values >= FIRST_COMPACT_DATE) & (values <= LAST_COMPACT_DATE)).any():
        return from_compact_dates(numbers).fill_null(micros)
    return micros


def from_compact_dates(numbers: pl.Series) -> pl.Series:
    """Read the whole numbers that spell a valid date as YYYYMMDD."""
    fits = numbers.is_between(FIRST_COMPACT_DATE, LAST_COMPACT_DATE) & (numbers == numbers.floor())
    digits = numbers.set(~fits.fill_null(False), None).cast(pl.Int64).cast(pl.String)
    return digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False).cast(pl.Int64)


def from_epoch(numbers: pl.Series) -> pl.Series:
    """Read epoch seconds or milliseconds."""
    values = numbers.to_numpy()
    micros = np.where(values >= FIRST_MILLISECONDS, 1e3, 1e6)
    micros[(values < 0) | (values >= LAST_MILLISECONDS)] = np.nan
    micros *= values
    return pl.Series(np.rint(micros, out=micros)).cast(pl.Int64, strict=False)


def from_iso(texts: pl.Series) -> pl.Series:
    micros = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    for pattern, spelling in _SPELLINGS:
        if micros.null_count() == texts.null_count():
            break
        fits = texts.str.contains(pattern)
        if fits.any():
            parsed = texts.set(~fits, None).str.to_datetime(
                spelling, time_unit="us", strict=False, cache=False
            )
            micros = micros.fill_null(parsed.cast(pl.Int64))
    return micros.set(micros < 0, None)
