"""What the profile model may and may not do to a grade."""

import numpy as np
import pytest

from stream_app.codec.layouts import TRANSACTIONS
from stream_app.engine.grading.offline import refresh_all
from tests.events import Grader, explained, frame, ledger_of, rating, records
from tests.sellers import orders
from tests.shops import START, shops


def without_texts(ratings, sales, labels):
    return [event | {"text": None} for event in ratings], sales, labels


TELLING = without_texts(*shops(stars_tell_trouble=True))
RATINGS, SALES, LABELS = without_texts(*shops(stars_tell_trouble=False))


def grades_of(*events):
    return {service: row["grade"] for service, row in explained(ledger_of(*events)).items()}


def status_of(*events):
    return refresh_all(ledger_of(*events)).training.models[1].status


def test_without_labels_a_rated_service_keeps_the_grade_of_its_ratings():
    ratings = [*TELLING[0], *(rating(u, "loved", 5, time=START) for u in range(3))]
    ratings += [rating(u, "hated", 1, time=START) for u in range(3)]
    sales = [*TELLING[1], *orders("loved", 14), *orders("loved", 2, "failed"), *orders("hated", 60)]
    assert grades_of(ratings, sales) == grades_of(ratings)


def test_a_few_labels_change_nothing():
    ratings, sales, labels = TELLING
    sales = sales + orders("unrated", 80)
    before = explained(ledger_of(ratings, sales))
    assert before["unrated"]["source"] == "profile"
    assert explained(ledger_of(ratings, sales, labels[::6])) == before


def test_no_absence_of_bad_orders_lifts_a_badly_rated_service():
    ratings = RATINGS + [rating(u, "thin", 1, verified=True) for u in range(3)]
    ratings += [rating(u, "firm", 1, verified=True) for u in range(30)]
    sales = SALES + orders("thin", 200) + orders("firm", 200)
    alone, results = grades_of(ratings), explained(ledger_of(ratings, sales, LABELS))
    assert results["shop-2"]["grade"] > alone["shop-2"]
    assert all(results[service]["grade"] <= alone[service] for service in ("thin", "firm"))


@pytest.mark.parametrize("outcome", ["refunded", "disputed", "failed", "cancelled"])
def test_a_bad_outcome_raises_no_grade_even_where_the_labels_reward_them(outcome):
    for labels in (LABELS, [label | {"grade": 6 - label["grade"]} for label in LABELS]):
        ledger = ledger_of(RATINGS, SALES, labels)
        grader = Grader(ledger)
        grader.refresh()
        before = records(grader.publish())
        for _ in range(4):
            bad = [order for _, shop in before for order in orders(shop, 5, outcome)]
            ledger.apply(TRANSACTIONS, frame(bad, TRANSACTIONS))
            after = records(grader.publish())
            assert all(after[key]["grade"] <= before[key]["grade"] for key in after)
            before = after


def test_the_say_grows_with_the_labels_and_no_one_label_takes_it_away():
    shuffled = list(np.random.default_rng(0).permutation(LABELS))
    says = [status_of(RATINGS, SALES, shuffled[:n]).trials[0].say for n in range(8, 41, 4)]
    assert says[0] == 0
    assert says[-1] > 0.5
    for shop, grade in (("shop-0", 1), ("shop-78", 5), ("shop-40", 1)):
        wrong = {"type": "label", "service_id": shop, "grade": grade}
        assert status_of(RATINGS, SALES, [*LABELS, wrong]).trials[0].say > says[-1] - 0.35


def test_the_status_says_whether_it_is_in_use_and_what_it_needs():
    few = status_of(RATINGS, SALES, LABELS[:3])
    assert (few.in_use, few.labels) == (False, 3)
    assert "from 8 labels on" in few.needs
    many = status_of(RATINGS, SALES, LABELS)
    assert many.in_use
    assert many.trials[0].error < many.trials[0].rival_error
