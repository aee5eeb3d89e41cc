from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import spearmanr

from workers.evaluation.accuracy import held_out
from workers.evaluation.agreement import ari_star
from workers.evaluation.marketplace import Marketplace
from workers.grading.methods import METHODS, grade
from workers.ratings import Ratings


@pytest.fixture(scope="module")
def films(movielens):
    return grade(movielens.ratings)


def test_all_five_grades_are_used_and_follow_the_score(films):
    sizes = np.bincount(films.grade)[1:]
    assert len(sizes) == 5
    assert 0.05 < sizes.min() / sizes.sum() < sizes.max() / sizes.sum() <= 0.5
    assert spearmanr(films.grade, films.score).statistic >= 0.9


def test_grades_agree_with_raters_better_than_averages_do(movielens, films):
    average = grade(movielens.ratings, "average")
    rivals = [average.grade, np.rint(average.score).astype(int)]
    best = max(ari_star(movielens.ratings, rival) for rival in rivals)
    assert ari_star(movielens.ratings, films.grade) >= 1.2 * best


@pytest.mark.parametrize("seed", range(3))
def test_the_score_orders_held_out_pairs_as_well_as_the_average(movielens, seed):
    average = held_out(movielens, partial(grade, method="average"), seed)
    assert held_out(movielens, grade, seed).pair_accuracy >= average.pair_accuracy


@pytest.mark.parametrize("seed", range(3))
def test_services_that_do_not_differ_share_a_grade(movielens, seed):
    shuffled = replace(movielens, score=np.random.default_rng(seed).permutation(movielens.score))
    assert np.mean(grade(shuffled.ratings).grade == 3) >= 0.95


@pytest.mark.parametrize("seed", range(5))
def test_one_percent_more_ratings_changes_few_grades(movielens, films, seed):
    before = movielens[np.random.default_rng(seed).permutation(len(movielens))[1000:]]
    after = films.grade[np.searchsorted(movielens.services, before.services)]
    assert np.mean(grade(before.ratings).grade != after) <= 0.03


def test_on_a_sparse_marketplace_scores_and_intervals_find_the_true_quality():
    market = Marketplace(1000, seed=1)
    sample = market.ratings(30_000)
    truth, ours = market.quality[sample.services], grade(sample.ratings)
    average = grade(sample.ratings, "average").score
    assert np.std(ours.score - truth) < 0.9 * np.std(average - truth)
    assert 0.85 < np.mean((ours.low <= truth) & (truth <= ours.high)) < 0.97
    assert ours.score[ours.grade > 3].min() > ours.score[ours.grade < 3].max()
    assert set(ours.grade) == {1, 2, 3, 4, 5}


def test_where_histories_are_short_grades_seldom_go_against_scores():
    markets = (Marketplace(16, seed, popularity_sd=0.4).ratings(1600) for seed in range(12))
    inverted = 0
    for ours in (grade(market.ratings) for market in markets):
        outranks = ours.grade[:, None] > ours.grade
        inverted += (ours.score - ours.score[:, None])[outranks].max() > 0.1
    assert inverted <= 2


def test_the_scale_changes_only_the_units(movielens, films):
    wide = grade(replace(movielens, score=5 * movielens.score - 15, scale=(-10, 10)).ratings)
    assert np.allclose(wide.score, 5 * films.score - 15)
    assert np.array_equal(wide.grade, films.grade)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "columns",
    [([0], [0], [5]), ([0, 1, 2], [0, 0, 0], [1, 1, 1]), ([0, 0, 0], [0, 1, 2], [4, 4, 4])],
)
@pytest.mark.parametrize("ruling", [0, -1])
def test_tiny_and_unanimous_categories_get_sane_records(method, columns, ruling):
    scores = grade(Ratings.of(*columns, ruling=ruling), method)
    assert np.all((scores.low <= scores.score) & (scores.score <= scores.high))
    assert len(set(scores.grade)) == 1
    assert scores.provisional.all()


def test_a_lone_rating_leaves_a_wide_interval():
    lone = grade(Ratings.of([0], [0], [3]))
    assert lone.high - lone.low > 1


def test_the_baselines_follow_their_formulas():
    ratings = Ratings.of([0, 1, 2, 0], ["a", "a", "a", "b"], [5, 4, 3, 2])
    expected = {
        "average": [4, 2],
        "bayesian": [47 / 13, 37 / 11],
        "sum": [12, 2],
        "beta": [3.6, 8 / 3],
    }
    for method, scores in expected.items():
        assert grade(ratings, method).score == pytest.approx(scores)
    ten = Ratings.of(np.zeros(10), range(10), np.linspace(1, 5, 10))
    assert grade(ten, "average").grade.tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
