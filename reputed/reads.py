"""A lookup as a generator of round trips, so that one definition serves every kind of client."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
NO_CATEGORY = ""


class Read(NamedTuple):
    """A Redis command on one of a category's keys."""

    command: str
    part: str
    arguments: Sequence[Any] = ()
    category: str | None = None
    """Another than the lookup's, or `NO_CATEGORY` for a key of the whole namespace."""


Plan = Generator[list[Read], list[Any], T]
"""Yields the reads of one round trip, is sent their replies, and returns the result."""


def follow(plan: Plan[T], ask: Callable[[list[Read]], list[Any]]) -> T:
    try:
        reads = next(plan)
        while True:
            reads = plan.send(ask(reads))
    except StopIteration as finished:
        result: T = finished.value
        return result


def fields(part: str, names: Sequence[str]) -> Read:
    """Redis refuses to read no fields, and no id is empty."""
    return Read("HMGET", part, names or [""])


def json_list(records: Sequence[str | None]) -> str:
    """One call parses this faster than many would parse its parts."""
    return f"[{','.join([record or 'null' for record in records])}]"
