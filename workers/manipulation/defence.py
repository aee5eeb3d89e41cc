"""Each rating's weight: its rater's standing, its age, and what the inquiry finds.

Whatever makes one rating count less makes the others count more, and an attacker can be one of the
others. So standing and age work within a budget. A trait that is rare in the category, such as
having no history on MovieLens, is marked down hard. One that is common, as on a marketplace where
most raters rate once, is marked down only as far as the budget allows. The large discounts come
from the inquiry, which needs evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel
from workers.manipulation.cohorts import UNVERIFIED, Members, Usual, band_of, census
from workers.manipulation.inquiry import Verdicts, inquire
from workers.manipulation.rings import find_rings
from workers.manipulation.shapes import LEVELS, Shapes, fit_shapes
from workers.ratings import TRUSTED, Ratings

# The share of a typical service's weight that each trait may take away.
_BUDGET = 0.04
_MOST_MARKDOWN = 0.9
_MOST_UNVERIFIED_MARKDOWN = 0.5
# Age counts from the service's own newest rating, so silence changes nothing.
_HALF_LIFE_DAYS = 365
_MOST_FADING = 0.15


@dataclass(frozen=True)
class Weighed:
    weight: Floats
    verdicts: Verdicts
    suspect: Flags


@dataclass(frozen=True)
class Defence:
    """The arrays have one entry a user, and a last one for a user not seen, who has no history."""

    band: Ints
    in_ring: Flags
    standing: Floats
    unverified_weight: float
    usual: Usual
    shapes: Callable[[], Shapes]

    @classmethod
    def fit(cls, ratings: Ratings) -> Self:
        history = np.bincount(ratings.user[ratings.allowed], minlength=ratings.users + 1)
        band, level = band_of(history), ratings.levels(LEVELS)
        in_ring = np.append(find_rings(ratings, level), False)
        levels, usual = census(ratings, _members(ratings, level, band, in_ring))

        thinness = 1 / np.maximum(history, 1)
        typical = np.mean(ratings.sum_by_service(thinness[ratings.user]) / ratings.counts)
        standing = 1 - min(_MOST_MARKDOWN, _BUDGET / typical) * thinness
        markdown = min(_MOST_UNVERIFIED_MARKDOWN, _BUDGET / usual.share[UNVERIFIED])
        unverified_weight = 1 - markdown if ratings.verified.any() else 1.0
        return cls(band, in_ring, standing, unverified_weight, usual, fit_shapes(levels))

    def weigh(self, ratings: Ratings) -> Weighed:
        members = _members(ratings, ratings.levels(LEVELS), self.band, self.in_ring)
        verdicts = inquire(ratings.starts, members, self.usual, self.shapes())
        weight = self.standing[ratings.user]
        _combine(weight, ratings.starts, members, verdicts, self.unverified_weight)
        return Weighed(weight, verdicts, (verdicts.finding >= 0) | ~ratings.allowed)


def _members(ratings: Ratings, level: Ints, band: Ints, in_ring: Flags) -> Members:
    user = ratings.user
    return Members(level, ratings.day, band[user], ratings.verified, in_ring[user], ratings.ruling)


@kernel
def _combine(
    weight: Floats, starts: Ints, members: Members, verdicts: Verdicts, unverified_weight: float
) -> None:
    """Turn each rating's standing, in `weight`, into its weight."""
    for service in range(len(starts) - 1):
        newest, day, fading = members.day[starts[service + 1] - 1], -1, 1.0
        for i in range(starts[service], starts[service + 1]):
            if members.day[i] != day:
                day = members.day[i]
                fading = 1 - _MOST_FADING * (1 - 0.5 ** ((newest - day) / _HALF_LIFE_DAYS))
            if members.ruling[i] == TRUSTED:
                weight[i] = 1
            elif not members.verified[i]:
                weight[i] *= unverified_weight
            weight[i] *= fading * verdicts.honest[i] * verdicts.current[i]
