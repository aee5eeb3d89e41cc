"""What a category knows of each rater: their history, their standing, and any ring.

Whatever makes one rating count less makes the others count more, and an attacker can be one of the
others. So standing works within a budget. A trait that is rare in the category, such as having no
history on MovieLens, is marked down hard. One that is common, as on a marketplace where most raters
rate once, is marked down only as far as the budget allows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel
from workers.manipulation.cohorts import band_of
from workers.manipulation.rings import find_rings
from workers.ratings import TRUSTED, Ratings

# The share of a typical service's weight that each trait may take away.
_BUDGET = 0.04
_MOST_MARKDOWN = 0.9
# What a buyer keeps without a history, and an established rater without a purchase.
_LEAST_BUYER, _LEAST_ESTABLISHED = 0.9, 0.5
# An established rater has this many ratings over this many days, or a tenth of a young category's.
_ESTABLISHED_RATINGS, _ESTABLISHED_DAYS, _ESTABLISHED_SHARE = 3, 14, 0.1


@dataclass(frozen=True)
class Raters:
    """The arrays have one entry a user, and a last one for a user not seen, who has no history.

    Rulings play no part here, so that a ruling on some ratings never makes others suspect.
    """

    band: Ints
    ring: Floats
    """How surely they are in one, by side."""
    standing: Floats
    first_day: Ints
    last_day: Ints
    """Both of their ratings. The first is after the last where they have too few."""
    least_days: int
    unverified_weight: float

    @classmethod
    def fit(cls, ratings: Ratings, level: Ints) -> Self:
        history = np.bincount(ratings.user, minlength=ratings.users + 1)
        thinness = 1 / np.maximum(history, 1)
        typical = np.mean(ratings.sum_by_service(thinness[ratings.user]) / ratings.counts)
        unverified = float(np.mean(ratings.sum_by_service(~ratings.verified) / ratings.counts))
        markdown = min(_MOST_MARKDOWN, _BUDGET / max(unverified, _BUDGET))
        first_day, last_day = _spans(ratings.user, ratings.day, history)
        dated = ratings.day[ratings.day > 0]
        age = int(np.ptp(dated)) if len(dated) else 0
        return cls(
            band=band_of(history),
            ring=find_rings(ratings, level, history),
            standing=1 - min(_MOST_MARKDOWN, _BUDGET / typical) * thinness,
            first_day=first_day,
            last_day=last_day,
            least_days=min(_ESTABLISHED_DAYS, int(_ESTABLISHED_SHARE * age)),
            unverified_weight=1 - markdown if ratings.verified.any() else 1.0,
        )

    def weight(self, ratings: Ratings) -> Floats:
        """What each rating counts for by its rater's standing."""
        weight: Floats = self.standing[ratings.user]
        has_dealt = ratings.verified | ratings.bad_order
        np.maximum(weight, _LEAST_BUYER, out=weight, where=has_dealt)
        if self.unverified_weight < 1:
            rows = np.flatnonzero(~has_dealt)
            least = _LEAST_ESTABLISHED * self.is_established(ratings.user[rows], ratings.day[rows])
            weight[rows] *= np.maximum(self.unverified_weight, least)
        weight[ratings.ruling == TRUSTED] = 1
        return weight

    def is_established(self, user: Ints, day: Ints) -> Flags:
        """Whether these users had a history of some length when they rated on these days."""
        first, last = self.first_day[user], self.last_day[user]
        span = np.maximum(last, day) - np.minimum(first, day)
        established: Flags = (first <= last) & ((span >= self.least_days) | (first == 0))
        return established


@kernel
def _spans(user: Ints, day: Ints, history: Ints) -> tuple[Ints, Ints]:
    first, last = np.full(len(history), 1 << 30, np.int32), np.zeros(len(history), np.int32)
    for i in range(len(user)):
        if history[user[i]] >= _ESTABLISHED_RATINGS:
            first[user[i]] = min(first[user[i]], day[i])
            last[user[i]] = max(last[user[i]], day[i])
    return first, last
