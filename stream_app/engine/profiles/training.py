"""Retrain a category's profile model from its measures, its labels and its consensus grades."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from stream_app.engine.catalog.labels import Labels
from stream_app.engine.profiles.measures import (
    LEAST_TRANSACTIONS,
    Measures,
    is_from_sales,
    is_named_by_senders,
)
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.reviews import ReviewFindings
from stream_app.engine.tables.interning import IdTable
from stream_app.settings import Settings

# It imports scikit-learn, which ratings alone do not need.
lazy from workers.profiles.pool import Pool, ProfileModel, suggest

# Of a category's aspects and metrics, the model takes those that the most services have.
MOST_NAMED_MEASURES = 30
# A dataclass evaluates its annotations, which would set off the import. An alias waits.
type _OptionalModel = ProfileModel | None


@dataclass(frozen=True)
class ProfileModels:
    """This holds what a category's last retraining learned."""

    reviews: ReviewFindings = field(default_factory=ReviewFindings)
    measures: list[str] = field(default_factory=list)
    usual: list[float] = field(default_factory=list)
    """Each measure's median."""
    model: _OptionalModel = None
    to_label: list[str] = field(default_factory=list)
    """The services whose labels would teach the model most."""


def train(
    table: Measures,
    rated: RatedServices,
    reviews: ReviewFindings,
    labels: Labels,
    ids: IdTable,
    settings: Settings,
) -> ProfileModels:
    has_labels = np.isin(table.services, list(labels.grades)).any()
    if not (table.transactions.any() or has_labels):
        return ProfileModels(reviews)

    names, pool = training_pool(table, rated, reviews, labels)
    return ProfileModels(
        reviews=reviews,
        measures=names,
        usual=np.nanmedian(pool.measures, axis=0).tolist(),
        to_label=ids.names(table.services[suggest(pool)]).to_list(),
        model=ProfileModel.train(pool, settings.profile_method),
    )


def training_pool(
    table: Measures, rated: RatedServices, reviews: ReviewFindings, labels: Labels
) -> tuple[list[str], Pool]:
    """Return the names of the measures that the model takes, and the pool with those."""
    values = table.values if reviews.values is None else pl.concat([table.values, reviews.values])
    coverage = values.group_by("measure").agg(pl.len(), varies=pl.col("value").n_unique() > 1)
    ranked = coverage.sort("varies", "len", "measure", descending=[True, True, False])["measure"]
    named = [name for name in ranked if is_named_by_senders(name)]
    names = sorted(set(ranked) - set(named[MOST_NAMED_MEASURES:]))
    return names, Pool(
        measures=table.matrix(names, reviews.values),
        from_sales=np.array([is_from_sales(name) for name in names]),
        label=np.array([labels.grades.get(service, -1) for service in table.services.tolist()]),
        consensus=rated.grade[table.slot],
        doubt=rated.doubt[table.slot],
        has_sales=table.transactions >= LEAST_TRANSACTIONS,
    )
