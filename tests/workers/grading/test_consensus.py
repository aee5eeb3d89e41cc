from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import gmean

from benchmarks import datasets, grading, steadiness
from workers.evaluation.accuracy import held_out
from workers.evaluation.marketplace import Marketplace
from workers.evaluation.sample import Sample
from workers.grading.methods import METHODS, grade
from workers.ratings import Ratings


@pytest.fixture(scope="module")
def films(movielens):
    return grade(movielens.ratings)


def test_a_firm_grade_is_its_scores_tier_and_every_grade_is_used(real):
    scores = grade(real.ratings)
    firm = ~scores.provisional & ~scores.capped
    tiers = 1 + (scores.score[:, None] >= scores.borders).sum(axis=1)
    assert np.array_equal(scores.grade[firm], tiers[firm])
    assert np.all(scores.grade[scores.capped] < tiers[scores.capped])
    assert grading.shares(real).min() >= 0.08
    assert set(scores.grade[real.ratings.counts == 1]) <= {2, 3, 4}


def test_a_provisional_grade_goes_only_as_far_as_its_interval(load):
    scores = grade(load("Bitcoin OTC").ratings)
    thin = scores.provisional
    borders = scores.borders
    assert np.array_equal(scores.grade[thin] < 3, scores.high[thin] < borders[1])
    assert np.array_equal(scores.grade[thin] > 3, scores.low[thin] >= borders[2])
    assert np.sum(scores.grade[thin] == 1) > 10


def test_held_out_grades_agree_with_raters_as_the_average_in_fifths_does(movielens):
    ours, fifths = (grading.held_out_ari(movielens, m, 5) for m in ("consensus", "average"))
    assert ours.mean() >= 0.95 * fifths.mean()


def test_the_score_predicts_later_ratings_better_than_a_bayesian_average(load):
    fits = np.vstack([grading.predictions(load(n)) for n in grading.PREDICTED])
    ratios = fits[:, 0] / fits[:, 1]
    assert gmean(ratios) >= 1.15
    assert ratios.min() >= 0.95


@pytest.mark.parametrize("seed", range(3))
def test_the_score_orders_held_out_pairs_as_well_as_the_average(movielens, seed):
    average = held_out(movielens, partial(grade, method="average"), seed)
    assert held_out(movielens, grade, seed).pair_accuracy >= average.pair_accuracy


@pytest.mark.parametrize("seed", range(3))
def test_services_that_do_not_differ_share_a_grade(real, seed):
    assert grading.typical_when_shuffled(real, seed) >= 0.95


def test_a_few_bad_services_do_not_spread_the_equal_ones_over_the_grades():
    random = np.random.default_rng(0)
    service = np.repeat(np.arange(100), 50)
    score = np.clip(np.rint(random.normal(np.where(service < 3, 1.5, 4), 0.8)), 1, 5)
    given = grade(Ratings.of(np.arange(len(service)), service, score)).grade
    assert given[:3].tolist() == [1, 1, 1]
    assert np.mean(given[3:] == 3) >= 0.95


# In the restaurants' 130, the twelve ratings that make 1% reach a tenth of the services.
@pytest.mark.parametrize("name", sorted(datasets.RATINGS.keys() - {"Restaurants"}))
def test_one_percent_more_ratings_changes_few_grades(load, name):
    assert grading.regraded(load(name), 5).max() <= 0.03


@pytest.mark.parametrize("seed", range(4))
def test_one_more_rating_moves_a_service_with_fifteen_by_at_most_a_tenth(real, seed):
    random = np.random.default_rng(seed)
    small, target = steadiness.small_category(real, random)
    for world in (small, steadiness.disturbed(small, target, random)):
        assert steadiness.furthest_move(world, target, random) <= 0.1


def test_one_low_score_does_not_turn_a_loved_film_into_an_attack(movielens):
    young = movielens[movielens.day < movielens.day.min() + 14]
    fans = np.unique(young.user)[:18]
    columns = np.broadcast_arrays(fans, 9999, [5.0] * 17 + [1], young.day.max(), False)
    scores = grade((young + Sample(*columns)).ratings)
    assert (scores.grade[-1], scores.discounted[-1]) == (5, 0)


def test_firm_grades_seldom_skip_a_tier_as_a_marketplace_grows(olist):
    changes, skips = steadiness.skipped(olist, 500)
    assert changes > 1000
    assert skips < 0.05 * changes


def test_on_a_sparse_marketplace_scores_and_intervals_find_the_true_quality():
    market = Marketplace(1000, seed=1)
    sample = market.ratings(30_000)
    truth = market.quality[sample.services]
    ours = grade(sample.ratings)
    average = grade(sample.ratings, "average").score
    assert np.std(ours.score - truth) < 0.9 * np.std(average - truth)
    assert 0.85 < np.mean((ours.low <= truth) & (truth <= ours.high)) < 0.97
    assert ours.score[ours.grade > 3].min() > ours.score[ours.grade < 3].max()
    assert set(ours.grade) == {1, 2, 3, 4, 5}


def test_the_scale_changes_only_the_units(movielens, films):
    wide = grade(replace(movielens, score=5 * movielens.score - 15, scale=(-10, 10)).ratings)
    # Both are rounded to four places.
    assert np.allclose(wide.score, 5 * films.score - 15, rtol=0, atol=3e-4)
    clear = np.abs(films.score[:, None] - films.borders).min(axis=1) > 1e-4
    assert np.array_equal(wide.grade[clear], films.grade[clear])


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
