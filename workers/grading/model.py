"""Define the interface, the results and the constants that all grading methods share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from workers.arrays import Flags, Floats, Ints
from workers.manipulation.weights import Weights
from workers.ratings import Ratings

GRADES = 5
TYPICAL_GRADE = 3
# The 90% interval of a normal estimate.
INTERVAL_SDS = 1.645
# With fewer ratings' worth of evidence than this, one more rating often changes the grade.
ENOUGH_RATINGS = 5
# Scores and borders are published to this many places, far finer than any interval.
DECIMALS = 4


class TooLargeError(ValueError):
    """The category is past a method's stated size."""


@dataclass(frozen=True)
class Account:
    """These arrays explain how each service's grade came about, and what would raise it."""

    steps: dict[str, Floats]
    """What each adjustment adds on the way from the plain average to the score."""
    tier: Ints
    """The grade before any cap."""
    contested_score: Floats
    """The score if the contested complaints are true."""
    top_marks_needed: Floats
    """About how many more ratings at the top of the scale would raise the grade, or NaN."""


@dataclass(frozen=True)
class Scores:
    """These arrays hold a method's grade, score and interval for each service."""

    grade: Ints
    score: Floats
    low: Floats
    high: Floats
    discounted: Ints
    provisional: Flags
    contested: Flags
    capped: Flags
    """Whether being contested holds the grade below the score's tier."""
    next_grade_at: Floats
    """The score at which the grade would rise, other things equal. NaN where there is none."""
    borders: Floats | None = None
    """The four scores at which the grades change. This and the rest come only from `consensus`."""
    weighed: Weights | None = None
    account: Callable[[], Account] | None = None
    running: Callable[[Ints], Floats] | None = None
    """Gives each service's score from only its ratings before the given rows."""

    def suspect(self, ratings: Ratings) -> Flags:
        """The ratings that count as discounted."""
        return self.weighed.suspect if self.weighed else ~ratings.allowed


class Model(Protocol):
    """A model holds the parameters that a refresh fitted to a category, and scores its services."""

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        """Score any of the category's services from all their ratings.

        `slots` has each service's number in the ratings that were fitted, and `ratings.user` is
        numbered as it was there. A service or a user not seen then has the number -1.
        """
        ...
