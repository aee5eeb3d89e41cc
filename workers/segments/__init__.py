"""Cluster users into segments by Mean Shift."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workers.segments.estimator import MeanShift

__all__ = ["MeanShift"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and the recommender needs only the kernels.
    if name != "MeanShift":
        raise AttributeError(name)
    from workers.segments.estimator import MeanShift

    return MeanShift
