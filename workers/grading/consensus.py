"""The default method: weigh the ratings, score each service, and give it its score's tier."""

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
from workers.manipulation.weights import SUSPECT_BELOW, Defence, Weights
from workers.ratings import Ratings

# A service is contested while this many complaints' worth is in doubt, or its grade is capped.
_LEAST_CONTESTED = 1.0


@dataclass(frozen=True)
class _Reading:
    """The services' scores and grades when their ratings are believed to some degree."""

    weight: Floats
    """Of each rating."""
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
    """A category's parameters, with which any of its services can be graded alone."""

    defence: Defence
    scoring: Scoring
    bias: Floats
    """Each rater's, and a last entry for users not seen."""
    bias_share: float
    """How much of it is corrected."""
    borders: Floats
    """On the category's scale, as they are published."""

    @classmethod
    def fit(cls, ratings: Ratings) -> tuple[Self, Scores]:
        defence = Defence.fit(ratings)
        weighed = defence.weigh(ratings)
        weight = weighed.weight
        calibration = Calibration.fit(ratings, weight)
        shrinkage, rate, bias_share = tune(ratings, weight, calibration)
        scoring = Scoring(calibration.mean, calibration.noise, shrinkage, rate)
        value = ratings.unit + bias_share * harshness(ratings, weight, calibration.bias)
        score = scoring.estimate(ratings, weight * weighed.current, value).score
        firm = _evidence(ratings, weighed.honest, weighed) >= ENOUGH_RATINGS
        low, high = ratings.scale
        borders = low + (high - low) * place_borders(ratings, weight, value, score, firm, scoring)
        model = cls(defence, scoring, calibration.bias, bias_share, borders.round(DECIMALS))
        return model, model._scores(ratings, weighed, value)

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        weighed = self.defence.weigh(ratings)
        return self._scores(ratings, weighed, self._values(ratings, weighed.weight))

    def _values(self, ratings: Ratings, weight: Floats) -> Floats:
        values: Floats = ratings.unit + self.bias_share * harshness(ratings, weight, self.bias)
        return values

    def _scores(self, ratings: Ratings, weighed: Weights, value: Floats) -> Scores:
        first = second = self._read(ratings, weighed.honest, weighed, value)
        in_doubt = np.zeros(ratings.services)
        if len(rows := weighed.contested):
            believed = weighed.honest.copy()
            believed[rows] = 1
            values = self._values(ratings, believed * weighed.standing)
            second = self._read(ratings, believed, weighed, values)
            np.add.at(in_doubt, ratings.service[rows], 1 - weighed.honest[rows])
        capped = second.grade < first.grade
        rise = np.where(second.grade <= first.grade, second.rise, first.rise)
        rise = np.where(second.grade == first.grade, np.fmax(rise, first.rise), rise)
        rise[first.score + rise > ratings.scale[1]] = np.nan
        account = partial(self._account, ratings, weighed, value, first, second)
        return Scores(
            grade=np.minimum(first.grade, second.grade),
            score=first.score,
            low=np.minimum(first.low, second.low),
            high=first.high,
            discounted=ratings.sum_by_service(weighed.suspect).astype(np.int64),
            provisional=first.evidence < ENOUGH_RATINGS,
            contested=capped | (in_doubt >= _LEAST_CONTESTED),
            capped=capped,
            next_grade_at=first.score + rise,
            borders=self.borders,
            weighed=weighed,
            account=account,
            running=partial(self.scoring.running_scores, ratings, first.weight, value),
        )

    def _read(self, ratings: Ratings, honest: Floats, weighed: Weights, value: Floats) -> _Reading:
        weight = honest * weighed.standing * weighed.current
        estimate = self.scoring.estimate(ratings, weight, value)
        score, low, high = (
            ratings.on_scale(estimate.score + sds * estimate.sd).round(DECIMALS)
            for sds in (0, -INTERVAL_SDS, INTERVAL_SDS)
        )
        evidence = _evidence(ratings, honest, weighed)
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
        weighed: Weights,
        value: Floats,
        first: _Reading,
        second: _Reading,
    ) -> Account:
        """Bring in one thing at a time. Doubt comes before age, which would magnify a burst."""
        stages = [
            (np.ones(len(ratings)), ratings.unit),
            (weighed.honest, ratings.unit),
            (weighed.weight, ratings.unit),
            (weighed.weight, value),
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
        """A provisional service gets there either with its interval, or by becoming firm."""
        low, high = ratings.scale
        needed = partial(self.scoring.top_marks_needed, reading.estimate)
        by_score = needed(
            (border_above(reading.grade, self.borders) - reading.score) / (high - low)
        )
        needed_in_all: Floats = np.maximum(by_score, ENOUGH_RATINGS - reading.evidence)
        return needed_in_all


def _evidence(ratings: Ratings, honest: Floats, weighed: Weights) -> Floats:
    """How many whole ratings are believed. One that is only mildly marked down counts as whole."""
    whole = (honest >= SUSPECT_BELOW) * np.minimum(2 * weighed.standing, 1)
    return ratings.sum_by_service(whole).round()
