"""Find the services that users rate alike: each one's nearest neighbours by co-association.

Neighbours come from the tracked services, the category's most rated. A tracked service reads its
row of the explicit counts, and any other derives its row from its raters' clusters.
"""

import numpy as np

from workers.arrays import Floats, Ints, group_starts, kernel, sort_by
from workers.ratings import Ratings

NEIGHBOURS = 5
_LEAST_VOTES = 2


def rated_alike(ratings: Ratings, tracked: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Return each service's `NEIGHBOURS` nearest services and their votes (0 for no entry).

    Nearness is the cosine of their ratings: votes / sqrt(ratings of one * ratings of the other).
    """
    tracked_index = np.full(ratings.services, -1, np.int32)
    tracked_index[tracked] = np.arange(len(tracked))
    rows = np.flatnonzero(tracked_index[ratings.service] >= 0)
    users = ratings.user[rows]
    rows = rows[sort_by(users, ratings.users)]
    clusters = (
        group_starts(users, ratings.users),
        tracked_index[ratings.service[rows]],
        ratings.score[rows],
    )
    own = ratings.starts, ratings.user, ratings.score
    scaling = 1 / np.sqrt(ratings.counts[tracked])
    nearest, votes = _nearest(own, clusters, tracked_index, counts, scaling)
    return tracked[nearest], votes


@kernel
def _nearest(
    own: tuple[Ints, Ints, Floats],
    clusters: tuple[Ints, Ints, Floats],
    tracked_index: Ints,
    counts: Ints,
    scaling: Floats,
) -> tuple[Ints, Ints]:
    starts, user, score = own
    user_starts, user_tracked, user_score = clusters
    nearest = np.zeros((len(tracked_index), NEIGHBOURS), np.int32)
    votes = np.zeros((len(tracked_index), NEIGHBOURS), np.int32)
    row = np.zeros(len(scaling), np.int32)
    for service in range(len(tracked_index)):
        if starts[service + 1] - starts[service] < _LEAST_VOTES:
            continue
        for other in range(len(row)):
            row[other] = counts[tracked_index[service], other] if tracked_index[service] >= 0 else 0
        if tracked_index[service] < 0:
            for i in range(starts[service], starts[service + 1]):
                for j in range(user_starts[user[i]], user_starts[user[i] + 1]):
                    row[user_tracked[j]] += user_score[j] == score[i]
        for place in range(NEIGHBOURS):
            best, nearness = -1, 0.0
            for other in range(len(row)):
                if row[other] >= _LEAST_VOTES and row[other] * scaling[other] > nearness:
                    best, nearness = other, row[other] * scaling[other]
            if best < 0:
                break
            nearest[service, place] = best
            votes[service, place] = row[best]
            row[best] = 0
    return nearest, votes
