"""Define each lookup as a plan: a generator of the Redis reads that it takes."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from reputed.errors import InvalidRequestError, NotFoundError
from reputed.names import USER_PARTS
from reputed.pipeline import Pipeline
from reputed.reads import NO_CATEGORY, Plan, Read, fields, json_list
from reputed.results import Alert, Category, CategoryStatus, Grade, Recommendation

Id = str | int

MAX_PAGE = 10_000
# A scan goes in steps, so that Redis can serve others.
_SCANNED = 4_000
_GRADES = TypeAdapter(list[Grade | None])
_RECOMMENDATIONS = TypeAdapter(list[Recommendation])


def ids(given: Iterable[Id]) -> list[str]:
    if isinstance(given, str):
        raise InvalidRequestError(f"Expected a list of ids, got the one string {given[:60]!r}.")
    names = list(map(str, given))
    if len(names) > MAX_PAGE:
        raise InvalidRequestError(f"There are {len(names):,} ids; the limit is {MAX_PAGE:,}.")
    return names


def grades(services: list[str]) -> Plan[dict[str, Grade | None]]:
    (records,) = yield [fields("grades", services)]
    found = _GRADES.validate_json(json_list(records))
    return dict(zip(services, found, strict=False))


def grade(service: Id) -> Plan[Grade | None]:
    found = yield from grades([str(service)])
    return found[str(service)]


def mixed_grades(pairs: Iterable[tuple[Id, Id]]) -> Plan[list[Grade | None]]:
    listed = list(pairs)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in listed):
        raise InvalidRequestError("Expected pairs of a service and its category.")
    services, categories = (ids(pair[part] for pair in listed) for part in (0, 1))
    by_category: dict[str, list[str]] = {}
    for service, category in zip(services, categories, strict=True):
        by_category.setdefault(category, []).append(service)
    if NO_CATEGORY in by_category:
        raise InvalidRequestError("A category cannot be empty.")
    replies = yield [Read("HMGET", "grades", some, name) for name, some in by_category.items()]
    records = dict(zip(by_category, map(iter, replies), strict=True))
    return _GRADES.validate_json(json_list([next(records[name]) for name in categories]))


def category_status() -> Plan[CategoryStatus | None]:
    return record("meta", "status", CategoryStatus)


def page(count: int, offset: int) -> tuple[int, int]:
    if not (0 < count <= MAX_PAGE and offset >= 0):
        raise InvalidRequestError(f"count should be 1 to {MAX_PAGE:,}, and offset at least 0.")
    return offset, offset + count - 1


def top(count: int, offset: int) -> Plan[dict[str, Grade]]:
    (services,) = yield [Read("ZREVRANGE", "top", page(count, offset))]
    records = yield from grades(services)
    return {name: found for name, found in records.items() if found}


def record[Model: BaseModel](part: str, name: Id, model: type[Model]) -> Plan[Model | None]:
    (found,) = yield [Read("HGET", part, [name])]
    return model.model_validate_json(found) if found else None


def entries[Entry](part: str, name: Id, adapter: TypeAdapter[list[Entry]]) -> Plan[list[Entry]]:
    (found,) = yield [Read("HGET", part, [name])]
    return adapter.validate_json(found or "[]")


def recommendations(user: Id) -> Plan[list[Recommendation]]:
    own, fallback = yield [
        Read("HGET", "recommendations", [user]),
        Read("HGET", "fallbacks", ["category"]),
    ]
    return _RECOMMENDATIONS.validate_json(own or fallback or "[]")


def segment(user: Id) -> Plan[int | None]:
    (found,) = yield [Read("HGET", "segments", [user])]
    return None if found is None else int(found)


def categories(count: int, offset: int) -> Plan[list[Category]]:
    (names,) = yield [Read("ZREVRANGE", "sizes", page(count, offset), NO_CATEGORY)]
    wanted = ["scale", "heartbeat", "borders", "summary"]
    metas = yield [Read("HMGET", "meta", wanted, name) for name in names]
    return [
        Category(
            category=name,
            scale=scale.split(":"),
            heartbeat=beat,
            borders=from_json(borders or "null"),
            **from_json(summary),
        )
        for name, (scale, beat, borders, summary) in zip(names, metas, strict=True)
        if summary
    ]


def alerts(count: int, category: str | None = None) -> Plan[list[Alert]]:
    page(count, 0)
    (stored,) = yield [Read("LRANGE", "alerts", (0, -1), NO_CATEGORY)]
    distinct: dict[str, Alert] = {}
    for alert in map(Alert.model_validate_json, stored):
        if category in (None, alert.category):
            distinct.setdefault(alert.id, alert)
    # A service may have been removed since.
    shown = yield [Read("HEXISTS", "grades", [a.service_id], a.category) for a in distinct.values()]
    return [alert for alert, stands in zip(distinct.values(), shown, strict=True) if stands][:count]


def pipeline() -> Plan[Pipeline]:
    (entries,) = yield [Read("HVALS", "workers", (), NO_CATEGORY)]
    return Pipeline.of(entries)


def category_names() -> Plan[list[str]]:
    (names,) = yield [Read("SMEMBERS", "categories", (), NO_CATEGORY)]
    return sorted(names)


def whole(part: str, most: float = float("inf")) -> Plan[dict[str, str]]:
    """Read all of a hash, or stop once `most` fields have been read."""
    found: dict[str, str] = {}
    cursor = None
    while cursor != 0 and len(found) < most:
        ((cursor, some),) = yield [Read("HSCAN", part, (cursor or 0, "COUNT", _SCANNED))]
        found |= some
    return found


def user_records(user: str, categories: list[str]) -> Plan[dict[str, dict[str, Any]]]:
    reads = [Read("HGET", part, [user], name) for name in categories for part in USER_PARTS]
    found: dict[str, dict[str, Any]] = {}
    for read, stored in zip(reads, (yield reads), strict=True):
        if stored is not None:
            found.setdefault(str(read.category), {})[read.part] = from_json(stored)
    return found


def public_figures(service: str) -> Plan[dict[str, Any]]:
    """Read the fields of `PublicReviews` that Redis has."""
    stored = yield [Read("HGET", part, [service]) for part in ("grades", "explanations")] + [
        Read("HGET", "meta", ["scale"])
    ]
    if not all(stored):
        raise NotFoundError(f"There is no grade for {service!r} in this category.")
    shown, why = map(from_json, stored[:2])
    counts = zip(why["distribution"], why["discounted_distribution"], strict=True)
    return {
        **{name: shown.get(name) for name in ("grade", "provisional", "stars")},
        "scale": stored[2].split(":"),
        "histogram": [count - discounted for count, discounted in counts],
    }


def categories_having(service: str, parts: list[str]) -> Plan[list[str]]:
    """Find where any of these hashes has the service. It needs no script, and no index."""
    names = yield from category_names()
    reads = [Read("HEXISTS", part, [service], name) for name in names for part in parts]
    found = yield reads
    return sorted({str(read.category) for read, has in zip(reads, found, strict=True) if has})
