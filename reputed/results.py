"""Define the records that reputed publishes in Redis and on its output topics."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from reputed.events import Rule


class Result(BaseModel):
    """Every published record is immutable, and its docstrings become its JSON Schema's text."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Grade(Result):
    """A grade sums up a service's reputation. It is the service's record in the `grades` hash."""

    grade: int = Field(ge=1, le=5)
    """A tier within the category: 3 is typical and 5 is best. These are not stars."""
    score: float | None
    """The service's score on the category's scale. Null with no ratings."""
    low: float | None
    """The lower end of the score's 90% interval. Rank by this."""
    high: float | None
    ratings: int
    """How many current ratings the service has."""
    discounted: int
    """How many of them are held suspect."""
    provisional: bool
    """True while there is too little evidence."""
    source: str
    """What set the grade: a grading method, `profile`, or `prior` when nothing could."""
    as_of: datetime | None
    """The time of its newest rating or transaction. Null when none has a known time."""
    stars: float | None = None
    """The plain average of the ratings that are not discounted. Null when there are none."""
    contested: bool = False
    """True while complaints are held in doubt that no moderator has ruled on."""
    capped_by: str | None = None
    """What holds the grade below its score's tier: `contested`, `defects` or a rule."""
    at_most: int | None = None
    """The cap that its bad orders or a rule set, even if the grade is no higher without it."""


class Overall(Result):
    """This record sums up a service that may have grades in several categories."""

    grade: int = Field(ge=1, le=5)
    """The average of its grades, each weighted by its believed ratings."""
    provisional: bool
    """True unless most of its believed ratings are in categories where its grade is firm."""
    ratings: int
    discounted: int
    capped_in: str | None
    """The category whose cap holds this grade down. It is at most one above any `at_most`."""
    summary: str
    """How the grade came about, in words to read to its owner."""
    categories: dict[str, Grade]
    """Its record in each category, those with the most ratings first."""


class Finding(Result):
    """A finding reports an attack on a service, or a real change in it."""

    kind: Literal["attack", "change"]
    direction: Literal["up", "down"]
    reason: str
    ratings: int
    """How many were discounted, or have come since the change. Where the doubt is too slight to
    discount any, how many lost some weight."""
    first_day: date | None
    """The day of the first of those ratings. Null when none has a known time."""
    last_day: date | None


class DiscountedRating(Result):
    """This rating counts for less than a full vote, because it is suspect or blocked."""

    user_id: str
    score: float
    day: date | None
    weight: float
    """What it still counts for, where 1 is a full vote."""
    reason: str


class Driver(Result):
    """A driver is a measure that sets a service apart from others in the profile model."""

    measure: str
    value: float
    usual: float
    """The category's median."""
    effect: float
    """About how many grades it adds."""


class Profile(Result):
    """A profile gives a service's measures, and the grade that a model predicts from them."""

    grade: int | None
    """The profile model's grade. Null when no model has a say in this service's grade."""
    say: float = 0
    """How far the grade follows the model rather than the ratings, from 0 to 1."""
    consensus_grade: int | None
    learned_from: Literal["labels", "consensus"] | None
    measures: dict[str, float]
    drivers: list[Driver]


class Contradiction(Result):
    """This review's text says the opposite of its score."""

    user_id: str
    score: float
    text: str
    """The first 200 characters of the text."""


class Reviews(Result):
    """This record sums up the sentiment and the topics of a service's review texts."""

    texts: int
    """How many texts were read."""
    shares: dict[str, float]
    """The share of those texts that has each label. Sentiment is the label `negative`."""
    borrowed: list[str]
    """The labels that were learned with another category's help, and so feed no grade."""
    contradictions: int
    """How many texts contradict their stars."""
    contradicting: list[Contradiction]
    """The newest five of those."""


class Steps(Result):
    """The steps are the adjustments that add up to the gap from the plain average to the score."""

    repeat_raters: float = 0
    """A user with several ratings counts once, with their average."""
    thin_evidence: float
    """The fewer the ratings, the nearer the score stays to the category's usual one."""
    harshness: float
    """Raters who score everything low, or high, are partly allowed for."""
    age: float
    """Later ratings count more than earlier ones."""
    unproven_raters: float
    """Raters with no history, or no verified purchase, count less."""
    doubt: float
    """Suspect ratings count less, and blocked ones not at all."""


class Cap(Result):
    """A cap is a limit on a service's grade, set by its bad orders or by a rule that it breaks."""

    by: str
    """`defects`, or the rule's name."""
    at_most: int
    measure: str
    value: float
    limit: float
    count: int
    """How many orders or ratings the value rests on."""
    days: int | None
    """How many last days they are from. Null means all."""
    reason: str
    """The figures and what would lift the cap, in words to read to the service's owner."""
    usual: float | None = None
    """For `defects`, the rate that is expected from the category's other services."""
    orders_to_lift: int | None = None
    """How many more good orders, from different buyers, would lift it. Null if none can tell."""


class Explanation(Result):
    """An explanation says why a service has its grade. It is kept in the `explanations` hash."""

    summary: str | None = None
    """Why it has its grade and what would raise it, in words to read to its owner."""
    average: float | None
    """The plain average of all its ratings."""
    steps: Steps | None = None
    """This, `borders` and `tier` are null with no ratings, or a method other than `consensus`."""
    borders: list[float] | None = None
    """The four scores at which the category's grades change. A score on one has the higher."""
    tier: int | None = None
    """The grade that its score earns, before any cap."""
    contested_score: float | None = None
    """The score if its contested complaints are true. Null unless it is contested."""
    ratings_to_next_grade: int | None = None
    """About how many more ratings with the top score would raise the grade."""
    to_next_grade: float | None
    """How far the score must rise for a better grade. Null when no score would give one."""
    distribution: list[int]
    """How many ratings are nearest to each of five even steps over the scale, lowest first."""
    discounted_distribution: list[int]
    findings: list[Finding]
    discounted_ratings: list[DiscountedRating]
    """The newest twenty discounted ratings."""
    profile: Profile | None = None
    reviews: Reviews | None = None
    caps: list[Cap] = []
    """The lowest first. One is listed even if the grade is no higher without it."""


class Alike(Result):
    """This entry of a service's list in the `alike` hash names another that users rate alike."""

    service_id: str
    votes: int
    """How many users gave both services the same score."""


class Trend(Result):
    """A trend gives a service's average and score on up to twelve days, in the `trends` hash."""

    days: list[date]
    averages: list[float]
    scores: list[float | None]
    """From the ratings up to that day, weighed with what is known now. Only under `consensus`."""


class Category(Result):
    """This record sums up a category as of its last refresh."""

    category: str
    scale: tuple[float, float]
    heartbeat: float
    """When a worker last confirmed that its results are current, in epoch seconds."""
    ratings: int = 0
    discounted: int = 0
    grades: list[int] = [0] * 5
    """How many services have each grade, from 1 to 5."""
    borders: list[float] | None = None
    """The four scores at which the grades change. Only under `consensus`."""


class Breach(Result):
    """A breach names a service that breaks a rule."""

    service_id: str
    value: float
    count: int
    """How many orders or ratings the value rests on."""
    grade: int
    """Its grade without this rule."""


class RuleStatus(Result):
    """This record says what a rule does in a category or, if it is a preview, would do."""

    rule: Rule
    judged: int = 0
    """How many services have enough orders or ratings to be judged."""
    broken_by: int = 0
    lowered: int = 0
    """How many of those that break it have a higher grade without it."""
    services: list[Breach] = []
    """Up to 1,000 of them. Those that it lowers come first, and then the furthest beyond it."""
    problem: str | None = None
    """Why it can cap nothing, such as a measure that no service has."""


class Trial(Result):
    """A trial compares a profile model with the ratings, on services that it did not learn from."""

    services: Literal["firm", "provisional", "unrated"]
    """The services in whose grades this trial gives the model a say."""
    learned_from: Literal["labels", "consensus"]
    examples: int
    error: float
    """The model's mean error, in grades."""
    rival_error: float
    """The mean error of the grades that they would have without it."""
    say: float
    """How far their grades follow the model, from 0 to 1."""


class ProfileStatus(Result):
    """This record says whether a category's profile model is in use, and how well it does."""

    in_use: bool = False
    labels: int = 0
    trials: list[Trial] = []
    needs: str = "It needs transactions or labels."
    """What would give it a say, or more of one."""


class CategoryStatus(Result):
    """This record shows an operator what shapes a category's grades besides its ratings."""

    category: str
    usual_defect_rate: float | None = None
    """The share of buyers who had bad orders in the last 90 days. Null with no orders."""
    capped: dict[str, int] = {}
    """How many services have each `capped_by`."""
    rules: list[RuleStatus] = []
    profile: ProfileStatus = ProfileStatus()
    problems: list[str] = []
    """The rules and merges that have no effect, and why."""


class Recommendation(Result):
    """A recommendation is one entry of a list in the `recommendations` or `fallbacks` hash."""

    service_id: str
    score: float
    """How strongly it is recommended, from 0 to 1. It compares entries of one list."""
    reason: str
    predicted: float | None = None
    """The score that the user would give it, on the category's scale. Not in a fallback list."""


class Majority(Result):
    """A majority says that more members prefer the winner to the loser than the reverse."""

    winner: str
    loser: str
    votes_for: int
    votes_against: int


class Choice(Result):
    """A choice puts the candidates in one order for a group, and shows the votes behind it."""

    rule: str
    order: list[str]
    """The candidates, best first."""
    tallies: list[list[int]]
    """`tallies[i][j]` members prefer `order[i]` to `order[j]`."""
    yielded: list[Majority]
    """The majorities that the order goes against, strongest first."""
    respected: float
    """The share of all majorities that it keeps to."""
    members: dict[str, Literal["ranking", "cp_net", "scores", "learned"]]
    """What each member's own order chiefly came from."""


class GradeChange(Result):
    """A service's grade changed. This is sent on `grade-changes` and kept in `history`."""

    id: str
    """The same for every repeat of this change."""
    category: str
    service_id: str
    previous: int
    grade: int
    score: float | None
    cause: Literal["ratings", "borders", "moderation", "settings"]
    time: datetime
    """When it was published."""
    reason: str | None = None
    """The ratings, orders, ruling or border behind it, in words. It names no user."""
    since: datetime | None = None
    """The events behind it were sent after this, when the service got its previous grade."""
    until: datetime | None = None
    """None of them was sent after this."""


class Alert(Finding):
    """An alert announces a finding about a service on the `alerts` topic."""

    id: str
    """The same for every repeat, also after a replay."""
    category: str
    service_id: str
    score: float | None
    average: float


class DeadLetter(Result):
    """A dead letter holds a message that was refused, and the reason."""

    id: str
    """The same for every repeat of this letter."""
    reason: str
    topic: str
    partition: int
    offset: int
    timestamp: int = 0
    """The time that its producer gave the original record, in epoch milliseconds."""
    appended: int | None = None
    """When Kafka took that record, in epoch milliseconds."""
    size: int
    """The length of the original value in bytes."""
    value_base64: str | None
    """The original value, up to its first 512 KiB. Null for a null value."""
    preview: str | None
    """The start of the value as text, for people."""


class WorkerStatus(Result):
    """A worker reports its progress and its problems in this entry of the `workers` hash."""

    host: str
    started: float
    """When the worker started, in epoch seconds."""
    heartbeat: float
    """When it last reported, in epoch seconds."""
    state: str
    """Identifies the directory or the bucket of its checkpoints."""
    settings: str
    """A fingerprint of all that its results depend on."""
    homes: int
    """How many partitions the categories are shared among."""
    partitions: list[int] = []
    lag: int = 0
    """How many events are waiting for it."""
    events: int = 0
    """How many events it has taken since it started."""
    dead_letters: int = 0
    """How many messages it has refused since it started."""
    outdated: int = 0
    """How many events have lost to a stored version since it started."""
    recent_dead_letters: int = 0
    """How many messages it refused in the last five minutes."""
    recent_events: int = 0
    """How many events it took in the last five minutes."""
    last_refusal: str | None = None
    """The reason for the last of those dead letters, without what it quotes."""
    checkpoint_age: float = 0
    """Seconds since the checkpoint of the stalest partition that has changed."""
    memory: int = 0
    """The memory that it uses, in bytes."""
    problems: list[str] = ["starting"]
