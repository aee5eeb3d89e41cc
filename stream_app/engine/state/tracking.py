"""Keep explicit co-association counts among each category's most-rated services."""

import numpy as np
import polars as pl

from stream_app.engine.state.coassociation import CoAssociation
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.tables.table import LatestTable
from workers.arrays import Ints, group_starts


def recount(
    counts: CoAssociation, ratings: LatestTable, rows: Ints, withdraw: bool = False
) -> None:
    scores = np.full(len(rows), np.nan) if withdraw else ratings["score"][rows]
    counts.update(ratings["user_id"][rows], ratings["service_id"][rows], scores)


def track_most_rated(counts: CoAssociation, ratings: LatestTable, frozen: Snapshot) -> None:
    """Choose the tracked services again, in the categories that were just frozen whole."""
    ids = frozen.services
    category = ids.category[frozen.asked]
    crowded = frozen.asked[np.bincount(category)[category] > counts.seats]
    if not len(crowded):
        return
    keys = {
        "category": ids.category[crowded],
        "fewest": -frozen.counts[crowded],
        "name": ids.names(crowded),
    }
    ranked = crowded[pl.DataFrame(keys).select(pl.arg_sort_by(*keys)).to_series().to_numpy()]
    category = ids.category[ranked]
    rank = np.arange(len(ranked)) - group_starts(category, len(frozen.category_names))[category]
    wanted, tracked = rank < counts.seats, counts.is_tracked(ranked)
    leaving, entering = ranked[tracked & ~wanted], ranked[wanted & ~tracked]
    if len(leaving):
        side = np.zeros(len(ids), np.int8)
        side[leaving], side[entering] = -1, 1
        side = side[ratings["service_id"]]
        recount(counts, ratings, np.flatnonzero(side < 0), withdraw=True)
        counts.swap(leaving, entering)
        recount(counts, ratings, np.flatnonzero(side > 0))
