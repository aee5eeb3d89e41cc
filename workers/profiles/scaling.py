"""Standardise measures of any size and skew, with gaps, so that distances between them work."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats

_SKEWED = 2.0
# A value is a stray when it lies this many times the width of the middle 90% beyond it.
_STRAY_WIDTHS = 5.0
# An RBF curve forgets everything far from its data, so a wild value counts as this many deviations.
_REACH = 4.0


@dataclass(frozen=True)
class Scaling:
    """A scaling standardises each column of measures, after a logarithm if it is skewed.

    A missing value becomes the column's mean. A constant or empty column becomes zeros.
    """

    knee: Floats
    """A column is replaced by log1p(x / knee), unless this is 0."""
    mean: Floats
    spread: Floats
    reach: float

    @classmethod
    def fit(cls, x: Floats, robust: bool) -> Self:
        """`robust` tames skew and stray values. Without it, this is plain standardisation."""
        knee = np.zeros(x.shape[1])
        mean = np.zeros(x.shape[1])
        spread = np.full(x.shape[1], np.inf)
        for j, column in enumerate(x.T):
            known = column[~np.isnan(column)]
            if not len(known) or known.min() == known.max():
                continue
            if robust:
                known = _without_strays(known)
            skew = np.mean(((known - known.mean()) / known.std()) ** 3)
            if robust and known.min() >= 0 and skew > _SKEWED:
                knee[j] = np.median(known) or known.mean()
                known = np.log1p(known / knee[j])
            mean[j] = known.mean()
            spread[j] = known.std()
        return cls(knee, mean, spread, _REACH if robust else np.inf)

    def transform(self, x: Floats) -> Floats:
        x = x.astype(np.float64)
        logged = self.knee > 0
        x[:, logged] = np.log1p(np.maximum(x[:, logged], 0) / self.knee[logged])
        standard = np.nan_to_num((x - self.mean) / self.spread)
        scaled: Floats = np.clip(standard, -self.reach, self.reach)
        return scaled


def _without_strays(known: Floats) -> Floats:
    """Drop far outliers, so that one placeholder such as -999 cannot flatten a whole column."""
    low = np.quantile(known, 0.05, method="higher")
    high = np.quantile(known, 0.95, method="lower")
    if low >= high:
        return known
    fence = _STRAY_WIDTHS * (high - low)
    kept: Floats = known[(known >= low - fence) & (known <= high + fence)]
    return kept
