"""Retrain a category's profile models from its measures, its labels and its consensus grades."""

import zlib
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from reputed.results import ProfileStatus, Trial
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.profiles.inputs import Inputs, grade_range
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
from workers.arrays import Floats

# They import scikit-learn, which ratings alone do not need.
lazy from workers.profiles.model import ProfileModel
lazy from workers.profiles.pool import LEAST_LABELS, Pool, suggest

# Of a category's aspects and metrics, the model takes those that the most services have.
MOST_NAMED_MEASURES = 30
# A dataclass evaluates its annotations, which would set off the import. An alias waits.
type _Models = list[ProfileModel]


@dataclass(frozen=True)
class ProfileModels:
    """This holds what a category's last retraining learned."""

    reviews: ReviewFindings = field(default_factory=ReviewFindings)
    measures: list[str] = field(default_factory=list)
    """Those that a profile shows."""
    inputs: Inputs = field(default_factory=Inputs)
    usual: list[float] = field(default_factory=list)
    """The median of each input's measure."""
    models: _Models = field(default_factory=list)
    """Any that learned from consensus, and then any that learned from labels."""
    to_label: list[str] = field(default_factory=list)
    """The services whose labels would teach the model most."""
    status: ProfileStatus = field(default_factory=ProfileStatus)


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

    names = measure_names(table, reviews)
    inputs = Inputs.of(names, table)
    shown = table.matrix(inputs.names, reviews.values)
    pool = training_pool(table, rated, inputs, shown, labels, ids)
    has_unrated = (pool.has_sales & (table.slot < 0)).any()
    teachers = [False, True] if has_unrated else [True]
    trained = (ProfileModel.train(pool, settings.profile_method, each) for each in teachers)
    models = [model for model in trained if model]
    return ProfileModels(
        reviews=reviews,
        measures=names,
        inputs=inputs,
        usual=np.nanmedian(shown, axis=0).tolist(),
        models=models,
        to_label=ids.names(table.services[suggest(pool)]).to_list(),
        status=_status(models, pool),
    )


def measure_names(table: Measures, reviews: ReviewFindings) -> list[str]:
    values = table.values if reviews.values is None else pl.concat([table.values, reviews.values])
    values = values.filter(np.isin(values["service"].to_numpy(), table.services))
    coverage = values.group_by("measure").agg(pl.len(), varies=pl.col("value").n_unique() > 1)
    ranked = coverage.sort("varies", "len", "measure", descending=[True, True, False])["measure"]
    named = [name for name in ranked if is_named_by_senders(name)]
    return sorted(set(ranked) - set(named[MOST_NAMED_MEASURES:]))


def training_pool(
    table: Measures,
    rated: RatedServices,
    inputs: Inputs,
    shown: Floats,
    labels: Labels,
    ids: IdTable,
) -> Pool:
    lowest, highest = grade_range(table, rated)
    return Pool(
        measures=inputs.matrix(table, shown),
        from_sales=np.array([is_from_sales(name) for name in inputs.names], np.bool_),
        direction=inputs.directions,
        label=np.array([labels.grades.get(service, -1) for service in table.services.tolist()]),
        consensus=rated.grade[table.slot],
        doubt=rated.doubt[table.slot],
        has_sales=table.transactions >= LEAST_TRANSACTIONS,
        lowest=lowest,
        highest=highest,
        lot=np.array([zlib.crc32(name.encode()) for name in ids.names(table.services).to_list()]),
    )


def _status(models: _Models, pool: Pool) -> ProfileStatus:
    trials = [
        Trial(
            services=group,
            learned_from="labels" if model.from_labels else "consensus",
            examples=trial.examples,
            error=round(trial.error, 2),
            rival_error=round(trial.rival_error, 2),
            say=trial.say,
        )
        for model in models
        for group, trial in model.trials.items()
    ]
    labels = int((pool.label > 0).sum())
    needs = [_needs(trial) for trial in trials if trial.learned_from == "labels" and trial.say < 1]
    if not pool.is_labelled:
        needs = [
            f"It learns from {LEAST_LABELS} labels on, of two or more grades, and has {labels}."
        ]
    return ProfileStatus(
        in_use=any(trial.say for trial in trials),
        labels=labels,
        trials=trials,
        needs=" ".join(needs) or "It needs nothing more.",
    )


def _needs(trial: Trial) -> str:
    if trial.error < trial.rival_error or trial.examples < LEAST_LABELS:
        return f"It needs more labels of {trial.services} services, of good and bad ones alike."
    return (
        f"For {trial.services} services the ratings match the labels as well as it does, so it "
        "needs measures that tell what the ratings do not."
    )
