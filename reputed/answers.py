"""Define what the workers answer to a moderator's questions."""

from datetime import date, datetime
from typing import Any, Literal

from reputed.events import Resolution, Verdict
from reputed.results import Finding, Grade, Result


class Page[Item](Result):
    """A page is one part of a list whose members and order are fixed, though its figures change."""

    items: list[Item]
    total: int
    """How many items the whole list has."""
    offset: int
    listing: str
    """Ask with this to get other pages of the same list, with no gap and no repeat."""
    listed_at: datetime
    """When the order was fixed. It changes if a worker has had to make the list again."""
    counts: dict[str, int]
    """Present counts, for the lists that have them."""


class ServiceRow(Result):
    """This row of a list names a service, and gives its present grade."""

    category: str
    service_id: str
    name: str | None = None
    record: Grade | None = None
    """Null if it has lost its grade since the list was made."""


class Weight(Result):
    """This says what a rating counts for, and why."""

    weight: float
    """1 is a full vote. Older ratings also fade, which is not included."""
    discounted: bool
    reason: str
    ruling: Literal["blocked", "trusted"] | None
    """The ruling that applies, whether it is on the rating, its user or its case."""
    rater_ratings: int
    """How many ratings its user has in the category."""


class Entry(Result):
    """An entry is one stored event: a rating, a transaction, or something in the catalog."""

    key: str
    """Tells it from the other entries of a list."""
    type: str
    """`rating`, `transaction`, or the type of the catalog event."""
    category: str | None
    """Null for one that concerns every category."""
    service_id: str | None
    name: str | None
    """The service's name."""
    time: datetime | None
    retracted: bool
    """True if it has been withdrawn, perhaps since the list was made. Then only its key is left."""
    event: dict[str, Any]
    """The event's fields, apart from its times and any `rating_keys`."""
    weight: Weight | None = None
    """Only for a rating that stands, of a service that has not been removed."""
    in_use: bool | None = None
    """Whether a label, a rule or a merge has any effect now."""
    effect: str | None = None
    """What that effect is, or why there is none."""

    def retraction(self) -> dict[str, Any]:
        """Return the event that undoes this one."""
        return self.event | {"retracted": True}


class Case(ServiceRow):
    """A case is an alert, with what has become of it."""

    id: str
    """The alert's id."""
    state: Literal["open", "resolved", "gone"]
    """A case is gone when nobody resolved it, but it is no longer found."""
    kind: Literal["attack", "change"]
    direction: Literal["up", "down"]
    finding: Finding | None = None
    """Only an open case has this."""
    holds_grade: bool = False
    """Whether the service's grade is held down until these complaints are ruled on."""
    stake: float | None = None
    """About how far its ratings move the service's average, on the category's scale."""
    resolution: Entry | None = None


class Outcome(Result):
    """An outcome is the grade that a service has, or would have after some ruling."""

    grade: Grade
    summary: str | None


class Group(Result):
    """These figures describe some of a service's ratings, for comparison with its others."""

    ratings: int
    raters: int
    average: float | None
    verified: int
    """How many have a purchase behind them."""
    by_one_time_raters: int
    """How many are their user's only rating in the category."""
    busiest_day: date | None
    on_busiest_day: int


class Evidence(Result):
    """The evidence on a case sets its ratings beside the others, and tries each verdict."""

    case: Case
    these: Group
    others: Group
    outcomes: dict[Verdict, Outcome]
    rating_keys: list[str] | None
    """These name the case's ratings in a `resolution`. Null if there are too many for one event."""

    def resolution(
        self, verdict: Verdict, reason: str | None = None, by: str | None = None
    ) -> Resolution:
        """Return the event that rules on exactly these ratings."""
        return Resolution(
            alert_id=self.case.id,
            verdict=verdict,
            reason=reason,
            by=by,
            rating_keys=self.rating_keys,
        )


class Appeal(Result):
    """This compares a service's grade with the one that it would have without one rating."""

    now: Outcome
    without: Outcome


class Associate(Result):
    """An associate is an account that rates as the blocked accounts do. It is only a suggestion."""

    user_id: str
    closeness: float
    """The higher, the closer. It compares the entries of one list."""
    ratings: int
    shared: int
    """How many of those agree with a blocked account's rating of the same service."""


class PublicReview(Result):
    """A public review has nothing that identifies its author."""

    score: float
    text: str
    day: date | None
    verified: bool


class PublicReviews(Result):
    """This is what a service's public page may show. It leaves discounted ratings out."""

    grade: int
    provisional: bool
    stars: float | None
    scale: tuple[float, float]
    histogram: list[int]
    """How many ratings are nearest to each of five even steps over the scale, lowest first."""
    reviews: list[PublicReview]
    """The newest ratings that have a text."""


class UserData(Result):
    """This is everything that is held on one user."""

    user_id: str
    entries: list[Entry]
    derived: dict[str, dict[str, Any]]
    """By category, what Redis has: their `recommendations`, `segments` and `members` records."""
