from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import datasets, manipulation
from benchmarks.manipulation import of
from workers.evaluation import scenarios
from workers.evaluation.accuracy import held_out
from workers.evaluation.attacks import FURTHER, STANDARD, attacked, pick_targets, shift_ratio
from workers.evaluation.experiments import SCORE_SHIFT, under_attack
from workers.evaluation.marketplace import FIRST_DAY
from workers.evaluation.sample import Sample
from workers.grading.methods import grade
from workers.manipulation.weights import WeightModel
from workers.ratings import BLOCKED, TRUSTED, Ratings

AT_MOST = {
    "fresh burst": 0.05,
    "fresh drip": 0.10,
    "camouflaged burst": 0.10,
    "camouflaged drip": 0.10,
    "soft burst": 0.25,
    "soft drip": 0.60,
}


@pytest.fixture(params=["movielens", "sparse"])
def sample(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def shifts(sample, kinds, sizes):
    measures = under_attack(sample, "consensus", kinds, sizes, seed=0)
    shift = {m.case: m.value for m in measures if m.experiment == SCORE_SHIFT}
    assert np.isfinite(list(shift.values())).all()
    return shift


@pytest.mark.parametrize("name", AT_MOST)
@pytest.mark.parametrize("source", ["movielens", "sparse", "olist", "magazines"])
def test_an_attack_moves_the_score_far_less_than_the_average(request, source, name):
    shift = shifts(request.getfixturevalue(source), {name: STANDARD[name]}, (0.5, 1.0))
    # Most of the magazines' honest raters are as new and unverified as the attack's.
    limit = 0.8 if (source, name) == ("magazines", "fresh drip") else AT_MOST[name]
    assert max(shift.values()) <= limit


def test_bribing_half_of_the_raters_is_partly_resisted_where_they_have_histories(movielens):
    assert shifts(movielens, {"bribed": STANDARD["bribed"]}, (0.5,))["bribed, 50%"] <= 0.7


@pytest.mark.parametrize("name", [*STANDARD, *FURTHER])
def test_no_attack_moves_it_further_than_the_average(sample, name):
    attack = (STANDARD | FURTHER)[name]
    # Mimics who keep it up cannot be told from established raters.
    limit = 1.25 if attack.accounts == "mimic" else 1.0
    assert max(shifts(sample, {name: attack}, (0.1, 0.25)).values()) <= limit


@pytest.mark.parametrize("name", ["fresh drip", "camouflaged drip"])
@pytest.mark.parametrize("form", ["undated", "0 to 100", "thumbs"])
def test_it_holds_without_times_and_on_other_scales(sparse, random, form, name):
    changes = {
        "undated": {"day": 0 * sparse.day},
        "0 to 100": {
            "score": np.clip(25 * (sparse.score - 1) + random.normal(0, 6, len(sparse)), 0, 100),
            "scale": (0, 100),
        },
        "thumbs": {"score": 1.0 * (sparse.score > 3), "scale": (0, 1)},
    }
    assert (
        shifts(replace(sparse, **changes[form]), {name: STANDARD[name]}, (1.0,)).popitem()[1] < 0.15
    )


@pytest.mark.parametrize("name", [*STANDARD, *FURTHER])
def test_a_small_attack_among_verified_buyers_gains_nothing(olist, name):
    assert max(shifts(olist, {name: (STANDARD | FURTHER)[name]}, (0.1,)).values()) <= 1.25


@pytest.mark.parametrize("seed", range(4))
def test_any_ratings_get_weights_and_scores_in_range(seed):
    random = np.random.default_rng(seed)
    for _ in range(100):
        ratings = odd_category(random)
        scores = grade(ratings)
        assert np.all((scores.weighed.weight >= 0) & (scores.weighed.weight <= 1))
        assert np.all((scores.low <= scores.score) & (scores.score <= scores.high))


def odd_category(random):
    """Blocks of ratings, each with its own kind of raters, scores, days and ruling."""
    blocks = []
    for block in range(random.integers(1, 12)):
        size = random.choice([1, 4, 30, 400])
        raters, services, days = 6 ** random.integers(0, 5, 3)
        columns = (
            random.integers(0, raters, size) + random.choice([0, 2_000 * block]),
            random.integers(0, services, size) % 40,
            random.choice(random.integers(1, 6, random.integers(1, 5)), size),
            random.choice([0, FIRST_DAY, FIRST_DAY + 300]) + random.integers(0, days, size),
            random.random() < 0.7,
            random.choice([0, 0, 0, 0, TRUSTED, BLOCKED]),
        )
        blocks.append(np.array(np.broadcast_arrays(*columns)))
    table = np.hstack(blocks)
    _, firsts = np.unique(table[:2], axis=1, return_index=True)
    user, service, score, day, verified, ruling = table[:, firsts]
    return Ratings.of(user, service, score, day, verified > 0, ruling)


def test_honest_ratings_are_left_alone(sample):
    assert np.mean(grade(sample.ratings).discounted > 0) <= 0.005
    average = held_out(sample, partial(grade, method="average"))
    assert held_out(sample, grade).pair_accuracy >= average.pair_accuracy


@pytest.mark.parametrize(("accounts", "coverage"), [(6, 1.0), (20, 0.6), (300, 0.8)])
def test_a_ring_is_flagged_on_its_services(sample, random, accounts, coverage):
    ringed, services = scenarios.with_ring(sample, accounts, random, coverage)
    flagged = grade(ringed.ratings).discounted > 0
    assert np.mean(flagged[np.searchsorted(ringed.services, services)]) >= 0.8
    assert np.mean(flagged) <= 0.03


def test_a_category_of_top_marks_has_no_rings(sample):
    ratings = replace(sample, score=np.full(len(sample), 5.0)).ratings
    assert not grade(ratings).discounted.any()


def test_independent_raters_are_no_ring(sparse):
    assert not WeightModel.fit(sparse.ratings).raters.ring.any()


@pytest.mark.parametrize(("score", "upward"), [(1, False), (5, True)])
def test_real_change_is_followed_faster_than_by_the_average(sample, random, score, upward):
    targets = pick_targets(sample, random)
    services = targets.services[targets.upward == upward]
    changed = scenarios.with_change(sample, services, score, random)
    ours, average = (
        of(changed, services, method=m) - of(sample, services, method=m)
        for m in ("consensus", "average")
    )
    assert ours.mean() / average.mean() >= (1.2 if upward else 1.25)
    assert upward or (ours / average).min() >= 1.25


def test_an_honest_rush_is_not_flagged(sample, random):
    services = pick_targets(sample, random).services
    assert not of(scenarios.with_rush(sample, services, random), services, "discounted").any()


def test_fraudsters_on_bitcoin_otc_score_low(data):
    traders, labelled, honest = datasets.bitcoin_otc()
    assert roc_auc_score(honest, of(traders, labelled)) >= 0.985
    assert np.mean(grade(traders.ratings).discounted > 0) <= 0.02


def with_service(sample, scores, days, verified=False):
    """One more service, number 9999, rated by users picked as real ratings' are."""
    scores = np.asarray(scores, float)
    users = np.random.default_rng(1).choice(sample.user, len(scores), replace=False)
    columns = np.broadcast_arrays(users, 9999, scores, days, verified)
    return (sample + Sample(*columns)).latest()


def test_verified_and_recent_ratings_count_more(sparse):
    sparse = replace(sparse, verified=np.arange(len(sparse)) % 4 > 0)
    scores = [5, 5, 3, 3]
    first_half = np.array([True, True, False, False])

    def score(days, verified):
        return of(with_service(sparse, scores, days, verified), 9999)

    assert score(FIRST_DAY, first_half) > score(FIRST_DAY, ~first_half)
    assert score(FIRST_DAY + 700 * first_half, True) > score(FIRST_DAY + 700 * ~first_half, True)


def test_silence_does_not_launder_a_bad_record(sparse):
    scores = [1, 1, 2, 1, 3, 5, 1, 2] * 5
    days = 7 * np.arange(40)
    lately, long_ago = (
        of(with_service(sparse, scores, start + days), 9999) for start in (FIRST_DAY + 400, 9000)
    )
    # The dates reach the score only through what the whole category is tuned to.
    assert long_ago == pytest.approx(lately, abs=0.005)
    assert long_ago < 2.6


@pytest.mark.parametrize("verified", [True, False])
def test_a_service_that_everyone_condemns_ranks_last(sparse, verified):
    sparse = replace(sparse, verified=np.full(len(sparse), verified))
    scam = grade(with_service(sparse, [1] * 60, FIRST_DAY + 5 * np.arange(60), verified).ratings)
    assert scam.low.argmin() == len(scam.low) - 1
    assert not verified or (scam.grade[-1], scam.discounted[-1]) == (1, 0)


def test_rulings_overrule_detection(sparse, random):
    targets = pick_targets(sparse, random)
    hit = attacked(sparse, targets, STANDARD["fresh burst"], 1.0, random)
    fake = hit.user > sparse.user.max()
    average = of(hit, targets.services, method="average") - of(
        sparse, targets.services, method="average"
    )

    def ruled(ruling):
        ratings = Ratings.of(hit.user, hit.service, hit.score, hit.day, ruling=fake * ruling)
        weight = WeightModel.fit(ratings).weigh(ratings).weight[ratings.ruling != 0]
        return weight, grade(ratings).score[np.searchsorted(hit.services, targets.services)]

    weight, score = ruled(BLOCKED)
    assert not weight.any()
    assert shift_ratio(score - of(sparse, targets.services), average) < 0.01
    weight, score = ruled(TRUSTED)
    assert weight.min() > 0.99
    assert shift_ratio(score - of(sparse, targets.services), average) > 0.8


def test_bought_services_are_flagged_and_few_others(data):
    bought, others = manipulation.spam_flagged()
    assert bought >= 0.75
    assert others <= 0.04


@pytest.mark.parametrize("name", ["MovieLens", "Magazines", "Olist", "Restaurants"])
def test_few_honest_services_are_flagged_or_contested(load, name):
    honest = load(name)
    assert manipulation.flagged(honest).mean() <= 0.01
    assert manipulation.contested(honest) <= 0.02


def test_raters_who_keep_meeting_but_disagree_are_no_ring(sparse, random):
    ringed, services = scenarios.with_ring(sparse, 30, random)
    readers = np.isin(ringed.service, services) & (random.random(len(ringed)) < 0.2)
    series = replace(ringed, score=np.where(readers, 3, ringed.score))
    assert of(ringed, services, "discounted").all()
    assert not of(series, services, "discounted").any()


def test_no_fraudster_with_a_bad_record_is_above_grade_two(data):
    grades = manipulation.fraudsters_grades()
    assert len(grades) > 30
    assert grades.max() <= 2
