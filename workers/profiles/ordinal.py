"""Train an SVM that knows grades are ordered, with cautious distance self-training on top.

Each labelled row is copied once per threshold t with the label [grade > t], and one binary SVM is
fitted with the kernel exp(-gamma |x - x'|²) + 10 [t = t']. All thresholds then share one curve
and differ only in where they cut it, so every label informs every grade.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from workers.arrays import Floats, Ints, spread

# These three were set on the QWS and red wine data sets.
_C = 10.0
_GAMMA_TIMES_FEATURES = 0.1
_THRESHOLD_KERNEL = 10.0
_ROUNDS = 3
_GUESS_WEIGHT = 0.3
# The kernel grows with the square of the rows, and more than these add nothing measurable.
_MOST_LABELS = 1_000
_MOST_GUESSES = 300
_MOST_POOL = 3_000
_PREDICT_ROWS = 4_096


@dataclass(frozen=True)
class OrdinalSvm:
    """This SVM maps measures to one number, and its thresholds cut that number into grades."""

    support: Floats
    weights: Floats
    thresholds: Floats

    @classmethod
    def fit(cls, x: Floats, grade: Ints, grades: int, weight: Floats) -> Self:
        cuts = grades - 1
        kernel = np.tile(rbf_kernel(x, gamma=_GAMMA_TIMES_FEATURES / x.shape[1]), (cuts, cuts))
        for cut in range(cuts):
            block = slice(cut * len(x), (cut + 1) * len(x))
            kernel[block, block] += _THRESHOLD_KERNEL
        above = (grade > np.arange(cuts)[:, None]).ravel()
        svm = SVC(C=_C, kernel="precomputed").fit(kernel, above, np.tile(weight, cuts))
        dual: Floats = np.zeros(len(above))
        dual[svm.support_] = svm.dual_coef_[0]
        dual = dual.reshape(cuts, len(x))
        used = dual.any(axis=0)
        thresholds = -svm.intercept_[0] - _THRESHOLD_KERNEL * dual.sum(axis=1)
        return cls(x[used], dual.sum(axis=0)[used], thresholds)

    def curve(self, x: Floats) -> Floats:
        gamma = _GAMMA_TIMES_FEATURES / x.shape[1]
        parts = np.array_split(x, 1 + len(x) // _PREDICT_ROWS)
        return np.concatenate([rbf_kernel(p, self.support, gamma) @ self.weights for p in parts])

    def predict(self, x: Floats) -> Ints:
        passed: Ints = (self.curve(x)[:, None] > self.thresholds).sum(axis=1)
        return passed


def fit_ordinal(x: Floats, grade: Ints, grades: int) -> tuple[OrdinalSvm, int]:
    """Return the model and its rounds of self-training. `grade` is from 0, or -1 if unlabelled."""
    labelled = np.concatenate(
        [spread(np.flatnonzero(grade == g), _MOST_LABELS // grades) for g in range(grades)]
    )
    pool = x[spread(np.flatnonzero(grade < 0), _MOST_POOL)]
    x = x[labelled]
    grade = grade[labelled]
    weight = np.ones(len(labelled))
    quotas = np.minimum(np.bincount(grade), max(_MOST_GUESSES // (_ROUNDS * grades), 1))
    model = OrdinalSvm.fit(x, grade, grades, weight)
    for finished in range(_ROUNDS):
        if not len(pool):
            return model, finished
        margins = model.curve(pool)[:, None] - model.thresholds
        guess = (margins > 0).sum(axis=1)
        widest_first = np.argsort(-np.abs(margins).min(axis=1), kind="stable")
        agreed = widest_first[(guess == grade[pairwise_distances_argmin(pool, x)])[widest_first]]
        taken = np.concatenate([agreed[guess[agreed] == g][: quotas[g]] for g in range(grades)])
        if not len(taken):
            return model, finished
        x = np.vstack([x, pool[taken]])
        grade = np.append(grade, guess[taken])
        weight = np.append(weight, np.full(len(taken), _GUESS_WEIGHT))
        pool = np.delete(pool, taken, axis=0)
        model = OrdinalSvm.fit(x, grade, grades, weight)
    return model, _ROUNDS
