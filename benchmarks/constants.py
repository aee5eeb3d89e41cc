"""Choose some constants of `consensus` with each real set left out in turn, and try them on it.

python -m benchmarks.constants
"""

from unittest.mock import patch

import numpy as np

from benchmarks import datasets
from benchmarks.grading import held_out_ari, predictions, regraded
from benchmarks.manipulation import DATED
from workers.grading import tiers, tuning


def _prediction(sample):
    ours, rival = predictions(sample).T
    return np.mean(ours - rival)


def _agreement(sample):
    """A tenth of a point of ARI* is worth a point of grades changed by 1% more ratings."""
    return np.mean(held_out_ari(sample, "consensus", 8)) - 0.1 * np.mean(regraded(sample, 8))


CHOICES = (
    (tuning, "_EVIDENCE_SHARE", (0.1, 0.25, 0.5, 1.0), _prediction, DATED),
    (tuning, "_LEAST_SHRINKAGE", (1.0, 2.0, 4.0, 8.0), _prediction, DATED),
    (tiers, "_VOTE_NOISE", (4.0, 8.0, 16.0, 32.0, 64.0), _agreement, tuple(datasets.RATINGS)),
)

if __name__ == "__main__":
    real = {name: load() for name, load in datasets.RATINGS.items()}
    for module, constant, values, merit, names in CHOICES:
        shipped, table = values.index(getattr(module, constant)), []
        for value in values:
            with patch.object(module, constant, value):
                table.append([merit(real[name]) for name in names])
        print(f"{constant}, shipped as {values[shipped]}")
        for left_out, name in enumerate(names):
            best = np.delete(table, left_out, axis=1).sum(axis=1).argmax()
            print(
                f"  without {name}: {values[best]}, which gets {table[best][left_out]:.4f} on it; "
                f"the shipped value gets {table[shipped][left_out]:.4f}"
            )
