"""The default method: weigh the ratings, calibrate the scores, let the votes settle the tiers."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from workers.arrays import Ints
from workers.grading.calibration import Calibration
from workers.grading.model import ENOUGH_RATINGS, INTERVAL_SDS, Scores
from workers.grading.tiers import Tiers
from workers.manipulation.cohorts import EVERYONE
from workers.manipulation.defence import Defence, Weighed
from workers.ratings import Ratings


@dataclass(frozen=True)
class Consensus:
    defence: Defence
    calibration: Calibration
    tiers: Tiers

    @classmethod
    def fit(cls, ratings: Ratings) -> tuple[Self, Scores]:
        defence = Defence.fit(ratings)
        weighed = defence.weigh(ratings)
        weight = weighed.weight
        calibration = Calibration.fit(ratings, weight)
        estimate = calibration.estimate(ratings, weight)
        model = cls(defence, calibration, Tiers.fit(ratings, weight, calibration, estimate))
        return model, model._scores(ratings, np.arange(ratings.services), weighed)

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        return self._scores(ratings, slots, self.defence.weigh(ratings))

    def _scores(self, ratings: Ratings, slots: Ints, weighed: Weighed) -> Scores:
        estimate = self.calibration.estimate(ratings, weighed.weight)
        grade, rises_at = self.tiers.grade(estimate, slots)
        provisional = estimate.evidence < ENOUGH_RATINGS
        low = estimate.score - INTERVAL_SDS * estimate.sd
        # When nearly all of a service's ratings look bought, nothing says that they were wrong.
        # Its score falls back to the typical, but it ranks no higher than they put it.
        unvouched = provisional & (weighed.verdicts.findings["cohort"] == EVERYONE).any(axis=1)
        if unvouched.any():
            said = ratings.sum_by_service(ratings.unit * ratings.allowed)
            said /= np.maximum(ratings.sum_by_service(ratings.allowed), 1)
            low = np.where(unvouched, np.minimum(low, said), low)
        return Scores(
            grade=grade,
            score=ratings.on_scale(estimate.score),
            low=ratings.on_scale(low),
            high=ratings.on_scale(estimate.score + INTERVAL_SDS * estimate.sd),
            discounted=ratings.sum_by_service(weighed.suspect).astype(np.int64),
            provisional=provisional,
            next_grade_at=ratings.on_scale(rises_at),
            weighed=weighed,
            running=partial(self.calibration.running_scores, ratings, weighed.weight),
        )
