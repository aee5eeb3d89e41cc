"""Define the questions that only the workers can answer, since Redis does not hold the events."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from reputed.answers import Case, Entry, ServiceRow
from reputed.events import DEFAULT_CATEGORY, Id, Instant

# Even with the longest texts, a page stays under what Redis will pass to one subscriber.
MAX_COUNT = 100
MAX_ASSOCIATES = 1_000
RulingType = Literal[
    "moderation", "resolution", "label", "text_label", "rule", "merge_service", "remove_service"
]


class Question(BaseModel):
    """A question goes to the worker that has its category or, with none, to every worker."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    category: Id | None = None


class ListQuestion[Item](Question):
    """This question asks for one page of a list."""

    item: ClassVar[type[BaseModel]]

    count: int = Field(50, ge=1, le=MAX_COUNT)
    offset: int = Field(0, ge=0, le=10**9)
    listing: Annotated[str, Field(max_length=64)] | None = None
    """An earlier page's `listing`, to stay in the same list."""

    @property
    def is_descending(self) -> bool:
        return True


class Services(ListQuestion[ServiceRow]):
    """List the services that have a grade, whether they are rated or not."""

    item = ServiceRow

    text: str = Field("", max_length=256)
    """Words that the id or the name must have, in any letter case and with any accents."""
    grade: int | None = Field(None, ge=1, le=5)
    sort: Literal["best", "name", "grade", "score", "ratings", "discounted"] = "best"
    """`best` is the order of the top list or, with a `text`, the closest match first."""
    reverse: bool = False
    """Without it, names rise and figures fall."""

    @property
    def is_descending(self) -> bool:
        return (self.sort == "name") == self.reverse


class Cases(ListQuestion[Case]):
    """List the open cases with the gravest first, or the resolved ones with the latest first."""

    item = Case

    state: Literal["open", "resolved"] = "open"
    kind: Literal["attack", "change"] | None = None
    direction: Literal["up", "down"] | None = None
    service: Id | None = None


class Ratings(ListQuestion[Entry]):
    """List a service's ratings, the newest first."""

    item = Entry

    category: Id = DEFAULT_CATEGORY
    service: Id
    only: Literal["discounted", "with_text"] | None = None
    case: Id | None = None
    """Only the ratings of the case with this id."""


class Account(ListQuestion[Entry]):
    """List a user's ratings, transactions and preferences, and the rulings on them."""

    item = Entry

    user: Id


class Rulings(ListQuestion[Entry]):
    """List what moderators and operators have sent and not undone, the latest first."""

    item = Entry

    type: list[RulingType] = []
    """By default, all types."""
    service: Id | None = None
    user: Id | None = None
    by: Id | None = None


class Behind(ListQuestion[Entry]):
    """List the ratings, orders and rulings behind a change of grade, the latest first."""

    item = Entry

    category: Id = DEFAULT_CATEGORY
    service: Id
    since: Instant | None = None
    """This and `until` are those of the change."""
    until: Instant


class EvidenceOn(Question):
    """Ask for the evidence on a case, and what each verdict would do."""

    case: Id


class Without(Question):
    """Ask for a service's grade if one rating were blocked."""

    category: Id = DEFAULT_CATEGORY
    service: Id
    user: Id | None = None
    """Without a `rating_id`, all of this user's ratings of the service count, as in a ruling."""
    rating_id: Id | None = None

    @model_validator(mode="after")
    def _names_a_rating(self) -> Self:
        if self.user is None and self.rating_id is None:
            raise ValueError("name the rating by its user or its rating_id")
        return self


class Associates(Question):
    """Ask which accounts act with the blocked ones."""

    user: list[Id] = Field([], max_length=MAX_ASSOCIATES)
    """Start from these accounts instead."""
    count: int = Field(200, ge=1, le=MAX_ASSOCIATES)


class LatestReviews(Question):
    """Ask for what a service's public page may show."""

    category: Id = DEFAULT_CATEGORY
    service: Id
    count: int = Field(10, ge=1, le=MAX_COUNT)


KINDS: dict[str, type[Question]] = {
    kind.__name__: kind
    for kind in (
        Services,
        Cases,
        Ratings,
        Account,
        Rulings,
        Behind,
        EvidenceOn,
        Without,
        Associates,
        LatestReviews,
    )
}
