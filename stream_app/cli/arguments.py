"""This module defines the arguments and the help text of every command."""

import argparse
import contextlib
import csv
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import get_args

from reputed.events import DEFAULT_CATEGORY
from reputed.names import INPUTS, Rule
from reputed.times import DAY, LAST_COMPACT_DATE, parse_instant, to_microseconds
from stream_app.settings import KEYS, Settings

SETTINGS = [name for name in Settings.model_fields if name != "scales"]
_GRADING = ["method", "scale", "profile_method", "text_method", "embeddings"]
_KAFKA = [*(name for name in SETTINGS if name.startswith("kafka")), "namespace"]
_LOCAL = [name for name in SETTINGS if not name.startswith(("kafka", "redis"))]


def parser_of_commands() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reputed",
        description="Ratings in on Kafka, reputation grades out in Redis.",
        epilog="Settings come from flags, then REPUTED_* variables, then reputed.toml.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, settings: Sequence[str]) -> argparse.ArgumentParser:
        """Every command takes every setting, and its help shows those that it uses."""
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        group = subparser.add_argument_group("settings")
        for setting in SETTINGS:
            field = Settings.model_fields[setting]
            default = field.get_default(call_default_factory=True)
            default = default.get_secret_value() if setting == "redis" else default
            text = (
                f"{field.description} [{default}]"
                if default not in (None, ())
                else field.description
            )
            group.add_argument(
                f"--{setting.replace('_', '-')}",
                default=argparse.SUPPRESS,
                help=str(text).replace("%", "%%") if setting in settings else argparse.SUPPRESS,
            )
        return subparser

    demo = command("demo", "Watch a simulated marketplace being graded live.", _LOCAL)
    demo.add_argument("--duration", type=_seconds, metavar="SECONDS", help="Stop after this long.")
    demo.add_argument("--seed", type=_whole, default=0, help="Picks the marketplace.")
    _add_servers(demo, "a temporary one", 0, 0)

    up = command("up", "Run Kafka, Redis, a worker and the API on this machine.", _LOCAL)
    up.add_argument("--servers-only", action="store_true", help="Start no worker and no API.")
    _add_servers(up, "the user's data directory", 9092, 6379)

    down = command("down", "Stop what `up` started.", [])
    down.add_argument("--dir", type=Path, help="As given to `up`. [the user's data directory]")

    worker = command(
        "worker",
        "Grade the stream, on your own Kafka and Redis.",
        [name for name in SETTINGS if name not in KEYS],
    )
    worker.add_argument(
        "--accept-loss",
        action="store_true",
        help="Go on from what Kafka still has, though it has lost events that no checkpoint holds.",
    )

    serving = ["redis", "scale", "http_host", "http_port", *KEYS, "log_format"]
    api = command("api", "Serve the HTTP API and the dashboard.", [*_KAFKA, *serving])
    # `up` passes the descriptor of a socket that is listening already.
    api.add_argument("--socket", type=int, help=argparse.SUPPRESS)

    bridge = command("bridge", "Feed reputed from a JSON topic of your own.", _KAFKA)
    bridge.add_argument("source", metavar="TOPIC", help="It is only ever read.")
    bridge.add_argument("--topic", choices=INPUTS, default="ratings", help="What it holds.")
    _add_naming(bridge, "Name a field, as in stars=score or buyer.id=user_id.")
    bridge.add_argument("--once", action="store_true", help="Stop at the topic's present end.")

    status = command("status", "Show lag and freshness; fail when stale.", ["redis", "namespace"])
    status.add_argument("--format", choices=("table", "json"), default="table")

    erase = command("erase", "Erase a user for good, and confirm it.", [*_KAFKA, "redis"])
    erase.add_argument("user", metavar="USER")
    erase.add_argument("--check", action="store_true", help="Only ask whether it is complete.")
    erase.add_argument("--wait", type=_seconds, default=900, metavar="SECONDS", help="[900]")

    letters = command(
        "dead-letters", "List refused messages, or send them again.", [*_KAFKA, "redis", "scale"]
    )
    letters.add_argument("--resend", action="store_true", help="Send those that are valid now.")
    letters.add_argument("--id", action="append", help="Only this one. It may be repeated.")
    letters.add_argument("--reason", default="", help="Only those whose reason has this text.")
    letters.add_argument("--count", type=_whole, default=100, help="List the newest. 0 is all.")
    letters.add_argument("--format", choices=("table", "csv", "json"), default="table")

    export = command("export", "Save the checkpoints as files of events.", ["state", "namespace"])
    export.add_argument("directory", type=Path, metavar="DIR")

    grades = command("export-grades", "Save all grades as a file.", ["redis", "namespace"])
    grades.add_argument("file", type=Path, metavar="FILE", help="Ending in .csv or .parquet.")
    grades.add_argument("--category", help="By default, all.")

    held = command("export-user", "Print all that is held on a user.", ["redis", "namespace"])
    held.add_argument("user", metavar="USER")

    send = command("send", "Send a file of events to Kafka.", [*_KAFKA, "scale"])
    send.add_argument("--topic", choices=INPUTS, default="ratings", help="What the file holds.")
    _add_file(send)

    get = command(
        "get", "Look a service up in Redis, and explain its grade.", ["redis", "namespace"]
    )
    get.add_argument("service", metavar="SERVICE")
    get.add_argument("--category", help="Needed when the service is in several.")
    get.add_argument("--overall", action="store_true", help="One grade for all its categories.")

    category = command(
        "category",
        "Show what a category's rules and profile model do.",
        ["redis", "namespace"],
    )
    category.add_argument("category", nargs="?", default=DEFAULT_CATEGORY, metavar="NAME")

    rule = command("rule", "State a rule that caps grades, or preview one.", [*_KAFKA, "redis"])
    rule.add_argument("name", metavar="NAME")
    rule.add_argument("--measure", help="Such as refunded_rate, metrics.late or stars.")
    for side in ("above", "below"):
        rule.add_argument(f"--{side}", type=float, metavar="LIMIT", help=f"Broken {side} this.")
    rule.add_argument("--days", type=_whole, help="Count only so many last days. [all]")
    rule.add_argument("--least", type=_whole, help="Judge from so many orders or ratings on. [5]")
    rule.add_argument("--at-most", type=_whole, metavar="GRADE", help="The cap.")
    where = rule.add_mutually_exclusive_group()
    where.add_argument("--category", default=DEFAULT_CATEGORY)
    where.add_argument("--all-categories", action="store_true")
    rule.add_argument("--preview", action="store_true", help="Only list who would break it.")
    rule.add_argument("--remove", action="store_true", help="Withdraw the rule of this name.")
    rule.add_argument("--wait", type=_seconds, default=300, metavar="SECONDS", help="[300]")

    merge = command("merge", "Make one service count for another.", [*_KAFKA, "redis"])
    merge.add_argument("service", metavar="SERVICE")
    action = merge.add_mutually_exclusive_group(required=True)
    action.add_argument("--into", metavar="SERVICE")
    action.add_argument("--undo", action="store_true", help="Part it again.")
    merge.add_argument("--category", help="By default, all in which it is graded or merged.")

    for shower in (get, category, rule):
        shower.add_argument("--format", choices=("table", "json"), default="table")

    label = command(
        "label",
        "Teach the profile model: grade the services that it suggests, or one you name.",
        [*_KAFKA, "redis"],
    )
    label.add_argument("service", nargs="?", metavar="SERVICE")
    label.add_argument("grade", nargs="?", type=int, choices=range(1, 6), metavar="GRADE")
    label.add_argument("--category")
    label.add_argument("--count", type=_whole, default=10, help="How many to suggest, up to 20.")
    label.add_argument("--list", action="store_true", help="Only print the suggestions.")

    grade = command("grade", "Grade a file of ratings, with no servers.", _GRADING)
    grade.add_argument(
        "--as-of",
        type=_moment,
        metavar="TIME",
        help="Use only the events up to then. A date alone means the end of that day, in UTC.",
    )
    instead = grade.add_mutually_exclusive_group()
    instead.add_argument("--explain", metavar="SERVICE", help="Give the reasons for one grade.")
    instead.add_argument("--overall", action="store_true", help="One grade for each service's id.")
    instead.add_argument(
        "--status", action="store_true", help="Show what the rules and the profile model do."
    )

    evaluate = command("evaluate", "Compare the methods on your own ratings.", ["scale"])
    evaluate.add_argument(
        "--report",
        type=Path,
        metavar="HTML",
        help="Where to write the report. [reputed-evaluation.html]",
    )
    evaluate.add_argument(
        "--seed", type=_whole, default=0, help="Picks the splits and the attacks."
    )

    recommend = command(
        "recommend",
        "Recommend services from a file of ratings or, with none, from Redis.",
        [*_GRADING, "recommender", "top", "redis", "namespace"],
    )
    whom = recommend.add_mutually_exclusive_group()
    whom.add_argument("--user", metavar="ID")
    whom.add_argument("--all", action="store_true", help="For every user in the file.")

    choose = command(
        "choose",
        "Order services for a group, from files or, with none, from Redis.",
        [*_GRADING, "redis", "namespace"],
    )
    for name, text in (("members", "Users"), ("candidates", "By default, the hundred best")):
        choose.add_argument(
            f"--{name}", type=_ids, action="extend", metavar="ID,ID", help=f"{text}."
        )
    choose.add_argument("--rule", choices=get_args(Rule), default="ranked-pairs")

    for reader in (grade, evaluate, recommend, choose):
        reader.add_argument("--format", choices=("table", "csv", "json"), default="table")
        reader.add_argument("--transactions", type=Path, metavar="FILE", help="Transactions.")
        reader.add_argument("--catalog", type=Path, metavar="FILE", help="Catalog events.")
        _add_file(reader, optional=reader in (recommend, choose))
    return parser


def _add_servers(parser: argparse.ArgumentParser, where: str, kafka: int, redis: int) -> None:
    parser.add_argument("--dir", type=Path, help=f"Where the servers keep their data. [{where}]")
    for name, port in (("kafka", kafka), ("redis", redis)):
        text = f"0 picks a free one. [{port}]"
        parser.add_argument(f"--{name}-port", type=int, default=port, metavar="PORT", help=text)


def _add_file(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "file",
        type=Path,
        nargs="?" if optional else None,
        metavar="FILE",
        help="CSV, TSV, JSON Lines or Parquet.",
    )
    parser.add_argument(
        "--columns",
        type=lambda text: [name.strip() for name in text.split(",")],
        default=[],
        help="Name the columns by position, as in user_id,service_id,score,time. _ skips one.",
    )
    _add_naming(parser, "Name a column by its header, as in asin=service_id.")
    parser.add_argument(
        "--dates", choices=("day-first", "month-first"), help="How to read 01/02/2026."
    )
    parser.add_argument(
        "--skip-bad-rows", action="store_true", help="Report bad rows and go on without them."
    )


def _add_naming(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument(
        "--rename", type=_renames, action="extend", default=[], metavar="NAME=FIELD", help=text
    )
    parser.add_argument("--category", help="The category of events that have none.")


def _renames(text: str) -> list[tuple[str, str]]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(name and field for name, _, field in pairs):
        raise argparse.ArgumentTypeError("should be NAME=FIELD")
    return [(name.strip(), field.strip()) for name, _, field in pairs]


def _ids(text: str) -> list[str]:
    """An id that has a comma goes in double quotes, as in CSV."""
    return [name for row in csv.reader([text], skipinitialspace=True) for name in row if name]


def _moment(text: str) -> int:
    """Return epoch microseconds."""
    with contextlib.suppress(ValueError):
        return to_microseconds(parse_instant(date.fromisoformat(text).isoformat())) + DAY - 1
    try:
        is_number = text.replace(".", "", 1).isdecimal() and float(text) > LAST_COMPACT_DATE
        return to_microseconds(parse_instant(float(text) if is_number else text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{error}, or a date such as 2026-03-01") from None


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("should be a whole number from 0")
    return int(text)


def _seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("should be above 0")
    return float(text)
