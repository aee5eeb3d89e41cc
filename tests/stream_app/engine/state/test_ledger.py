import itertools
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import workload
from stream_app.codec.layouts import CATALOG, RATINGS
from stream_app.engine.grading.offline import feed, grade_all
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from tests.events import SETTINGS, Grader, frame, graded, in_turn, rating, records, standing

events = st.lists(
    st.builds(
        rating,
        st.integers(0, 4),
        st.sampled_from("abcdef"),
        st.sampled_from([1, 2.3, 5]),
        category=st.sampled_from(["x", "x", "y"]),
        time=st.sampled_from([0, 1e9, 1.1e9]),
        updated_at=st.sampled_from([None, 1.2e9, 1.3e9]),
        retracted=st.sampled_from([False] * 4 + [True]),
        text=st.sampled_from([None, "bad", "good"]),
    ),
    min_size=1,
    max_size=60,
).map(in_turn)


def recount(history):
    return Counter(
        (a["category"], a["service_id"], b["service_id"])
        for a, b in itertools.permutations(standing(history), 2)
        if all(a[name] == b[name] for name in ("category", "user_id", "score"))
    )


def explained(ledger, settings):
    graded = grade_all(ledger, explain=True)
    if graded.lists is None:
        return records(graded)
    return records(replace(graded, records=graded.records.join(graded.lists, on="service")))


def assert_counts_equal_a_recount(ledger, history):
    expected = recount(history)
    for category in ledger.categories:
        services = np.flatnonzero(ledger.services.category == category)
        tracked = services[ledger.coassociation.is_tracked(services)]
        assert len(tracked) == min(len(services), ledger.coassociation.seats)
        names, name = ledger.services.names(tracked), ledger.category_names[category]
        wanted = [[expected[name, a, b] for b in names] for a in names]
        assert ledger.coassociation.counts(tracked).tolist() == wanted


@pytest.mark.parametrize(("method", "seats"), [("consensus", 3), ("average", 3), ("smst", None)])
@settings(max_examples=60)
@given(history=events, seed=st.integers(0, 2**32))
def test_order_batching_and_repeats_change_nothing(method, seats, history, seed):
    random, chosen = np.random.default_rng(seed), Settings(method=method)
    arriving = [history[i] for i in random.permutation(2 * len(history)) % len(history)]
    ledger = Ledger(chosen, seats)
    grader, applied = Grader(ledger), 0
    while applied < len(arriving):
        size = int(random.integers(1, 30))
        ledger.apply(RATINGS, frame(arriving[applied : applied + size]))
        applied += size
        if random.random() < 0.4:
            grader.refresh()
        else:
            grader.publish()
        assert_counts_equal_a_recount(ledger, arriving[:applied])

    table, wanted = ledger.tables[RATINGS], standing(history)
    stored = table.events(np.arange(len(table))).filter(~pl.col("retracted"))
    results = explained(ledger, chosen)
    if not wanted:
        assert (len(stored), results) == (0, {})
        return
    assert set(stored.iter_rows()) == set(frame(wanted).iter_rows())
    in_one_batch = Ledger(chosen, seats)
    in_one_batch.apply(RATINGS, frame(wanted))
    assert results == explained(in_one_batch, chosen)


def test_a_refresh_tracks_the_most_rated_services():
    ledger = Ledger(SETTINGS, seats=2)
    history = [rating(u, s, 4) for s, n in zip("abcd", (1, 2, 9, 8), strict=True) for u in range(n)]
    ledger.apply(RATINGS, frame(history))
    grade_all(ledger)
    tracked = np.flatnonzero(ledger.coassociation.is_tracked(np.arange(4)))
    assert ledger.services.names(tracked).to_list() == ["c", "d"]
    assert ledger.coassociation.counts(tracked).tolist() == [[0, 8], [8, 0]]


HISTORY = [rating(u, s, 1 + (u * s + s) % 5, time=1e9) for u in range(30) for s in range(8)]


@pytest.mark.parametrize("first", [RATINGS, CATALOG], ids=lambda layout: f"{layout.name} first")
def test_removed_services_and_erased_users_count_nowhere(first):
    rulings = [{"type": "remove_service", "service_id": 1}, {"type": "erase_user", "user_id": 7}]
    ledger = Ledger(SETTINGS)
    for layout in (first, *{RATINGS, CATALOG} - {first}):
        ledger.apply(layout, frame(HISTORY if layout is RATINGS else rulings, layout))
    ledger.apply(RATINGS, frame([rating(7, 2, 5, time=1.5e9)]))
    others = [event for event in HISTORY if event["user_id"] != 7]
    shown = [event for event in others if event["service_id"] != 1]
    assert records(grade_all(ledger)) == graded(shown)
    ledger.apply(CATALOG, frame([rulings[0] | {"retracted": True}], CATALOG))
    assert records(grade_all(ledger)) == graded(others)


def test_200_000_services_and_a_user_with_50_000_ratings_take_memory_like_any_ratings():
    spread = workload.ratings(400_000, 100_000, 2_000)
    each = spread[:200_000].with_columns(
        service_id=pl.format("service-{}", pl.int_range(200_000)),
        user_id=pl.format("heavy-{}", pl.int_range(200_000) // 50_000),
    )
    history = workload.as_events(pl.concat([spread, each]))
    tracemalloc.start()
    ledger = Ledger(SETTINGS)
    feed(ledger, RATINGS, history)
    results = grade_all(ledger, explain=True).records
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(results), results["ratings"].sum()) == (200_000, len(history))
    assert peak < 600 * len(history)
