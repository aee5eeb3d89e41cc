"""Choose each service's final grade, from consensus or from its profile, and say what led to it."""

import math

import numpy as np
import polars as pl

from reputed.results import Driver, Profile
from stream_app.engine.profiles.measures import LEAST_TRANSACTIONS, Measures
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.result_columns import column
from workers.arrays import Floats

_DRIVERS = 3
# A measure that adds or takes less than this share of a grade is not worth naming.
_LEAST_EFFECT = 0.15


def final_grades(
    table: Measures, rated: RatedServices, models: ProfileModels, explain: bool
) -> pl.DataFrame:
    """Return `service`, `final_grade`, `final_source` and `newest_sale` for each service.

    The profile model sets the grade where it leads, and otherwise where a service has sales but too
    few ratings. To `explain`, the frame also has an explanation's `profile` and `reviews`.
    """
    consensus = rated.grade[table.slot].astype(np.int64)
    is_thin = rated.provisional[table.slot]
    has_sales = table.transactions >= LEAST_TRANSACTIONS
    matrix = table.matrix(models.measures, models.reviews.values)
    profile = consensus
    effects = np.zeros(matrix.shape)
    by_profile = np.zeros_like(is_thin)
    if models.model and len(matrix):
        profile, effects = models.model.grade(matrix)
        by_profile = (has_sales & is_thin) | (models.model.leads & (has_sales | ~is_thin))
    # Otherwise the profile, which reads the score, would let doubt earn a better grade.
    by_profile &= ~rated.capped[table.slot] | (profile < consensus)

    is_rated = table.slot >= 0
    frame = pl.DataFrame(
        {
            "service": table.services.astype(np.int32),
            "final_grade": np.where(by_profile, profile, consensus),
            "final_source": np.select([by_profile, is_rated], ["profile", "consensus"], "prior"),
            "newest_sale": table.newest,
        }
    )
    if explain and models.measures:
        consensus_grades = np.where(is_rated, consensus, 0).tolist()
        rows = zip(profile.tolist(), consensus_grades, matrix, effects, strict=True)
        profiles = [_profile(models, *row) for row in rows]
        frame = frame.with_columns(column("profile", profiles))
    if explain and models.reviews.summaries is not None:
        frame = frame.join(models.reviews.summaries, on="service", how="left")
    return frame


def _profile(
    models: ProfileModels, grade: int, consensus: int, values: Floats, effects: Floats
) -> Profile:
    """A `consensus` of 0 means that the service has no ratings."""
    model = models.model
    known = zip(models.measures, values.tolist(), strict=True)
    return Profile(
        grade=grade if model else None,
        consensus_grade=consensus or None,
        learned_from=("labels" if model.from_labels else "consensus") if model else None,
        measures={name: _round(value) for name, value in known if not math.isnan(value)},
        drivers=_drivers(models, values, effects) if model else [],
    )


def _drivers(models: ProfileModels, values: Floats, effects: Floats) -> list[Driver]:
    return [
        Driver(
            measure=models.measures[j],
            value=_round(values[j]),
            usual=_round(models.usual[j]),
            effect=round(float(effects[j]), 1),
        )
        for j in np.argsort(-np.abs(effects), kind="stable")[:_DRIVERS]
        if abs(effects[j]) >= _LEAST_EFFECT
    ]


def _round(value: float) -> float:
    return float(f"{value:.4g}")
