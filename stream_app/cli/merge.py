"""`reputed merge` makes one service's events count for another, or parts them again."""

import sys
from argparse import Namespace

from pydantic import ValidationError

from reputed.errors import ReputedError, describe
from reputed.events import MergeService
from reputed.lookup import Lookup
from reputed.merges import refuse_cycles
from reputed.plans import categories_having
from reputed.reads import NO_CATEGORY
from stream_app.producing import open_producer
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    fields = {"service_id": arguments.service, "into": arguments.into, "retracted": arguments.undo}
    with open_lookup(settings) as lookup:
        categories = [arguments.category] if arguments.category else _categories(lookup, arguments)
        try:
            merges = [MergeService.model_validate(fields | {"category": c}) for c in categories]
        except ValidationError as error:
            raise ReputedError(f"The merge is not valid: {describe(error)}") from None
        lookup.run(NO_CATEGORY, refuse_cycles(merges))
    with open_producer(settings) as producer:
        producer.send(*merges)
    print(f"Kafka has the change, for {', '.join(map(repr, categories))}.", file=sys.stderr)


def _categories(lookup: Lookup, arguments: Namespace) -> list[str]:
    parts = ["merges"] if arguments.undo else ["merges", "grades"]
    if categories := lookup.run(NO_CATEGORY, categories_having(arguments.service, parts)):
        return categories
    state = "merged" if arguments.undo else "graded"
    raise ReputedError(f"{arguments.service!r} is {state} in no category. Set --category.")
