"""These models are the one definition of the events that a marketplace sends.

The JSON Schemas, the columnar decoder and the stored columns are all derived from them.
"""

import hashlib
from collections import Counter
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from reputed.preferences import MAX_ATTRIBUTES, MAX_VALUES, CpNet, Interests
from reputed.times import parse_instant

DEFAULT_CATEGORY = "default"
MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 50_000
MAX_MEASURES = 100
# Well under Kafka's default of 1 MiB, so that a forwarded copy always fits.
MAX_MESSAGE_BYTES = 768 * 1024


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


def _whole(value: object) -> object:
    """JSON Schema counts 4.0 as an integer, and data frames write it for a column with gaps."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Name = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Id = Annotated[Name, BeforeValidator(_digits, json_schema_input_type=Name | int)]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
Measures = Annotated[dict[Name, float], Field(max_length=MAX_MEASURES)]
Instant = Annotated[
    datetime,
    BeforeValidator(parse_instant),
    WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]}),
]


def _complete_schema(schema: dict[str, Any], model: type[Event]) -> None:
    """Add to the JSON Schema what the validators and the catalog's discriminator require."""
    if "type" in schema["properties"]:
        schema["required"] = ["type", *schema.get("required", ())]
    if "user_hash" in schema["properties"]:
        schema["oneOf"] = [{"required": [name]} for name in model.key_fields]
    if model.needed_fields:
        schema["if"] = {"properties": {"retracted": {"const": True}}, "required": ["retracted"]}
        schema["else"] = {"required": list(model.needed_fields)}


class Event(BaseModel):
    """Every event has these fields. Under each key the latest event replaces the whole value."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_extra=_complete_schema,
    )

    key_fields: ClassVar[tuple[str, ...]]
    """The fields that, with the category, say which value an event sets."""
    needed_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that only a retraction may leave out."""

    category: Id = DEFAULT_CATEGORY
    """Services are graded against others in their category."""
    time: Instant | None = None
    """When it happened. Defaults to the Kafka record's timestamp; 0 means unknown."""
    updated_at: Instant | None = None
    """Orders the versions of one key. Defaults to `time`. On a tie, the one sent later wins."""
    retracted: bool = False
    """True withdraws the value under this key."""
    reputed_sent_at: Instant | None = None
    """When it was first sent. reputed sets this on its copies; producers leave it out."""
    reputed_offset: float | None = None
    """Orders the events that were sent at one instant. reputed sets this too."""

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        missing = [name for name in self.needed_fields if getattr(self, name) is None]
        if missing and not self.retracted:
            raise ValueError("; ".join(f"{name}: Field required" for name in missing))
        return self

    @property
    def concerns_every_category(self) -> bool:
        return False


class Rating(Event):
    """A rating is one user's score for one service."""

    key_fields = ("user_id", "service_id")
    needed_fields = ("score",)

    user_id: Id
    service_id: Id
    score: float | None = None
    """On the category's scale, 1 to 5 unless set otherwise."""
    verified: bool | None = None
    """Whether a purchase stands behind it."""
    aspects: Measures | None = None
    """Scores for parts of the service, by name."""
    text: Text | None = None


class Transaction(Event):
    """A transaction is one deal between a user and a service."""

    key_fields = ("transaction_id",)
    needed_fields = ("user_id", "service_id", "outcome")

    transaction_id: Id
    user_id: Id | None = None
    service_id: Id | None = None
    outcome: Literal["completed", "cancelled", "refunded", "disputed", "failed"] | None = None
    amount: float | None = None
    metrics: Measures | None = None
    """Anything measured about the deal, by name."""


class Service(Event):
    """This event says what a service is called and what it offers."""

    key_fields = ("service_id",)

    type: Literal["service"] = "service"
    service_id: Id
    name: Text | None = None
    attributes: Annotated[dict[Name, JsonValue], Field(max_length=MAX_ATTRIBUTES)] | None = None
    """Each a string, a number, a boolean or a list of them."""


class Label(Event):
    """A label is a service's grade as an operator judges it."""

    key_fields = ("service_id",)
    needed_fields = ("grade",)

    type: Literal["label"] = "label"
    service_id: Id
    grade: Annotated[int, Field(ge=1, le=5), BeforeValidator(_whole)] | None = None


class TextLabel(Event):
    """A text label names the topics of a review text."""

    key_fields = ("text",)
    needed_fields = ("labels",)

    type: Literal["text_label"] = "text_label"
    text: Text
    labels: list[Name] | None = None


class Preference(Event):
    """A preference is what a user says they like."""

    key_fields = ("user_id",)

    type: Literal["preference"] = "preference"
    user_id: Id
    interests: Interests | None = None
    """Values of services' attributes: a list, or by attribute a value, a list or weights."""
    cp_net: CpNet | None = None
    """Statements of preference. Attributes that are written first matter more."""
    ranking: Annotated[list[Id | list[Id]], Field(max_length=MAX_VALUES)] | None = None
    """Services, best first. Those in an inner list tie."""

    @field_validator("ranking")
    @classmethod
    def _has_no_repeat(cls, ranking: list[str | list[str]]) -> list[str | list[str]]:
        ranks = ([entry] if isinstance(entry, str) else entry for entry in ranking)
        named = Counter(service for tied in ranks for service in tied)
        if twice := [service for service, count in named.items() if count > 1]:
            raise ValueError(f"{twice[0]!r} is ranked twice")
        return ranking


class Moderation(Event):
    """An operator rules on one rating or, without `service_id`, on a user in every category."""

    key_fields = ("user_id", "service_id")
    needed_fields = ("status",)

    type: Literal["moderation"] = "moderation"
    user_id: Id
    service_id: Id | None = None
    status: Literal["blocked", "trusted"] | None = None
    reason: Text | None = None

    @property
    def concerns_every_category(self) -> bool:
        return self.service_id is None


class RemoveService(Event):
    """This event hides a service until it is retracted."""

    key_fields = ("service_id",)

    type: Literal["remove_service"] = "remove_service"
    service_id: Id


def user_hash(user_id: str) -> str:
    return hashlib.sha256(user_id.encode()).hexdigest()


class EraseUser(Event):
    """This event drops a user's events in every category, for good."""

    key_fields = ("user_id", "user_hash")

    type: Literal["erase_user"] = "erase_user"
    user_id: Id | None = None
    user_hash: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None = None
    """In place of `user_id`: the SHA-256 of its UTF-8, in hexadecimal."""

    @model_validator(mode="after")
    def _is_permanent(self) -> Self:
        if self.retracted:
            raise ValueError("erase_user is permanent and cannot be retracted")
        if (self.user_id is None) == (self.user_hash is None):
            raise ValueError("erase_user needs user_id, or user_hash in its place")
        return self

    @property
    def concerns_every_category(self) -> bool:
        return True


CatalogEvent = Annotated[
    Service | Label | TextLabel | Preference | Moderation | RemoveService | EraseUser,
    Field(discriminator="type"),
]
