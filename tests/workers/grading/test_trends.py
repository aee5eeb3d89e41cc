import numpy as np
import pytest

from workers.grading.methods import grade
from workers.grading.trends import trends
from workers.ratings import Ratings


def test_a_trend_is_the_running_average_and_ends_at_the_score():
    random = np.random.default_rng(0)
    service = np.append(random.integers(0, 9, 600), [9, 10, 10])
    day = np.append(random.integers(0, 2, 600) * random.integers(19_000, 20_000, 600), [5, 0, 0])
    ratings = Ratings.of(np.arange(603), service, random.integers(1, 6, 603), day)
    scores = grade(ratings)
    services, days, averages, running = trends(ratings, scores)
    assert set(services) == set(range(9))
    for number, last, average in zip(services, days, averages, strict=True):
        so_far = (ratings.service == number) & (ratings.day <= last)
        assert last > 0
        assert average == pytest.approx(ratings.score[so_far].mean())
    assert running[np.diff(services, append=99) > 0] == pytest.approx(scores.score[:9], abs=0.5e-4)
