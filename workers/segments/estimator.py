"""Offer Mean Shift as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from workers.arrays import Ints
from workers.segments import modes

_Method = Literal["nearest", "visits"]
_QUANTILE = 0.3


class MeanShift(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Find clusters around the peaks of the points' density, however many there are.

    With `method="nearest"` the labels are those of `sklearn.cluster.MeanShift`. `"visits"` is the
    recommendation paper's form. A step costs at most points x climbs x dimensions, and memory is
    linear in the points. Reference: Comaniciu and Meer, 2002.

    Without a `bandwidth`, it is the mean distance to the neighbour at the 30% quantile.

    >>> MeanShift(bandwidth=2).fit([[1, 1], [2, 1], [1, 0], [4, 7], [3, 6]]).labels_.tolist()
    [0, 0, 0, 1, 1]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "bandwidth": [Interval(Real, 0, None, closed="neither"), None],
        "method": [StrOptions(set(get_args(_Method)))],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        bandwidth: float | None = None,
        *,
        method: _Method = "nearest",
        max_iter: int = modes.MAX_STEPS,
    ) -> None:
        self.bandwidth = bandwidth
        self.method = method
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._validate_params()
        points = validate_data(self, X, dtype=np.float64, order="C", force_writeable=True)
        self.bandwidth_ = float(self.bandwidth or modes.estimate_bandwidth(points, _QUANTILE))
        if self.method == "visits":
            self.cluster_centers_, self.labels_ = modes.label_by_visits(points, self.bandwidth_)
        else:
            self.cluster_centers_, self.n_iter_ = modes.find_modes(
                points, self.bandwidth_, self.max_iter
            )
            self.labels_ = modes.nearest(points, self.cluster_centers_)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The nearest mode of each point."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return modes.nearest(points, self.cluster_centers_)
