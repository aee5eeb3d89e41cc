"""Choose a category's shrinkage, recency and use of rater bias by its own past.

The past is cut at a few days. Each setting scores the services on the ratings before a cut, and is
judged by its squared error on those that came next, without any drift common to all services. The
result is the mean of the settings, weighted by how well they did and by how near they are to the
default. So it moves gradually, and a category with little past keeps the default.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, kernel
from workers.grading.calibration import Calibration, fit_bias, harshness
from workers.grading.recency import faded_averages
from workers.grading.scoring import reliability
from workers.ratings import Ratings

# The shares of the dated ratings at which the past is cut. Each cut predicts up to the next.
_CUTS = (0.55, 0.7, 0.85, 1.0)
# The settings tried: factors of the calibration's shrinkage, rates of fading, shares of bias.
_FACTORS = 2.0 ** np.arange(-2, 3)
_RATES = 3.0 ** np.arange(-7, -1)
_BIAS_SHARES = np.array([0.0, 0.5, 1.0])
# The default, and how far a category is expected to lie from it, in steps of those lists.
_DEFAULT = np.array([2.0, 1.5, 1.5])
_SPREAD = np.array([1.0, 2.0, 1.5])
_STEPS = np.indices((len(_FACTORS), len(_RATES), len(_BIAS_SHARES)))
_PRIOR = -np.sum(((_STEPS.T - _DEFAULT) / _SPREAD) ** 2, axis=-1).T / 2
_LEAST_SHRINKAGE = 4.0
# A service's later ratings are not independent, so together they count for at most this many.
_MOST_INFLUENCE = 30
# Nor are the cuts, so their evidence counts only in part.
_EVIDENCE_SHARE = 0.5
_LEAST_RATINGS = 200


class Tuning(NamedTuple):
    """A tuning holds the parameters of the score that best predicted a category's own past."""

    shrinkage: float
    rate: float
    bias_share: float


def tune(ratings: Ratings, weight: Floats, calibration: Calibration) -> Tuning:
    shrinkages = np.maximum(calibration.shrinkage * _FACTORS, _LEAST_SHRINKAGE)
    fit = _PRIOR.copy()
    for cut, end in pairwise(_cut_days(ratings.day, weight)):
        errors = _errors(ratings, weight, calibration, shrinkages, cut, end)
        fit -= _EVIDENCE_SHARE * errors / (2 * calibration.noise**2)
    posterior = np.exp(fit - fit.max())
    posterior /= posterior.sum()
    factor = float(np.exp(posterior.sum(axis=(1, 2)) @ np.log(_FACTORS)))
    return Tuning(
        shrinkage=max(calibration.shrinkage * factor, _LEAST_SHRINKAGE),
        rate=float(np.exp(posterior.sum(axis=(0, 2)) @ np.log(_RATES))),
        bias_share=float(posterior.sum(axis=(0, 1)) @ _BIAS_SHARES),
    )


def _cut_days(day: Ints, weight: Floats) -> list[int]:
    so_far = np.cumsum(np.bincount(day, weight)[1:])
    if not len(so_far) or so_far[-1] < _LEAST_RATINGS:
        return []
    return sorted(set((1 + np.searchsorted(so_far, np.multiply(_CUTS, so_far[-1]))).tolist()))


def _errors(
    ratings: Ratings,
    weight: Floats,
    calibration: Calibration,
    shrinkages: Floats,
    cut: int,
    end: int,
) -> Floats:
    """Each setting's squared error on the ratings after day `cut`, up to day `end`."""
    cuts, later, later_sum = _split(ratings.starts, ratings.day, weight, ratings.unit, cut, end)
    past = weight * (ratings.day <= cut)
    mean, bias = fit_bias(ratings, past, sweeps=1)
    values = ratings.unit, harshness(ratings, past, bias)
    figures = faded_averages(ratings.starts, cuts.reshape(-1, 1), ratings.day, past, values, _RATES)
    return _squared_errors(figures, later, later_sum, mean, shrinkages)


@kernel
def _squared_errors(
    figures: Floats, later: Floats, later_sum: Floats, mean: float, shrinkages: Floats
) -> Floats:
    squares = np.zeros((len(shrinkages), len(_RATES), len(_BIAS_SHARES)))
    drifts = np.zeros_like(squares)
    total_influence = 1e-9
    for s in range(len(later)):
        weight = figures[0, 0, 0, s]
        if not (weight and later[s]):
            continue
        outcome = later_sum[s] / later[s] - mean
        influence = later[s] / (1 + later[s] / _MOST_INFLUENCE)
        total_influence += influence
        for k, r in np.ndindex(squares.shape[:2]):
            share = reliability(weight, mean, shrinkages[k], _RATES[r])
            for b in range(len(_BIAS_SHARES)):
                average = figures[1, 0, r, s] + _BIAS_SHARES[b] * figures[2, 0, r, s]
                missed = outcome - share * (average - mean)
                squares[k, r, b] += influence * missed**2
                drifts[k, r, b] += influence * missed
    errors: Floats = squares - drifts**2 / total_influence
    return errors


@kernel
def _split(
    starts: Ints, day: Ints, weight: Floats, unit: Floats, cut: int, end: int
) -> tuple[Ints, Floats, Floats]:
    """Each service's first row after the cut, and the weight and the sum of its ratings then."""
    cuts = starts[1:].copy()
    later = np.zeros(len(starts) - 1)
    later_sum = np.zeros(len(starts) - 1)
    for service in range(len(cuts)):
        while cuts[service] > starts[service] and day[cuts[service] - 1] > cut:
            cuts[service] -= 1
            i = cuts[service]
            if day[i] <= end:
                later[service] += weight[i]
                later_sum[service] += weight[i] * unit[i]
    return cuts, later, later_sum
