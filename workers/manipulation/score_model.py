"""Model what honest scores look like in a category, and what planted ones look like anywhere.

An honest service draws its scores from the category's base shape, tilted by the service's quality:
P(level | tilt) is proportional to base[level] * exp(tilt * level). That one family covers
bell-shaped and J-shaped categories, and needs so few numbers that a small one can supply them.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, kernel

LEVELS = 5
MIDDLE = LEVELS // 2
"""A level below it is a complaint, and one above it is praise."""

# Fine near the typical service, and wide enough for a unanimous one.
_TILTS = 0.6 * np.sinh(np.linspace(-2.8, 2.8, 49))
_TILT_WIDTHS = np.gradient(_TILTS)
# All at one end, all one step from it, or half and half. The first three push down.
PLANTED = np.array(
    [
        [1, 0, 0, 0, 0],
        [0.5, 0.5, 0, 0, 0],
        [0, 1, 0, 0, 0],
        [0, 0, 0, 0, 1],
        [0, 0, 0, 0.5, 0.5],
        [0, 0, 0, 1, 0],
    ]
)
DIRECTIONS = 2
PLANTED_SHARES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.998])

_FITTED_SERVICES = 4_000
# No service counts for more than this many ratings in the base shape, so none can bend it.
_MOST_INFLUENCE = 60
_ROUNDS = 12
# A small category starts from this many services whose tilts spread this far.
_TYPICAL_SERVICES = 3
_TYPICAL_SPREAD = 0.7
_LEAST_SPREAD = 0.2
_OUTLIERS = 0.05
# Under every story this share of the scores could be anything, so no one score decides.
_STRAYS = 0.05


class ScoreModel(NamedTuple):
    """These tables give the log probability of scores, with a service's tilt as the last axis."""

    honest: Floats
    """The log probability of each level from honest raters."""
    prior: Floats
    """The prior of a service's tilt in this category, with room for one unlike any other."""
    open_prior: Floats
    """The flat prior of a service that has changed, and may have become anything."""
    mixed: Floats
    """The log probabilities under attack, by planted shape, planted share and level."""


def fit_score_model(counts: Floats) -> Callable[[], ScoreModel]:
    """Fit the model to each service's weight of ratings by level, by expectation-maximisation.

    The tables take 130 kB, too much to keep for every category, so they are made when needed.
    """
    counts = counts[:: 1 + len(counts) // _FITTED_SERVICES]
    counts = counts / np.maximum(counts.sum(axis=1, keepdims=True) / _MOST_INFLUENCE, 1)
    return partial(_tables, *_maximise(counts))


def _tables(honest: Floats, centre: float, spread: float) -> ScoreModel:
    share = PLANTED_SHARES[:, None, None]
    mixed = _with_strays((1 - share) * np.exp(honest) + share * PLANTED[:, None, :, None])
    open_prior = np.full(len(_TILTS), -np.log(len(_TILTS)))
    prior = _normalised(np.logaddexp(_normal(centre, spread), open_prior + np.log(_OUTLIERS)))
    return ScoreModel(_with_strays(np.exp(honest)), prior, open_prior, mixed)


def _with_strays(chances: Floats) -> Floats:
    return np.log((1 - _STRAYS) * chances + _STRAYS / LEVELS)


@kernel
def _maximise(counts: Floats) -> tuple[Floats, float, float]:
    """The honest shapes, and the centre and the spread of the services' tilts."""
    seen = np.full(LEVELS, 0.5)
    for service in range(len(counts)):
        for level in range(LEVELS):
            seen[level] += counts[service, level]
    base = np.log(seen)
    centre = 0.0
    spread = _TYPICAL_SPREAD
    for _ in range(_ROUNDS):
        honest = _tilted(base)
        ratings, mass = _expect(counts, honest, _normal(centre, spread))
        for level in range(LEVELS):
            base[level] += np.log(seen[level] / ((np.exp(honest[level]) * ratings).sum() + 0.5))
        centre = (mass * _TILTS).sum() / (mass.sum() + _TYPICAL_SERVICES)
        scatter = (mass * (_TILTS - centre) ** 2).sum() + _TYPICAL_SERVICES * _TYPICAL_SPREAD**2
        spread = max(np.sqrt(scatter / (mass.sum() + _TYPICAL_SERVICES)), _LEAST_SPREAD)
    return _tilted(base), centre, spread


@kernel
def _expect(counts: Floats, honest: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """How many ratings, and how many services' worth of evidence, lie at each tilt."""
    ratings = np.zeros(len(prior))
    mass = np.zeros(len(prior))
    for service in range(len(counts)):
        fit = prior.copy()
        size = counts[service].sum()
        for level in range(LEVELS):
            for tilt in range(len(fit)):
                fit[tilt] += counts[service, level] * honest[level, tilt]
        posterior = np.exp(fit - fit.max())
        total = posterior.sum()
        for tilt in range(len(fit)):
            ratings[tilt] += size * posterior[tilt] / total
            mass[tilt] += size / (size + 10) * posterior[tilt] / total
    return ratings, mass


@kernel
def _tilted(base: Floats) -> Floats:
    shapes = np.empty((LEVELS, len(_TILTS)))
    for tilt in range(len(_TILTS)):
        shape = _normalised(base + np.arange(LEVELS) * _TILTS[tilt])
        for level in range(LEVELS):
            shapes[level, tilt] = shape[level]
    return shapes


@kernel
def _normal(centre: float, spread: float) -> Floats:
    return _normalised(np.log(_TILT_WIDTHS) - ((_TILTS - centre) / spread) ** 2 / 2)


@kernel
def _normalised(log_weights: Floats) -> Floats:
    shifted: Floats = log_weights - log_weights.max()
    shifted -= np.log(np.exp(shifted).sum())
    return shifted
