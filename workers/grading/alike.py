"""The services that users rate alike: each service's nearest neighbours by co-association.

Neighbours come from the tracked services, the category's most rated. A tracked service reads its
row of the explicit counts, and any other derives its row from its raters' clusters.
"""

import numpy as np

from workers.arrays import Floats, Ints, group_starts, kernel, sort_by
from workers.ratings import Ratings

NEIGHBOURS = 5
_LEAST_VOTES = 2


def rated_alike(ratings: Ratings, tracked: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Services by `NEIGHBOURS`, nearest first: their numbers, and their votes (0 for no entry).

    Nearness is the cosine of two columns of B: votes / sqrt(ratings of one * ratings of the other).
    """
    seat = np.full(ratings.services, -1, np.int32)
    seat[tracked] = np.arange(len(tracked))
    rows = np.flatnonzero(seat[ratings.service] >= 0)
    users = ratings.user[rows]
    rows = rows[sort_by(users, ratings.users)]
    clusters = group_starts(users, ratings.users), seat[ratings.service[rows]], ratings.score[rows]
    own = ratings.starts, ratings.user, ratings.score
    seats, votes = _nearest(own, clusters, seat, counts, 1 / np.sqrt(ratings.counts[tracked]))
    return tracked[seats], votes


@kernel
def _nearest(
    own: tuple[Ints, Ints, Floats],
    clusters: tuple[Ints, Ints, Floats],
    seat: Ints,
    counts: Ints,
    scaling: Floats,
) -> tuple[Ints, Ints]:
    (starts, user, score), (user_starts, user_seat, user_score) = own, clusters
    seats = np.zeros((len(seat), NEIGHBOURS), np.int32)
    votes = np.zeros((len(seat), NEIGHBOURS), np.int32)
    row = np.zeros(len(scaling), np.int32)
    for service in range(len(seat)):
        if starts[service + 1] - starts[service] < _LEAST_VOTES:
            continue
        for other in range(len(row)):
            row[other] = counts[seat[service], other] if seat[service] >= 0 else 0
        if seat[service] < 0:
            for i in range(starts[service], starts[service + 1]):
                for j in range(user_starts[user[i]], user_starts[user[i] + 1]):
                    row[user_seat[j]] += user_score[j] == score[i]
        for place in range(NEIGHBOURS):
            best, nearness = -1, 0.0
            for other in range(len(row)):
                if row[other] >= _LEAST_VOTES and row[other] * scaling[other] > nearness:
                    best, nearness = other, row[other] * scaling[other]
            if best < 0:
                break
            seats[service, place], votes[service, place], row[best] = best, row[best], 0
    return seats, votes
