"""Weigh each rating by its rater's credibility, any ring or attack, and the rules of fairness.

The rules: doubt never earns a better grade, and cheap accounts never take one away.

- A complaint by a verified buyer, or by one whose order went wrong, is believed unless it is a
  ring's.
- A complaint in doubt that comes from an established rater is *contested*. A second reading
  believes it, and the service gets the lower of the two grades.
- A ruling can only lessen the doubt on other ratings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel
from workers.manipulation.cohorts import COHORTS, Members, Usual, census
from workers.manipulation.detection import NO_STORY, Detections, detect
from workers.manipulation.links import sides_of
from workers.manipulation.raters import Raters
from workers.manipulation.rings import ring_doubt
from workers.manipulation.score_model import LEVELS, ScoreModel, fit_score_model
from workers.manipulation.stories import PERIODS
from workers.ratings import TRUSTED, Ratings

# These two reasons are numbered after the detected stories.
RING = PERIODS * COHORTS
BELIEVED = PERIODS * COHORTS + 1
"""The rating is a complaint that stands out, but counts all the same."""

# A rating counts as discounted when its chance of being honest is lower than this.
SUSPECT_BELOW = 0.75
# A complaint stays contested for at least this many days.
_CONTEST_DAYS = 90
# By then proven raters must have given as many ratings as are contested, and at least this many.
_LEAST_LATER = 10


@dataclass(frozen=True)
class Weights:
    """These arrays say how much each rating counts towards its service's score, and why."""

    honest: Floats
    """The chance that the rating is honest, and 0 when it is blocked."""
    credibility: Floats
    """What the rating counts for by its rater's history and purchase."""
    current: Floats
    """What the rating still counts for after a change in its service."""
    reason: Ints
    """Why the rating stands out: a detected story, `RING`, `BELIEVED`, or else `NO_STORY`."""
    contested: Ints
    """The rows of the complaints that the second reading believes."""
    turn: Ints
    """For each service, the first row since it changed, or -1."""

    @cached_property
    def weight(self) -> Floats:
        weight: Floats = self.honest * self.credibility
        return weight

    @cached_property
    def suspect(self) -> Flags:
        return self.honest < SUSPECT_BELOW


@dataclass(frozen=True)
class WeightModel:
    """This model learns what is usual in a category, and weighs ratings against that."""

    raters: Raters
    usual: Usual
    score_model: Callable[[], ScoreModel]

    @classmethod
    def fit(cls, ratings: Ratings) -> Self:
        level = ratings.levels(LEVELS)
        raters = Raters.fit(ratings, level)
        side = sides_of(level)
        weight = 1 - ring_doubt(ratings.starts, ratings.user, side, raters.ring)
        levels, usual = census(ratings, _members(ratings, level, raters), weight)
        return cls(raters, usual, fit_score_model(levels))

    def weigh(self, ratings: Ratings) -> Weights:
        level = ratings.levels(LEVELS)
        ring = ring_doubt(ratings.starts, ratings.user, sides_of(level), self.raters.ring)
        detections = self._detect(ratings, _members(ratings, level, self.raters), 1 - ring)
        honest = detections.honest
        reason = detections.story
        rows = np.flatnonzero((honest < 1) & ratings.allowed)
        reason[rows[ring[rows] >= (1 - honest[rows]) / 2]] = RING
        contested = rows
        if len(rows):
            complaints = rows[_is_complaint(ratings, rows, honest)]
            contested = self._restore_complaints(ratings, complaints, ring, detections)
        credibility = self.raters.weight(ratings)
        return Weights(honest, credibility, detections.current, reason, contested, detections.turn)

    def _detect(self, ratings: Ratings, members: Members, weight: Floats) -> Detections:
        """Detect attacks both with and without any rulings, and keep the lesser doubt."""
        score_model = self.score_model()
        services = np.arange(ratings.services)
        detections = detect(ratings.starts, services, members, weight, self.usual, score_model)
        if not ratings.ruling.any():
            return detections
        is_ruled = ratings.sum_by_service(ratings.ruling != 0) > 0
        trusted = ratings.ruling == TRUSTED
        weight = np.where(trusted, 1.0, weight * ratings.allowed)
        members = members._replace(trusted=trusted)
        ruled = detect(ratings.starts, services[is_ruled], members, weight, self.usual, score_model)
        rows = np.flatnonzero(is_ruled[ratings.service])
        lesser = np.maximum(detections.honest[rows], ruled.honest[rows])
        detections.honest[rows] = lesser * ratings.allowed[rows]
        detections.story[(detections.honest == 1) | ~ratings.allowed] = NO_STORY
        detections.current[rows] = ruled.current[rows]
        detections.turn[is_ruled] = ruled.turn[is_ruled]
        return detections

    def _restore_complaints(
        self, ratings: Ratings, rows: Ints, ring: Floats, detections: Detections
    ) -> Ints:
        """Give these complaints back the weight that is due to them. Return the contested ones."""
        honest = detections.honest
        reason = detections.story
        bought = rows[ratings.verified[rows] | ratings.bad_order[rows]]
        stood_out = np.where(honest[bought] < SUSPECT_BELOW, BELIEVED, NO_STORY)
        reason[bought] = np.where(ring[bought] > 0, RING, stood_out)
        honest[bought] = 1 - ring[bought]

        established = self.raters.is_established(ratings.user[rows], ratings.day[rows])
        # A ring can buy and return as well, so its bad orders call for a ruling and no more.
        can_contest = ratings.bad_order[rows] | established & (reason[rows] != RING)
        rows = rows[can_contest & (honest[rows] < 1)]
        if not len(rows):
            return np.empty(0, np.int64)
        is_held = np.zeros(len(ratings), np.bool_)
        is_held[rows] = True
        proven = ratings.verified | self.raters.is_established(ratings.user, ratings.day)
        _end_old_contests(ratings.starts, ratings.day, honest, honest * proven, is_held)
        return np.flatnonzero(is_held)


def _members(ratings: Ratings, level: Ints, raters: Raters) -> Members:
    nobody = np.zeros(len(ratings), np.bool_)
    return Members(level, ratings.day, raters.band[ratings.user], ratings.verified, nobody)


def _is_complaint(ratings: Ratings, rows: Ints, honest: Floats) -> Flags:
    """A complaint is in the lower half of the scale, or under what the believed ratings say."""
    believed = ratings.sum_by_service(honest * ratings.unit) + 0.5
    believed /= ratings.sum_by_service(honest) + 1
    complaint: Flags = ratings.unit[rows] < np.maximum(believed[ratings.service[rows]], 0.5)
    return complaint


@kernel
def _end_old_contests(
    starts: Ints, day: Ints, honest: Floats, proven: Floats, is_held: Flags
) -> None:
    """End old contests that later ratings did not bear out. `proven` is those ratings' weight."""
    for service in range(len(starts) - 1):
        first, end = starts[service], starts[service + 1]
        in_doubt = later = 0.0
        for i in range(first, end):
            in_doubt += is_held[i] * (1 - honest[i])
        for i in range(end - 1, first - 1, -1):
            is_old = day[i] and day[end - 1] - day[i] >= _CONTEST_DAYS
            if not is_held[i]:
                later += proven[i]
            elif is_old and later >= max(in_doubt, _LEAST_LATER):
                is_held[i] = False
