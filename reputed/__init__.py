"""The library that applications import: events to send, and results to look up."""

from reputed.errors import ReputedError
from reputed.events import Rating, Transaction
from reputed.results import DeadLetter, Grade

__all__ = ["DeadLetter", "Grade", "Rating", "ReputedError", "Transaction"]
