import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from reputed import Rule
from stream_app.codec.layouts import CATALOG
from stream_app.engine.grading.offline import refresh_all
from stream_app.engine.grading.status import statuses
from stream_app.settings import Settings
from tests.events import Grader, explained, frame, ledger_of, rating, records
from tests.sellers import DAY, TODAY, TOP, orders, rule, sellers

RATINGS, SALES = sellers(count=8)


def deliveries(seller, late, punctual, **fields):
    return [
        *orders(seller, late, metrics={"late": 1}, **fields),
        *orders(seller, punctual, metrics={"late": 0}, **fields),
    ]


def status_of(ledger):
    refresh = refresh_all(ledger)
    return statuses(ledger, refresh, [1], refresh.training.models)[1]


@pytest.mark.parametrize(
    ("sales", "grade"),
    [
        (deliveries(TOP, 6, 94), 2),
        (deliveries(TOP, 5, 95), 5),
        (deliveries(TOP, 4, 0), 5),
        (deliveries(TOP, 50, 0, ago=90) + deliveries(TOP, 0, 9), 5),
        (deliveries(TOP, 50, 0, fault="platform") + deliveries(TOP, 0, 9), 5),
    ],
    ids=["over the limit", "just at it", "too few", "too old", "not its fault"],
)
def test_a_published_standard(sales, grade):
    top = explained(ledger_of(RATINGS, SALES + sales, [rule(days=90)]))[TOP]
    assert (top["grade"], top["capped_by"]) == (grade, "late" if grade == 2 else None)
    if grade == 2:
        assert "over 100 orders of the last 90 days is 0.06" in top["summary"]
        assert top["caps"][0]["orders_to_lift"] == 20


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), days=st.sampled_from([None, 1, 20]))
def test_each_measure_equals_a_recount(seed, days):
    random = np.random.default_rng(seed)
    outcomes = ["completed", "completed", "refunded", "cancelled"]
    sales = orders("s", 1) + [
        orders("s", 1, str(random.choice(outcomes)), int(random.integers(30)), [n % 9], amount=n)[0]
        | {"metrics": {"days": n / 7}}
        for n in range(25)
    ]
    ratings = [
        rating(n, "s", 1 + n % 5, time=TODAY - n * DAY, aspects={"box": n % 3 + 1}, verified=True)
        for n in range(int(random.integers(1, 30)))
    ]
    sold, rated = (
        [e for e in some if TODAY - e["time"] < (days or 99) * DAY] for some in (sales, ratings)
    )
    bought = [e["user_id"] for e in sold if e["outcome"] != "cancelled"]
    values = {
        "transactions": [len(sold)],
        "defect_rate": [e["outcome"] != "completed" for e in sold],
        "refunded_rate": [e["outcome"] == "refunded" for e in sold],
        "repeat_buyer_rate": [bought.count(user) > 1 for user in set(bought)],
        "amount": [e["amount"] for e in sold if "amount" in e],
        "metrics.days": [e["metrics"]["days"] for e in sold if "metrics" in e],
        "ratings": [len(rated)],
        "stars": [e["score"] for e in rated],
        "aspects.box": [e["aspects"]["box"] for e in rated],
    }
    rules = [rule(name, name, above=-1, least=1, days=days) for name in values]
    caps = explained(ledger_of(ratings, sales, rules))["s"]["caps"]
    found = {cap["by"]: cap["value"] for cap in caps if cap["by"] != "defects"}
    assert found == pytest.approx({name: np.mean(some) for name, some in values.items() if some})


def test_a_rule_on_recent_stars_reads_no_older_rating_of_the_same_buyers():
    ratings = [
        rating(user, "s", score, rating_id=f"{user}-{ago}", time=TODAY - ago * DAY, verified=True)
        for user in range(6)
        for score, ago in ((1, 700), (5, 1), (4, 0))
    ]
    rules = [rule("recent", "stars", below=6, days=30), rule("ever", "stars", below=6)]
    caps = explained(ledger_of(ratings, catalog=rules))["s"]["caps"]
    assert [(cap["value"], cap["count"]) for cap in caps] == [(pytest.approx(10 / 3), 6), (4.5, 6)]


def test_the_lowest_cap_is_named_and_none_raises_a_grade():
    rules = [rule("mild", "score", 4, above=0), rule("harsh", "stars", 3, below=6)]
    plain, ruled = explained(ledger_of(RATINGS)), explained(ledger_of(RATINGS, catalog=rules))
    for service, row in plain.items():
        expected = (3, "harsh") if row["grade"] > 3 else (row["grade"], None)
        assert (ruled[service]["grade"], ruled[service]["capped_by"]) == expected


def test_a_preview_caps_nothing_and_lists_what_the_rule_then_does():
    sales = (
        SALES + deliveries(TOP, 9, 11) + deliveries("seller-7", 5, 0) + deliveries("seller-1", 0, 9)
    )
    preview = ledger_of(RATINGS, sales, [rule(preview=True)])
    assert explained(preview) == explained(ledger_of(RATINGS, sales))
    [would], [does] = status_of(preview).rules, status_of(ledger_of(RATINGS, sales, [rule()])).rules
    assert (would.judged, would.broken_by, would.lowered) == (3, 2, 1)
    assert [(b.service_id, b.value) for b in would.services] == [(TOP, 0.45), ("seller-7", 1)]
    assert does.services == would.services


def test_a_rule_that_came_during_a_refresh_is_left_for_the_next():
    ledger = ledger_of(RATINGS)
    refresh = refresh_all(ledger)
    ledger.apply(CATALOG, frame([rule()], CATALOG))
    assert statuses(ledger, refresh, [1], {})[1].rules == []


def test_a_rule_and_its_retraction_apply_without_a_refresh():
    ledger = ledger_of(RATINGS, SALES + deliveries(TOP, 9, 11))
    grader = Grader(ledger)
    grader.refresh()
    grader.publish()
    for change, grade in ((rule(), 2), (rule(retracted=True), 5), (rule(all_categories=True), 2)):
        ledger.apply(CATALOG, frame([change | {"time": TODAY + grade}], CATALOG))
        assert records(grader.publish())["default", TOP]["grade"] == grade


@pytest.mark.parametrize(
    ("given", "method", "problem"),
    [
        (rule(measure="late"), "consensus", "Did you mean 'metrics.late'?"),
        (
            rule(measure="zzz"),
            "consensus",
            "No service has the measure 'zzz'. They have: cancelled_rate",
        ),
        (rule(least=50), "consensus", "No service has 50 orders with metrics.late."),
        (rule(), "average", "only under the method consensus"),
    ],
)
def test_a_rule_that_can_cap_nothing_is_reported(given, method, problem):
    ledger = ledger_of(RATINGS, deliveries(TOP, 9, 11), [given], Settings(method=method))
    [reported] = status_of(ledger).problems
    assert problem in reported


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"below": 1, "above": 0}, "either above or below"),
        ({"above": None}, "either above or below"),
        ({"name": "defects"}, "built-in"),
        ({"measure": "score", "days": 9}, "not kept by day"),
        ({"at_most": 0}, "greater than or equal to 1"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Rule.model_validate(rule(**fields))
