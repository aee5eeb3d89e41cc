"""Compare raters by their trust clouds: their mean score, and how widely they stray from it."""

import numpy as np

from workers.arrays import Floats
from workers.recommendations.histories import Histories

# One rating, or many equal ones, would make a cloud of no width, which is like no other.
_LEAST_VARIANCE = 1e-3


def clouds(histories: Histories) -> Floats:
    """Return each user's mean Ex, and En^2 + He^2, which is the larger of En^2 and the variance."""
    counts = np.maximum(histories.counts, 1)
    mean = histories.sum_by_user(histories.unit) / counts
    deviation = histories.unit - mean[histories.user]
    entropy = np.sqrt(np.pi / 2) * histories.sum_by_user(np.abs(deviation)) / counts
    variance = histories.sum_by_user(deviation**2) / np.maximum(counts - 1, 1)
    width = np.maximum(np.maximum(entropy**2, variance), _LEAST_VARIANCE)
    return np.column_stack([mean, width]).astype(np.float32)


def likeness(first: Floats, second: Floats) -> Floats:
    """The overlap of two clouds, from 0 to 1, in closed form. The arrays broadcast."""
    widths = first[..., 1] + second[..., 1]
    shape = np.sqrt(2 * np.sqrt(first[..., 1] * second[..., 1]) / widths)
    overlap: Floats = shape * np.exp(-((first[..., 0] - second[..., 0]) ** 2) / (4 * widths))
    return overlap
