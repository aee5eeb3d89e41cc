"""Label review texts, learning from a few labelled ones and many from another domain."""

from workers.reviews.classifier import ReviewClassifier

__all__ = ["ReviewClassifier"]
