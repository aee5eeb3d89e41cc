"""The default method: weigh the ratings, calibrate the scores, let the votes settle the tiers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Ints
from workers.grading.calibration import Calibration
from workers.grading.model import ENOUGH_RATINGS, INTERVAL_SDS, Scores
from workers.grading.tiers import Tiers
from workers.ratings import Ratings


@dataclass(frozen=True)
class Consensus:
    calibration: Calibration
    tiers: Tiers

    @classmethod
    def fit(cls, ratings: Ratings) -> Self:
        weight = ratings.allowed.astype(np.float64)
        calibration = Calibration.fit(ratings, weight)
        estimate = calibration.estimate(ratings, weight)
        return cls(calibration, Tiers.fit(ratings, weight, calibration, estimate))

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        estimate = self.calibration.estimate(ratings, ratings.allowed.astype(np.float64))
        return Scores(
            grade=self.tiers.grade(estimate, slots),
            score=ratings.on_scale(estimate.score),
            low=ratings.on_scale(estimate.score - INTERVAL_SDS * estimate.sd),
            high=ratings.on_scale(estimate.score + INTERVAL_SDS * estimate.sd),
            discounted=ratings.sum_by_service(~ratings.allowed).astype(np.int64),
            provisional=estimate.evidence < ENOUGH_RATINGS,
        )
