"""Cluster users into segments by Mean Shift."""

# scikit-learn takes a second to import, and the recommender needs only the kernels.
lazy from workers.segments.estimator import MeanShift

__all__ = ["MeanShift"]
