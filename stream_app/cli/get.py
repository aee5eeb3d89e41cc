import json
from argparse import Namespace

from redis import Redis

from reputed.errors import ReputedError
from reputed.events import DEFAULT_CATEGORY
from reputed.names import Names
from stream_app.cli.report import Report, only_category
from stream_app.redis_client import open_lookup
from stream_app.settings import Scale, Settings, parse_scale


def run(arguments: Namespace, settings: Settings) -> None:
    report, scale = look_up(arguments.service, arguments.category, settings)
    report.show(arguments.format, scale)


def look_up(service: str, category: str | None, settings: Settings) -> tuple[Report, Scale]:
    names = settings.names
    with open_lookup(settings) as lookup:
        category = category or _category_of(service, lookup.redis, names)
        pipeline = lookup.redis.pipeline(transaction=False)
        pipeline.hget(names.key(category, "meta"), "scale")
        for part in ("grades", "explanations", "alike", "history"):
            pipeline.hget(names.key(category, part), service)
        scale, record, *details = pipeline.execute()
    if record is None:
        raise ReputedError(f"There is no grade for {service!r} in category {category!r}.")
    record = json.loads(record) | {"category": category, "service_id": service}
    return Report.of(record, *details), parse_scale(scale)


def _category_of(service: str, redis: Redis, names: Names) -> str:
    if redis.hexists(names.key(DEFAULT_CATEGORY, "grades"), service):
        return DEFAULT_CATEGORY
    categories = [str(category) for category in redis.smembers(names.categories)]
    pipeline = redis.pipeline(transaction=False)
    for category in categories:
        pipeline.hexists(names.key(category, "grades"), service)
    graded = zip(categories, pipeline.execute(), strict=True)
    return only_category(service, [category for category, is_there in graded if is_there])
