"""Offer the review methods as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from workers.arrays import Floats, Ints
from workers.method_names import TextMethod
from workers.reviews.balanced import fit_default
from workers.reviews.features import Embeddings, NGrams
from workers.reviews.transfer import fit_transfer

METHODS: tuple[str, ...] = get_args(TextMethod)
_PREDICT_TEXTS = 5_000


class ReviewClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Label texts in any language, learning from unlabelled ones and from another domain.

    `y` has one class a text, or is a 0/1 matrix with a column a label. -1 marks what is unlabelled.
    Time and memory are linear in the characters.

    Parameters
    ----------
    method : "default" or "tl-svm"
        `tl-svm` is the paper's transfer SVM on word TF-IDF. `default` adds word pairs and character
        n-grams, drops a source that does not fit, and aims at balanced accuracy: a rare class
        counts as much as a common one.
    embeddings : str or None
        A sentence-transformers model to use in place of n-grams, such as "intfloat/e5-small-v2".

    Attributes
    ----------
    used_source_ : array of bool
        For each yes-or-no problem, whether the source was used.
    n_iter_ : int
        The most rounds of self-training that any of them took.

    Examples
    --------
    >>> texts = ["came late", "lovely", "late again", "lovely shop"]
    >>> ReviewClassifier().fit(texts, [0, 1, -1, -1]).predict(["so late"])
    array([0])
    """

    def __init__(self, method: str = "default", *, embeddings: str | None = None) -> None:
        self.method = method
        self.embeddings = embeddings

    @property
    def gives_log_odds(self) -> bool:
        """Whether its margins are roughly log odds, with the classes taken as equally common."""
        return self.method == "default"

    def fit(
        self,
        texts: Iterable[str],
        y: ArrayLike,
        source_texts: Iterable[str] | None = None,
        source_y: ArrayLike | None = None,
    ) -> Self:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, got {self.method!r}")
        if (source_texts is None) != (source_y is None):
            raise ValueError("source_texts and source_y must be given together")
        own, labels = _checked(texts, y)
        source = own[:0]
        source_labels = labels[:0]
        if source_texts is not None:
            source, source_labels = _checked(source_texts, source_y)
        if source_labels.shape[1:] != labels.shape[1:]:
            raise ValueError(f"y has shape {labels.shape}, but source_y has {source_labels.shape}")
        problems = self._problems(np.concatenate([labels, source_labels]))
        if (problems < 0).all(axis=0).any():
            raise ValueError("there is no labelled text: every entry of y is -1")

        paper = self.method == "tl-svm"
        self.features_ = Embeddings(self.embeddings) if self.embeddings else NGrams(rich=not paper)
        rows = self.features_.fit_transform(own + source)
        count = len(own)
        fit_one = fit_transfer if paper else fit_default
        fits = []
        for problem in problems.T:
            lent = count + np.flatnonzero(problem[count:] >= 0)
            fits.append(fit_one(rows[:count], problem[:count], rows[lent], problem[lent]))
        self.models_ = [fit.model for fit in fits]
        self.used_source_ = np.array([fit.used_source for fit in fits])
        self.n_iter_ = max(fit.rounds for fit in fits)
        return self

    def decision_function(self, texts: Iterable[str]) -> Floats:
        """Return margins, above 0 for yes. With two classes, a text has one, for the second."""
        check_is_fitted(self)
        texts = _texts(texts)
        margins = [np.empty((0, len(self.models_)))]
        for start in range(0, len(texts), _PREDICT_TEXTS):
            rows = self.features_.transform(texts[start : start + _PREDICT_TEXTS])
            margins.append(np.column_stack([model.margin(rows) for model in self.models_]))
        margin = np.concatenate(margins)
        return margin if self.multilabel_ or len(self.classes_) > 2 else margin[:, 0]

    def predict(self, texts: Iterable[str]) -> Ints:
        margin = self.decision_function(texts)
        if self.multilabel_:
            return (margin > 0).astype(np.int64)
        chosen = (
            margin.argmax(axis=1) if margin.ndim > 1 else (margin > 0) * (len(self.classes_) - 1)
        )
        classes: Ints = self.classes_[chosen]
        return classes

    def _problems(self, labels: Ints) -> Ints:
        """A column of 1, 0 and -1 for each yes-or-no question."""
        self.multilabel_ = labels.ndim == 2
        if self.multilabel_:
            if not np.isin(labels, (-1, 0, 1)).all():
                raise ValueError("a matrix of labels may hold only 1, 0 and -1")
            self.classes_ = np.arange(labels.shape[1])
            return labels.astype(np.int64)
        known = labels != -1
        self.classes_ = np.unique(labels[known])
        if not known.any():
            return np.full((len(labels), 1), -1)
        asked = self.classes_[-1:] if len(self.classes_) <= 2 else self.classes_
        return np.where(known[:, None], labels[:, None] == asked, -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def _texts(texts: Iterable[str]) -> list[str]:
    listed = [] if isinstance(texts, str) else list(texts)
    if isinstance(texts, str) or not all(isinstance(text, str) for text in listed):
        raise ValueError("texts must be a sequence of strings")
    return listed


def _checked(texts: Iterable[str], y: ArrayLike | None) -> tuple[list[str], Ints]:
    listed = _texts(texts)
    labels = np.asarray(y)
    if labels.dtype.kind == "U":
        # NumPy has turned any -1 among the names into text.
        labels = np.asarray(y, object)
    if labels.ndim not in (1, 2) or len(labels) != len(listed):
        raise ValueError(
            f"there are {len(listed)} texts, but their labels have shape {labels.shape}"
        )
    return listed, labels
