"""`reputed recommend` lists services for users, from Redis or from a file."""

from argparse import Namespace

import numpy as np
import polars as pl
from pydantic_core import from_json

from reputed.errors import ReputedError
from reputed.events import DEFAULT_CATEGORY
from stream_app.cli.inputs import category_code, read_ledger
from stream_app.engine.recommendations import offline
from stream_app.engine.recommendations.entries import FIELDS
from stream_app.engine.state.ledger import Ledger
from stream_app.files.output import write
from stream_app.progress import progress
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings

_COLUMNS = ("user_id", "rank", *FIELDS, "category", "segment")


def run(arguments: Namespace, settings: Settings) -> None:
    if arguments.user is None and not (arguments.all and arguments.file):
        raise ReputedError("Say for whom: --user ID or, with a FILE, --all.")
    if not settings.top:
        raise ReputedError("--top should be at least 1.")
    rows = _from_file(arguments, settings) if arguments.file else _live(arguments, settings)
    write(rows, arguments.format)


def _live(arguments: Namespace, settings: Settings) -> pl.DataFrame:
    category = arguments.category or DEFAULT_CATEGORY
    with open_lookup(settings) as lookup:
        found = lookup.recommendations(arguments.user, category)
    if not found:
        raise ReputedError(f"There is nothing to recommend in category {category!r}.")
    if "top" in settings.model_fields_set:
        found = found[: settings.top]
    return _unowned([entry.model_dump() for entry in found], arguments.user, category)


def _from_file(arguments: Namespace, settings: Settings) -> pl.DataFrame:
    ledger = read_ledger(arguments, settings)
    with progress("Learning"):
        recommenders = offline.fit_all(ledger)
    users = _wanted(ledger, arguments)
    with progress("Recommending", len(users)) as advance:
        rows = offline.recommend(ledger, recommenders, users, advance)
    if arguments.user is not None and not len(ledger.ratings_of(users)) and rows.is_empty():
        code = category_code(ledger, arguments.category)
        fallback = recommenders.models([code]).fallback_lists(code).get("category", "[]")
        return _unowned(from_json(fallback), arguments.user, ledger.category_names[code])
    owners = rows["owner"].to_numpy()
    rows = rows.with_columns(
        user_id=ledger.users.names(owners),
        category=pl.Series(ledger.category_names).gather(ledger.users.category[owners]),
    )
    return rows.sort("category", "user_id", "rank").select(_COLUMNS)


def _wanted(ledger: Ledger, arguments: Namespace) -> np.ndarray:
    categories = (
        [category_code(ledger, arguments.category)] if arguments.category else ledger.categories
    )
    if arguments.user is None:
        return np.flatnonzero(np.isin(ledger.users.category, categories))
    users = ledger.users.find(np.array(categories), pl.Series([arguments.user] * len(categories)))
    return users[users >= 0]


def _unowned(entries: list[dict[str, object]], user: str, category: str) -> pl.DataFrame:
    rows = pl.DataFrame(entries, dict(zip(FIELDS, (pl.String, pl.Float64) * 2, strict=True)))
    given = {"user_id": user, "category": category, "segment": None}
    rows = rows.with_row_index("rank", 1).with_columns(**{k: pl.lit(v) for k, v in given.items()})
    return rows.select(_COLUMNS)
