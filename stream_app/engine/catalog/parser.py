"""Parse catalog events once, for all the modules that keep what they say."""

import json
from typing import Any, NamedTuple

import polars as pl

from stream_app.engine.tables.interning import Ids
from stream_app.engine.tables.precedence import PRECEDENCE
from workers.arrays import Ints


class Entry(NamedTuple):
    """An entry is a catalog event that stands, with its ids as codes. -1 means that it has none."""

    type: str
    category: int
    user: int
    service: int
    into: int
    """The service that a merge leads to."""
    rating: int
    is_retracted: bool
    fields: dict[str, Any]
    """A retraction has only those of its key."""
    encoded: str
    """The same fields as JSON."""
    version: tuple[float, ...]
    """The later of two entries has the greater one."""
    row: int
    """Its row in the catalog's table."""


def parse(
    events: pl.DataFrame, rows: Ints, categories: Ints, users: Ids, services: Ids, ratings: Ids
) -> list[Entry]:
    encoded = events["body"].to_list()
    bodies = [json.loads(body) for body in encoded]

    def codes(ids: Ids, field: str) -> list[int]:
        names = pl.Series([body.get(field) for body in bodies], dtype=pl.String)
        return list(ids.intern(categories, names).tolist())

    columns = zip(
        [body["type"] for body in bodies],
        categories.tolist(),
        codes(users, "user_id"),
        codes(services, "service_id"),
        codes(services, "into"),
        codes(ratings, "rating_id"),
        events["retracted"].to_list(),
        bodies,
        encoded,
        events.select(PRECEDENCE).rows(),
        rows.tolist(),
        strict=True,
    )
    return list(map(Entry._make, columns))
