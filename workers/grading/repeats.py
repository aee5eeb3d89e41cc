"""Let each rater count once for a service, however often they have rated it.

Every method sees one rating for each user and service. It has the average of the user's scores,
and the day of the latest. Blocked ratings are left out of it, unless all are blocked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, group_starts, kernel
from workers.ratings import Ratings


@dataclass(frozen=True)
class Repeats:
    """This links a category's ratings as they were given to those that the methods see."""

    given: Ratings
    combined: Ratings
    latest: Ints
    """For each combined rating, the row of the given one that dates it."""
    place: Ints
    """For each given rating, the row of the combined one."""

    @classmethod
    def find(cls, given: Ratings, raters: Ints, order: Sequence[Floats]) -> Self | None:
        """Return None if nobody has rated a service twice.

        `raters` tells users apart, even those whom `given` does not know. Of a user's ratings,
        the latest has the greatest values in the columns of `order`, compared from first to last.
        """
        first = _first_of_rater(given.starts, raters, int(raters.max(initial=0)) + 1)
        rows = np.flatnonzero(np.bincount(first, minlength=len(first))[first] > 1)
        if not len(rows):
            return None
        keys = [first, given.allowed, *order]
        rows = rows[np.lexsort([key[rows] for key in reversed(keys)])]
        _, starts, group = np.unique(first[rows], return_index=True, return_inverse=True)
        last = rows[np.append(starts[1:], len(rows)) - 1]
        counts = given.allowed[rows] == given.allowed[last][group]
        size = np.bincount(group, counts)

        score = given.score.copy()
        score[last] = np.bincount(group, given.score[rows] * counts) / size
        verified = given.verified.copy()
        verified[last] = np.bincount(group, given.verified[rows] & counts) > 0
        ruling = given.ruling.copy()
        # It is trusted or blocked only if all that make it up are.
        ruling[last] = np.trunc(np.bincount(group, given.ruling[rows] * counts) / size)

        source = np.arange(len(given))
        source[rows] = last[group]
        is_kept = source == np.arange(len(given))
        kept = np.flatnonzero(is_kept)
        combined = Ratings(
            starts=group_starts(given.service[kept], given.services),
            user=given.user[kept],
            users=given.users,
            score=score[kept],
            day=given.day[kept],
            verified=verified[kept],
            bad_order=given.bad_order[kept],
            ruling=ruling[kept],
            scale=given.scale,
        )
        return cls(given, combined, kept, (np.cumsum(is_kept) - 1)[source])

    def suspect(self, combined: Flags) -> Flags:
        """Say which given ratings are discounted, from which combined ones are."""
        suspect: Flags = combined[self.place] | ~self.given.allowed
        return suspect

    def weights(self, combined: Floats) -> Floats:
        """Share each combined rating's weight among those that make it up."""
        allowed = self.given.allowed
        size = np.maximum(np.bincount(self.place, allowed), 1)
        weights: Floats = (combined / size)[self.place] * allowed
        return weights


@kernel
def _first_of_rater(starts: Ints, raters: Ints, count: int) -> Ints:
    """For each row, find the first one with the same service and rater."""
    seen_at = np.full(count, -1, np.int32)
    first = np.empty(len(raters), np.int32)
    for service in range(len(starts) - 1):
        for row in range(starts[service], starts[service + 1]):
            if seen_at[raters[row]] < starts[service]:
                seen_at[raters[row]] = row
            first[row] = seen_at[raters[row]]
    return first
