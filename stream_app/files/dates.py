"""Times as people and spreadsheets write them."""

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
_COUNTER_SHARE = 0.4


def read_times(cells: pl.Series, order: str | None) -> pl.Series:
    """Microseconds, or null for a cell that is no time. Each cell is read by its own form, but for
    the order of day and month: a single 31/01/2026 settles 01/02/2026."""
    if cells.dtype.is_temporal():
        micros = cells.cast(pl.Datetime("us")).cast(pl.Int64)
        return micros.set(micros < 0, None)
    cells = cells.cast(pl.String)
    numbers = cells.cast(pl.Float64, strict=False)
    micros = _from_numbers(numbers, cells.count())
    if numbers.null_count() == cells.null_count():
        return micros
    texts = cells.set(numbers.is_not_null(), None)
    micros = micros.fill_null(instants.from_iso(texts))
    unread = texts.filter(micros.is_null()).drop_nulls()
    if not len(unread):
        return micros
    others, rows = unread.rename("text").value_counts()
    parsed = _parse(others, (*_UNAMBIGUOUS, *_WITH_MONTH_NAMES))
    slashed, unclear = _with_slashes(others.set(parsed.is_not_null(), None), rows, order)
    # A stray one is a bad row, and no reason to refuse the others.
    if 2 * unread.is_in(unclear.implode()).sum() >= cells.count():
        raise ReputedError(
            f"the date {unclear.min()!r} could have the day or the month first. "
            "Say which with --dates day-first or --dates month-first"
        )
    return micros.fill_null(texts.replace_strict(others, parsed.fill_null(slashed), default=None))


def _from_numbers(numbers: pl.Series, cells: int) -> pl.Series:
    """`cells` is how many in the column are filled, with anything."""
    micros = instants.from_epoch(numbers)
    is_early = numbers.is_between(0, instants.FIRST_PLAIN_SECONDS, closed="none").fill_null(False)
    if not is_early.any():
        return micros
    serials = numbers.set(~numbers.is_between(*_SPREADSHEET_DAYS).fill_null(False), None)
    days = ((serials - _SPREADSHEET_EPOCH) * (DAY / 1000)).round().cast(pl.Int64) * 1000
    days = days.fill_null(instants.from_compact_dates(numbers))
    # What is left would be seconds in 1970. Many such are a count of the rows, and no mistakes.
    is_odd = is_early & days.is_null()
    odd, dated = int(is_odd.sum()), cells - int((numbers == 0).sum())
    if odd == dated or odd > max(1, _COUNTER_SHARE * dated):
        return micros
    if serials.count():
        log.warning("Reading times such as %s as a spreadsheet's day numbers", serials.max())
    return days.fill_null(micros.set(is_odd, None))


def _with_slashes(
    texts: pl.Series, rows: pl.Series, order: str | None
) -> tuple[pl.Series, pl.Series]:
    """The times, and the texts that could be either of two. `rows` is how many have each text."""
    if order:
        return _parse(texts, _ORDERS[order]), texts.clear()
    day_first, month_first = (_parse(texts, spellings) for spellings in _ORDERS.values())
    by_day, by_month = (int(rows.filter(t.is_not_null()).sum()) for t in (day_first, month_first))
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
