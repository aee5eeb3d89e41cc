"""The library that applications import: events to send, and results to look up."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reputed.errors import (
    InvalidEventError,
    InvalidRequestError,
    NotFoundError,
    ReputedError,
    UnavailableError,
)
from reputed.events import (
    EraseUser,
    Label,
    Moderation,
    Preference,
    Rating,
    RemoveService,
    Service,
    TextLabel,
    Transaction,
)
from reputed.results import (
    Alert,
    Choice,
    DeadLetter,
    Explanation,
    Grade,
    GradeChange,
    Recommendation,
)

if TYPE_CHECKING:
    from reputed.lookup import AsyncLookup, Lookup

__all__ = [
    "Alert",
    "AsyncLookup",
    "Choice",
    "DeadLetter",
    "EraseUser",
    "Explanation",
    "Grade",
    "GradeChange",
    "InvalidEventError",
    "InvalidRequestError",
    "Label",
    "Lookup",
    "Moderation",
    "NotFoundError",
    "Preference",
    "Rating",
    "Recommendation",
    "RemoveService",
    "ReputedError",
    "Service",
    "TextLabel",
    "Transaction",
    "UnavailableError",
]
_CLIENTS = {"Lookup": "lookup", "AsyncLookup": "lookup"}


def __getattr__(name: str) -> Any:
    # A reader need not load a Kafka client, nor a producer Redis's.
    if name not in _CLIENTS:
        raise AttributeError(f"module 'reputed' has no attribute {name!r}")
    return getattr(import_module(f"reputed.{_CLIENTS[name]}"), name)
