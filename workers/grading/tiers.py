"""Place the four borders between a category's grades, and give each score its tier.

The firmly graded services are sorted by score into twenty bins, and the raters' votes say which
bins belong together. Near-equal choices are averaged, or the borders would flicker between them.
"""

from itertools import product

import numpy as np

from workers.arrays import Flags, Floats, Ints, ramp
from workers.grading.model import GRADES
from workers.grading.scoring import Scoring
from workers.grading.votes import count_votes
from workers.ratings import Ratings

_BINS = 20
# The bins below each border. Every tier has two bins or more, and grade 3 the middle four.
_CHOICES = np.array(
    [
        borders
        for borders in product(range(2, 7), range(4, 9), range(12, 17), range(14, 19))
        if min(np.diff(borders)) >= 2
    ]
)
# Without votes the tiers are about equally wide in score, so that a grade seldom skips one.
_USUAL = np.array([2.0, 6.8, 13.2, 18.0])
_USUAL_SPREAD = 1.5
_PRIOR = -np.sum(((_CHOICES - _USUAL) / _USUAL_SPREAD) ** 2, axis=1) / 2
# For each choice, which pairs of bins share a tier.
_TIERS = np.sum(np.arange(_BINS)[:, None] >= _CHOICES[:, None, :], axis=2)
_TOGETHER = (_TIERS[:, :, None] == _TIERS[:, None, :]).reshape(len(_CHOICES), -1).astype(np.float64)
# The votes that are worth a nat, where each voter has one rating. Longer histories need fewer.
_VOTE_NOISE = 16.0
# Where the services say too little, the borders lie this far from the mean, in units of one
# rating's noise. They count for as much as this many services.
_DEFAULT_OFFSETS = np.array([-0.5, -0.2, 0.2, 0.5])
_DEFAULT_SERVICES = 3
# Where services differ only by noise, grade 3 reaches this many of a score's standard errors.
_NOISE_SDS = 2.5
# A squared normal deviate that is cut at 4 has this mean and standard deviation.
_MOST_SQUARE = 4.0
_SQUARE_MEAN = 0.92
_SQUARE_SD = 1.11
# Scores are not quite normal, so this much excess is allowed.
_ALLOWANCE = 0.03
# Services come to count as different over this range of standard deviations beyond it.
_DIFFERENT = (1.5, 3.5)


def place_borders(
    ratings: Ratings, weight: Floats, value: Floats, score: Floats, firm: Flags, scoring: Scoring
) -> Floats:
    """Return the four borders. `value` is each rating net of bias. All scores run from 0 to 1."""
    default: Floats = scoring.mean + scoring.noise * _DEFAULT_OFFSETS
    if not firm.any():
        return default
    total = ratings.sum_by_service(weight)[firm]
    average = ratings.sum_by_service(weight * value)[firm] / total
    differ = _how_surely_different(average, scoring.noise / np.sqrt(total))

    chance = scoring.noise * np.sqrt(np.mean(total / (total + scoring.shrinkage) ** 2))
    widening = max(_NOISE_SDS * chance - scoring.noise * _DEFAULT_OFFSETS[2], 0)
    borders: Floats = default + widening * np.sign(_DEFAULT_OFFSETS)
    if differ:
        voted = _voted_borders(ratings, weight, score, firm)
        voted += (default - voted) * (_DEFAULT_SERVICES / (firm.sum() + _DEFAULT_SERVICES)) ** 2
        borders += differ * (voted - borders)
    return borders


def _how_surely_different(average: Floats, error: Floats) -> float:
    """Say from 0 to 1 how surely the services differ beyond noise, a few outliers apart."""
    squares = np.minimum(((average - np.median(average)) / error) ** 2, _MOST_SQUARE)
    excess = squares.mean() - _SQUARE_MEAN - _ALLOWANCE
    return float(ramp(excess * np.sqrt(len(squares)) / _SQUARE_SD, *_DIFFERENT))


def _voted_borders(ratings: Ratings, weight: Floats, score: Floats, firm: Flags) -> Floats:
    edges = np.quantile(score[firm], np.linspace(0, 1, _BINS + 1))
    bins = np.where(firm, np.searchsorted(edges[1:-1], score, "right"), -1)
    votes, thinness = count_votes(ratings, weight, bins, _BINS)
    fit = _PRIOR + np.einsum("ij,j", _TOGETHER, votes.ravel()) / (_VOTE_NOISE * thinness)
    posterior = np.exp(fit - fit.max())
    borders: Floats = np.average(edges[_CHOICES], axis=0, weights=posterior)
    return borders


def tier_of(score: Floats, borders: Floats) -> Ints:
    """Return each score's grade. A score on a border gets the higher one."""
    tier: Ints = 1 + np.searchsorted(borders, score, "right")
    return tier


def border_above(grade: Ints, borders: Floats) -> Floats:
    """Return the score at which each grade ends, or NaN for the best grade."""
    above: Floats = np.append(borders, np.nan)[np.minimum(grade, GRADES) - 1]
    return above
