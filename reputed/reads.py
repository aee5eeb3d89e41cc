"""Express a lookup as a generator of round trips, so one definition serves every client."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

NO_CATEGORY = ""


class Read(NamedTuple):
    """A read is one Redis command on one key, which is named by its part and its category."""

    command: str
    part: str
    arguments: Sequence[Any] = ()
    category: str | None = None
    """A category other than the lookup's, or `NO_CATEGORY` for a key of the whole namespace."""
    before: Sequence[Any] = ()
    """The arguments that go before the key."""


type Plan[T] = Generator[list[Read], list[Any], T]
"""Yields the reads of one round trip, is sent their replies, and returns the result."""


def follow[T](plan: Plan[T], ask: Callable[[list[Read]], list[Any]]) -> T:
    try:
        reads = next(plan)
        while True:
            reads = plan.send(ask(reads))
    except StopIteration as finished:
        result: T = finished.value
        return result


def fields(part: str, names: Sequence[str]) -> Read:
    """Read some fields of a hash. Redis refuses to read none, so then ask for the unused id ""."""
    return Read("HMGET", part, names or [""])


def json_list(records: Sequence[str | None]) -> str:
    """Join JSON records into one array, which is faster to parse than each record alone."""
    return f"[{','.join([record or 'null' for record in records])}]"
