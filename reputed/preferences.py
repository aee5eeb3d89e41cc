"""Check and normalise services' attributes, and the interests and CP-nets that users declare."""

import heapq
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

MAX_ATTRIBUTES = 100
MAX_VALUES = 1_000

Word = Annotated[str, Field(min_length=1, max_length=256)]
Value = Word | bool | int | float
Values = Annotated[list[Value], Field(max_length=MAX_VALUES)]
Weights = Annotated[dict[Word, float], Field(max_length=MAX_VALUES)]


def _is_small(interests: object) -> object:
    """Check the size first, since each wrong value would cost errors that repeat its key."""
    groups = interests if isinstance(interests, dict) else {"": interests}
    if any(len(str(name)) > 256 for name in groups):
        raise ValueError("an attribute's name should have at most 256 characters")
    if sum(len(v) if isinstance(v, list | dict) else 1 for v in groups.values()) > MAX_VALUES:
        raise ValueError(f"should have at most {MAX_VALUES} values in all")
    return interests


Interests = Annotated[dict[Word, Value | Values | Weights] | Values, BeforeValidator(_is_small)]

Offer = dict[str, tuple[str, ...]]
"""A service's values of each attribute, in plain form."""
Table = tuple[str, tuple[str, ...], dict[tuple[str, ...], list[str]]]
"""An attribute, its parents, and its values best first under each combination of theirs."""


def plain(value: object) -> str:
    """The form in which names and values are compared, so that `Wi-Fi` is `wi-fi` and 4 is 4.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().casefold()


def offer_of(attributes: Mapping[str, JsonValue] | None) -> Offer:
    """Return a service's attributes in plain form, less nested, empty and very long values."""
    offer = {}
    for name, given in (attributes or {}).items():
        values = given if isinstance(given, list) else [given]
        words = {plain(value) for value in values if isinstance(value, str | int | float)}
        if kept := sorted(word for word in words if 0 < len(word) <= 256):
            offer[plain(name)] = tuple(kept)
    return offer


class Statement(BaseModel):
    """A statement is one row of a CP-net: other things being equal, it prefers values in order."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )

    attribute: Word
    given: Annotated[dict[Word, Value], Field(alias="if", max_length=MAX_ATTRIBUTES)] = {}
    """The values of other attributes under which it holds. Without any: in every other case."""
    prefer: Annotated[Values, Field(min_length=1)]
    """The attribute's values, best first."""


def tables_of(statements: Sequence[Statement]) -> list[Table]:
    """Group statements into tables, parents first and otherwise as written, or raise ValueError."""
    grouped: dict[str, list[Statement]] = {}
    for statement in statements:
        grouped.setdefault(plain(statement.attribute), []).append(statement)
    tables = {attribute: _table(attribute, own) for attribute, own in grouped.items()}
    values = {name: next(iter(rows.values())) for name, _, rows in tables.values()}
    sorter = TopologicalSorter({name: parents for name, parents, _ in tables.values()})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " depends on ".join(map(repr, reversed(error.args[1])))
        raise ValueError(f"the net has a cycle: {cycle}") from None
    for table in tables.values():
        _check_rows(table, values)
    written = {name: place for place, name in enumerate(tables)}
    ready: list[tuple[int, str]] = []
    ordered = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (written[name], name))
        ordered.append(tables[heapq.heappop(ready)[1]])
        sorter.done(ordered[-1][0])
    return ordered


def _table(attribute: str, statements: list[Statement]) -> Table:
    conditions = [{plain(k): plain(v) for k, v in s.given.items()} for s in statements]
    parents = tuple(sorted({name for condition in conditions for name in condition}))
    rows: dict[tuple[str, ...], list[str]] = {}
    for statement, condition in zip(statements, conditions, strict=True):
        lacking = [name for name in parents if name not in condition]
        if condition and lacking:
            raise ValueError(
                f"the net is incomplete: {attribute!r} depends on {lacking[0]!r}, "
                "so each of its rows that has an 'if' must name that too"
            )
        given = tuple(condition[name] for name in parents if condition)
        if given in rows:
            raise ValueError(f"{attribute!r} has two rows for {_case(parents, given)}")
        rows[given] = [plain(value) for value in statement.prefer]
        if len(set(rows[given])) < len(rows[given]):
            raise ValueError(f"{attribute!r} has a value twice in one row")
        if odd := set(rows[given]).symmetric_difference(next(iter(rows.values()))):
            raise ValueError(
                f"the net is incomplete: only some rows of {attribute!r} rank {min(odd)!r}"
            )
    return attribute, parents, rows


def _check_rows(table: Table, values: dict[str, list[str]]) -> None:
    attribute, parents, rows = table
    for place, parent in enumerate(parents):
        if parent not in values:
            raise ValueError(
                f"the net is incomplete: {attribute!r} depends on {parent!r}, which has no row"
            )
        if unknown := {given[place] for given in rows if given}.difference(values[parent]):
            raise ValueError(
                f"{attribute!r} has a row for the unknown value {min(unknown)!r} of {parent!r}"
            )
    if () not in rows:
        # This stops at the first that is missing, so it never tries more cases than there are rows.
        cases = product(*(values[parent] for parent in parents))
        if missing := next((case for case in cases if case not in rows), None):
            raise ValueError(
                f"the net is incomplete: {attribute!r} has no row for {_case(parents, missing)}. "
                "Add it, or one with no 'if'"
            )


def _case(parents: tuple[str, ...], given: tuple[str, ...]) -> str:
    pairs = zip(parents, given, strict=False)
    return " and ".join(f"{name} = {value!r}" for name, value in pairs) or "the case with no 'if'"


def _is_sound(statements: list[Statement]) -> list[Statement]:
    tables_of(statements)
    return statements


CpNet = Annotated[list[Statement], Field(max_length=MAX_VALUES), AfterValidator(_is_sound)]
