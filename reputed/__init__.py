"""Send events to reputed and look its results up. This is the library that applications use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reputed.errors import (
    DeliveryError,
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
    Category,
    Choice,
    DeadLetter,
    Explanation,
    Grade,
    GradeChange,
    Recommendation,
)
from reputed.security import KafkaSecurity

if TYPE_CHECKING:
    from reputed.lookup import AsyncLookup, Lookup
    from reputed.producer import AsyncProducer, Producer

__all__ = [
    "Alert",
    "AsyncLookup",
    "AsyncProducer",
    "Category",
    "Choice",
    "DeadLetter",
    "DeliveryError",
    "EraseUser",
    "Explanation",
    "Grade",
    "GradeChange",
    "InvalidEventError",
    "InvalidRequestError",
    "KafkaSecurity",
    "Label",
    "Lookup",
    "Moderation",
    "NotFoundError",
    "Preference",
    "Producer",
    "Rating",
    "Recommendation",
    "RemoveService",
    "ReputedError",
    "Service",
    "TextLabel",
    "Transaction",
    "UnavailableError",
]
_CLIENTS = {
    "Lookup": "lookup",
    "AsyncLookup": "lookup",
    "Producer": "producer",
    "AsyncProducer": "producer",
}


def __getattr__(name: str) -> Any:
    # A reader need not load a Kafka client, nor a producer Redis's.
    if name not in _CLIENTS:
        raise AttributeError(f"module 'reputed' has no attribute {name!r}")
    return getattr(import_module(f"reputed.{_CLIENTS[name]}"), name)
