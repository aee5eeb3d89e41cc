"""The score to expect before asking any neighbour: the service's, the user's and their traits'."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints
from workers.recommendations.histories import Histories, Sparse

_SWEEPS = 3
# Each effect is shrunk as if by so many ratings that show none.
_SHRINKAGE, _MOOD_SHRINKAGE, _TRAIT_SHRINKAGE = 5, 8, 12
# A rater's mood is their bias over about so many of their latest ratings.
_MOOD_RATINGS = 15


@dataclass(frozen=True)
class Baseline:
    base: Floats
    """Each service's score from a rater with no bias."""
    traits: Sparse

    @classmethod
    def fit(cls, histories: Histories, traits: Sparse) -> Self:
        raters, bias = histories.raters, np.zeros(histories.users)
        # A service with few ratings is shrunk towards others with as few, which score differently.
        fame = np.log1p(raters)
        fame -= np.average(fame, weights=raters) if len(histories) else 0
        for _ in range(_SWEEPS):
            sums = np.bincount(histories.service, histories.unit - bias[histories.user], len(fame))
            mean = (sums.sum() + 0.5) / (len(histories) + 1)
            prior = mean + fame * (fame @ sums) / (fame**2 @ raters + _SHRINKAGE)
            base = (sums + _SHRINKAGE * prior) / (raters + _SHRINKAGE)
            bias = _bias(histories, base)
        return cls(base, traits)

    def residuals(self, histories: Histories) -> Floats:
        bias = _bias(histories, self.base)[histories.user]
        residuals: Floats = histories.unit - self.base[histories.service] - bias
        return residuals.astype(np.float32)

    def of(self, histories: Histories, user: Ints, service: Ints) -> Floats:
        residuals, fading = self.residuals(histories), np.exp(-histories.ago / _MOOD_RATINGS)
        mood = histories.sum_by_user(fading * residuals)
        mood /= histories.sum_by_user(fading) + _MOOD_SHRINKAGE
        leaning = (histories.matrix(residuals) @ self.traits).toarray()
        leaning /= (histories.matrix() @ self.traits).toarray() + _TRAIT_SHRINKAGE
        had = self.traits[service].tocoo()
        sums = np.bincount(had.row, leaning[user[had.row], had.col], len(user))
        by_traits = sums / np.maximum(np.bincount(had.row, minlength=len(user)), 1)
        level = _bias(histories, self.base) + mood
        expected: Floats = self.base[service] + level[user] + by_traits
        return expected


def _bias(histories: Histories, base: Floats) -> Floats:
    excess = histories.sum_by_user(histories.unit - base[histories.service])
    bias: Floats = excess / (histories.counts + _SHRINKAGE)
    return bias
