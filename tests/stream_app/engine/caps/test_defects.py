"""What bad orders cost a seller with no labels and no rules."""

import json

import pytest

from benchmarks.orders import olist
from stream_app.codec.layouts import TRANSACTIONS
from tests.events import Grader, explained, frame, ledger_of, rating, records
from tests.sellers import DAY, TODAY, TOP, orders, sellers
from workers.evaluation.orders import quarters

RATINGS, SALES = sellers()


def top_with(more, catalog=(), ratings=()):
    return explained(ledger_of([*RATINGS, *ratings], SALES + more, catalog))[TOP]


@pytest.mark.parametrize("outcome", ["refunded", "disputed", "failed", "cancelled"])
def test_a_hundred_bad_orders_cap_the_best_seller(outcome):
    top = top_with(orders(TOP, 100, outcome))
    assert (top["tier"], top["grade"], top["capped_by"]) == (5, 2, "defects")
    [cap] = top["caps"]
    assert (cap["count"], cap["value"], cap["days"]) == (200, 0.505, 90)
    assert "Of its 200 orders in the last 90 days, 101 were" in top["summary"]
    assert "top scores" not in top["summary"]
    assert top["to_next_grade"] is top["ratings_to_next_grade"] is None


def test_the_stated_number_of_good_orders_lifts_the_cap_and_one_fewer_does_not():
    refunds = orders(TOP, 15, "refunded")
    needed = top_with(refunds)["caps"][0]["orders_to_lift"]
    assert top_with(refunds + orders(TOP, needed - 1))["grade"] == 2
    assert top_with(refunds + orders(TOP, needed))["grade"] == 5


@pytest.mark.parametrize("fault", ["buyer", "platform"])
def test_orders_that_are_not_the_sellers_fault_cost_nothing(fault):
    excused = orders(TOP, 100, "cancelled", fault=fault) + orders(TOP, 9, "refunded", fault=fault)
    assert top_with(excused) == top_with([])
    assert top_with(orders(TOP, 100, "cancelled", fault="seller"))["grade"] == 2


@pytest.mark.parametrize("accounts", [1, 4, 8, 20])
def test_one_buyer_or_a_ring_cannot_cap_a_seller_by_ordering_often(accounts):
    ring = [f"ring-{number}" for number in range(accounts)]
    assert top_with(orders(TOP, 160, "refunded", buyers=ring))["grade"] == 5


@pytest.mark.parametrize("tries", [1, 2, 3])
def test_buyers_who_try_again_count_no_less(tries):
    buyers = [f"patient-{number}" for number in range(8)]
    assert top_with(orders(TOP, 8 * tries, "failed", buyers=buyers))["grade"] == 2


def test_nor_can_a_ring_that_orders_once_from_each_of_several_sellers():
    ring = [f"ring-{number}" for number in range(15)]
    targets = [f"seller-{number}" for number in range(8)]
    refunds = [order for s in targets for order in orders(s, 15, "refunded", buyers=ring)]
    assert top_with(refunds)["grade"] == 5
    assert top_with(refunds[:15])["grade"] == 2


def test_a_seller_cannot_dilute_its_refunds_by_buying_from_itself():
    assert top_with(orders(TOP, 30, "refunded") + orders(TOP, 5_000, buyers=["me"]))["grade"] == 2


def test_blocking_the_buyers_lifts_the_cap():
    refunds = orders(TOP, 30, "refunded")
    blocks = [{"type": "moderation", "user_id": o["user_id"], "status": "blocked"} for o in refunds]
    assert top_with(refunds, blocks)["grade"] == 5


@pytest.mark.parametrize(
    ("days", "new_buyers", "grade"),
    [(89, 40, 2), (90, 40, 5), (90, 10, 2), (364, 0, 2), (365, 0, 5)],
)
def test_bad_orders_age_out_in_a_quarter_or_with_few_sales_in_a_year(days, new_buyers, grade):
    later = orders(TOP, new_buyers, ago=-days) + orders("seller-1", 1, ago=-days)
    assert top_with(orders(TOP, 100, "refunded") + later)["grade"] == grade


def test_what_is_usual_in_the_category_caps_nobody():
    returns = [order for n in range(20) for order in orders(f"seller-{n}", 50, "refunded")]
    assert {
        row["capped_by"] for row in explained(ledger_of(RATINGS, SALES + returns)).values()
    } == {None}


def test_a_seller_alone_and_without_dates_is_capped_too():
    sales = orders("only", 100, "refunded", time=0) + orders("only", 22, time=0)
    ratings = [rating(user, "only", 5, time=TODAY - user * DAY) for user in range(30)]
    only = explained(ledger_of(ratings, sales))["only"]
    assert (only["grade"], only["capped_by"]) == (2, "defects")


def test_rescoring_caps_without_a_refresh_and_agrees_with_one():
    ledger = ledger_of(RATINGS, SALES)
    grader = Grader(ledger)
    grader.refresh()
    grader.publish()
    ledger.apply(TRANSACTIONS, frame(orders(TOP, 100, "refunded"), TRANSACTIONS))
    rescored = records(grader.publish())["default", TOP]
    assert (rescored["grade"], rescored["capped_by"]) == (2, "defects")
    assert json.loads(rescored["explanation"])["caps"] == explained(ledger)[TOP]["caps"]


def test_on_olist_hardly_any_seller_is_capped(data):
    found = quarters(*olist())
    assert any(quarter.is_capped.any() for quarter in found)
    assert all(q.is_capped[q.is_firm].sum() <= 0.03 * q.is_firm.sum() for q in found)
