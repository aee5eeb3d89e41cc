"""Predict a user's score of a service from biases alone, before any neighbour is consulted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints
from workers.recommendations.histories import Histories, Sparse

_SWEEPS = 3
# Each effect is shrunk as if by so many ratings that show none.
_SHRINKAGE = 5
_DRIFT_SHRINKAGE = 8
_TRAIT_SHRINKAGE = 12
# A rater's drift is their further bias over about this many of their latest ratings.
_DRIFT_RATINGS = 15


@dataclass(frozen=True)
class Baseline:
    """The baseline predicts a score as the sum of four effects.

    They are the service's base score, the user's bias, its recent drift, and the user's leaning
    towards the service's traits.
    """

    base: Floats
    """Each service's score from a rater with no bias."""
    traits: Sparse

    @classmethod
    def fit(cls, histories: Histories, traits: Sparse) -> Self:
        raters = histories.raters
        bias = np.zeros(histories.users)
        # A service with few ratings is shrunk towards others with as few, which score differently.
        popularity = np.log1p(raters)
        popularity -= np.average(popularity, weights=raters) if len(histories) else 0
        for _ in range(_SWEEPS):
            sums = np.bincount(
                histories.service, histories.unit - bias[histories.user], len(raters)
            )
            mean = (sums.sum() + 0.5) / (len(histories) + 1)
            prior = mean + popularity * (popularity @ sums) / (popularity**2 @ raters + _SHRINKAGE)
            base = (sums + _SHRINKAGE * prior) / (raters + _SHRINKAGE)
            bias = _bias(histories, base)
        return cls(base, traits)

    def residuals(self, histories: Histories) -> Floats:
        bias = _bias(histories, self.base)[histories.user]
        residuals: Floats = histories.unit - self.base[histories.service] - bias
        return residuals.astype(np.float32)

    def predict(self, histories: Histories, user: Ints, service: Ints) -> Floats:
        residuals = self.residuals(histories)
        fading = np.exp(-histories.ago / _DRIFT_RATINGS)
        drift = histories.sum_by_user(fading * residuals)
        drift /= histories.sum_by_user(fading) + _DRIFT_SHRINKAGE
        leaning = (histories.matrix(residuals) @ self.traits).toarray()
        leaning /= (histories.matrix() @ self.traits).toarray() + _TRAIT_SHRINKAGE
        had = self.traits[service].tocoo()
        sums = np.bincount(had.row, leaning[user[had.row], had.col], len(user))
        by_traits = sums / np.maximum(np.bincount(had.row, minlength=len(user)), 1)
        level = _bias(histories, self.base) + drift
        expected: Floats = self.base[service] + level[user] + by_traits
        return expected


def _bias(histories: Histories, base: Floats) -> Floats:
    excess = histories.sum_by_user(histories.unit - base[histories.service])
    bias: Floats = excess / (histories.counts + _SHRINKAGE)
    return bias
