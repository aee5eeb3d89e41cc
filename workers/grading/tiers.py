"""Five tiers from calibrated scores, with the borders settled by co-association votes.

A service whose interval spans a border leans to the side whose services its raters scored alike
more often than chance. For a rater u with chance rate p_u of two equal scores, tier g gains

    sum over u's other services t in g of ([same score] - p_u) / (u's number of pairs)

which is a weighted row of BᵀB, summed by tier. Membership of a tier is a probability while the
votes are counted. Hard moves would set off chains of others, and grades would flicker.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints, kernel
from workers.grading.calibration import Calibration, Estimate
from workers.grading.model import GRADES
from workers.ratings import Ratings

# The share of the category's services that lies below each border.
_SHARES = np.array([0.15, 0.33, 0.70, 0.85])
# Borders stay this far from the middle, in units of one rating's noise, so that services which
# raters cannot tell apart share a grade.
_LEAST_INNER_OFFSET, _LEAST_TIER_WIDTH = 0.15, 0.15
_SIDES = np.array([-1, -1, 1, 1])
# Each service stands for its whole interval, or many with one equal rating would pin a border.
_NORMAL_SEPTILES = np.array([-1.465, -0.792, -0.366, 0.0, 0.366, 0.792, 1.465])
# Scores closer than a twentieth of the scale count as the same vote.
_VOTE_LEVELS = 21
# A service may take any tier that its 99% interval reaches.
_REACH_SDS = 2.58
# The next four trade agreement with raters against flicker, and were set on MovieLens 100K.
_SWEEPS = 2
_NATS_PER_GAIN = 3200.0
_MEMBERSHIP_SHARPNESS = 0.05
# Votes count in full only for services with this many times the ratings that shrinkage adds.
_VOTE_SHRINKAGE = 20
# The pairs among twenty ratings. A shorter history's votes are mostly noise, and count ever less.
_LEAST_PAIRS = 190
_BISECTIONS = 8


@dataclass(frozen=True)
class Tiers:
    borders: Floats
    pull: Floats
    """The votes' log odds, services by tiers, with a last row of zeros for services not seen."""

    @classmethod
    def fit(
        cls, ratings: Ratings, weight: Floats, calibration: Calibration, estimate: Estimate
    ) -> Self:
        points = estimate.score[:, None] + estimate.sd[:, None] * _NORMAL_SEPTILES
        middle = np.median(points)
        offsets = np.abs(np.quantile(points, _SHARES) - middle)
        # Near an end of the scale, as with J-shaped scores, the outer tier needs to stay in reach.
        room = np.clip(2 * np.array([middle, 0, 0, 1 - middle]), [0.1, 0, 0, 0.1], 1)
        least = (_LEAST_INNER_OFFSET + _LEAST_TIER_WIDTH * room) * calibration.noise
        borders = middle + _SIDES * np.maximum(offsets, least)

        starts, rows = ratings.by_user
        ballots = (ratings.service[rows], ratings.levels(_VOTE_LEVELS)[rows], weight[rows])
        trust = estimate.evidence / (estimate.evidence + _VOTE_SHRINKAGE * calibration.shrinkage)
        odds = _log_odds(estimate.score, estimate.sd, borders)
        pull = np.zeros_like(odds)
        for _ in range(_SWEEPS):
            lean = _MEMBERSHIP_SHARPNESS * (odds + pull)
            membership = np.exp(lean - lean.max(axis=1, keepdims=True))
            membership /= membership.sum(axis=1, keepdims=True)
            pull = _NATS_PER_GAIN * trust[:, None] ** 2 * _gains(starts, *ballots, membership)
        return cls(borders, np.vstack([pull, np.zeros(GRADES)]))

    def grade(self, estimate: Estimate, slots: Ints) -> tuple[Ints, Floats]:
        """Each service's grade, and the score at which it would rise."""
        return _grade(estimate.score, estimate.sd, self.borders, self.pull[slots])


@kernel
def _tier_odds(score: float, sd: float, borders: Floats, tier: int) -> float:
    """Log odds, and minus infinity for a tier that the interval does not reach."""
    lower = (borders[tier - 1] - score) / sd if tier else -np.inf
    upper = (borders[tier] - score) / sd if tier < GRADES - 1 else np.inf
    if lower >= _REACH_SDS or upper <= -_REACH_SDS:
        return -np.inf
    return math.log((math.erf(upper / math.sqrt(2)) - math.erf(lower / math.sqrt(2))) / 2)


@kernel
def _log_odds(score: Floats, sd: Floats, borders: Floats) -> Floats:
    odds = np.empty((len(score), GRADES))
    for s in range(len(score)):
        for tier in range(GRADES):
            odds[s, tier] = _tier_odds(score[s], sd[s], borders, tier)
    return odds


@kernel
def _best_tier(score: float, sd: float, borders: Floats, pull: Floats) -> int:
    best, best_lean = 0, -np.inf
    for tier in range(GRADES):
        lean = _tier_odds(score, sd, borders, tier) + pull[tier]
        if lean > best_lean:
            best, best_lean = tier, lean
    return best


@kernel
def _grade(score: Floats, sd: Floats, borders: Floats, pull: Floats) -> tuple[Ints, Floats]:
    grade, rises_at = np.empty(len(score), np.int64), np.empty(len(score))
    for s in range(len(score)):
        tier = _best_tier(score[s], sd[s], borders, pull[s])
        grade[s], rises_at[s] = tier + 1, np.nan
        if tier < GRADES - 1:
            low, high = score[s], borders[tier] + _REACH_SDS * sd[s]
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                if _best_tier(middle, sd[s], borders, pull[s]) > tier:
                    high = middle
                else:
                    low = middle
            rises_at[s] = high if high <= 1 else np.nan
    return grade, rises_at


@kernel
def _gains(starts: Ints, service: Ints, level: Ints, weight: Floats, membership: Floats) -> Floats:
    gains = np.zeros((len(membership), GRADES))
    in_cluster, in_all = np.zeros((_VOTE_LEVELS, GRADES)), np.zeros(GRADES)
    sizes = np.zeros(_VOTE_LEVELS)
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        # With two ratings, chance explains whatever they are.
        if end - first < 3:
            continue
        in_cluster[:], in_all[:], sizes[:] = 0, 0, 0
        equal_pairs = 0.0
        for i in range(first, end):
            equal_pairs += sizes[level[i]]
            sizes[level[i]] += 1
            for tier in range(GRADES):
                vote = weight[i] * membership[service[i], tier]
                in_cluster[level[i], tier] += vote
                in_all[tier] += vote
        pairs = (end - first) * (end - first - 1) / 2
        chance, say = equal_pairs / pairs, min(1 / pairs, pairs / _LEAST_PAIRS**2)
        for i in range(first, end):
            for tier in range(GRADES):
                own = weight[i] * membership[service[i], tier]
                beyond_chance = in_cluster[level[i], tier] - own - chance * (in_all[tier] - own)
                gains[service[i], tier] += weight[i] * beyond_chance * say
    return gains
