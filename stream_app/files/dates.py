"""This module reads dates and times as people and spreadsheets write them."""

import logging

import polars as pl

from reputed.errors import ReputedError
from reputed.times import DAY
from stream_app.codec import instants

log = logging.getLogger(__name__)

_UNAMBIGUOUS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y")
_WITH_MONTH_NAMES = ("%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y", "%a, %d %B %Y")
_ORDERS = {
    "day-first": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"),
    "month-first": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"),
}
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f %#z")
# Spreadsheets count days from 1900. These are 1980 and 2080; as epoch seconds, both 1 January 1970.
_SPREADSHEET_DAYS = (29_221, 65_746)
_SPREADSHEET_EPOCH = 25_569
# With more than this share of small numbers that are no dates, a column counts seconds.
_COUNTER_SHARE = 0.4


def read_times(cells: pl.Series, order: str | None) -> pl.Series:
    """Convert a table's column to microseconds, with null for a cell that is no time.

    Each cell is read by its own form, except that the whole column settles the order of day and
    month: a single 31/01/2026 decides how 01/02/2026 is read.
    """
    if cells.dtype.is_temporal():
        micros = cells.cast(pl.Datetime("us")).cast(pl.Int64)
        return micros.set(micros < 0, None)
    cells = cells.cast(pl.String)
    numbers = cells.cast(pl.Float64, strict=False)
    micros = _from_numbers(numbers, cells.count())
    if numbers.null_count() == cells.null_count():
        return micros
    texts = cells.set(numbers.is_not_null(), None)
    return micros.fill_null(read_time_strings(texts, cells.count(), order))


def read_time_strings(texts: pl.Series, filled: int, order: str | None) -> pl.Series:
    """Convert written dates to microseconds. `filled` counts the column's values of any kind."""
    micros = instants.from_iso(texts)
    unread = texts.filter(micros.is_null()).drop_nulls()
    # No spelling is a bare number, and trying them all takes long.
    unread = unread.filter(unread.cast(pl.Float64, strict=False).is_null())
    if not len(unread):
        return micros
    others, rows = unread.rename("text").value_counts()
    parsed = _parse(others, (*_UNAMBIGUOUS, *_WITH_MONTH_NAMES))
    slashed, unclear = _with_slashes(others.set(parsed.is_not_null(), None), rows, order)
    # A stray one is a bad row, and no reason to refuse the others.
    if 2 * unread.is_in(unclear.implode()).sum() >= filled:
        raise ReputedError(
            f"the date {unclear.min()!r} could have the day or the month first. "
            "Say which with --dates day-first or --dates month-first"
        )
    return micros.fill_null(texts.replace_strict(others, parsed.fill_null(slashed), default=None))


def find_day_numbers(numbers: pl.Series, filled: int) -> pl.Series:
    """Mark a spreadsheet's day numbers. `filled` counts the column's values of any kind."""
    is_day = _is_in_day_range(numbers)
    if is_day.any() and _counts_seconds(numbers, filled):
        return is_day & False
    return is_day


def _from_numbers(numbers: pl.Series, filled: int) -> pl.Series:
    micros = instants.from_epoch(numbers)
    is_early = _is_early(numbers)
    if not is_early.any() or _counts_seconds(numbers, filled):
        return micros
    serials = numbers.set(~_is_in_day_range(numbers), None)
    if serials.count():
        log.warning("Reading times such as %s as a spreadsheet's day numbers", serials.max())
    days = ((serials - _SPREADSHEET_EPOCH) * (DAY / 1000)).round().cast(pl.Int64) * 1000
    days = days.fill_null(instants.from_compact_dates(numbers))
    # Any other early number is a mistake.
    return days.fill_null(micros.set(is_early, None))


def _counts_seconds(numbers: pl.Series, filled: int) -> bool:
    """Say whether so many small numbers are no dates that the column must be a counter."""
    is_date = _is_in_day_range(numbers) | instants.from_compact_dates(numbers).is_not_null()
    odd = int((_is_early(numbers) & ~is_date).sum())
    dated = filled - int((numbers == 0).sum())
    return odd == dated or odd > max(1, _COUNTER_SHARE * dated)


def _is_early(numbers: pl.Series) -> pl.Series:
    return numbers.is_between(0, instants.FIRST_PLAIN_SECONDS, closed="none").fill_null(False)


def _is_in_day_range(numbers: pl.Series) -> pl.Series:
    return numbers.is_between(*_SPREADSHEET_DAYS).fill_null(False)


def _with_slashes(
    texts: pl.Series, rows: pl.Series, order: str | None
) -> tuple[pl.Series, pl.Series]:
    """Return the times, and the texts that are ambiguous. `rows` counts each text's uses."""
    if order:
        return _parse(texts, _ORDERS[order]), texts.clear()
    day_first, month_first = (_parse(texts, spellings) for spellings in _ORDERS.values())
    by_day = int(rows.filter(day_first.is_not_null()).sum())
    by_month = int(rows.filter(month_first.is_not_null()).sum())
    if by_day != by_month:
        return day_first if by_day > by_month else month_first, texts.clear()
    is_unclear = day_first.ne_missing(month_first)
    return day_first.set(is_unclear, None), texts.filter(is_unclear)


def _parse(texts: pl.Series, days: tuple[str, ...]) -> pl.Series:
    texts = texts.str.replace(r" (UTC|GMT)$", "")
    micros = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    for spelling in (day + clock for clock in _CLOCKS for day in days):
        if texts.null_count() == len(texts):
            break
        parsed = texts.str.to_datetime(spelling, time_unit="us", strict=False).cast(pl.Int64)
        # A year of two digits read as one of four lands before 1970.
        micros = micros.fill_null(parsed.set(parsed < 0, None))
        texts = texts.set(micros.is_not_null(), None)
    return micros
