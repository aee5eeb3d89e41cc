from dataclasses import replace

import numpy as np
import pytest

from workers.evaluation.backtest import OURS, Backtest, Interval, Split
from workers.evaluation.marketplace import Marketplace
from workers.evaluation.verdict import NO, UNCLEAR, YES, verdict


@pytest.fixture(scope="module")
def market():
    return Marketplace(100).ratings(5000)


def test_a_split_predicts_only_later_ratings_of_known_services(market):
    past, later = split = Split.at(market, market.day, 0.6)
    assert past.day.max() < later.day.min()
    assert (len(past), len(later)) == pytest.approx(
        (0.6 * len(market), 0.2 * len(market)), rel=0.03
    )
    means = {service: past.score[past.service == service].mean() for service in past.services}
    missed = sum((x - means[s]) ** 2 for s, x in zip(later.service, later.score, strict=True))
    expected = 1 - missed / np.sum((later.score - past.score.mean()) ** 2)
    assert split.r_squared(np.array(list(means.values()))) == pytest.approx(expected)


def test_it_says_yes_where_the_score_beats_every_average(magazines):
    assert verdict(Backtest.of(magazines)).answer == YES


def test_it_does_not_say_yes_to_noise(market):
    noise = replace(market, score=np.random.default_rng(0).permutation(market.score))
    answer, words = verdict(Backtest.of(noise))
    assert answer == UNCLEAR
    assert words.startswith("Not for accuracy.")


def test_it_says_no_where_an_average_is_clearly_better(market):
    test = Backtest.of(market)
    lead = test.lead | {"time-decayed average": Interval(-0.02, -0.03, -0.01)}
    answer, words = verdict(replace(test, lead=lead))
    assert answer == NO
    assert "worse than the time-decayed average" in words


def test_without_dates_it_holds_out_random_ratings_and_says_so(market):
    test = Backtest.of(replace(market, day=0 * market.day))
    assert test.r_squared[OURS].low > 0
    assert "too few dates" in verdict(test).words


def test_equal_scores_cannot_say(market):
    assert "cannot say" in verdict(Backtest.of(replace(market, score=0 * market.score + 5))).words
