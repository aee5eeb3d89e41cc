"""`reputed get` looks a service up in Redis and explains its grade."""

from argparse import Namespace

from reputed import browsing
from reputed.errors import NotFoundError, ReputedError
from reputed.events import DEFAULT_CATEGORY
from reputed.lookup import Lookup
from reputed.plans import categories_having
from reputed.reads import NO_CATEGORY
from stream_app.cli.report import Report, only_category, show_overall
from stream_app.redis_client import open_lookup
from stream_app.settings import Scale, Settings


def run(arguments: Namespace, settings: Settings) -> None:
    if not arguments.overall:
        report, scale = look_up(arguments.service, arguments.category, settings)
        report.show(arguments.format, scale)
        return
    if arguments.category:
        raise ReputedError("--overall covers every category, so leave --category out.")
    with open_lookup(settings) as lookup:
        overall = lookup.overall([arguments.service])[arguments.service]
    if not overall:
        raise NotFoundError(f"There is no grade for {arguments.service!r}.")
    show_overall(arguments.service, overall, arguments.format)


def look_up(service: str, category: str | None, settings: Settings) -> tuple[Report, Scale]:
    with open_lookup(settings) as lookup:
        category = category or _category_of(service, lookup)
        try:
            details = lookup.run(category, browsing.details(service))
        except NotFoundError:
            message = f"There is no grade for {service!r} in category {category!r}."
            if into := lookup.merged_into(service, category):
                message += f" It is merged into {into!r}."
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


def _category_of(service: str, lookup: Lookup) -> str:
    categories = lookup.run(NO_CATEGORY, categories_having(service, ["grades"]))
    if DEFAULT_CATEGORY in categories or (not categories and lookup.merged_into(service)):
        return DEFAULT_CATEGORY
    return only_category(service, categories)
