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
    MergeService,
    Moderation,
    Preference,
    Rating,
    RemoveService,
    Resolution,
    Rule,
    Service,
    TextLabel,
    Transaction,
)
from reputed.results import (
    Alert,
    Category,
    CategoryStatus,
    Choice,
    DeadLetter,
    Explanation,
    Grade,
    GradeChange,
    Overall,
    Recommendation,
)
from reputed.security import KafkaSecurity

# A reader need not load a Kafka client, nor a producer Redis's.
lazy from reputed.console import Console
lazy from reputed.lookup import AsyncLookup, Lookup
lazy from reputed.producer import AsyncProducer, Producer

__all__ = [
    "Alert",
    "AsyncLookup",
    "AsyncProducer",
    "Category",
    "CategoryStatus",
    "Choice",
    "Console",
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
    "MergeService",
    "Moderation",
    "NotFoundError",
    "Overall",
    "Preference",
    "Producer",
    "Rating",
    "Recommendation",
    "RemoveService",
    "ReputedError",
    "Resolution",
    "Rule",
    "Service",
    "TextLabel",
    "Transaction",
    "UnavailableError",
]
