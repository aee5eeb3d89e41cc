"""Fit the paper's transfer SVM for one yes-or-no label. Labels are 1, 0, and -1 for unlabelled.

1. Fit an SVM on the source, and keep its support vectors v.
2. Weigh each by the mean of exp(-beta |v - x|²) over the labelled target texts x.
3. Fit an SVM on those and the target's labels.
4. Label the unlabelled target texts, add them, refit, and repeat.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from workers.arrays import Floats, Ints
from workers.reviews.svm import Linear, fit_svm, stack

_BETA = 0.01
_MOST_ROUNDS = 10
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Transfer:
    """A transfer holds the fitted classifier, whether it used the source, and its rounds."""

    model: Linear
    used_source: bool
    rounds: int


def fit_transfer(target: Any, label: Ints, source: Any, source_label: Ints) -> Transfer:
    known = label >= 0
    rows = target[known]
    labels = label[known]
    weight = np.ones(known.sum())
    if len(source_label):
        support = (2 * source_label - 1) * fit_svm(source, source_label).margin(source) <= 1
        closeness = np.ones(support.sum())
        if known.any() and support.any():
            closeness = rbf_kernel(source[support], rows, _BETA).mean(axis=1)
        rows = stack(rows, source[support])
        labels = np.append(labels, source_label[support])
        weight = np.append(weight, closeness)
    model = fit_svm(rows, labels, weight)
    rounds = 0
    if not known.all():
        model, rounds = _label_all(model, rows, labels, weight, target[~known])
    return Transfer(model, len(source_label) > 0, rounds)


def _label_all(
    model: Linear, rows: Any, label: Ints, weight: Floats, pool: Any
) -> tuple[Linear, int]:
    rows = stack(rows, pool)
    weight = np.append(weight, np.ones(pool.shape[0]))
    guess = model.margin(pool) > 0
    objective = np.inf
    rounds = 0
    while rounds < _MOST_ROUNDS:
        labels = np.append(label, guess)
        rounds += 1
        model = fit_svm(rows, labels, weight)
        slack = np.maximum(1 - (2 * labels - 1) * model.margin(rows), 0)
        before = objective
        objective = model.weights @ model.weights / 2 + weight @ slack**2
        previous = guess
        guess = model.margin(pool) > 0
        if abs(before - objective) < _TOLERANCE or np.array_equal(previous, guess):
            break
    return model, rounds
