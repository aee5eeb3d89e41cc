"""Turn a service's weighted ratings into its score, from 0 to 1.

score = mean + reliability * (the ratings' faded average - mean)
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workers.arrays import Floats, Ints, formula, kernel
from workers.grading.recency import faded_averages, faded_total, fading
from workers.ratings import Ratings

# One rating may move a score by a tenth of the scale. Some of that is left for its effect on doubt.
_MOST_MOVE = 0.08
# A service's own spread is pooled with this many ratings of the category's.
_POOLED_RATINGS = 5
_SERVICES_AT_ONCE = 10_000
_MOST_MARKS = 1e12


@dataclass(frozen=True)
class Estimate:
    """An estimate holds each service's score and standard error, and the figures behind them."""

    score: Floats
    sd: Floats
    weight: Floats
    average: Floats
    """The faded average of the ratings, before it is shrunk towards the category's mean."""


@formula
def reliability(weight: Any, mean: float, shrinkage: Any, rate: Any) -> Any:
    """How far a score follows so much weight of ratings, rather than the category's mean.

    It is held down wherever one more rating could otherwise move the score too far. That rating
    pulls from the far end of the scale, while it fades others that lie at the near end.
    """
    far = max(mean, 1 - mean)
    pull = far + (1 - fading(weight, weight, rate)) * (1 - far)
    most = _MOST_MOVE * faded_total(weight, rate) / pull
    return np.minimum(weight / (weight + shrinkage), most)


@dataclass(frozen=True)
class Scoring:
    """These parameters turn the weighted ratings of any service in a category into its score."""

    mean: float
    noise: float
    """The standard deviation of one rating."""
    shrinkage: float
    """How many ratings at the mean are added to each service."""
    rate: float
    """How fast ratings fade."""

    def estimate(self, ratings: Ratings, weight: Floats, value: Floats) -> Estimate:
        rows = ratings.starts, ratings.starts[1:].reshape(-1, 1), ratings.day
        figures = faded_averages(*rows, weight, (value, value * value), self._rates)
        total, average, square, effective = figures[:, 0, 0]
        scatter = np.maximum(square - average**2, 0) * effective
        variance = (scatter + _POOLED_RATINGS * self.noise**2) / (effective + _POOLED_RATINGS)
        sd = np.sqrt(variance / (effective + self.shrinkage))
        return Estimate(self.shrunk(total, average), sd, total, average)

    def running_scores(self, ratings: Ratings, weight: Floats, value: Floats, ends: Ints) -> Floats:
        """Each service's score, on the scale, from only its ratings before each of its `ends`."""
        scores = np.empty(ends.shape)
        for first in range(0, len(ends), _SERVICES_AT_ONCE):
            some = slice(first, first + _SERVICES_AT_ONCE)
            rows = ratings.starts[first:], ends[some], ratings.day
            figures = faded_averages(*rows, weight, (value, value), self._rates)
            total, average, _, _ = figures[:, :, 0]
            scores[some] = ratings.on_scale(self.shrunk(total, average).T)
        return scores

    @property
    def _rates(self) -> Floats:
        return np.array([self.rate])

    def shrunk(self, weight: Floats, average: Floats) -> Floats:
        share = reliability(weight, self.mean, self.shrinkage, self.rate)
        score: Floats = self.mean + share * (average - self.mean)
        return score

    def top_marks_needed(self, estimate: Estimate, rise: Floats) -> Floats:
        """About how many more ratings at the top of the scale would raise each score by so much.

        NaN where `rise` is, or where no number would.
        """
        wanted = estimate.score + rise
        settings = self.mean, self.shrinkage, self.rate
        return _top_marks(estimate.weight, estimate.average, wanted, *settings)


@kernel
def _top_marks(
    weight: Floats, average: Floats, wanted: Floats, mean: float, shrinkage: float, rate: float
) -> Floats:
    needed = np.full(len(weight), np.nan)
    for s in np.flatnonzero(wanted < 1):
        # Double the marks until they suffice, then close in.
        too_few = 0.0
        enough = np.inf
        marks = 1.0
        while enough - too_few > 1 and marks < _MOST_MARKS:
            share = faded_total(marks, rate) / faded_total(weight[s] + marks, rate)
            lead = average[s] + share * (1 - average[s]) - mean
            if mean + reliability(weight[s] + marks, mean, shrinkage, rate) * lead >= wanted[s]:
                needed[s] = enough = marks
            else:
                too_few = marks
            marks = min(2 * marks, np.ceil((too_few + enough) / 2))
    return needed
