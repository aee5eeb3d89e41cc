"""`reputed choose` orders services for a group, from files or from Redis."""

from argparse import Namespace

import polars as pl

from reputed.choice import plan_choice
from reputed.events import DEFAULT_CATEGORY
from reputed.reads import follow
from reputed.results import Choice
from stream_app.files.output import write
from stream_app.files.printable import printable
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings

# A live choice should not wait for the engine to be imported.
lazy from stream_app.cli.inputs import category_code, read_ledger
lazy from stream_app.engine.recommendations.offline import Unpublished

_SHOWN_MAJORITIES = 10
_TALLIED_CANDIDATES = 12
_BASES = {
    "ranking": "their ranking",
    "cp_net": "their CP-net",
    "scores": "their own scores",
    "learned": "what they scored elsewhere",
}


def run(arguments: Namespace, settings: Settings) -> None:
    group = arguments.members or [], arguments.candidates
    if arguments.file or arguments.catalog:
        ledger = read_ledger(arguments, settings)
        code = category_code(ledger, arguments.category)
        plan = plan_choice(ledger.category_names[code], *group, arguments.rule)
        choice = follow(plan, Unpublished(ledger, code).ask)
    else:
        with open_lookup(settings) as lookup:
            choice = lookup.choose(*group, arguments.category or DEFAULT_CATEGORY, arguments.rule)
    if arguments.format == "json":
        print(choice.model_dump_json())
    else:
        write(_order(choice), arguments.format)
    if arguments.format == "table":
        _explain(choice)


def _order(choice: Choice) -> pl.DataFrame:
    """`over_N` is how many members prefer the row's service to that of rank N."""
    order = pl.DataFrame({"service_id": choice.order}).with_row_index("rank", 1)
    columns = list(zip(*choice.tallies, strict=True))[:_TALLIED_CANDIDATES]
    return order.with_columns(pl.Series(f"over_{n}", c) for n, c in enumerate(columns, 1))


def _explain(choice: Choice) -> None:
    lines = ["", "over_N: how many members prefer that service to the one of rank N."]
    lines += [f"{name}: by {_BASES[basis]}" for name, basis in choice.members.items()]
    lines += ["", f"This order keeps to {choice.respected:.0%} of the majorities."]
    if choice.yielded:
        lines.append(f"Those that had to yield, of {len(choice.yielded):,} the strongest first:")
    lines += [
        f"  {m.winner} over {m.loser}, {m.votes_for} to {m.votes_against}"
        for m in choice.yielded[:_SHOWN_MAJORITIES]
    ]
    print("\n".join(map(printable, lines)))
