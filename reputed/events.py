"""These models are the one definition of the events that a marketplace sends.

The JSON Schemas, the columnar decoder and the stored columns are all derived from them.
"""

import hashlib
from collections import Counter
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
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
MAX_RULE_DAYS = 3_660
MAX_RATING_KEYS = 30_000
CONTESTED, DEFECTS = "contested", "defects"
"""These caps are built in, so no rule may have their names."""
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
GradeNumber = Annotated[int, Field(ge=1, le=5), BeforeValidator(_whole)]
Verdict = Literal["attack", "genuine", "dismissed"]
RatingKey = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
# It is part of a key, so false must be the same as absent.
Switch = Annotated[bool, AfterValidator(lambda is_on: is_on or None)]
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
    if "rating_id" in schema["properties"]:
        schema["anyOf"] = [{"required": ["rating_id"]}, {"required": list(model.without_id)}]
    if model.needed_fields:
        schema["if"] = {"properties": {"retracted": {"const": True}}, "required": ["retracted"]}
        schema["else"] = {"required": list(model.needed_fields)}
    if "above" in schema["properties"]:
        schema["else"]["oneOf"] = [{"required": ["above"]}, {"required": ["below"]}]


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
    without_id: ClassVar[tuple[str, ...]] = ()
    """The fields that are required unless the event has a `rating_id`."""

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
        key = () if getattr(self, "rating_id", None) else self.without_id
        for names in (key, () if self.retracted else self.needed_fields):
            if missing := [name for name in names if getattr(self, name) is None]:
                raise ValueError("; ".join(f"{name}: Field required" for name in missing))
        return self

    @property
    def concerns_every_category(self) -> bool:
        return False


class Rating(Event):
    """A rating is one user's score for one service."""

    key_fields = without_id = ("user_id", "service_id")
    needed_fields = ("service_id", "score")

    user_id: Id | None = None
    """A rating that has a `rating_id` and no user is a guest's."""
    service_id: Id | None = None
    score: float | None = None
    """On the category's scale, 1 to 5 unless set otherwise."""
    verified: bool | None = None
    """Whether a purchase stands behind it."""
    aspects: Measures | None = None
    """Scores for parts of the service, by name."""
    text: Text | None = None
    rating_id: Id | None = None
    """With it, this alone is the key, so a user may have several ratings of a service."""
    transaction_id: Id | None = None
    """The order that it rates. A guest's rating counts as that order's buyer's."""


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
    fault: Literal["seller", "buyer", "platform"] | None = None
    """Who caused a bad outcome. Unknown counts as the seller's."""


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
    grade: GradeNumber | None = None
    by: Id | None = None
    """Who gave it."""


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
    """An operator rules on a user in every category, on their ratings of a service, or on one."""

    key_fields = ("user_id", "service_id", "rating_id")
    without_id = ("user_id",)
    needed_fields = ("status",)

    type: Literal["moderation"] = "moderation"
    user_id: Id | None = None
    service_id: Id | None = None
    rating_id: Id | None = None
    """With it, the ruling is on this rating alone, and the other two ids are ignored."""
    status: Literal["blocked", "trusted"] | None = None
    reason: Text | None = None
    by: Id | None = None
    """Who ruled."""

    @model_validator(mode="before")
    @classmethod
    def _has_one_key(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("rating_id") is not None:
            return fields | {"user_id": None, "service_id": None}
        return fields

    @property
    def concerns_every_category(self) -> bool:
        return self.service_id is None and self.rating_id is None


class Resolution(Event):
    """A moderator closes an alert, and rules on all of its ratings at once."""

    key_fields = ("alert_id",)
    needed_fields = ("verdict",)

    type: Literal["resolution"] = "resolution"
    alert_id: Id
    verdict: Verdict | None = None
    """`attack` blocks the ratings, `genuine` trusts them, and `dismissed` leaves them alone."""
    reason: Text | None = None
    by: Id | None = None
    """Who ruled."""
    rating_keys: Annotated[list[RatingKey], Field(max_length=MAX_RATING_KEYS)] | None = None
    """The ratings ruled on, from the case's evidence. By default, the finding's up to `time`."""

    @property
    def concerns_every_category(self) -> bool:
        """The alert's id says which category it is of, but only to the worker that has it."""
        return True


class RemoveService(Event):
    """This event hides a service until it is retracted."""

    key_fields = ("service_id",)

    type: Literal["remove_service"] = "remove_service"
    service_id: Id


class MergeService(Event):
    """This event makes a service's ratings and orders count for another, until it is retracted."""

    key_fields = ("service_id",)
    needed_fields = ("into",)

    type: Literal["merge_service"] = "merge_service"
    service_id: Id
    into: Id | None = None

    @model_validator(mode="after")
    def _joins_two(self) -> Self:
        if self.into == self.service_id:
            raise ValueError("a service cannot be merged into itself, which would be a cycle")
        return self


class Rule(Event):
    """A rule caps the grade of every service whose measure is beyond a limit."""

    key_fields = ("name", "preview", "all_categories")
    needed_fields = ("measure", "at_most")

    type: Literal["rule"] = "rule"
    name: Name
    measure: Annotated[str, Field(min_length=1, max_length=2 * MAX_ID_LENGTH)] | None = None
    """Such as `refunded_rate`, `metrics.late` or `stars`."""
    above: float | None = None
    """A service breaks the rule when its measure is above this. Give this or `below`."""
    below: float | None = None
    days: Annotated[int, Field(ge=1, le=MAX_RULE_DAYS), BeforeValidator(_whole)] | None = None
    """Only the orders or ratings of so many last days count. By default all do."""
    least: Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_whole)] | None = None
    """A service is judged once its measure rests on so many orders or ratings. By default 5."""
    at_most: GradeNumber | None = None
    """The best grade for a service that breaks the rule."""
    preview: Switch | None = None
    """True caps nothing, and only lists the services that would break it."""
    all_categories: Switch | None = None
    """True applies it in every category, whatever its own."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if self.name in (CONTESTED, DEFECTS):
            raise ValueError(f"name: {self.name!r} is taken by a built-in cap")
        if self.retracted:
            return self
        if (self.above is None) == (self.below is None):
            raise ValueError("a rule needs either above or below")
        if self.days and (self.measure == "score" or str(self.measure).startswith("reviews.")):
            raise ValueError(f"days: {self.measure} is not kept by day; stars is")
        return self

    @property
    def concerns_every_category(self) -> bool:
        return bool(self.all_categories)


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
    Service
    | Label
    | TextLabel
    | Preference
    | Moderation
    | Resolution
    | RemoveService
    | MergeService
    | Rule
    | EraseUser,
    Field(discriminator="type"),
]
