"""Judge a score by how well it predicts later ratings, beside the usual averages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from workers.arrays import Floats, Ints
from workers.evaluation.sample import Sample
from workers.grading.baselines import BAYESIAN_RATINGS
from workers.grading.methods import grade
from workers.ratings import Ratings

OURS = "consensus"
CUTS = (0.6, 0.8)
"""The shares of the ratings that are graded. Each time, the next fifth is predicted."""

_NEXT_SHARE = 0.2
# The time-decayed average halves a rating's weight in this share of the time that the past spans.
_HALF_LIFE_SHARE = 0.25
_RESAMPLES = 400
_INTERVAL = (0.025, 0.975)
# With fewer services than this, resampling them says nothing.
LEAST_SERVICES = 10


def average(ratings: Ratings, added: float = 0, weight: Floats | float = 1.0) -> Floats:
    """Return each service's average, with `added` more ratings at the category's mean."""
    weight = np.broadcast_to(weight, len(ratings))
    total = ratings.sum_by_service(weight * ratings.score) + added * ratings.score.mean()
    averages: Floats = total / (ratings.sum_by_service(weight) + added)
    return averages


def _time_decayed(ratings: Ratings) -> Floats:
    """Return a time-decayed average, shrunk like the Bayesian one so that it is a fair rival."""
    age = ratings.day.max() - ratings.day[ratings.day > 0].min(initial=ratings.day.max())
    weight = 0.5 ** ((ratings.day.max() - ratings.day) / max(_HALF_LIFE_SHARE * age, 1))
    return average(ratings, BAYESIAN_RATINGS, weight)


RIVALS: dict[str, Callable[[Ratings], Floats]] = {
    "plain average": average,
    "Bayesian average": lambda ratings: average(ratings, BAYESIAN_RATINGS),
    "time-decayed average": _time_decayed,
}


class Split(NamedTuple):
    """A split holds some ratings to grade, and later ones of the same services to predict."""

    past: Sample
    later: Sample

    @classmethod
    def at(cls, sample: Sample, order: Floats, share: float) -> Self:
        """Cut at a share of `order`, which is usually each rating's day. Undated ones are past."""
        cut, end = np.quantile(order[order > 0], [share, min(share + _NEXT_SHARE, 1)])
        past = sample[order <= cut]
        is_next = (order > cut) & (order <= end)
        return cls(past, sample[is_next & np.isin(sample.service, past.services)])

    def errors(self, score: Floats | float) -> Floats:
        """The squared error on each later rating, of a score for each of the past's services."""
        predicted = np.broadcast_to(score, len(self.past.services))[self.slots]
        errors: Floats = (self.later.score - predicted) ** 2
        return errors

    def r_squared(self, score: Floats) -> float:
        """The share of the squared error of the category's mean that the score removes."""
        return float(1 - self.errors(score).sum() / self.errors(self.past.score.mean()).sum())

    @property
    def slots(self) -> Ints:
        return np.searchsorted(self.past.services, self.later.service)


class Interval(NamedTuple):
    """An interval gives a figure, and the range that holds it in 95% of resamplings of services."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Backtest:
    """A backtest says how well each method predicted later ratings, over all the cuts together."""

    by_time: bool
    """False where the ratings have too few days, and random ones stood in for later ones."""
    predicted: int
    services: int
    discounted: float
    """The share of the graded ratings that were held suspect."""
    r_squared: dict[str, Interval]
    lead: dict[str, Interval]
    """Our R², less each rival's."""
    grades: Ints
    """For each predicted rating, the grade that its service had before it."""
    scores: Floats
    """The score of each predicted rating."""

    @classmethod
    def of(cls, sample: Sample, seed: int = 0) -> Self | None:
        """Run the backtest. Return None if nothing can be predicted, or the mean predicts all."""
        random = np.random.default_rng(seed)
        splits = list(_splits(sample, sample.day)) if sample.day.any() else []
        by_time = bool(splits)
        if not by_time:
            splits = list(_splits(sample, 1 + random.random(len(sample))))
        if not splits:
            return None
        errors = []
        grades = []
        discounted = 0.0
        for split in splits:
            ours = grade(split.past.ratings)
            past = split.past.ratings
            scores: list[Floats | float] = [past.score.mean(), ours.score]
            scores += [rival(past) for rival in RIVALS.values()]
            errors.append(np.array([split.errors(score) for score in scores]))
            discounted = ours.discounted.sum() / len(past)
            grades.append(ours.grade[split.slots])
        later = sum((split.later for split in splits[1:]), splits[0].later)
        service = np.searchsorted(later.services, later.service)
        sums = np.array([np.bincount(service, row) for row in np.hstack(errors)])
        if not sums[0].any():
            return None
        fits = _resampled_fits(sums, random)
        return cls(
            by_time=by_time,
            predicted=len(later),
            services=len(later.services),
            discounted=discounted,
            r_squared=dict(zip((OURS, *RIVALS), map(_interval, fits), strict=True)),
            lead=dict(zip(RIVALS, map(_interval, fits[0] - fits[1:]), strict=True)),
            grades=np.concatenate(grades),
            scores=later.score,
        )


def _splits(sample: Sample, order: Floats) -> Iterator[Split]:
    splits = (Split.at(sample, order, cut) for cut in CUTS)
    return (split for split in splits if len(split.later))


def _resampled_fits(errors: Floats, random: np.random.Generator) -> Floats:
    """Return each method's R² and its resamplings. `errors` is by service, the mean's row first."""
    services = errors.shape[1]
    draws = (random.integers(0, services, services) for _ in range(_RESAMPLES))
    totals = np.array([errors.sum(axis=1), *(errors[:, draw].sum(axis=1) for draw in draws)]).T
    totals = totals[:, totals[0] > 0]
    fits: Floats = 1 - totals[1:] / totals[0]
    return fits


def _interval(values: Floats) -> Interval:
    return Interval(float(values[0]), *np.quantile(values, _INTERVAL).tolist())
