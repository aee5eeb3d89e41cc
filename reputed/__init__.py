"""Send events to reputed and look its results up. This is the library that applications use."""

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

# A reader need not load a Kafka client, nor a producer Redis's.
lazy from reputed.lookup import AsyncLookup, Lookup
lazy from reputed.producer import AsyncProducer, Producer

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
