"""Retrain a category's models: its reviews first, since what they say is part of each profile."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from stream_app.engine.profiles import reviews
from stream_app.engine.profiles.measures import (
    LEAST_TRANSACTIONS,
    Measures,
    Rated,
    is_from_sales,
    is_named_by_senders,
)
from stream_app.engine.profiles.reviews import ReviewExamples, Reviews
from stream_app.engine.state.snapshot import Snapshot
from stream_app.settings import Settings
from workers.grading.model import TYPICAL_GRADE

if TYPE_CHECKING:
    from workers.profiles.pool import Pool, ProfileModel

# Of a category's aspects and metrics, the model takes those that the most services have.
MOST_NAMED_MEASURES = 30


@dataclass(frozen=True)
class ProfileModels:
    reviews: Reviews = field(default_factory=lambda: Reviews({}, None))
    measures: list[str] = field(default_factory=list)
    usual: list[float] = field(default_factory=list)
    """Each measure's median."""
    model: "ProfileModel | None" = None
    to_label: list[str] = field(default_factory=list)


def learn(
    frozen: Snapshot,
    category: int,
    rated: Rated | None,
    table: Measures,
    shelf: ReviewExamples,
    settings: Settings,
) -> ProfileModels:
    read = Reviews({}, None)
    if rated and len(rated.view.with_text):
        read = reviews.read(frozen, rated, frozen.lessons.topics.get(category, {}), shelf, settings)
    else:
        shelf.put(frozen.category_names[category], {})
    if not (table.transactions.any() or np.isin(table.services, list(frozen.lessons.grades)).any()):
        return ProfileModels(read)

    from workers.profiles.pool import ProfileModel, suggest  # It imports scikit-learn.

    names, pool = training_pool(frozen, rated, table, read)
    usual = np.nanmedian(pool.measures, axis=0).tolist()
    to_label = frozen.services.names(table.services[suggest(pool)]).to_list()
    return ProfileModels(
        read, names, usual, ProfileModel.train(pool, settings.profile_method), to_label
    )


def training_pool(
    frozen: Snapshot, rated: Rated | None, table: Measures, read: Reviews
) -> tuple[list[str], "Pool"]:
    from workers.profiles.pool import Pool

    values = table.values if read.values is None else pl.concat([table.values, read.values])
    coverage = values.group_by("measure").agg(pl.len(), varies=pl.col("value").n_unique() > 1)
    ranked = coverage.sort("varies", "len", "measure", descending=[True, True, False])["measure"]
    named = [name for name in ranked if is_named_by_senders(name)]
    names = sorted(set(ranked) - set(named[MOST_NAMED_MEASURES:]))
    consensus, doubt = np.array([TYPICAL_GRADE]), np.array([np.inf])
    if rated:
        scores = rated.scores
        consensus = np.append(scores.grade, consensus)
        doubt = np.append(np.where(scores.provisional, np.inf, scores.high - scores.low), doubt)
    return names, Pool(
        measures=table.matrix(names, read.values),
        from_sales=np.array([is_from_sales(name) for name in names]),
        label=np.array([frozen.lessons.grades.get(s, -1) for s in table.services.tolist()]),
        consensus=consensus[table.slot],
        doubt=doubt[table.slot],
        has_sales=table.transactions >= LEAST_TRANSACTIONS,
    )
