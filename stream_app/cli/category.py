"""`reputed category` shows what a category's rules and profile model do."""

from argparse import Namespace

from reputed.errors import NotFoundError
from stream_app.cli.status_report import show_statuses
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    with open_lookup(settings) as lookup:
        status = lookup.category_status(arguments.category)
    if not status:
        raise NotFoundError(f"There is no category {arguments.category!r}.")
    show_statuses([status], arguments.format)
