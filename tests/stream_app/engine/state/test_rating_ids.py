"""Several ratings by one user, guests, and merged services."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.codec.layouts import CATALOG, OFFSET, RATINGS, TRANSACTIONS
from stream_app.engine.recommendations.offline import fit_all, recommend
from stream_app.engine.state.ledger import Ledger
from tests.events import SETTINGS, Grader, explained, frame, in_turn, ledger_of, rating
from tests.sellers import DAY, TODAY, TOP, merge, orders, rule, sellers

RATED, SALES = sellers()


def several(user, service, scores, **fields):
    return [
        rating(user, service, score, rating_id=f"{user}-{n}", time=TODAY - DAY + n, **fields)
        for n, score in enumerate(scores)
    ]


def test_each_rating_stands_and_the_user_counts_once():
    each = explained(ledger_of(RATED + several("u", TOP, [1, 1, 1, 1, 5], verified=True)))[TOP]
    once = explained(ledger_of(RATED + several("u", TOP, [1.8], verified=True)))[TOP]
    assert (each["ratings"], each["distribution"]) == (45, [4, 0, 0, 0, 41])
    assert each["score"] == once["score"] < explained(ledger_of(RATED))[TOP]["score"]
    assert each["average"] + sum(each["steps"].values()) == pytest.approx(each["score"], abs=1e-6)
    assert "for counting each rater once" in each["summary"]


@pytest.mark.parametrize("service", ["new", "seller-19"])
def test_forty_top_marks_by_one_buyer_count_as_one(service):
    aspects = {"aspects": {"box": 5}, "verified": True}
    forty, one = (
        explained(ledger_of(RATED + several("fan", service, [5] * n, **aspects), SALES))[service]
        for n in (40, 1)
    )
    assert forty["grade"] == one["grade"] < 5
    assert (forty["score"], forty["profile"]) == (one["score"], one["profile"])


def test_one_is_edited_retracted_and_blocked_by_its_id_alone():
    later = {"updated_at": TODAY}
    ratings = several("u", "s", [1, 2, 3, 4])
    ratings += [ratings[0] | {"score": 5} | later, {"rating_id": "u-1", "retracted": True} | later]
    block = {"type": "moderation", "rating_id": "u-2", "status": "blocked"}
    row = explained(ledger_of(ratings, catalog=[block]))["s"]
    assert (row["ratings"], row["discounted"], row["stars"]) == (3, 1, 4.5)
    assert row["score"] == explained(ledger_of(several("u", "s", [4, 5])))["s"]["score"]
    assert [(d["score"], d["weight"]) for d in row["discounted_ratings"]] == [(3, 0)]


def test_guests_count_like_new_accounts_and_get_no_recommendations():
    guests = several(None, "seller-19", [5] * 40)
    accounts = [event | {"user_id": event["rating_id"], "rating_id": None} for event in guests]
    ledger = ledger_of(RATED + guests)
    ours, theirs = (
        explained(ledger)["seller-19"],
        explained(ledger_of(RATED + accounts))["seller-19"],
    )
    assert (ours["score"], ours["discounted"]) == (pytest.approx(theirs["score"]), 40)
    owners = recommend(ledger, fit_all(ledger), np.arange(len(ledger.users)))["owner"]
    assert set(ledger.users.names(owners.to_numpy())) == {event["user_id"] for event in RATED}


def test_guests_who_name_one_order_are_its_one_buyer():
    [order] = orders("new", 1)
    guests = several(None, "new", [5] * 40, transaction_id=order["transaction_id"])
    buyer = several(order["user_id"], "new", [5])
    ours, theirs = (explained(ledger_of(RATED + some, [order]))["new"] for some in (guests, buyer))
    assert (ours["ratings"], ours["score"]) == (40, theirs["score"])


def test_they_are_one_rater_too_while_the_order_is_unknown():
    guests = several(None, "new", [5] * 40, transaction_id="unknown", verified=True)
    forty, one = (explained(ledger_of(RATED + some))["new"] for some in (guests, guests[-1:]))
    assert (forty["score"], forty["provisional"]) == (one["score"], True)


def test_a_guest_with_a_known_order_can_be_blocked_by_name():
    [order] = orders("new", 1)
    guest = rating(None, "new", 5, rating_id="g", transaction_id=order["transaction_id"])
    block = {"type": "moderation", "user_id": "reputed:guest:g", "status": "blocked"}
    assert explained(ledger_of([guest], [order], [block]))["new"]["discounted"] == 1


def kept(ledger):
    return {
        layout: ledger.events_to_keep(layout, np.arange(len(table)))
        for layout, table in ledger.tables.items()
    }


@pytest.mark.parametrize("erased_first", [True, False])
def test_erasing_a_buyer_leaves_none_of_their_ratings_or_ids(erased_first):
    erasure = [{"type": "erase_user", "user_id": "secret"}]
    ledger = ledger_of(catalog=erasure * erased_first)
    theirs = [*several("secret", TOP, [1] * 5, text="secret words"), rating("secret", TOP, 1)]
    ledger.apply(RATINGS, frame(RATED + theirs))
    ledger.apply(CATALOG, frame(erasure, CATALOG))
    assert explained(ledger) == explained(ledger_of(RATED))
    assert "secret" not in "".join(events.write_json() for events in kept(ledger).values())


def test_a_merge_moves_ratings_and_orders_and_its_retraction_parts_them():
    sales = SALES + orders("seller-3", 60, "refunded")
    ledger = ledger_of(RATED, sales)
    before = explained(ledger)
    chain = [merge("seller-3", "seller-2", time=TODAY), merge("seller-2", TOP, time=TODAY)]
    ledger.apply(CATALOG, frame(chain, CATALOG))

    def renamed(events):
        return [
            e | {"service_id": TOP} if e["service_id"] in ("seller-2", "seller-3") else e
            for e in events
        ]

    assert explained(ledger) == explained(ledger_of(renamed(RATED), renamed(sales)))
    assert explained(ledger)[TOP]["capped_by"] == "defects"
    undone = [event | {"retracted": True, "time": TODAY + 1} for event in chain]
    ledger.apply(CATALOG, frame(undone, CATALOG))
    assert explained(ledger) == before


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_latest_merge_of_a_cycle_is_left_out(order):
    cycle = [merge("abc"[n], "bca"[n], time=TODAY + n) for n in range(3)]
    ledger = ledger_of([rating(service, service, 3) for service in "abc"])
    for n in order:
        ledger.apply(CATALOG, frame([cycle[n]], CATALOG))
    assert {service: row["ratings"] for service, row in explained(ledger).items()} == {"c": 3}
    assert [entry.fields["service_id"] for entry in ledger.merges.refused] == ["c"]


SERVICES = st.sampled_from("abcde")
USERS = st.sampled_from("uvw")
VERSION = {
    "updated_at": st.sampled_from([1.2e9, 1.3e9]),
    "time": st.sampled_from([1e9, 1.1e9]),
    "retracted": st.sampled_from([False] * 4 + [True]),
}
CONTENT = {
    "service_id": SERVICES,
    "score": st.sampled_from([1, 2.3, 5]),
    "text": st.sampled_from([None, "bad", "good"]),
    "aspects": st.sampled_from([None, {"box": 1}, {"box": 5}]),
    "transaction_id": st.sampled_from([None, 0, 1]),
}
BY_ID = {"rating_id": st.integers(0, 15), "user_id": st.none() | USERS}
DEAL = {
    "transaction_id": st.integers(0, 9),
    "user_id": USERS,
    "service_id": SERVICES,
    "outcome": st.sampled_from(["completed", "refunded"]),
    "fault": st.sampled_from([None, "buyer"]),
}
STATUS = {"type": st.just("moderation"), "status": st.sampled_from(["blocked", "trusted"])}


def events_of(layout, fields):
    return st.fixed_dictionaries(fields | VERSION).map(lambda event: (layout, event))


histories = st.lists(
    st.one_of(
        *[events_of(RATINGS, CONTENT | BY_ID)] * 3,
        events_of(RATINGS, CONTENT | {"user_id": USERS}),
        events_of(TRANSACTIONS, DEAL),
        st.one_of(
            st.tuples(st.permutations("abcde"), st.fixed_dictionaries(VERSION)).map(
                lambda drawn: (CATALOG, merge(*drawn[0][:2], **drawn[1]))
            ),
            events_of(CATALOG, STATUS | {"rating_id": st.integers(0, 15)}),
            events_of(CATALOG, STATUS | {"user_id": USERS, "service_id": st.none() | SERVICES}),
            st.just((CATALOG, rule("box", "aspects.box", below=3, least=1))),
            st.just((CATALOG, {"type": "erase_user", "user_id": "w"})),
        ),
    ),
    min_size=20,
    max_size=70,
)


def votes_of(history, ledger):
    """By user and service, from the latest version under each key."""
    ratings = [event for layout, event in history if layout is RATINGS]
    ratings.sort(key=lambda event: (event["updated_at"], event[OFFSET]))
    latest = {e.get("rating_id", (e["user_id"], e["service_id"])): e for e in ratings}
    erased = {event["user_id"] for _, event in history if event.get("type") == "erase_user"}
    codes = np.arange(len(ledger.services))
    names = ledger.services.names
    target = dict(zip(names(codes), names(ledger.merges.target(codes)), strict=True))
    scores = defaultdict(list)
    for key, event in latest.items():
        if not event["retracted"] and event["user_id"] not in erased:
            scores[event["user_id"] or key, target[event["service_id"]]].append(event["score"])
    return scores


@settings(max_examples=12)
@given(history=histories, seed=st.integers(0, 2**32))
def test_order_batching_and_a_restart_change_nothing(history, seed):
    layouts, events = zip(*history, strict=True)
    history = list(zip(layouts, in_turn(events), strict=True))
    random, ledger = np.random.default_rng(seed), Ledger(SETTINGS, seats=3)
    grader = Grader(ledger)
    arriving = [history[i] for i in random.permutation(2 * len(history)) % len(history)]
    for batch in itertools.batched(arriving, 25, strict=False):
        for layout in dict.fromkeys(layout for layout, _ in batch):
            ledger.apply(layout, frame([e for its, e in batch if its is layout], layout))
        grader.refresh() if random.random() < 0.4 else grader.publish()

    results = explained(ledger)
    in_order = ([e for its, e in history if its is layout] for layout in ledger.tables)
    assert results == explained(ledger_of(*in_order))
    restarted = Ledger(SETTINGS)
    for layout, stored in kept(ledger).items():
        restarted.apply(layout, stored) if len(stored) else None
    assert results == explained(restarted)

    scores = votes_of(history, ledger)
    counts = Counter(service for (_, service), own in scores.items() for _ in own)
    assert {service: row["ratings"] for service, row in results.items() if row["ratings"]} == counts
    votes = {
        k: own[0] if len(own) == 1 else math.floor(np.mean(own) + 0.5) for k, own in scores.items()
    }
    alike = Counter(
        (a[1], b[1])
        for a, b in itertools.permutations(votes, 2)
        if (a[0], votes[a]) == (b[0], votes[b])
    )
    tracked = np.flatnonzero(ledger.coassociation.is_tracked(np.arange(len(ledger.services))))
    names = ledger.services.names(tracked)
    expected = [[alike[a, b] for b in names] for a in names]
    assert ledger.coassociation.counts(tracked).tolist() == expected


def test_a_users_ratings_are_one_vote_for_the_recommender():
    others = [
        rating(u, s, 1 + (u * s + s) % 5, time=TODAY) for u in range(30) for s in range(u % 5, 8)
    ]

    def lists(own):
        ledger = ledger_of(others + own)
        rows = recommend(ledger, fit_all(ledger), np.arange(len(ledger.users)))
        return rows.select(pl.exclude("owner")).rows()

    assert lists(several("u", 1, [1, 5, 3])) == lists([rating("u", 1, 3, time=TODAY - DAY + 2)])
