"""Work out a group's choice from what the workers have published in Redis."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypedDict, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json

# These load NumPy and numba, which no other lookup needs.
lazy import numpy as np

from reputed.errors import InvalidRequestError, NotFoundError, describe
from reputed.events import Preference
from reputed.names import Rule
from reputed.preferences import Offer, Table, tables_of
from reputed.reads import Plan, Read, fields, json_list
from reputed.results import Choice
lazy from workers.groups import ballots, nets, pairs, rules

MAX_MEMBERS = 1_000
MAX_CANDIDATES = 1_000
_DEFAULT_CANDIDATES = 100
_NAMED = 5


class _Description(TypedDict):
    """This is the part of a service's published description that a choice needs."""

    attributes: Offer


_DESCRIPTIONS = TypeAdapter(list[_Description | None])


class _Member(BaseModel):
    """This is a user's record in the `members` hash: their scores and any declared preference."""

    services: list[str] = []
    scores: list[float] = []
    preference: Preference | None = None

    @property
    def ranking(self) -> list[list[str]]:
        ranking = self.preference.ranking if self.preference else None
        return [[tied] if isinstance(tied, str) else tied for tied in ranking or ()]

    @cached_property
    def net(self) -> list[Table]:
        return tables_of(self.preference.cp_net or []) if self.preference else []


def plan_choice(
    category: str, members: Sequence[str], candidates: Sequence[str] | None, rule: Rule
) -> Plan[Choice]:
    _check(members, candidates, rule)
    records, (scale,) = yield [fields("members", members), fields("meta", ["scale"])]
    if not scale:
        raise NotFoundError(f"There is no category {category!r}.")
    if unknown := [name for name, record in zip(members, records, strict=True) if not record]:
        raise NotFoundError(
            f"Unknown member {_some(unknown)}: no rating or preference in category {category!r}."
        )
    group = {name: _member(name, record) for name, record in zip(members, records, strict=True)}
    asked = list(candidates) if candidates is not None else (yield from _suggest(group))
    tables = {name: member.net for name, member in group.items()}
    attributes = sorted({table[0] for net in tables.values() for table in net})
    recent = (
        member.services[: ballots.LEARNED_FROM] for member in group.values() if not member.net
    )
    services = list(dict.fromkeys([*asked, *(name for names in recent for name in names)]))
    grades, described, values = yield [
        fields("grades", asked),
        fields("services", services),
        fields("attributes", attributes),
    ]
    found = zip(services, _DESCRIPTIONS.validate_json(json_list(described)), strict=False)
    offers = {name: record["attributes"] for name, record in found if record}
    graded = {
        name: from_json(record) for name, record in zip(asked, grades, strict=False) if record
    }
    unknown = [name for name in asked if name not in graded and name not in offers]
    if unknown and candidates is not None:
        raise NotFoundError(f"Unknown candidate {_some(unknown)} in category {category!r}.")
    # Whatever the members leave tied goes to the better reputation.
    slate = sorted({*graded, *offers}.intersection(asked))
    lows = {name: grade["low"] for name, grade in graded.items() if grade.get("low") is not None}
    slate.sort(key=lambda name: lows.get(name, -np.inf), reverse=True)
    if not slate:
        raise NotFoundError(f"Category {category!r} has no services to choose from.")
    _check_values(category, tables, dict(zip(attributes, values, strict=False)))

    low, high = map(float, scale.split(":"))

    def unit(score: float) -> float:
        return min(max((score - low) / (high - low), 0), 1)

    scores = [graded.get(name, {}).get("score") for name in slate]
    vote = ballots.Slate(slate, [None if s is None else unit(s) for s in scores], offers).ballot
    cast = {
        name: vote(
            ballots.Member(
                dict(zip(member.services, map(unit, member.scores), strict=True)),
                member.ranking,
                [nets.Table(*table) for table in tables[name]],
            )
        )
        for name, member in group.items()
    }
    tallies = pairs.tally([ballot.ranks for ballot in cast.values()])
    order = rules.order_by(rule, tallies, np.array([b.satisfaction for b in cast.values()]))
    winners, losers = pairs.overruled(tallies, order)
    counts = tallies[winners, losers].tolist(), tallies[losers, winners].tolist()
    yielded: Any = [
        {"winner": slate[a], "loser": slate[b], "votes_for": pro, "votes_against": con}
        for a, b, pro, con in zip(winners.tolist(), losers.tolist(), *counts, strict=True)
    ]
    return Choice(
        rule=rule,
        order=[slate[i] for i in order.tolist()],
        tallies=tallies[np.ix_(order, order)].tolist(),
        yielded=yielded,
        respected=round(pairs.respected(tallies, order), 4),
        members={name: ballot.basis for name, ballot in cast.items()},
    )


def _check(members: Sequence[str], candidates: Sequence[str] | None, rule: str) -> None:
    if rule not in get_args(Rule):
        raise InvalidRequestError(f"The rule should be one of {_some(get_args(Rule))}.")
    if not members:
        raise InvalidRequestError("The group is empty: name at least one member.")
    if candidates is not None and not candidates:
        raise InvalidRequestError("The list of candidates is empty: name some, or leave it out.")
    for kind, names, most in (
        ("members", members, MAX_MEMBERS),
        ("candidates", candidates or (), MAX_CANDIDATES),
    ):
        if len(names) > most:
            raise InvalidRequestError(f"There are {len(names):,} {kind}; the limit is {most:,}.")
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InvalidRequestError(f"{twice!r} is among the {kind} twice.")


def _member(name: str, record: str | bytes) -> _Member:
    try:
        return _Member.model_validate(from_json(record))
    except ValidationError as error:
        raise InvalidRequestError(f"The preference of {name!r}: {describe(error)}") from None


def _suggest(group: dict[str, _Member]) -> Plan[list[str]]:
    """Find default candidates: the category's best services, and those that members ranked."""
    (best,) = yield [Read("ZREVRANGE", "top", (0, _DEFAULT_CANDIDATES - 1))]
    if len(best) < _DEFAULT_CANDIDATES:
        (described,) = yield [Read("HKEYS", "services")]
        best = list(dict.fromkeys([*best, *sorted(described)]))[:_DEFAULT_CANDIDATES]
    ranked = (name for member in group.values() for tied in member.ranking for name in tied)
    return list(dict.fromkeys([*best, *ranked]))[:MAX_CANDIDATES]


def _check_values(
    category: str, nets: dict[str, list[Table]], published: dict[str, str | None]
) -> None:
    offered = {attribute: from_json(values or "[]") for attribute, values in published.items()}
    for member, net in nets.items():
        for attribute, _, rows in net:
            if not offered[attribute]:
                raise InvalidRequestError(
                    f"The CP-net of {member!r} has the unknown attribute {attribute!r}: "
                    f"no service in category {category!r} has it."
                )
            if unknown := set(next(iter(rows.values()))).difference(offered[attribute]):
                raise InvalidRequestError(
                    f"The CP-net of {member!r} has the unknown value {_some(sorted(unknown))} of "
                    f"{attribute!r}. Services in {category!r} have {_some(offered[attribute])}."
                )


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(repr(name[:60]) for name in names[:_NAMED]) + more
