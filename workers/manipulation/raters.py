"""Work out each rater's credibility from their history, and whether they are in a ring.

Whatever makes one rating count less makes the others count more, and an attacker can be one of the
others. So credibility has a budget. A trait that is rare in the category, such as having no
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
# A buyer keeps at least this weight, even without a history.
_LEAST_BUYER = 0.9
# An established rater keeps at least this share of their weight without a purchase.
_LEAST_ESTABLISHED = 0.5
# An established rater has this many ratings over this many days, or a tenth of a young category's.
_ESTABLISHED_RATINGS = 3
_ESTABLISHED_DAYS = 14
_ESTABLISHED_SHARE = 0.1


@dataclass(frozen=True)
class Raters:
    """These arrays describe each rater. Their last entry is for an unseen user, with no history.

    Rulings play no part here, so that a ruling on some ratings never makes others suspect.
    """

    band: Ints
    """The rater's cohort by length of history."""
    ring: Floats
    """How surely the rater is in a ring, for each side: complaint and praise."""
    credibility: Floats
    """What the rater's ratings count for, from 0 to 1, by the length of their history."""
    first_day: Ints
    last_day: Ints
    """The day of their last rating. It is before `first_day` if they have too few ratings."""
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
            credibility=1 - min(_MOST_MARKDOWN, _BUDGET / typical) * thinness,
            first_day=first_day,
            last_day=last_day,
            least_days=min(_ESTABLISHED_DAYS, int(_ESTABLISHED_SHARE * age)),
            unverified_weight=1 - markdown if ratings.verified.any() else 1.0,
        )

    def weight(self, ratings: Ratings) -> Floats:
        """What each rating counts for by its rater's credibility."""
        weight: Floats = self.credibility[ratings.user]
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
    first = np.full(len(history), 1 << 30, np.int32)
    last = np.zeros(len(history), np.int32)
    for i in range(len(user)):
        if history[user[i]] >= _ESTABLISHED_RATINGS:
            first[user[i]] = min(first[user[i]], day[i])
            last[user[i]] = max(last[user[i]], day[i])
    return first, last
