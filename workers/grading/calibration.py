"""Fit score = mean + rater's bias + service's quality, both shrunk, with a weight per rating.

Scores here run from 0 to 1. How far to shrink is estimated from the category itself: the less its
services (or raters) differ beyond noise, the more.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints, kernel, ramp, vector_kernel
from workers.ratings import Ratings

# Further sweeps predict later ratings no better.
_SWEEPS = 2
# A small category says little about its spread, so it starts from this many typical services.
_TYPICAL_GROUPS = 5
_TYPICAL_SHRINKAGE = 5.0
_TYPICAL_NOISE = 0.25
# Estimates outside this range come from too few services.
_SHRINKAGE_RANGE = (4.0, 100.0)
# Even unanimous raters leave some doubt: a fifth of a star on a scale of five.
_LEAST_NOISE = 0.05


@dataclass(frozen=True)
class Calibration:
    """A calibration splits the variance of a category's scores into services, raters and noise."""

    mean: float
    noise: float
    """The standard deviation of one rating."""
    shrinkage: float
    """How many ratings at the mean would best be added to each service, if none ever changed."""
    bias: Floats
    """Each user's bias, with a last entry of 0 for users not seen."""

    @classmethod
    def fit(cls, ratings: Ratings, weight: Floats) -> Self:
        _, bias = fit_bias(ratings, weight, _SWEEPS)
        by_service = _moments(ratings.service, ratings.services, ratings, weight, bias)
        mean, noise, shrinkage, _ = _shrink(by_service)
        return cls(mean, noise, shrinkage, bias)


def fit_bias(ratings: Ratings, weight: Floats, sweeps: int) -> tuple[float, Floats]:
    """Return the category's mean and each rater's bias. A rater with one rating has no bias."""
    bias = np.zeros(ratings.users + 1)
    for _ in range(sweeps):
        by_service = _moments(ratings.service, ratings.services, ratings, weight, bias)
        mean, _, _, score = _shrink(by_service)
        by_user = _moments(ratings.user, ratings.users, ratings, weight, score)
        centre, _, _, level = _shrink(by_user)
        bias[:-1] = (level - centre) * ramp(by_user[:, 0], 1.0, 3.0)
    return mean, bias


def harshness(ratings: Ratings, weight: Floats, bias: Floats) -> Floats:
    """What to add to each rating for its rater's bias."""
    return _bias_corrections(ratings.starts, ratings.unit, weight, ratings.user, bias)


def _moments(group: Ints, groups: int, ratings: Ratings, weight: Floats, offset: Floats) -> Floats:
    """Sum weight, score and squared score by service or by user, net of the other's offset."""
    other = ratings.service if group is ratings.user else ratings.user
    return _weighted_moments(group, groups, ratings.unit, weight, other, offset)


@kernel
def _weighted_moments(
    group: Ints, groups: int, value: Floats, weight: Floats, other: Ints, offset: Floats
) -> Floats:
    moments = np.zeros((groups, 3))
    for i in range(len(group)):
        net = value[i] - offset[other[i]]
        moments[group[i], 0] += weight[i]
        moments[group[i], 1] += weight[i] * net
        moments[group[i], 2] += weight[i] * net * net
    return moments


@kernel
def _bias_corrections(
    starts: Ints, value: Floats, weight: Floats, user: Ints, bias: Floats
) -> Floats:
    """Correct each rating for its rater's bias, but only towards the service's calibrated mean.

    Otherwise a history of harsh scores would make a rater's top score count for more.
    """
    net = np.empty(len(value))
    for service in range(len(starts) - 1):
        total = centre = 0.0
        for i in range(starts[service], starts[service + 1]):
            net[i] = value[i] - bias[user[i]]
            total += weight[i]
            centre += weight[i] * net[i]
        centre = min(max(centre / max(total, 1e-12), 0.0), 1.0)
        for i in range(starts[service], starts[service + 1]):
            net[i] = min(max(net[i], min(value[i], centre)), max(value[i], centre)) - value[i]
    return net


@kernel
def _shrink(moments: Floats) -> tuple[float, float, float, Floats]:
    """A one-way random-effects fit: the mean, the noise, the shrinkage and each group's level."""
    present = np.flatnonzero(moments[:, 0] > 0)
    total = moments[present, 0]
    first = moments[present, 1]
    second = moments[present, 2]
    if not len(total):
        return 0.5, _TYPICAL_NOISE, _TYPICAL_SHRINKAGE, np.full(len(moments), 0.5)
    means = first / total
    overall = second.sum() / total.sum() - (first.sum() / total.sum()) ** 2
    within = (second - first * means).sum()
    freedom = np.maximum(total - 1, 0).sum()
    assumed = _TYPICAL_GROUPS * _TYPICAL_NOISE**2
    noise = max((within + overall + assumed) / (freedom + 1 + _TYPICAL_GROUPS), _LEAST_NOISE**2)
    shrinkage = _TYPICAL_SHRINKAGE
    mean = 0.0
    variances = noise / total
    for _ in range(10):
        mean, excess, influence = _between(total, means, variances, shrinkage)
        spread = max(excess, 0) + _TYPICAL_GROUPS * noise / _TYPICAL_SHRINKAGE
        spread /= influence + _TYPICAL_GROUPS
        shrinkage = min(max(noise / spread, _SHRINKAGE_RANGE[0]), _SHRINKAGE_RANGE[1])
    levels = (moments[:, 1] + shrinkage * mean) / (moments[:, 0] + shrinkage)
    return float(mean), float(np.sqrt(noise)), shrinkage, levels


@vector_kernel
def _between(
    total: Floats, means: Floats, variances: Floats, shrinkage: float
) -> tuple[float, float, float]:
    """The groups' mean by reliability, their scatter beyond noise, and that scatter's weight."""
    weight = mean = excess = influence = 0.0
    for i in range(len(total)):
        reliability = total[i] / (total[i] + shrinkage)
        weight += reliability
        mean += reliability * means[i]
    mean /= weight
    for i in range(len(total)):
        square = (total[i] / (total[i] + shrinkage)) ** 2
        influence += square
        excess += square * ((means[i] - mean) ** 2 - variances[i])
    return mean, excess, influence
