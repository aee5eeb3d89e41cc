"""Count the raters' co-association votes between bins of services.

A rater u has a chance rate p_u of giving two services the same score. Each pair of their services
adds ([same score] - p_u) / (u's number of pairs) to the pair's two bins. That is BᵀB, weighted by
rater and summed by bin.
"""

import numpy as np

from workers.arrays import Floats, Ints, group_starts, sort_by, vector_kernel
from workers.ratings import Ratings

# Scores closer than a twentieth of the scale count as the same vote.
_VOTE_LEVELS = 21
# With two ratings, chance explains whatever they are.
_LEAST_RATINGS = 3
# Four borders need no more votes than this, so in a larger category only the first raters vote.
_MOST_RATINGS = 1_000_000


def count_votes(ratings: Ratings, weight: Floats, bins: Ints, size: int) -> tuple[Floats, float]:
    """Return the votes between each two bins, and how noisy they are.

    The noise is the mean of 1 / each voter's number of ratings. A service in bin -1 takes no part.
    """
    voters = ratings.users * _MOST_RATINGS // max(len(ratings), _MOST_RATINGS) + 1
    rows = np.flatnonzero(ratings.user < voters)
    rows = sort_by(ratings.user, voters, rows)
    ballots = bins[ratings.service[rows]], ratings.levels(_VOTE_LEVELS)[rows], weight[rows]
    return _count(group_starts(ratings.user[rows], voters), *ballots, size)


@vector_kernel
def _count(
    starts: Ints, bins: Ints, level: Ints, weight: Floats, size: int
) -> tuple[Floats, float]:
    votes = np.zeros((size, size))
    voters = 1
    thinness = 1 / _LEAST_RATINGS
    in_cluster = np.zeros((_VOTE_LEVELS, size))
    in_all = np.zeros(size)
    sizes = np.zeros(_VOTE_LEVELS)
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        if end - first < _LEAST_RATINGS:
            continue
        count = equal_pairs = 0.0
        for i in range(first, end):
            if bins[i] >= 0:
                count += 1
                equal_pairs += sizes[level[i]]
                sizes[level[i]] += 1
                in_cluster[level[i], bins[i]] += weight[i]
                in_all[bins[i]] += weight[i]
        pairs = count * (count - 1) / 2
        if count >= _LEAST_RATINGS and 0 < equal_pairs < pairs:
            voters += 1
            thinness += 1 / count
            chance = equal_pairs / pairs
            for i in range(first, end):
                if bins[i] >= 0:
                    influence = weight[i] / (2 * pairs)
                    for other in range(size):
                        beyond_chance = in_cluster[level[i], other] - chance * in_all[other]
                        votes[bins[i], other] += influence * beyond_chance
                    votes[bins[i], bins[i]] -= influence * weight[i] * (1 - chance)
        for i in range(first, end):
            if bins[i] >= 0:
                sizes[level[i]] = in_cluster[level[i], bins[i]] = in_all[bins[i]] = 0
    return votes, thinness / voters
