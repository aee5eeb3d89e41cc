"""Grade by the default method: weigh the ratings, score each service, and find its tier."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints
from workers.grading.calibration import Calibration, harshness
from workers.grading.model import (
    DECIMALS,
    ENOUGH_RATINGS,
    GRADES,
    INTERVAL_SDS,
    Account,
    Scores,
)
from workers.grading.scoring import Estimate, Scoring
from workers.grading.tiers import border_above, place_borders, tier_of
from workers.grading.tuning import tune
from workers.manipulation.weights import SUSPECT_BELOW, WeightModel, Weights
from workers.ratings import Ratings

# A service is contested while this many complaints' worth is in doubt, or its grade is capped.
_LEAST_CONTESTED = 1.0


@dataclass(frozen=True)
class _Reading:
    """A reading holds the services' scores and grades under one view of what is honest."""

    weight: Floats
    """Each rating's weight. The other arrays have an entry for each service."""
    estimate: Estimate
    score: Floats
    low: Floats
    high: Floats
    evidence: Floats
    grade: Ints
    rise: Floats
    """How far the score must rise for the next grade."""


@dataclass(frozen=True)
class Consensus:
    """This model holds a category's fitted parameters, and can grade any of its services alone.

    A service with contested complaints is scored twice, with them discounted and with them
    believed, and gets the lower of the two grades.
    """

    weight_model: WeightModel
    scoring: Scoring
    bias: Floats
    """Each rater's bias, with a last entry for users not seen."""
    bias_share: float
    """The share of a rater's bias that is corrected."""
    borders: Floats
    """The four scores at which the grade changes, on the category's scale."""

    @classmethod
    def fit(cls, ratings: Ratings) -> tuple[Self, Scores]:
        weight_model = WeightModel.fit(ratings)
        weights = weight_model.weigh(ratings)
        weight = weights.weight
        calibration = Calibration.fit(ratings, weight)
        shrinkage, rate, bias_share = tune(ratings, weight, calibration)
        scoring = Scoring(calibration.mean, calibration.noise, shrinkage, rate)
        value = ratings.unit + bias_share * harshness(ratings, weight, calibration.bias)
        score = scoring.estimate(ratings, weight * weights.current, value).score
        firm = _evidence(ratings, weights.honest, weights) >= ENOUGH_RATINGS
        low, high = ratings.scale
        borders = low + (high - low) * place_borders(ratings, weight, value, score, firm, scoring)
        model = cls(weight_model, scoring, calibration.bias, bias_share, borders.round(DECIMALS))
        return model, model._scores(ratings, weights, value)

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        weights = self.weight_model.weigh(ratings)
        return self._scores(ratings, weights, self._values(ratings, weights.weight))

    def _values(self, ratings: Ratings, weight: Floats) -> Floats:
        values: Floats = ratings.unit + self.bias_share * harshness(ratings, weight, self.bias)
        return values

    def _scores(self, ratings: Ratings, weights: Weights, value: Floats) -> Scores:
        first = second = self._read(ratings, weights.honest, weights, value)
        in_doubt = np.zeros(ratings.services)
        rows = weights.contested
        if len(rows):
            believed = weights.honest.copy()
            believed[rows] = 1
            values = self._values(ratings, believed * weights.credibility)
            second = self._read(ratings, believed, weights, values)
            np.add.at(in_doubt, ratings.service[rows], 1 - weights.honest[rows])
        capped = second.grade < first.grade
        rise = np.where(second.grade <= first.grade, second.rise, first.rise)
        rise = np.where(second.grade == first.grade, np.fmax(rise, first.rise), rise)
        rise[first.score + rise > ratings.scale[1]] = np.nan
        account = partial(self._account, ratings, weights, value, first, second)
        return Scores(
            grade=np.minimum(first.grade, second.grade),
            score=first.score,
            low=np.minimum(first.low, second.low),
            high=first.high,
            discounted=ratings.sum_by_service(weights.suspect).astype(np.int64),
            provisional=first.evidence < ENOUGH_RATINGS,
            contested=capped | (in_doubt >= _LEAST_CONTESTED),
            capped=capped,
            next_grade_at=first.score + rise,
            borders=self.borders,
            weighed=weights,
            account=account,
            running=partial(self.scoring.running_scores, ratings, first.weight, value),
        )

    def _read(self, ratings: Ratings, honest: Floats, weights: Weights, value: Floats) -> _Reading:
        weight = honest * weights.credibility * weights.current
        estimate = self.scoring.estimate(ratings, weight, value)
        score, low, high = (
            ratings.on_scale(estimate.score + sds * estimate.sd).round(DECIMALS)
            for sds in (0, -INTERVAL_SDS, INTERVAL_SDS)
        )
        evidence = _evidence(ratings, honest, weights)
        provisional = evidence < ENOUGH_RATINGS
        # A provisional service is as typical as its interval allows.
        typical = self.borders[1:3].mean()
        grade = tier_of(np.where(provisional, np.clip(typical, low, high), score), self.borders)
        grade = np.where(evidence <= 1, np.clip(grade, 2, GRADES - 1), grade)
        above = border_above(grade, self.borders)
        rise = above - np.select([~provisional, above > typical], [score, low], high)
        return _Reading(weight, estimate, score, low, high, evidence, grade, np.maximum(rise, 0))

    def _account(
        self,
        ratings: Ratings,
        weights: Weights,
        value: Floats,
        first: _Reading,
        second: _Reading,
    ) -> Account:
        """Add one adjustment at a time. Doubt comes before age, which would magnify a burst."""
        stages = [
            (np.ones(len(ratings)), ratings.unit),
            (weights.honest, ratings.unit),
            (weights.weight, ratings.unit),
            (weights.weight, value),
        ]
        totals = np.array([ratings.sum_by_service(weight) for weight, _ in stages])
        sums = np.array([ratings.sum_by_service(weight * values) for weight, values in stages])
        scores = ratings.on_scale(self.scoring.shrunk(totals, sums / np.where(totals, totals, 1)))
        average = ratings.sum_by_service(ratings.score) / ratings.counts
        steps = np.diff(np.round([average, *scores, first.score], DECIMALS), axis=0)
        thin_evidence, doubt, unproven_raters, harsh, age = steps.round(DECIMALS)
        return Account(
            steps={
                "thin_evidence": thin_evidence,
                "harshness": harsh,
                "age": age,
                "unproven_raters": unproven_raters,
                "doubt": doubt,
            },
            tier=first.grade,
            contested_score=second.score,
            top_marks_needed=self._top_marks_needed(ratings, second),
        )

    def _top_marks_needed(self, ratings: Ratings, reading: _Reading) -> Floats:
        """Count the top scores needed to reach the next border and stop being provisional."""
        low, high = ratings.scale
        rise = border_above(reading.grade, self.borders) - reading.score
        by_score = self.scoring.top_marks_needed(reading.estimate, rise / (high - low))
        needed_in_all: Floats = np.maximum(by_score, ENOUGH_RATINGS - reading.evidence)
        return needed_in_all


def _evidence(ratings: Ratings, honest: Floats, weights: Weights) -> Floats:
    """How many whole ratings are believed. One that is only mildly marked down counts as whole."""
    whole = (honest >= SUSPECT_BELOW) * np.minimum(2 * weights.credibility, 1)
    return ratings.sum_by_service(whole).round()
