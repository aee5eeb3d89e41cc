import numpy as np
import pytest

from workers.grading.alike import NEIGHBOURS, rated_alike
from workers.ratings import Ratings


@pytest.mark.parametrize("seed", range(5))
def test_explicit_and_derived_rows_give_the_nearest_by_cosine(seed):
    random = np.random.default_rng(seed)
    table = random.integers(0, 4, (25, 14))
    table[0] = 1
    votes = ((table[:, :, None] == table[:, None, :]) & (table[:, :, None] > 0)).sum(axis=0)
    np.fill_diagonal(votes, 0)
    users, services = np.nonzero(table)
    ratings = Ratings.of(users, services, table[users, services])
    tracked = np.sort(random.choice(14, 8, replace=False))

    others, counts = rated_alike(ratings, tracked, votes[np.ix_(tracked, tracked)].astype(np.int32))

    cosine = votes / np.sqrt(np.outer(ratings.counts, ratings.counts))
    for service in range(14):
        best = sorted((cosine[service, t] for t in tracked if votes[service, t] >= 2), reverse=True)
        found = others[service][counts[service] > 0]
        assert cosine[service, found] == pytest.approx(best[:NEIGHBOURS])
        assert counts[service, : len(found)].tolist() == votes[service, found].tolist()
