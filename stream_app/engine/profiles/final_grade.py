"""Move each service's grade towards its profile's as far as that has a say, and explain it."""

import math

import numpy as np
import polars as pl

from reputed.results import Driver, Profile
from stream_app.engine.profiles.inputs import grade_range
from stream_app.engine.profiles.measures import Measures
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.result_columns import column
from workers.arrays import Flags, Floats

_DRIVERS = 3
# A measure that adds or takes less than this share of a grade is not worth naming.
_LEAST_EFFECT = 0.15


class _Opinions:
    """For each service, this holds the opinion of the last model that has a say in its grade."""

    def __init__(self, shown: Floats) -> None:
        self.shown = shown
        self.position = np.zeros(len(shown))
        self.say = np.zeros(len(shown))
        self.from_labels: Flags = np.zeros(len(shown), np.bool_)
        self.effects = np.zeros(shown.shape)


def final_grades(
    table: Measures, rated: RatedServices, models: ProfileModels, explain: bool
) -> pl.DataFrame:
    """Return `service`, `final_grade`, `final_source` and `newest_sale` for each service.

    To `explain`, the frame also has an explanation's `profile` and `reviews`.
    """
    consensus = rated.grade[table.slot].astype(np.int64)
    is_rated = table.slot >= 0
    is_firm = ~rated.provisional[table.slot]
    lowest, highest = grade_range(table, rated)
    opinions = _Opinions(table.matrix(models.inputs.names, models.reviews.values))
    inputs = models.inputs.matrix(table, opinions.shown)
    position = consensus.astype(np.float64)
    for model in models.models:
        say = np.where(is_firm, model.say("firm"), model.say("provisional"))
        say = (say + ~is_rated * model.say("unrated")) * (lowest < highest)
        own = model.position(inputs)
        position += say * (own - position)
        rows = say > 0
        opinions.position[rows] = own[rows]
        opinions.say[rows] = say[rows]
        opinions.from_labels[rows] = model.from_labels
        opinions.effects[rows] = model.line.effects(inputs[rows])
    grade = np.clip(position.round(), lowest, highest).astype(np.int64)
    # Where the grade stays, the one with the greater say is the source.
    leads = (opinions.say > 0.5) & ~rated.is_poor[table.slot]
    by_profile = (grade != consensus) | leads

    frame = pl.DataFrame(
        {
            "service": table.services.astype(np.int32),
            "final_grade": grade,
            "final_source": np.select([by_profile, is_rated], ["profile", "consensus"], "prior"),
            "newest_sale": table.newest,
        }
    )
    if explain and models.measures:
        matrix = table.matrix(models.measures, models.reviews.values)
        services = zip(np.where(is_rated, consensus, 0).tolist(), matrix.tolist(), strict=True)
        profiles = [_profile(models, opinions, row, *own) for row, own in enumerate(services)]
        frame = frame.with_columns(column("profile", profiles))
    if explain and models.reviews.summaries is not None:
        frame = frame.join(models.reviews.summaries, on="service", how="left")
    return frame


def _profile(
    models: ProfileModels, opinions: _Opinions, row: int, consensus: int, values: list[float]
) -> Profile:
    """A `consensus` of 0 means that the service has no ratings."""
    say = float(opinions.say[row])
    known = zip(models.measures, values, strict=True)
    return Profile(
        grade=round(opinions.position[row]) if say else None,
        say=say,
        consensus_grade=consensus or None,
        learned_from=("labels" if opinions.from_labels[row] else "consensus") if say else None,
        measures={name: _round(value) for name, value in known if not math.isnan(value)},
        drivers=_drivers(models, opinions.shown[row], opinions.effects[row]) if say else [],
    )


def _drivers(models: ProfileModels, values: Floats, effects: Floats) -> list[Driver]:
    sizes = np.abs(effects) * ~np.isnan(values)
    return [
        Driver(
            measure=models.inputs.names[j],
            value=_round(values[j]),
            usual=_round(models.usual[j]),
            effect=round(float(effects[j]), 1),
        )
        for j in np.argsort(-sizes, kind="stable")[:_DRIVERS]
        if sizes[j] >= _LEAST_EFFECT
    ]


def _round(value: float) -> float:
    return float(f"{value:.4g}")
