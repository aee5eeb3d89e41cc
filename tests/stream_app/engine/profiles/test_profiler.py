from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import datasets
from stream_app.codec.layouts import CATALOG, RATINGS, TRANSACTIONS
from stream_app.engine.state.copying import copy_ratings
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from tests.events import SETTINGS, Grader, explained, frame, ledger_of, rating, records
from tests.shops import BLAME, LATE, PRAISE, START, deals, reviews, shops
from workers.evaluation.attacks import STANDARD, attacked, pick_targets, shift_ratio


@pytest.fixture
def random():
    return np.random.default_rng(1)


transactions = st.lists(
    st.fixed_dictionaries(
        {
            "transaction_id": st.integers(0, 25),
            "user_id": st.sampled_from("uvw"),
            "service_id": st.sampled_from("ab"),
            "outcome": st.sampled_from(
                ["completed", "cancelled", "refunded", "disputed", "failed"]
            ),
            "retracted": st.sampled_from([False] * 5 + [True]),
            "amount": st.sampled_from([None, 0.1, 25.0, 1e9]),
            "metrics": st.sampled_from([None, {}, {'odd ":,}name': -3.5}, {"days": 2, "x": 1e-7}]),
        }
    ),
    min_size=30,
    max_size=60,
)


@settings(max_examples=40)
@given(history=transactions, seed=st.integers(0, 2**32))
def test_profiles_and_verification_equal_a_recount_in_any_order(history, seed):
    history = [event | {"time": START + i} for i, event in enumerate(history)]
    ratings = [
        rating(u, s, 4, verified=flag)
        for s in "ab"
        for u, flag in zip("uvw", (None, False, True), strict=True)
    ]
    random, ledger = np.random.default_rng(seed), Ledger(SETTINGS)
    batches = [
        (TRANSACTIONS, [history[i] for i in part])
        for part in np.array_split(random.permutation(len(history)), 4)
    ]
    batches.insert(random.integers(5), (RATINGS, ratings))
    for layout, batch in batches:
        ledger.apply(layout, frame(batch, layout))

    standing = [e for e in {e["transaction_id"]: e for e in history}.values() if not e["retracted"]]
    results = explained(ledger)
    assert results == explained(ledger_of(ratings, standing))
    snapshot = copy_ratings(ledger, np.ones(len(ledger.services), bool))
    pairs = zip(
        ledger.users.names(snapshot.user), ledger.services.names(snapshot.service), strict=True
    )
    verified = dict(zip(pairs, snapshot.verified, strict=True))
    for service in "ab":
        own = [e for e in standing if e["service_id"] == service]
        buys = Counter(e["user_id"] for e in own if e["outcome"] not in ("cancelled", "failed"))
        assert [verified[user, service] for user in "uvw"] == ["u" in buys, False, True]
        if len(own) >= 5:
            measures = results[service]["profile"]["measures"]
            expected = {
                "transactions": len(own),
                "refunded_rate": sum(e["outcome"] == "refunded" for e in own) / len(own),
                "repeat_buyer_rate": sum(n > 1 for n in buys.values()) / max(len(buys), 1),
            }
            if len(amounts := [e["amount"] for e in own if e["amount"]]) >= 5:
                expected["amount"] = np.sinh(np.mean(np.arcsinh(amounts)))
            if sum('odd ":,}name' in (e["metrics"] or {}) for e in own) >= 5:
                expected['metrics.odd ":,}name'] = -3.5
            assert {name: measures[name] for name in expected} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("method", ["ordinal", "dst"])
def test_the_profile_leads_where_it_matches_the_labels_better(method):
    chosen = Settings(profile_method=method)
    results = explained(ledger_of(*shops(stars_tell_trouble=False), chosen))
    assert {row["source"] for row in results.values() if row["tier"] >= 3} == {"profile"}
    # Shop 0 happens to have the worst reviews of all, and no profile lifts such a service.
    assert results["shop-0"]["profile"]["grade"] >= (4 if method == "ordinal" else 3)
    assert results["shop-0"]["grade"] == results["shop-0"]["tier"] == 2
    assert results["shop-2"]["grade"] >= 4
    assert results["shop-78"]["grade"] <= 2
    unlabelled = [results[f"shop-{number}"]["grade"] for number in range(0, 80, 2)]
    assert np.mean(unlabelled[:10]) > np.mean(unlabelled[-10:]) + 1.5
    assert results["shop-78"]["profile"]["drivers"][0]["measure"] in (
        "refunded_rate",
        "disputed_rate",
    )


@pytest.mark.parametrize("labelling", ["as consensus does", "at random", "one grade"])
def test_and_not_where_it_does_not(labelling, random):
    ratings, sales, labels = shops(stars_tell_trouble=True)
    plain = explained(ledger_of(ratings, sales))
    for label in labels:
        own = plain[label["service_id"]]["grade"]
        label["grade"] = {
            "as consensus does": own,
            "at random": int(random.integers(1, 6)),
            "one grade": 4,
        }[labelling]
    results = explained(ledger_of(ratings, sales, labels))
    assert {s: (r["grade"], r["source"]) for s, r in results.items()} == {
        s: (r["grade"], "consensus") for s, r in plain.items()
    }


def test_without_labels_sales_grade_a_service_with_no_ratings(random):
    ratings, sales, _ = shops(stars_tell_trouble=True)
    sales += (
        deals("sound", 60, 0, random) + deals("shady", 60, 0.7, random) + deals("new", 1, 0, random)
    )
    results = explained(ledger_of(ratings, sales))
    assert [results[s]["source"] for s in ("sound", "shady", "new", "shop-1")] == [
        "profile",
        "profile",
        "prior",
        "consensus",
    ]
    assert results["shady"]["grade"] < results["new"]["grade"] == 3 < results["sound"]["grade"]
    assert (results["sound"]["score"], results["sound"]["ratings"]) == (None, 0)
    assert results["sound"]["as_of"] == "2024-01-12T22:13:20Z"


def test_a_category_of_transactions_alone_is_graded(random):
    _, sales, labels = shops(stars_tell_trouble=True)
    assert {r["source"] for r in explained(ledger_of([], sales)).values()} == {"prior"}
    assert explained(ledger_of([], sales, labels))["shop-0"]["grade"] >= 4


def test_discounted_ratings_reach_no_measure(random):
    ratings, sales, labels = shops(stars_tell_trouble=True)
    fakes = [
        rating(
            f"fake-{n}",
            "shop-70",
            5,
            text=PRAISE[0],
            aspects={"packing": 5},
            time=START + 86_400 * 31,
        )
        for n in range(60)
    ]
    before, after = (
        explained(ledger_of(r, sales, labels))["shop-70"] for r in (ratings, ratings + fakes)
    )
    assert after["discounted"] == 60
    for name in ("aspects.packing", "reviews.negative"):
        assert after["profile"]["measures"][name] == before["profile"]["measures"][name]


def test_a_soft_drip_by_accounts_that_bought_nothing_hardly_moves_the_score(random):
    honest = datasets.sparse(seed=5, verified_share=0.9)
    targets = pick_targets(honest, random)
    columns = [c.tolist() for c in (honest.user, honest.service, honest.verified)]
    sale = {"outcome": "completed"}
    sales = [
        sale | {"transaction_id": n, "user_id": u, "service_id": s}
        for n, (u, s, bought) in enumerate(zip(*columns, strict=True))
        if bought
    ]

    def scores(sample):
        columns = [c.tolist() for c in (sample.user, sample.service, sample.score, sample.day)]
        events = [
            rating(u, s, score, time=86_400 * day)
            for u, s, score, day in zip(*columns, strict=True)
        ]
        results = explained(ledger_of(events, sales))
        return np.array(
            [[results[str(s)][k] for s in targets.services] for k in ("score", "average")]
        )

    before = scores(honest)
    for size in (0.5, 1.0):
        assert (
            shift_ratio(
                *scores(attacked(honest, targets, STANDARD["soft drip"], size, random)) - before
            )
            <= 0.15
        )


def topic_examples(random, count, **fields):
    examples = []
    for n in range(count):
        text = f"{random.choice(PRAISE + BLAME)}. {random.choice(LATE) if n % 2 else ''} order {n}"
        examples.append(
            {"type": "text_label", "text": text, "labels": ["late"] * (n % 2), **fields}
        )
    return examples


def test_reviews_give_shares_by_label_and_mark_contradictions(random):
    ratings, sales, _ = shops(stars_tell_trouble=True)
    ratings += reviews("tardy", 40, 1, random, late=0.75, verified=True)
    ratings += [
        rating("ironic", "tardy", 5, text="太差了 很失望", verified=True),
        rating("mute", "tardy", 5, text=""),
    ]
    results = explained(ledger_of(ratings, sales, topic_examples(random, 60)))
    tardy = results["tardy"]["reviews"]
    assert tardy["shares"] == pytest.approx({"negative": 0.025, "late": 0.75}, abs=0.12)
    assert (tardy["texts"], tardy["borrowed"], tardy["contradictions"]) == (41, [], 1)
    assert tardy["contradicting"][0]["user_id"] == "ironic"
    assert results["shop-79"]["reviews"]["shares"]["negative"] > 0.6
    assert "reviews.late" in results["tardy"]["profile"]["measures"]


@pytest.mark.parametrize("source_fits", [True, False])
def test_a_new_category_borrows_only_what_fits_and_grades_nothing_by_it(source_fits, random):
    established, _, _ = shops(stars_tell_trouble=True)
    if not source_fits:
        established = [event | {"score": 6 - event["score"]} for event in established]
    new = reviews("kiosk", 20, 0.7, random, category="new")
    sales = deals("kiosk", 9, 0, random, category="new")
    kiosk = explained(ledger_of(new + established, sales), "new")["kiosk"]
    assert kiosk["reviews"]["borrowed"] == ["negative"] * source_fits
    assert "reviews.negative" not in kiosk["profile"]["measures"]


def grades_of(*events):
    return {service: row["grade"] for service, row in explained(ledger_of(*events)).items()}


def test_stray_values_and_a_flood_of_aspects_leave_the_grades_alone(random):
    ratings, sales, labels = shops(stars_tell_trouble=False)
    before = grades_of(ratings, sales, labels)
    for name in ("amount", "metrics"):
        for value in (-999, 1.7976e308):
            odd = {name: value if name == "amount" else {"days to ship": value}}
            sales += deals(f"{name} {value}", 6, 0.2, random, **odd)
    flood = dict.fromkeys(map(str, range(60)), 1)
    ratings += [rating(u, s, 4, aspects=flood, verified=True) for s in before for u in range(5)]
    results = explained(ledger_of(ratings, sales, labels))
    assert {results[s]["source"] for s in before if results[s]["tier"] >= 3} == {"profile"}
    assert np.mean([abs(results[service]["grade"] - before[service]) for service in before]) < 0.25
    assert results["amount 1.7976e+308"]["profile"]["measures"]["amount"] == 1e18


def test_an_aspect_beyond_the_scale_counts_as_its_end():
    ratings, sales, _ = shops(stars_tell_trouble=True, count=5)
    wild, top = ([*ratings, rating("u", "shop-4", 3, aspects={"packing": v})] for v in (1e30, 5))
    assert explained(ledger_of(wild, sales)) == explained(ledger_of(top, sales))


@pytest.mark.parametrize(
    "ruling", [{"type": "erase_user"}, {"type": "moderation", "status": "blocked"}]
)
@pytest.mark.parametrize("ruled_first", [True, False])
def test_an_erased_or_blocked_users_transactions_count_for_nothing(ruling, ruled_first, random):
    honest, ruling = deals("s", 20, 0, random), [ruling | {"user_id": "vandal"}]
    # One of them replaces an honest one.
    theirs = deals("s", 9, 1, random, first=19, user_id="vandal", time=START, updated_at=1.74e9)
    ledger = ledger_of(catalog=ruling * ruled_first)
    ledger.apply(TRANSACTIONS, frame(honest + theirs, TRANSACTIONS))
    ledger.apply(CATALOG, frame(ruling, CATALOG))
    assert explained(ledger) == explained(ledger_of([], honest[:19]))


def test_a_category_without_ratings_is_rescored_between_retrainings(random):
    ledger = ledger_of([], *shops(stars_tell_trouble=True)[1:])
    grader = Grader(ledger)
    grader.refresh()
    before = records(grader.publish())["default", "shop-0"]["grade"]
    ledger.apply(TRANSACTIONS, frame(deals("shop-0", 90, 1, random, first=60), TRANSACTIONS))
    assert records(grader.publish())["default", "shop-0"]["grade"] < before
