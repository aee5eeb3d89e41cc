"""This module reads times as events write them, and converts to and from epoch microseconds."""

import contextlib
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNKNOWN = 0
SECOND = 1_000_000
DAY = 86_400 * SECOND

# As seconds this is the year 5138 and as milliseconds 1973, so it tells the two apart.
FIRST_MILLISECONDS = 1e11
# The year 5138 again: larger numbers are micro- or nanoseconds sent by mistake.
LAST_MILLISECONDS = 1e14
# Dates written as YYYYMMDD. As seconds, they would all lie in August 1970.
FIRST_COMPACT_DATE = 1970_01_01
LAST_COMPACT_DATE = 2099_12_31


def parse_instant(value: object) -> datetime:
    """Read ISO 8601 (UTC where no zone is given), YYYYMMDD, or epoch seconds or milliseconds."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_number(value)
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise ValueError("should be an ISO 8601 time such as 2026-03-01T12:00:00Z") from None
    if not isinstance(value, datetime):
        raise ValueError("should be an ISO 8601 time, or epoch seconds or milliseconds")
    instant = value if value.tzinfo else value.replace(tzinfo=UTC)
    if instant < EPOCH:
        raise ValueError("should not be before 1970")
    return instant


def _from_number(number: float) -> datetime:
    if not 0 <= number < LAST_MILLISECONDS:
        raise ValueError("should be epoch seconds or milliseconds, from 1970 on")
    if FIRST_COMPACT_DATE <= number <= LAST_COMPACT_DATE and number == int(number):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(str(int(number))).replace(tzinfo=UTC)
    unit = 1e3 if number >= FIRST_MILLISECONDS else 1e6
    return from_microseconds(round(number * unit))


def to_microseconds(instant: datetime) -> int:
    return (instant - EPOCH) // timedelta(microseconds=1)


def from_microseconds(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)
