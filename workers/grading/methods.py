"""Fit and run any grading method by its name."""

from typing import get_args

import numpy as np

from workers.arrays import Ints
from workers.grading.baselines import Baseline
from workers.grading.consensus import Consensus
from workers.grading.model import Model, Scores
from workers.grading.smst import Smst
from workers.method_names import GradingMethod
from workers.ratings import Ratings

METHODS: tuple[GradingMethod, ...] = get_args(GradingMethod)


def fit(
    ratings: Ratings, method: GradingMethod, counts: Ints | None = None
) -> tuple[Model, Scores]:
    """Fit the method and score every service. Co-association `counts`, if given, speed up smst."""
    if method == "consensus":
        return Consensus.fit(ratings)
    model = Smst.fit(ratings, counts) if method == "smst" else Baseline.fit(ratings, method)
    return model, model.score(ratings, np.arange(ratings.services))


def grade(ratings: Ratings, method: GradingMethod = "consensus") -> Scores:
    return fit(ratings, method)[1]
