"""Accounts that act in lockstep: co-association between raters.

Two raters are linked when they gave the same extreme score to the same services far more than
chance allows. Sharing a service that everyone loves is no surprise, and sharing an obscure one is a
large one, so the test holds where nearly every score is the top one. To stay linear in the ratings,
a rater is compared only with a few anchors of each service. The anchors are the first in
one fixed shuffle of all raters, so a ring of any size has the same anchors on all its services.
"""

import math

import numpy as np

from workers.arrays import Flags, Floats, Ints, group_starts, kernel, sort_by
from workers.manipulation.shapes import LEVELS
from workers.ratings import Ratings

_ANCHORS = 24
_LEAST_SHARED = 3
_LEAST_LINKS = 3
# The surprise that makes a link, in nats, beyond what trying every other rater explains.
_LINK_NATS = 9.0


def find_rings(ratings: Ratings, level: Ints) -> Flags:
    """Which users are in a ring."""
    extreme = np.flatnonzero(((level == 0) | (level == LEVELS - 1)) & (ratings.ruling == 0))
    user = ratings.user[extreme]
    # A mark is a service and an end of the scale.
    mark = 2 * ratings.service[extreme] + (level[extreme] > 0)
    marks = 2 * ratings.services
    popularity = np.bincount(mark, minlength=marks)
    rarity = np.log(max(len(mark), 1) / np.maximum(popularity, 1))
    active = np.bincount(user, minlength=ratings.users) >= _LEAST_SHARED
    user, mark = user[active[user]], mark[active[user]]
    rarest_first = sort_by(popularity[mark], int(popularity.max()) + 1)
    starts, own = (
        group_starts(user, ratings.users),
        mark[sort_by(user, ratings.users, rarest_first)],
    )
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(active))
    anchors, filled = _anchors(shuffled, starts, own, marks)
    threshold = _LINK_NATS + math.log(max(len(shuffled), 1))
    links = _links(starts, own, anchors, filled, rarity, threshold)
    in_ring: Flags = links >= _LEAST_LINKS
    return in_ring


@kernel
def _anchors(shuffled: Ints, starts: Ints, own: Ints, marks: int) -> tuple[Ints, Ints]:
    anchors, filled = np.empty((marks, _ANCHORS), np.int32), np.zeros(marks, np.int32)
    for user in shuffled:
        for mark in own[starts[user] : starts[user + 1]]:
            if filled[mark] < _ANCHORS:
                anchors[mark, filled[mark]] = user
                filled[mark] += 1
    return anchors, filled


@kernel
def _links(
    starts: Ints, own: Ints, anchors: Ints, filled: Ints, rarity: Floats, threshold: float
) -> Ints:
    """Go through a rater's marks, rarest first. When k of the first m are among another's n, the
    surprise is the sum over those k of -log(n * popularity), less the log of the ways to choose k
    of m. So an ordinary history, made of common marks, does not dilute the rare ones."""
    users, sizes = len(starts) - 1, np.diff(starts)
    log_factorial = np.zeros(sizes.max() + 1)
    log_factorial[1:] = np.cumsum(np.log(np.arange(1, len(log_factorial))))
    links = np.zeros(users, np.int32)
    # Per other rater, side by side: whose turn this is, the marks shared, their surprise, log n.
    met = np.full((users, 4), -1.0)
    met[:, 3] = np.log(sizes)
    for user in range(users):
        for m in range(1, sizes[user] + 1):
            mark = own[starts[user] + m - 1]
            for seat in range(filled[mark]):
                other = anchors[mark, seat]
                if met[other, 0] != user:
                    met[other, 0], met[other, 1], met[other, 2] = user, 0, 0
                met[other, 1] += 1
                met[other, 2] += rarity[mark] - met[other, 3]
                k = int(met[other, 1])
                if k >= _LEAST_SHARED and other != user:
                    ways = log_factorial[m] - log_factorial[k] - log_factorial[m - k]
                    if met[other, 2] - ways > threshold:
                        links[user] += 1
                        met[other, 2] = -np.inf
    return links
