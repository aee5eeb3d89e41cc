"""Fit linear SVMs for one yes-or-no label, on rows of n-grams or of embeddings."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from workers.arrays import Floats, Ints

_C = 2.0
# Scaled n-grams already favour the telling ones, so they need a looser fit.
_SCALED_C = 0.5
# Added to the number of each class's texts that have an n-gram.
_SMOOTHING = 0.3
_RATIO_POWER = 0.5
_FOLDS = 5
# This many unseen margins of each class place the border well enough.
_ENOUGH_MARGINS = 50
# Margins spread by at least this share of the gap between the classes, however alike examples are.
_LEAST_RELATIVE_SPREAD = 0.2
# Smaller differences between margins may be only the solver's error.
_LEAST_SPREAD = 0.05
_TIE = 1e-6


@dataclass(frozen=True)
class Linear:
    """A linear classifier gives each row a margin, which is above 0 for yes."""

    weights: Floats
    intercept: float

    @classmethod
    def mean(cls, models: list[Self]) -> Self:
        weights = np.mean([model.weights for model in models], axis=0)
        return cls(weights, float(np.mean([model.intercept for model in models])))

    def margin(self, rows: Any) -> Floats:
        margin: Floats = rows @ self.weights + self.intercept
        return margin

    def rescaled(self, border: float, unit: float) -> Self:
        """Return the classifier whose margins are measured from `border`, in steps of `unit`."""
        unit = unit or 1.0
        return type(self)(self.weights / unit, (self.intercept - border) / unit)


def fit_svm(rows: Any, label: Ints, weight: Floats | None = None, c: float = _C) -> Linear:
    if label.min() == label.max():
        return Linear(np.zeros(rows.shape[1]), 1.0 if label[0] else -1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(C=c, dual=True, tol=1e-2, random_state=0).fit(rows, label, weight)
    return Linear(svm.coef_[0], float(svm.intercept_[0]))


def fit_scaled(rows: Any, label: Ints, weight: Floats) -> Linear:
    """Fit an SVM after scaling each n-gram by how much more often one class has it."""
    if not sparse.issparse(rows):
        return fit_svm(rows, label, weight)
    present = rows.sign().T
    yes, no = (present @ (weight * (label == answer)) + _SMOOTHING for answer in (1, 0))
    scale = np.abs(np.log(yes / yes.sum()) - np.log(no / no.sum())) ** _RATIO_POWER
    scaled = rows @ sparse.diags(scale)
    length = np.sqrt(scaled.data @ scaled.data / len(label)) or 1.0
    model = fit_svm(scaled / length, label, weight, _SCALED_C)
    return Linear(model.weights * scale / length, model.intercept)


def fit_balanced(rows: Any, label: Ints) -> Linear:
    return fit_scaled(rows, label, balancing(label))


def fit_centred(rows: Any, label: Ints) -> Linear:
    """Fit a classifier whose margins are the log odds for yes, were the classes equally common.

    A few examples are always separated with room to spare. Unseen texts share few n-grams with
    them and get little but the intercept, so they would all fall in the commoner class.
    """
    model = fit_balanced(rows, label)
    rarest = np.bincount(label, minlength=2).min()
    if rarest == 1 and sparse.issparse(rows):
        # Nothing can be held out. The commoner class only breaks ties.
        return Linear(model.weights, _TIE * (label.mean() - 0.5))
    if rarest < 2:
        return model
    yes, no = unseen_margins(rows, label)
    gap = yes.mean() - no.mean()
    spread = max(np.sqrt((yes.var() + no.var()) / 2), _LEAST_RELATIVE_SPREAD * gap, _LEAST_SPREAD)
    return model.rescaled((yes.mean() + no.mean()) / 2, spread**2 / max(gap, _TIE))


def unseen_margins(rows: Any, label: Ints) -> tuple[Floats, Floats]:
    """Cross-validate, and return the margins of yes and of no. Each class needs two texts."""
    folds = min(_FOLDS, int(np.bincount(label).min()))
    fold = np.argsort(np.argsort(label, kind="stable")) % folds
    margin = np.empty(len(label))
    for hidden in range(folds):
        seen = fold != hidden
        margin[~seen] = fit_balanced(rows[seen], label[seen]).margin(rows[~seen])
        done = fold <= hidden
        if np.bincount(label[done]).min() >= _ENOUGH_MARGINS:
            break
    return margin[done & (label == 1)], margin[done & (label == 0)]


def balancing(label: Ints) -> Floats:
    """Return weights that give each class half of the say."""
    weight: Floats = len(label) / 2 / np.bincount(label)[label]
    return weight


def stack(*parts: Any) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
