"""These lookups combine several stored results into what one page of a console shows."""

from pydantic import BaseModel, JsonValue
from pydantic_core import from_json

from reputed import plans
from reputed.errors import NotFoundError
from reputed.matching import closeness, folded
from reputed.reads import Plan, Read, fields
from reputed.results import Alike, Explanation, Grade, GradeChange, Trend

_MOST_SEARCHED = 1_000_000
_DETAILS = {
    "grade": "grades",
    "explanation": "explanations",
    "trend": "trends",
    "history": "history",
    "alike": "alike",
    "description": "services",
}


class Listing(Grade):
    """A listing is a service's grade with its id and name, as one row of a list."""

    service_id: str
    name: str | None


class Details(BaseModel):
    """The details hold all that is published about one service."""

    name: str | None = None
    attributes: dict[str, JsonValue] = {}
    scale: tuple[float, float]
    grade: Grade
    rank: int | None
    """Its place in the category's top list, from 1. Null with no ratings."""
    ranked: int
    """How many services are in that list."""
    explanation: Explanation
    trend: Trend | None = None
    history: list[GradeChange] = []
    alike: list[Alike] = []


def details(service: str) -> Plan[Details]:
    reads = [Read("HGET", part, [service]) for part in _DETAILS.values()]
    reads += [Read("ZREVRANK", "top", [service]), Read("ZCARD", "top")]
    scale, *records, ahead, ranked = yield [Read("HGET", "meta", ["scale"]), *reads]
    found = {name: from_json(v) for name, v in zip(_DETAILS, records, strict=True) if v}
    if not ({"grade", "explanation"} <= found.keys() and scale):
        raise NotFoundError(f"There is no grade for {service!r} in this category.")
    description = found.pop("description", {})
    place = {"rank": None if ahead is None else ahead + 1, "ranked": ranked}
    return Details.model_validate(found | description | place | {"scale": scale.split(":")})


def listings(services: list[str]) -> Plan[list[Listing]]:
    grades, described = yield [fields("grades", services), fields("services", services)]
    return [
        Listing(service_id=service, name=_name(description), **from_json(grade))
        for service, grade, description in zip(services, grades, described, strict=False)
        if grade
    ]


def names(services: list[str]) -> Plan[dict[str, str | None]]:
    (described,) = yield [fields("services", services)]
    return dict(zip(services, map(_name, described), strict=False))


def top(count: int, offset: int) -> Plan[list[Listing]]:
    (services,) = yield [Read("ZREVRANGE", "top", plans.page(count, offset))]
    return (yield from listings(services))


def to_label() -> Plan[list[Listing]]:
    (stored,) = yield [Read("HGET", "meta", ["to_label"])]
    return (yield from listings(from_json(stored or "[]")))


def search(text: str, count: int) -> Plan[list[Listing]]:
    """Find services by words of the id or the name, the closest first. This needs no worker."""
    graded = yield from plans.whole("grades", _MOST_SEARCHED)
    described = yield from plans.whole("services", _MOST_SEARCHED)
    wanted = folded(text)
    fits = {s: closeness(wanted, s, _name(described.get(s))) for s in graded}
    found = sorted((s for s in fits if fits[s]), key=lambda s: (s != text, -fits[s], s))
    return (yield from listings(found[:count]))


def _name(description: str | None) -> str | None:
    name: str | None = from_json(description or "{}").get("name")
    return name
