"""The library that applications import: events to send, and results to look up."""

from reputed.errors import ReputedError
from reputed.events import Moderation, Rating, Transaction
from reputed.results import Alert, DeadLetter, Explanation, Grade, GradeChange

__all__ = [
    "Alert",
    "DeadLetter",
    "Explanation",
    "Grade",
    "GradeChange",
    "Moderation",
    "Rating",
    "ReputedError",
    "Transaction",
]
