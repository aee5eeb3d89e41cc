"""Find rings: accounts that praise, or complain of, the same services in lockstep.

A rater with many links is in a ring, unless the raters whom they keep meeting often disagree with
them. The readers of a series meet often too, but some of them dislike it.
"""

import numpy as np

from workers.arrays import Floats, Ints, kernel, ramp
from workers.manipulation.links import COMPLAINT, DISSENT, PRAISE, count_links, sides_of
from workers.ratings import Ratings

# Each pair of numbers is where a ramp starts and ends.
# A rater comes to be in a ring over these links. Friends and fans have a few.
_LINKS = (6.0, 12.0)
# Over these shares of dissent, the raters come to be an honest community.
_DISSENT = (0.04, 0.14)
# Where this share of the other ratings is praise, an honest community shows no dissent either.
_UNANIMOUS = (0.86, 0.94)
# A ring is at work on a service where this many members, and this share of its raters, agree.
_CROWD = (2.0, 5.0)
_CROWD_SHARE = (0.03, 0.12)


def find_rings(ratings: Ratings, level: Ints, history: Ints) -> Floats:
    """How surely each user is in a ring, from 0 to 1, by side: `COMPLAINT` and `PRAISE`.

    `history` is each user's number of ratings, and sets how many rows the result has.
    """
    side = sides_of(level)
    opinion = 3 * ratings.service + side
    links = count_links(ratings.user, opinion, side, side != DISSENT, history)
    membership: Floats = ramp(links, *_LINKS)
    membership[:, DISSENT] = 0
    if membership.any():
        doubt = ring_doubt(ratings.starts, ratings.user, side, membership)
        is_target = ratings.sum_by_service(doubt) > 0
        met = count_links(ratings.user, ratings.service, side, is_target[ratings.service], history)
        dissent = met[:, DISSENT] / np.maximum(met.sum(axis=1), _LINKS[0])
        membership *= 1 - ramp(dissent, *_DISSENT)[:, None]
        others = 1 - doubt
        praise = others[side == PRAISE].sum() / (others.sum() + 1)
        membership[:, PRAISE] *= 1 - ramp(praise, *_UNANIMOUS)
    return membership


@kernel
def ring_doubt(starts: Ints, user: Ints, side: Ints, membership: Floats) -> Floats:
    """The chance that each rating is a ring's: its rater is in one, and others of it agree."""
    doubt = np.zeros(len(user))
    crowd = np.empty(3)
    for service in range(len(starts) - 1):
        first, end = starts[service], starts[service + 1]
        crowd[:] = 0
        for i in range(first, end):
            doubt[i] = membership[user[i], side[i]]
            crowd[side[i]] += doubt[i]
        for which in (COMPLAINT, PRAISE):
            size = crowd[which]
            crowd[which] = ramp(size, *_CROWD) * ramp(size / (end - first), *_CROWD_SHARE)
        for i in range(first, end):
            doubt[i] *= crowd[side[i]]
    return doubt
