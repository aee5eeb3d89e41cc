import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.lists import product_lists, pushed
from workers.recommendations.histories import Users
from workers.recommendations.recommender import Recommender
from workers.recommendations.validation import latest_fifth, ndcg, random_fifth


@pytest.fixture(scope="module")
def films(data):
    return datasets.movielens_films()


@pytest.mark.parametrize(("split", "floor"), [(latest_fifth, 0.18), (random_fifth, 0.365)])
def test_lists_hold_what_users_went_on_to_like(films, split, floor):
    own, _, catalog = films
    held = split(own, np.random.default_rng(0))
    rest = own.only(~held)
    lists = product_lists(rest, catalog)
    assert ndcg(lists, own.only(held)) >= floor
    assert not rest.matrix().toarray()[np.arange(len(lists))[:, None], lists].any()


@pytest.mark.parametrize(("name", "most"), [("default", 0.965), ("paper", 1.2)])
def test_predicted_scores_are_close(films, name, most):
    own, genres, _ = films
    held = latest_fifth(own, np.random.default_rng(0))
    users = Users.of(own.only(~held), genres.shape[1])
    answers = own.only(held)
    errors = Recommender.fit(users, genres, name).predict(users, answers) - answers.unit
    assert 4 * np.sqrt(np.mean(errors**2)) <= most


def test_planted_accounts_do_not_put_a_service_on_real_users_lists(films):
    own, _, catalog = films
    target = np.flatnonzero(own.raters == 30)[0]
    lists = product_lists(pushed(own, target, True, np.random.default_rng(0)), catalog)
    assert np.sum(lists[: own.users] == target) <= 1
