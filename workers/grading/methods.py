"""The grading methods by name."""

from typing import Literal, get_args

import numpy as np

from workers.arrays import Ints
from workers.grading.baselines import Baseline, Rule
from workers.grading.consensus import Consensus
from workers.grading.model import Model, Scores
from workers.grading.smst import Smst
from workers.ratings import Ratings

Name = Literal["consensus", "smst", Rule]
METHODS: tuple[Name, ...] = get_args(Name)


def fit(ratings: Ratings, method: Name, counts: Ints | None = None) -> tuple[Model, Scores]:
    """`counts` are the services' co-association counts, where they are at hand."""
    if method == "consensus":
        return Consensus.fit(ratings)
    model = Smst.fit(ratings, counts) if method == "smst" else Baseline.fit(ratings, method)
    return model, model.score(ratings, np.arange(ratings.services))


def grade(ratings: Ratings, method: Name = "consensus") -> Scores:
    return fit(ratings, method)[1]
