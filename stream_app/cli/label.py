"""`reputed label` sends an operator's grades, which train the profile model."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator

from reputed.errors import ReputedError
from reputed.events import DEFAULT_CATEGORY
from stream_app.cli.get import look_up
from stream_app.files.printable import printable
from stream_app.producing import open_producer
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings

_GRADES = ("1", "2", "3", "4", "5")


def run(arguments: Namespace, settings: Settings) -> None:
    category = arguments.category or DEFAULT_CATEGORY
    if arguments.service is not None:
        if arguments.grade is None:
            raise ReputedError("Give the grade too: reputed label SERVICE GRADE")
        _record(category, arguments.service, arguments.grade, settings)
        return
    with open_lookup(settings) as lookup:
        stored = lookup.redis.hget(settings.names.key(category, "meta"), "to_label")
    suggested = json.loads(stored or "[]")
    if not suggested:
        raise ReputedError(
            f"There is nothing to suggest in category {category!r}: that needs unlabelled services "
            "and transactions. Set --category, or label one with `reputed label SERVICE GRADE`."
        )
    if arguments.list:
        print("\n".join(map(printable, suggested[: arguments.count])))
        return
    for service, grade in _ask(suggested[: arguments.count], category, settings):
        _record(category, service, grade, settings)


def _ask(services: list[str], category: str, settings: Settings) -> Iterator[tuple[str, int]]:
    for service in services:
        report, scale = look_up(service, category, settings)
        report.show("table", scale)
        answer = None
        while answer not in (*_GRADES, "", "q"):
            try:
                answer = input("\nYour grade, 1 to 5 (Enter skips, q stops): ").strip().lower()
            except EOFError:
                return
        if answer == "q":
            return
        if answer:
            yield service, int(answer)


def _record(category: str, service: str, grade: int, settings: Settings) -> None:
    with open_producer(settings) as producer:
        producer.send(
            {"type": "label", "category": category, "service_id": service, "grade": grade}
        )
    print(f"Labelled {service!r} in {category!r} with grade {grade}.\n", file=sys.stderr)
