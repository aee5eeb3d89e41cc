"""`reputed rule` states, previews or removes a rule, and shows what the workers make of it."""

import sys
import time
from argparse import Namespace

from pydantic import ValidationError

from reputed.errors import ReputedError, describe
from reputed.events import Event, Rule
from reputed.lookup import Lookup
from reputed.results import RuleStatus
from stream_app.cli.status_report import show_rule
from stream_app.producing import open_producer
from stream_app.progress import progress
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings

_OWN_FIELDS = Rule.model_fields.keys() - Event.model_fields.keys()


def run(arguments: Namespace, settings: Settings) -> None:
    given = {name: value for name, value in vars(arguments).items() if name in Rule.model_fields}
    try:
        rule = Rule.model_validate(given | {"retracted": arguments.remove})
    except ValidationError as error:
        raise ReputedError(f"The rule is not valid: {describe(error)}") from None
    with open_lookup(settings) as lookup, open_producer(settings) as producer:
        categories = _categories(lookup, rule)
        if rule.retracted and not any(_named(lookup, name, rule) for name in categories):
            raise ReputedError(f"There is no rule {rule.name!r} there. Check --category.")
        producer.send(rule)
        producer.flush()
        if rule.retracted:
            print("Kafka has the removal.", file=sys.stderr)
            return
        try:
            found = _wait_for(lookup, rule, categories, arguments.wait)
        finally:
            if rule.preview:
                producer.send(rule.model_copy(update={"retracted": True}))
    is_judged = any(status.judged for status in found.values())
    show_rule({name: s for name, s in found.items() if s.judged or not is_judged}, arguments.format)
    if found and not is_judged:
        raise ReputedError(
            "The rule judges no service." + " It stands all the same." * (not rule.preview)
        )


def _categories(lookup: Lookup, rule: Rule) -> list[str]:
    if rule.all_categories:
        return sorted(lookup.redis.smembers(lookup.names.categories))
    if not lookup.redis.sismember(lookup.names.categories, rule.category):
        raise ReputedError(
            f"There is no category {rule.category!r}. Set --category, or --all-categories."
        )
    return [rule.category]


def _named(lookup: Lookup, category: str, rule: Rule) -> RuleStatus | None:
    status = lookup.category_status(category)
    rules = status.rules if status else []
    return next(
        (s for s in rules if (s.rule.name, s.rule.preview) == (rule.name, rule.preview)), None
    )


def _wait_for(
    lookup: Lookup, rule: Rule, categories: list[str], seconds: float
) -> dict[str, RuleStatus]:
    deadline = time.monotonic() + seconds
    found = {}
    with progress("Waiting for the workers"):
        for category in categories:
            while not ((status := _named(lookup, category, rule)) and _settles(status.rule, rule)):
                if time.monotonic() > deadline:
                    raise ReputedError(
                        f"Kafka has the rule, but no worker has applied it in {category!r} yet. "
                        "See `reputed status`."
                    )
                time.sleep(0.2)
            found[category] = status
    return found


def _settles(shown: Rule, sent: Rule) -> bool:
    """A category's own rule goes before one of the same name for all categories."""
    if sent.all_categories and not shown.all_categories:
        return True
    return shown.model_dump(include=_OWN_FIELDS) == sent.model_dump(include=_OWN_FIELDS)
