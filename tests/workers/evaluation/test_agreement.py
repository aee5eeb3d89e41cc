from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from workers.evaluation.agreement import ari_star, pair_accuracy
from workers.ratings import Ratings


@pytest.mark.parametrize("seed", range(5))
def test_the_measures_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    table = random.integers(1, 5, (8, 12))
    given = random.integers(1, 4, 12)
    users, services = np.indices(table.shape).reshape(2, -1)
    ratings = Ratings.of(users, services, table.ravel())

    assert ari_star(ratings, given) == pytest.approx(
        np.mean([adjusted_rand_score(row, given) for row in table])
    )

    def accuracy(row):
        pairs = [(a, b) for a, b in combinations(range(12), 2) if row[a] != row[b]]
        return np.mean(
            [
                0.5 if given[a] == given[b] else (given[a] > given[b]) == (row[a] > row[b])
                for a, b in pairs
            ]
        )

    assert pair_accuracy(ratings, given.astype(float)) == pytest.approx(
        np.mean([accuracy(row) for row in table])
    )
