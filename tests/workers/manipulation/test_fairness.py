"""Doubt never earns a better grade, and cheap accounts never take one away."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import manipulation
from workers.evaluation.sample import Sample
from workers.grading.methods import grade
from workers.ratings import BLOCKED, TRUSTED, Ratings

COMPLAINTS = 40


def best_of(sample, count=1):
    """The most rated of grade 5 that have at most 150 ratings."""
    counts = sample.ratings.counts
    size = counts * (grade(sample.ratings).grade == 5) * (counts <= 150)
    return sample.services[np.argsort(-size, kind="stable")[:count]]


def rated(sample, service, users, score=1.0, after=1, verified=False):
    """Ratings on one day, so long after the sample's last."""
    return Sample(*np.broadcast_arrays(users, service, score, sample.day.max() + after, verified))


def strangers(sample, count=COMPLAINTS):
    return sample.user.max() + 1 + np.arange(count)


def regulars(sample, service, count=COMPLAINTS):
    users = np.setdiff1d(sample.user, sample.user[sample.service == service])
    return np.random.default_rng(0).choice(users, count, replace=False)


def outcome(sample, added, service, ruling=0, bad_order=False):
    """The service's record, with `ruling` and `bad_order` on the added ratings."""
    both = sample + added
    ruling, bad_order = (
        np.append(np.zeros(len(sample), int), np.broadcast_to(value, len(added)))
        for value in (ruling, bad_order)
    )
    columns = both.user, both.service, both.score, both.day, both.verified
    scores = grade(Ratings.of(*columns, ruling, bad_order=bad_order))
    slot = np.searchsorted(both.services, service)
    names = ("grade", "score", "discounted", "contested", "capped")
    return {name: getattr(scores, name)[slot] for name in names}


@pytest.fixture(scope="module")
def film(movielens):
    return best_of(movielens)[0]


def test_verified_buyers_are_believed_at_once(olist):
    assert manipulation.grades_after_complaints(olist).max() <= 3


@pytest.mark.parametrize("name", ["MovieLens", "Magazines", "Olist"])
def test_new_unverified_accounts_cost_nothing(load, name):
    sample = load(name)
    for service in best_of(sample, 3):
        after = outcome(sample, rated(sample, service, strangers(sample)), service)
        assert (after["grade"], after["contested"]) == (5, False)
        assert after["discounted"] >= COMPLAINTS


def test_accounts_that_make_their_history_on_the_day_are_still_new(movielens, film):
    users = strangers(movielens)
    cover = [rated(movielens, other, users, 3.0) for other in (1, 2, 3, 4)]
    after = outcome(movielens, sum(cover, rated(movielens, film, users)), film)
    assert (after["grade"], after["contested"]) == (5, False)


def test_an_order_that_went_wrong_corroborates_a_complaint(olist):
    [seller] = best_of(olist)
    after = outcome(olist, rated(olist, seller, strangers(olist)), seller, bad_order=True)
    assert (after["grade"], after["discounted"], after["contested"]) == (1, 0, False)


def test_a_ring_of_verified_buyers_costs_nothing_unless_its_orders_went_wrong(olist):
    sellers = best_of(olist, 6)
    ring = strangers(olist, 20)
    first, *rest = (rated(olist, seller, ring, verified=True) for seller in sellers)
    after = outcome(olist, sum(rest, first), sellers[0])
    assert (after["grade"], after["discounted"], after["contested"]) == (5, 20, False)
    after = outcome(olist, sum(rest, first), sellers[0], bad_order=True)
    assert (after["discounted"], after["contested"], after["capped"]) == (20, True, True)


def test_established_raters_contest_a_grade_until_a_moderator_rules(movielens, film):
    complaints = rated(movielens, film, regulars(movielens, film))
    before = manipulation.of(movielens, film)
    held, believed, blocked = (
        outcome(movielens, complaints, film, ruling) for ruling in (0, TRUSTED, BLOCKED)
    )
    assert (held["contested"], held["capped"]) == (True, True)
    assert held["score"] == pytest.approx(before, abs=0.05)
    assert held["grade"] == believed["grade"] < 4
    assert (believed["contested"], believed["discounted"]) == (False, 0)
    assert (blocked["grade"], blocked["contested"]) == (5, False)


@pytest.mark.parametrize(
    ("who", "days", "score", "contested", "is_low"),
    [
        ("regulars", 100, 4.0, False, False),
        ("regulars", 20, 4.0, True, True),
        ("strangers", 100, 4.0, True, True),
        ("regulars", 100, 1.0, False, True),
    ],
)
def test_time_tells_only_through_proven_raters(
    movielens, film, who, days, score, contested, is_low
):
    users = regulars(movielens, film, COMPLAINTS + 70)
    complaints = rated(movielens, film, users[:COMPLAINTS])
    later = users[COMPLAINTS:] if who == "regulars" else strangers(movielens, 70)
    sequel = rated(movielens, film, later, score, after=np.linspace(5, days, 70).astype(int))
    if score > 1:
        own = movielens.score[movielens.service == film]
        sequel = replace(sequel, score=own[:70])
    after = outcome(movielens, complaints + sequel, film)
    assert (after["contested"], after["grade"] < 5) == (contested, is_low)


@pytest.mark.parametrize("seed", range(12))
def test_a_ruling_on_some_ratings_never_makes_others_suspect(olist, movielens, seed):
    random = np.random.default_rng(seed)
    whole = (olist, movielens)[seed % 2]
    services = best_of(whole, 30)
    sample = whole[np.isin(whole.service, services)]
    sample += rated(sample, services[0], strangers(sample, 20), verified=seed % 3 == 0)
    ratings = sample.ratings
    chosen = (ratings.score == random.choice([1, 5])) & (random.random(len(ratings)) < 0.8)
    ruling = (chosen * random.choice([TRUSTED, BLOCKED])).astype(np.int8)
    before, after = (grade(r).weighed.honest for r in (ratings, replace(ratings, ruling=ruling)))
    assert np.all(after[~chosen] >= before[~chosen])


@pytest.mark.parametrize("score", [1.0, 5.0])
@pytest.mark.parametrize("size", [1, 8])
def test_a_flood_of_cheap_accounts_leaves_a_small_seller_its_grade(olist, size, score):
    sellers = olist.services[olist.ratings.counts == size][:10]
    flooded = olist
    for seller in sellers:
        flooded += rated(olist, seller, strangers(flooded, 30), score)
    before, after = grade(olist.ratings), grade(flooded.ratings)
    slots = np.searchsorted(olist.services, sellers)
    assert after.grade[slots].tolist() == before.grade[slots].tolist()
    assert after.provisional[slots].tolist() == before.provisional[slots].tolist()


def test_a_verified_buyer_counts_even_where_newcomers_are_rare(movielens):
    assert manipulation.grades_after_complaints(movielens).max() < 5


def test_a_seller_cannot_drown_real_complaints_in_fake_ones(magazines):
    scores = grade(magazines.ratings)
    counts = magazines.ratings.counts
    weak = magazines.services[(scores.grade == 1) & (counts >= 20)][:20]
    flooded = magazines
    for service in weak:
        flooded += rated(magazines, service, strangers(flooded, 100))
    gain = manipulation.of(flooded, weak) - manipulation.of(magazines, weak)
    assert gain.max() < 0.1


def test_fake_praise_does_not_bring_discounted_complaints_back(movielens, film):
    users = strangers(movielens, 80)
    attacks = rated(movielens, film, users[:40]) + rated(
        movielens, film, users[40:], 5.0, after=-60
    )
    after = outcome(movielens, attacks, film)
    assert after["discounted"] >= 80
    assert after["score"] == pytest.approx(manipulation.of(movielens, film), abs=0.02)
