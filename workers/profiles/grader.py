"""Offer the profile methods as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from workers.arrays import Floats, Ints
from workers.method_names import ProfileMethod
from workers.profiles import dst
from workers.profiles.ordinal import fit_ordinal
from workers.profiles.scaling import Scaling

# Plain self-training is here for comparison, and is not offered as a setting.
METHODS: tuple[str, ...] = (*get_args(ProfileMethod), "self-training")


class ProfileGrader(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Grade services from their measures, learning from the unlabelled ones too.

    In `fit(X, y)`, -1 marks an unlabelled row and NaN a missing measure. Grades are ordered as they
    sort.

    Parameters
    ----------
    method : "ordinal", "dst" or "self-training"
        `ordinal` uses the order of the grades, and takes bounded time however many rows there are.
        `dst` is the paper's distance self-training, and `self-training` is the plain kind; both
        search a grid first, and take time quadratic in the rows.
    pca : int, float or None
        Keep this many principal components, or this share of the variance.
    cs, gammas : sequences of float
        The grid that `dst` and `self-training` search by 10-fold cross-validation.

    Attributes
    ----------
    n_iter_ : int
        Rounds of self-training.

    Examples
    --------
    >>> refund_rates = [[0.01], [0.02], [0.1], [0.3], [0.4]]
    >>> ProfileGrader().fit(refund_rates, [5, -1, 3, -1, 1]).predict([[0.0], [0.5]])
    array([5, 1])
    """

    def __init__(
        self,
        method: str = "ordinal",
        *,
        pca: float | None = None,
        cs: Sequence[float] = (0.5, 2, 8, 32, 128, 512),
        gammas: Sequence[float] = (2**-9, 2**-7, 2**-5, 2**-3, 2**-1, 2),
    ) -> None:
        self.method = method
        self.pca = pca
        self.cs = cs
        self.gammas = gammas

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, got {self.method!r}")
        x, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        labelled = labels != -1
        if not labelled.any():
            raise ValueError("y has no labelled row: every entry is -1")
        check_classification_targets(labels[labelled].tolist())
        grade = np.full(len(x), -1)
        self.classes_, grade[labelled] = np.unique(labels[labelled], return_inverse=True)
        self.scaling_ = Scaling.fit(x, robust=self.method == "ordinal")
        x = self.scaling_.transform(x)
        self.pca_ = PCA(self.pca, svd_solver="full").fit(x) if self.pca and x.any() else None
        x = self.pca_.transform(x) if self.pca_ else x

        self.model_: Any = None
        self.n_iter_ = 0
        if len(self.classes_) > 1 and self.method == "ordinal":
            self.model_, self.n_iter_ = fit_ordinal(x, grade, len(self.classes_))
        elif len(self.classes_) > 1:
            self.model_ = dst.search_grid(x[labelled], grade[labelled], self.cs, self.gammas)
            train = dst.self_train_by_distance if self.method == "dst" else dst.self_train_plainly
            self.n_iter_ = train(self.model_, x, grade)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        x = self.standardise(X)
        x = self.pca_.transform(x) if self.pca_ else x
        chosen = self.model_.predict(x) if self.model_ else np.zeros(len(x), int)
        grades: Ints = self.classes_[chosen]
        return grades

    def standardise(self, X: ArrayLike) -> Floats:
        """How far each measure is from the usual, in standard deviations."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return self.scaling_.transform(x)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
