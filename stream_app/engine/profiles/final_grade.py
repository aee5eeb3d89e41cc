"""One grade a service, from consensus or from its profile, with what lies behind the choice."""

import math
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stream_app.engine.profiles.measures import LEAST_TRANSACTIONS, Measures, Rated
from stream_app.engine.profiles.training import ProfileModels
from workers.arrays import Floats
from workers.grading.model import TYPICAL_GRADE

_DRIVERS = 3
# A measure that adds or takes less than this share of a grade is not worth naming.
_LEAST_EFFECT = 0.15


def headlines(
    table: Measures, rated: Rated | None, learned: ProfileModels, explain: bool
) -> pl.DataFrame:
    """Columns `service`, `headline`, `by`, `newest_sale` and `more`, the rest of its explanation.

    The profile model sets the grade where it leads, and otherwise where a service has sales but too
    few ratings.
    """
    consensus = np.append(rated.scores.grade if rated else [], TYPICAL_GRADE).astype(np.int64)
    thin = np.append(rated.scores.provisional if rated else [], True).astype(np.bool_)[table.slot]
    has_sales, consensus = table.transactions >= LEAST_TRANSACTIONS, consensus[table.slot]
    matrix = table.matrix(learned.measures, learned.reviews.values)
    profile, effects, by_profile = consensus, np.zeros(matrix.shape), np.zeros_like(thin)
    if (model := learned.model) and len(matrix):
        profile, effects = model.grade(matrix)
        by_profile = (has_sales & thin) | (model.leads & (has_sales | ~thin))

    # Or the profile, which reads the score, would let doubt earn a better grade.
    capped = np.append(rated.scores.capped if rated else [], False).astype(np.bool_)[table.slot]
    by_profile &= ~capped | (profile < consensus)

    more = [""] * len(matrix)
    for i, service in enumerate(table.services.tolist() if explain else ()):
        parts: dict[str, Any] = {}
        if learned.measures:
            known = zip(learned.measures, matrix[i].tolist(), strict=True)
            parts["profile"] = {
                "grade": int(profile[i]) if model else None,
                "consensus_grade": int(consensus[i]) if table.slot[i] >= 0 else None,
                "learned_from": model and ("labels" if model.from_labels else "consensus"),
                "measures": {name: _round(v) for name, v in known if not math.isnan(v)},
                "drivers": _drivers(learned, matrix[i], effects[i]),
            }
        if service in learned.reviews.summaries:
            parts["reviews"] = learned.reviews.summaries[service]
        more[i] = "," + msgspec.json.encode(parts).decode()[1:-1] if parts else ""
    return pl.DataFrame(
        {
            "service": table.services.astype(np.int32),
            "headline": np.where(by_profile, profile, consensus),
            "by": np.select([by_profile, table.slot >= 0], ["profile", "consensus"], "prior"),
            "newest_sale": table.newest,
            "more": pl.Series(more, dtype=pl.String),
        }
    )


def _drivers(learned: ProfileModels, values: Floats, effects: Floats) -> list[dict[str, Any]]:
    return [
        {
            "measure": learned.measures[j],
            "value": _round(values[j]),
            "usual": _round(learned.usual[j]),
            "effect": round(float(effects[j]), 1),
        }
        for j in np.argsort(-np.abs(effects), kind="stable")[:_DRIVERS]
        if abs(effects[j]) >= _LEAST_EFFECT
    ]


def _round(value: float) -> float:
    return float(f"{value:.4g}")
