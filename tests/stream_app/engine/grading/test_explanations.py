import re

import numpy as np
import pytest

from benchmarks import datasets
from reputed.results import Explanation
from stream_app.codec.layouts import RATINGS, TRANSACTIONS
from stream_app.engine.grading.offline import grade_all
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from tests.events import SETTINGS, frame, rating, records
from tests.shops import START, reviews

DAY = 86_400


def explained(ratings, orders=(), settings=SETTINGS):
    ledger = Ledger(settings)
    ledger.apply(RATINGS, frame(ratings, settings=settings))
    if orders:
        ledger.apply(TRANSACTIONS, frame(orders, TRANSACTIONS))
    rows = records(grade_all(ledger, explain=True))
    return {
        service: (row, Explanation.model_validate_json(row["explanation"]))
        for (_, service), row in rows.items()
    }


def events_of(sample):
    columns = (c.tolist() for c in (sample.user, sample.service, sample.score, sample.day * DAY))
    return [rating(u, s, score, time=when) for u, s, score, when in zip(*columns, strict=True)]


@pytest.fixture(scope="module")
def shops():
    random = np.random.default_rng(0)
    events = [e for n in range(30) for e in reviews(f"shop-{n}", 40, 0.4 + n / 50, random)]
    return [e | {"text": None, "aspects": None} for e in events]


def test_on_real_ratings_the_steps_add_up_and_no_weight_goes_without_a_finding(data):
    traders = datasets.bitcoin_otc()[0]
    results = explained(events_of(traders), settings=Settings(scale="-10:10"))
    for row, why in results.values():
        assert why.average + sum(dict(why.steps).values()) == pytest.approx(row["score"], abs=1e-9)
        said = re.search(r"(?:average|rating is) (.*?score is \S+)\. ", why.summary)[1]
        *parts, score = map(float, re.findall(r"[-+]?\d+\.\d\d", said))
        assert sum(parts) == pytest.approx(score, abs=1e-9)
        assert score == pytest.approx(row["score"], abs=0.0051)
        assert row["ratings"] > 1 or not why.steps.age
        assert why.ratings_to_next_grade or row["grade"] == 5
        assert why.findings or not why.steps.doubt
        assert (row["grade"] < why.tier) == (row["capped_by"] == "contested")
        assert row["contested"] == ("in doubt" in why.summary)
    assert sum(bool(why.steps.doubt) for _, why in results.values()) > 20


def test_stars_leave_out_what_is_discounted(shops):
    fakes = [rating(f"fake-{n}", "shop-29", 1, time=START + 50 * DAY) for n in range(40)]
    own = [e["score"] for e in shops if e["service_id"] == "shop-29"]
    row, why = explained(shops + fakes)["shop-29"]
    assert row["discounted"] == 40
    assert row["stars"] == pytest.approx(np.mean(own))
    assert why.steps.doubt > 1


@pytest.mark.parametrize(
    ("outcome", "discounted"), [("failed", 0), ("refunded", 0), ("disputed", 0), ("cancelled", 40)]
)
def test_an_order_that_went_wrong_corroborates_an_unverified_complaint(shops, outcome, discounted):
    when = {"time": START + 50 * DAY}
    complaints = [rating(f"u{n}", "shop-29", 1, verified=False, **when) for n in range(40)]
    order = {"service_id": "shop-29", "outcome": outcome, **when}
    orders = [order | {"transaction_id": n, "user_id": f"u{n}"} for n in range(40)]
    row, why = explained(shops + complaints, orders)["shop-29"]
    assert row["discounted"] == discounted
    assert [f.kind for f in why.findings] == ["attack" if discounted else "change"]


@pytest.mark.parametrize("shop", ["shop-1", "shop-12", "shop-20"])
def test_about_the_ratings_that_it_names_do_raise_the_grade(shops, shop):
    row, why = explained(shops)[shop]
    needed = why.ratings_to_next_grade

    def grade_with(count):
        more = [rating(f"new-{n}", shop, 5, time=START + (41 + 9 * n) * DAY) for n in range(count)]
        return explained(shops + more)[shop][0]["grade"]

    assert grade_with(needed + 1 + needed // 4) > row["grade"] == grade_with(needed // 2)


def test_other_methods_and_unrated_services_explain_themselves_too(shops):
    order = {"transaction_id": 1, "user_id": "u", "service_id": "new", "outcome": "completed"}
    row, why = explained(shops, [order])["new"]
    assert (row["stars"], row["contested"], why.steps) == (None, False, None)
    assert why.summary.startswith("Grade 3 of 5. It has no ratings yet.")
    _, why = explained(shops, settings=Settings(method="bayesian"))["shop-0"]
    assert (why.steps, why.borders) == (None, None)
    assert "bayesian" in why.summary
