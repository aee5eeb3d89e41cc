from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from workers.grading.defects import QUARTER, Judgement, Orders, Tally, limit, pairs_of

rows = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 12), st.integers(0, 400), st.booleans()),
    min_size=1,
    max_size=120,
)


def orders_of(rows):
    service, user, age, is_bad = map(np.array, zip(*rows, strict=True))
    return Orders(service, pairs_of(service, user), age, is_bad, weight=1 / (1 + user % 3))


@given(rows=rows)
def test_a_tally_counts_each_buyer_once(rows):
    tally = Tally.of(orders_of(rows), 3, QUARTER)
    for service in range(3):
        by_buyer = defaultdict(list)
        for its_service, user, age, is_bad in rows:
            if its_service == service and age < QUARTER:
                by_buyer[user].append(is_bad)
        parts = [np.array([1, any(own), np.mean(own)]) / (1 + u % 3) for u, own in by_buyer.items()]
        found = tally.buyers[service], tally.let_down[service], tally.bad[service]
        assert found == pytest.approx(sum(parts, np.zeros(3)), abs=1e-4)


@given(buyers=st.integers(1, 400), share=st.floats(0, 0.4), usual=st.floats(0.001, 0.3))
def test_failing_is_a_binomial_test_and_the_remedy_is_the_least_that_passes(buyers, share, usual):
    bad = int(share * buyers)

    def judged(more):
        user = np.arange(buyers + more)
        orders = Orders(0 * user, user, 0 * user, user < bad, np.ones(len(user)))
        return Judgement.of(orders, 1, dict.fromkeys((90, 365), np.array([usual])))

    fails = bad >= 5 and binom.sf(bad - 1, buyers, limit(usual)) < 0.05
    assert judged(0).failed_days()[0] == QUARTER * fails
    needed = judged(0).buyers_to_pass()[0]
    assert not judged(needed).failed_days()[0]
    assert judged(needed - 1).failed_days()[0] if fails else needed == 0


def test_chance_alone_fails_hardly_any_service():
    random = np.random.default_rng(0)
    service = np.repeat(np.arange(2_000), random.integers(5, 300, 2_000))
    user = np.arange(len(service))
    for rate in (0.005, 0.02, 0.1, 0.4):
        is_bad = random.random(len(user)) < rate
        orders = Orders(service, pairs_of(service, user), 0 * user, is_bad, np.ones(len(user)))
        assert np.mean(Judgement.of(orders, 2_000).failed_days() > 0) < 0.003
