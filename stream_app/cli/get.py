"""`reputed get` looks a service up in Redis and explains its grade."""

from argparse import Namespace

from redis import Redis

from reputed.errors import NotFoundError
from reputed.events import DEFAULT_CATEGORY
from reputed.names import Names
from stream_app.api import browsing
from stream_app.cli.report import Report, only_category
from stream_app.redis_client import open_lookup
from stream_app.settings import Scale, Settings


def run(arguments: Namespace, settings: Settings) -> None:
    report, scale = look_up(arguments.service, arguments.category, settings)
    report.show(arguments.format, scale)


def look_up(service: str, category: str | None, settings: Settings) -> tuple[Report, Scale]:
    with open_lookup(settings) as lookup:
        category = category or _category_of(service, lookup.redis, settings.names)
        try:
            details = lookup.run(category, browsing.details(service))
        except NotFoundError:
            message = f"There is no grade for {service!r} in category {category!r}."
            raise NotFoundError(message) from None
    report = Report(
        category=category,
        service_id=service,
        alike=details.alike,
        history=details.history,
        **dict(details.grade),
        **dict(details.explanation),
    )
    return report, Scale(*details.scale)


def _category_of(service: str, redis: Redis, names: Names) -> str:
    if redis.hexists(names.key(DEFAULT_CATEGORY, "grades"), service):
        return DEFAULT_CATEGORY
    categories = [str(category) for category in redis.smembers(names.categories)]
    pipeline = redis.pipeline(transaction=False)
    for category in categories:
        pipeline.hexists(names.key(category, "grades"), service)
    graded = zip(categories, pipeline.execute(), strict=True)
    return only_category(service, [category for category, is_there in graded if is_there])
