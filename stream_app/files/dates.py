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


def read_times(cells: pl.Series, order: str | None) -> pl.Series:
    """Microseconds, null where the model is left to judge. One column has one order of day and
    month, so a single 31/01/2026 settles 01/02/2026."""
    if cells.dtype.is_temporal():
        micros = cells.cast(pl.Datetime("us")).cast(pl.Int64)
        return micros.set(micros < 0, None)
    cells = cells.cast(pl.String)
    numbers = cells.cast(pl.Float64, strict=False)
    micros = _from_numbers(numbers)
    if numbers.null_count() == cells.null_count():
        return micros
    micros = micros.fill_null(instants.from_iso(cells))
    others = cells.filter(micros.is_null()).drop_nulls().unique()
    if not len(others):
        return micros
    parsed = _parse(others, (*_UNAMBIGUOUS, *_WITH_MONTH_NAMES))
    parsed = parsed.fill_null(_with_slashes(others.set(parsed.is_not_null(), None), order))
    return micros.fill_null(cells.replace_strict(others, parsed, default=None))


def _from_numbers(numbers: pl.Series) -> pl.Series:
    if numbers.null_count() < len(numbers):
        if numbers.is_between(*_SPREADSHEET_DAYS).all():
            log.warning("Reading times such as %s as a spreadsheet's day numbers", numbers.max())
            return ((numbers - _SPREADSHEET_EPOCH) * (DAY / 1000)).round().cast(pl.Int64) * 1000
        if numbers.is_between(19700101, 20991231).all():
            days = _parse(numbers.cast(pl.Int64).cast(pl.String), ("%Y%m%d",))
            if days.null_count() == numbers.null_count():
                return days
    return instants.from_numbers(numbers)


def _with_slashes(texts: pl.Series, order: str | None) -> pl.Series:
    if order:
        return _parse(texts, _ORDERS[order])
    day_first, month_first = (_parse(texts, spellings) for spellings in _ORDERS.values())
    if day_first.null_count() != month_first.null_count():
        return min(day_first, month_first, key=pl.Series.null_count)
    if len(unclear := texts.filter(day_first.ne_missing(month_first))):
        raise ReputedError(
            f"the date {unclear.min()!r} could have the day or the month first. "
            "Say which with --dates day-first or --dates month-first"
        )
    return day_first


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
