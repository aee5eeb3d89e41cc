"""Score services by the rules that marketplaces commonly use, and grade them by fifths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints
from workers.grading.model import ENOUGH_RATINGS, GRADES, INTERVAL_SDS, Scores
from workers.method_names import BaselineRule
from workers.ratings import Ratings

# The Bayesian average adds this many ratings at the category's mean.
BAYESIAN_RATINGS = 10


@dataclass(frozen=True)
class Baseline:
    """A baseline scores a service by a simple rule, and grades it by its fifth of the category.

    With n scores summing to S, and the category's mean m:

    average   S / n
    bayesian  (S + 10 m) / (n + 10)
    sum       S
    beta      (S + 1) / (n + 2) with the scores mapped to 0..1, then mapped back
    """

    rule: BaselineRule
    mean: float
    spread: float
    ranked: Floats
    """The scores of all the category's services, lowest first."""

    @classmethod
    def fit(cls, ratings: Ratings, rule: BaselineRule) -> Self:
        scores = ratings.score[ratings.allowed] if ratings.allowed.any() else ratings.score
        mean = float(scores.mean())
        spread = float(scores.std())
        score, _ = cls(rule, mean, spread, np.empty(0)).estimate(ratings)
        return cls(rule, mean, spread, np.sort(score))

    def estimate(self, ratings: Ratings) -> tuple[Floats, Floats]:
        """Each service's score and its standard error."""
        count = ratings.sum_by_service(ratings.allowed)
        total = ratings.sum_by_service(ratings.score * ratings.allowed)
        if self.rule == "sum":
            score = total
            error = self.spread * np.sqrt(count)
        else:
            added, at = {
                "average": (count == 0, self.mean),
                "bayesian": (BAYESIAN_RATINGS, self.mean),
                "beta": (2, sum(ratings.scale) / 2),
            }[self.rule]
            score = (total + added * at) / (count + added)
            error = self.spread / np.sqrt(count + added)
        # Equal scores must stay equal whatever order they were summed in.
        return score.round(9), error

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        score, error = self.estimate(ratings)
        below = np.searchsorted(self.ranked, score, "left")
        up_to = np.searchsorted(self.ranked, score, "right")
        fifth = GRADES * (below + up_to) // (2 * len(self.ranked))
        bounds = (-np.inf, np.inf) if self.rule == "sum" else ratings.scale
        allowed = ratings.sum_by_service(ratings.allowed).astype(np.int64)
        grade = np.minimum(fifth + 1, GRADES)
        next_fifth = np.append(self.ranked, np.nan)[grade * len(self.ranked) // GRADES]
        return Scores(
            grade=grade,
            score=score,
            low=np.clip(score - INTERVAL_SDS * error, *bounds),
            high=np.clip(score + INTERVAL_SDS * error, *bounds),
            discounted=ratings.counts - allowed,
            provisional=allowed < ENOUGH_RATINGS,
            contested=np.zeros(ratings.services, np.bool_),
            capped=np.zeros(ratings.services, np.bool_),
            next_grade_at=np.maximum(next_fifth, score),
        )
