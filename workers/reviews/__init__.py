"""Labels for review texts, from a few of one's own and many from another domain."""

from workers.reviews.classifier import ReviewClassifier

__all__ = ["ReviewClassifier"]
