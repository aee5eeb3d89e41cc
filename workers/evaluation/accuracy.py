"""Measure how well a method's grades and scores fit honest ratings that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workers.evaluation.agreement import ari_star, pair_accuracy
from workers.evaluation.sample import Sample
from workers.grading.model import Scores
from workers.ratings import Ratings

Method = Callable[[Ratings], Scores]

HELD_OUT_SHARE = 0.3


@dataclass(frozen=True)
class HeldOut:
    """These figures say how well a method's grades and scores agree with held-out ratings."""

    ari_star: float
    pair_accuracy: float


def held_out(sample: Sample, method: Method, seed: int = 0) -> HeldOut:
    """Grade a random 70% of the ratings, and compare with what the raters said in the rest."""
    hidden = np.random.default_rng(seed).random(len(sample)) < HELD_OUT_SHARE
    seen = sample[~hidden]
    rest = sample[hidden & np.isin(sample.service, seen.services)]
    if not len(rest):
        return HeldOut(np.nan, np.nan)
    scores = method(seen.ratings)
    slots = np.searchsorted(seen.services, rest.services)
    return HeldOut(
        ari_star(rest.ratings, scores.grade[slots]),
        pair_accuracy(rest.ratings, scores.score[slots]),
    )
