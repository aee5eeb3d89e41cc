import numpy as np
import pytest

from workers.grading.calibration import Calibration
from workers.grading.recency import faded_averages, fading
from workers.grading.scoring import Scoring
from workers.grading.tuning import tune
from workers.grading.votes import count_votes
from workers.ratings import Ratings


def slow_faded_average(day, weight, value, rate):
    """Cut each day's weight into thin slices, and fade each by all the weight after it."""
    left = np.empty(len(day))
    for today in set(day):
        later = weight[day > today].sum()
        own = weight[day == today].sum()
        places = later + own * (np.arange(1000) + 0.5) / 1000
        left[day == today] = fading(places, places, rate).mean()
    return np.average(value, weights=weight * left)


@pytest.mark.parametrize("seed", range(5))
def test_fading_follows_its_formula(seed):
    random = np.random.default_rng(seed)
    columns = random.integers(0, 3, 90), random.integers(1, 6, 90), random.integers(0, 12, 90)
    ratings = Ratings.of(np.arange(90), *columns)
    weight = random.random(90)
    rates = [0, 0.1]
    rows = ratings.starts, ratings.starts[1:, None].copy(), ratings.day
    found = faded_averages(*rows, weight, (ratings.unit, ratings.unit), np.array(rates))[1, 0]
    for place, service in np.ndindex(found.shape):
        own = ratings.service == service
        expected = slow_faded_average(
            ratings.day[own], weight[own], ratings.unit[own], rates[place]
        )
        assert found[place, service] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_with_the_weights_fixed_no_rating_moves_any_score_by_a_tenth(seed):
    random = np.random.default_rng(seed)
    scoring = Scoring(random.uniform(0.2, 0.95), 0.3, 4.0, random.choice([0, 0.01, 0.04, 0.11]))
    for count in (1, 3, 8, 15, 40):
        score = np.append(np.full(count, random.choice([1, 5])), random.choice([1, 5]))
        ratings = Ratings.of(np.arange(count + 1), 0 * score, score, 1 + np.arange(count + 1))
        before, after = (
            scoring.estimate(ratings, np.append(np.ones(count), last), ratings.unit).score
            for last in (0.0, 1.0)
        )
        assert abs(after - before) <= 0.1


@pytest.mark.parametrize("seed", range(5))
def test_votes_equal_a_sum_over_every_raters_pairs(seed):
    random = np.random.default_rng(seed)
    table = random.integers(0, 4, (20, 9))
    table[0] = 1
    ratings = Ratings.of(*np.nonzero(table), table[table > 0])
    bins = random.integers(-1, 4, 9)
    weight = random.random(len(ratings))
    expected = np.zeros((4, 4))
    for user in range(ratings.users):
        rows = np.flatnonzero((ratings.user == user) & (bins[ratings.service] >= 0))
        pairs = [(i, j) for i in rows for j in rows if i != j]
        same = [ratings.score[i] == ratings.score[j] for i, j in pairs]
        for (i, j), is_same in zip(pairs, same, strict=True):
            vote = weight[i] * weight[j] * (is_same - np.mean(same)) / len(pairs)
            expected[bins[ratings.service[i]], bins[ratings.service[j]]] += vote
    assert count_votes(ratings, weight, bins, 4)[0] == pytest.approx(expected)


def tuned(drift=0.0, bias=0.0, dated=True):
    random = np.random.default_rng(0)
    user, service, day = (random.integers(0, most, 12_000) for most in (600, 300, 100))
    quality = random.normal(0, 0.1, (300, 1)) + random.normal(0, drift, (300, 100)).cumsum(axis=1)
    score = (
        quality[service, day] + random.normal(0, bias, 600)[user] + random.normal(0.5, 0.1, 12_000)
    )
    ratings = Ratings.of(user, service, score, (1 + day) * dated, scale=(0, 1))
    weight = np.ones(len(ratings))
    return tune(ratings, weight, Calibration.fit(ratings, weight))


def test_a_category_tunes_itself_to_its_own_past():
    default = tuned(drift=0.02, dated=False)
    steady = tuned()
    assert steady.rate < default.rate < 0.03 < tuned(drift=0.02).rate
    assert tuned(bias=0.2).bias_share > 0.9 > default.bias_share
    assert default[1:] == pytest.approx(tuned(bias=0.2, dated=False)[1:])
