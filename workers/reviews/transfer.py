"""Fit a transfer SVM for one yes-or-no label. Labels are 1, 0, and -1 for unlabelled.

1. Fit an SVM on the source, and keep its support vectors v.
2. Weigh each by the mean of exp(-beta |v - x|²) over the labelled target texts x.
3. Fit an SVM on those and the target's labels.
4. Label the unlabelled target texts, add them, refit, and repeat.

The paper's form takes every source and, in step 4, every text. The default takes a source only if
it fits, and only the texts that it is surest of.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from workers.arrays import Floats, Ints

_C = 2.0
_BETA = 0.01
_PAPER_ROUNDS = 10
_PAPER_TOLERANCE = 1e-3
# Step 4 of the default: the share of the pool that is labelled in each round.
_POOL_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)
# The pool's balance is judged from the target's labels, plus this many of the model's own guesses
# and as many again that are even.
_BALANCE_PRIOR = 10
# A useful source gets about this share of the target's labels right, and a useless one half. It is
# dropped once the target's labels favour useless by these log odds: near 62% with many labels.
_USEFUL_ACCURACY = 0.73
_DROP_ODDS = 3.0
# A source that cannot predict its own labels this well has nothing to teach.
_LEAST_OWN_ACCURACY = 0.58


@dataclass(frozen=True)
class Linear:
    """A linear classifier gives each row a margin, which is above 0 for yes."""

    weights: Floats
    intercept: float

    def margin(self, rows: Any) -> Floats:
        margin: Floats = rows @ self.weights + self.intercept
        return margin


@dataclass(frozen=True)
class Transfer:
    """A transfer holds the fitted classifier, whether it used the source, and its rounds."""

    model: Linear
    used_source: bool
    rounds: int


def fit_svm(rows: Any, label: Ints, weight: Floats | None = None) -> Linear:
    if label.min() == label.max():
        return Linear(np.zeros(rows.shape[1]), 1.0 if label[0] else -1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(C=_C, dual=True, tol=1e-2, random_state=0).fit(rows, label, weight)
    return Linear(svm.coef_[0], float(svm.intercept_[0]))


def fit_transfer(
    target: Any, label: Ints, source: Any, source_label: Ints, paper: bool
) -> Transfer:
    known = label >= 0
    rows = target[known]
    labels = label[known]
    weight = np.ones(known.sum())
    source = source[source_label >= 0]
    source_label = source_label[source_label >= 0]
    used_source = False
    if len(source_label):
        teacher = fit_svm(source, source_label)
        used_source = paper or not known.any() or _fits(teacher, rows, labels, source, source_label)
    if used_source:
        support = (2 * source_label - 1) * teacher.margin(source) <= 1
        closeness = np.ones(support.sum())
        if known.any() and support.any():
            closeness = rbf_kernel(source[support], rows, _BETA).mean(axis=1)
        rows = _stack(rows, source[support])
        labels = np.append(labels, source_label[support])
        weight = np.append(weight, closeness)
    model = fit_svm(rows, labels, weight)
    pool = target[~known]
    rounds = 0
    if pool.shape[0] and paper:
        model, rounds = _label_all(model, rows, labels, weight, pool)
    elif pool.shape[0] and used_source:
        # With only a handful of labels to start from, guesses would teach it its own mistakes.
        guessed = _BALANCE_PRIOR * (np.mean(model.margin(pool) > 0) + 0.5)
        yes = (label[known].sum() + guessed) / (known.sum() + 2 * _BALANCE_PRIOR)
        model = _label_surest(model, rows, labels, weight, pool, yes)
        rounds = len(_POOL_SHARES)
    return Transfer(model, used_source, rounds)


def _fits(teacher: Linear, rows: Any, label: Ints, source: Any, source_label: Ints) -> bool:
    right = np.sum((teacher.margin(rows) > 0) == label)
    useful = right * np.log(_USEFUL_ACCURACY) + (len(label) - right) * np.log(1 - _USEFUL_ACCURACY)
    if len(label) * np.log(0.5) - useful > _DROP_ODDS or len(source_label) < 4:
        return False
    # A few target labels cannot unmask a source whose labels are noise, but its own can.
    margin = fit_svm(source[::2], source_label[::2]).margin(source[1::2])
    truth = source_label[1::2]
    if truth.min() == truth.max():
        return False
    cut = np.quantile(margin, 1 - truth.mean())
    balanced = (np.mean(margin[truth == 1] > cut) + np.mean(margin[truth == 0] <= cut)) / 2
    return bool(balanced >= _LEAST_OWN_ACCURACY)


def _label_all(
    model: Linear, rows: Any, label: Ints, weight: Floats, pool: Any
) -> tuple[Linear, int]:
    rows = _stack(rows, pool)
    weight = np.append(weight, np.ones(pool.shape[0]))
    guess = model.margin(pool) > 0
    objective = np.inf
    rounds = 0
    while rounds < _PAPER_ROUNDS:
        labels = np.append(label, guess)
        rounds += 1
        model = fit_svm(rows, labels, weight)
        slack = np.maximum(1 - (2 * labels - 1) * model.margin(rows), 0)
        before = objective
        objective = model.weights @ model.weights / 2 + weight @ slack**2
        previous = guess
        guess = model.margin(pool) > 0
        if abs(before - objective) < _PAPER_TOLERANCE or np.array_equal(previous, guess):
            break
    return model, rounds


def _label_surest(
    model: Linear, rows: Any, label: Ints, weight: Floats, pool: Any, yes: float
) -> Linear:
    """Self-train on the surest guesses. A share `yes` are yes, so a skewed pool stays skewed."""
    for share in _POOL_SHARES:
        order = np.argsort(model.margin(pool), kind="stable")
        noes = order[: int(share * (1 - yes) * len(order))]
        yeses = order[::-1][: int(share * yes * len(order))]
        model = fit_svm(
            _stack(rows, pool[np.append(noes, yeses)]),
            np.concatenate([label, np.zeros_like(noes), np.ones_like(yeses)]),
            np.append(weight, np.ones(len(noes) + len(yeses))),
        )
    return model


def _stack(upper: Any, lower: Any) -> Any:
    if sparse.issparse(upper):
        return sparse.vstack([upper, lower], "csr")
    return np.vstack([upper, lower])
