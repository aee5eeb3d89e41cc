"""These lookups combine several stored results for the API and for `reputed get`."""

import re
from typing import Any

from pydantic import BaseModel, JsonValue
from pydantic_core import from_json

from reputed import plans
from reputed.errors import NotFoundError
from reputed.reads import Plan, Read, fields
from reputed.results import Alike, Explanation, Grade, GradeChange, Trend

# A search scans in pages, so that Redis can serve others, and stops after a million services.
_SCANNED = 4_000
_SCANS = 250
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
    explanation: Explanation
    trend: Trend | None = None
    history: list[GradeChange] = []
    alike: list[Alike] = []


def details(service: str) -> Plan[Details]:
    reads = [Read("HGET", part, [service]) for part in _DETAILS.values()]
    scale, *records = yield [Read("HGET", "meta", ["scale"]), *reads]
    found = {name: from_json(v) for name, v in zip(_DETAILS, records, strict=True) if v}
    if not ({"grade", "explanation"} <= found.keys() and scale):
        raise NotFoundError(f"There is no grade for {service!r} in this category.")
    description = found.pop("description", {})
    return Details.model_validate(found | description | {"scale": scale.split(":")})


def listings(services: list[str]) -> Plan[list[Listing]]:
    grades, described = yield [fields("grades", services), fields("services", services)]
    return [
        Listing(service_id=service, name=_name(description), **from_json(grade))
        for service, grade, description in zip(services, grades, described, strict=False)
        if grade
    ]


def top(count: int, offset: int) -> Plan[list[Listing]]:
    (services,) = yield [Read("ZREVRANGE", "top", plans.page(count, offset))]
    return (yield from listings(services))


def to_label() -> Plan[list[Listing]]:
    (stored,) = yield [Read("HGET", "meta", ["to_label"])]
    return (yield from listings(from_json(stored or "[]")))


def search(text: str, count: int) -> Plan[list[Listing]]:
    """Find services by part of the id or the name, in any letter case, an exact id first."""
    found: dict[str, Any] = {text: None}
    for part, pattern in (("grades", _glob(text)), ("services", "*")):
        cursor = 0
        for _ in range(_SCANS):
            if len(found) > count:
                break
            scan = Read("HSCAN", part, (cursor, "MATCH", pattern, "COUNT", _SCANNED))
            ((cursor, page),) = yield [scan]
            for service, record in sorted(page.items()):
                words = service if part == "grades" else _name(record) or ""
                if text.lower() in words.lower():
                    found[service] = None
            if not cursor:
                break
    # One more is read, because the text itself may be no service's id.
    matches = yield from listings(list(found)[: count + 1])
    return matches[:count]


def _glob(text: str) -> str:
    """Return a Redis pattern for the text's longest run of ASCII letters and digits.

    Redis matches bytes, so the pattern can only narrow the search.
    """
    word = max(re.findall(r"[a-z0-9]*", text.lower()), key=len)
    return "*" + "".join(f"[{letter}{letter.upper()}]" for letter in word) + "*"


def _name(description: str | None) -> str | None:
    name: str | None = from_json(description or "{}").get("name")
    return name
