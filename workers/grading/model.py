"""What every grading method has in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from workers.arrays import Flags, Floats, Ints
from workers.manipulation.defence import Weighed
from workers.ratings import Ratings

GRADES = 5
TYPICAL_GRADE = 3
# The 90% interval of a normal estimate.
INTERVAL_SDS = 1.645
# With fewer ratings' worth of evidence than this, one more rating often changes the grade.
ENOUGH_RATINGS = 5


class TooLargeError(ValueError):
    """The category is past a method's stated size."""


@dataclass(frozen=True)
class Scores:
    """One entry a service."""

    grade: Ints
    score: Floats
    low: Floats
    high: Floats
    discounted: Ints
    provisional: Flags
    next_grade_at: Floats
    """The score at which the grade would rise, other things equal. NaN where there is none."""
    weighed: Weighed | None = None
    running: Callable[[Ints], Floats] | None = None
    """Both from methods that weigh the ratings: this gives the scores up to some rows."""

    def suspect(self, ratings: Ratings) -> Flags:
        """The ratings that count as discounted."""
        return self.weighed.suspect if self.weighed else ~ratings.allowed


class Model(Protocol):
    """A category's parameters, as fitted by a refresh."""

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        """Score any of the category's services from all their ratings.

        `slots` has each service's number in the ratings that were fitted, and `ratings.user` is
        numbered as it was there. A service or a user not seen then has the number -1.
        """
        ...
