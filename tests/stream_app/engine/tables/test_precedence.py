"""Which version of a key stands, through every way in."""

import asyncio
import itertools
import json
import time

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.codec.decode import decode
from stream_app.codec.encode import encode
from stream_app.codec.layouts import CATALOG, RATINGS, TRANSACTIONS
from stream_app.codec.stamps import Stamps
from stream_app.engine.state.ledger import Ledger
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from stream_app.settings import Settings
from stream_app.storage.checkpoints import Checkpoints
from tests.events import SETTINGS, STAMP, frame, in_turn, rating, standing
from tests.versions import T, cases


def scores(ledger):
    table = ledger.tables[RATINGS]
    rows = table.events(np.arange(len(table))).filter(~pl.col("retracted"))
    return dict(rows["service_id", "score"].iter_rows())


def ledger_of(*batches, layout=RATINGS):
    ledger = Ledger(SETTINGS)
    for batch in batches:
        ledger.apply(layout, batch)
    return ledger


@pytest.fixture
def from_file(tmp_path):
    def read(*events):
        (path := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
        return read_events(path, RATINGS, FileOptions(), SETTINGS)

    return read


@pytest.mark.parametrize("gap", [0, 1], ids=["in one millisecond", "a millisecond apart"])
@pytest.mark.parametrize("name", cases(0))
def test_the_order_of_sending_decides_in_any_order_of_arrival(name, gap):
    events, score = cases(STAMP / 1000)[name]
    stamps = Stamps.in_turn([STAMP + gap * i for i in range(len(events))])
    sent = decode(RATINGS, [json.dumps(e).encode() for e in events], stamps, SETTINGS).events
    assert scores(ledger_of(sent)).get(name) == score
    for order in itertools.permutations(sent.iter_slices(1)):
        assert scores(ledger_of(*order, *order)).get(name) == score


@pytest.mark.parametrize("name", cases(0))
def test_the_order_of_a_files_rows_decides(from_file, name):
    events, score = cases(time.time())[name]
    assert scores(ledger_of(from_file(*events))).get(name) == score


@pytest.mark.parametrize(
    ("files", "score"),
    [
        ([{"score": 5, "time": T}, {"retracted": True}], None),
        ([{"retracted": True}, {"score": 5, "time": T}], None),
        ([{"score": 5}, {"retracted": True}], None),
        ([{"score": 5}, {"retracted": True}, {"score": 4}], 4),
        ([{"score": 5}, {"score": 1}], 1),
        ([{"score": 5, "time": "1996-01-01"}, {"score": 1}], 5),
    ],
)
def test_an_undated_row_is_history_unless_it_retracts(from_file, files, score):
    rows = [rating("u", "s") | fields for fields in files]
    assert scores(ledger_of(from_file(*rows))).get("s") == score
    for order in itertools.permutations([from_file(row) for row in rows]):
        assert scores(ledger_of(*order)).get("s") == score


def test_orders_and_rulings_follow_the_same_rules():
    deal = {"transaction_id": 1, "user_id": "u", "service_id": "s", "time": T}
    for outcomes in itertools.permutations(["disputed", "completed"]):
        deals = frame([deal | {"outcome": outcome} for outcome in outcomes], TRANSACTIONS)
        table = ledger_of(deals, layout=TRANSACTIONS).tables[TRANSACTIONS]
        assert table.events(np.arange(1))["outcome"].item() == outcomes[-1]
    hide = {"type": "remove_service", "service_id": "s", "time": T}
    events = frame([hide | {"updated_at": T + 60}, hide | {"retracted": True}], CATALOG)
    assert ledger_of(events[:1], layout=CATALOG).moderation.removed
    assert not ledger_of(events[:1], events[1:], layout=CATALOG).moderation.removed


def test_only_events_that_lose_to_an_earlier_one_are_counted():
    events = [rating("u", "s", 3, time=T + step) for step in (0, 0, 9, 5, 6)]
    assert ledger_of(frame(events)).tables[RATINGS].outdated == 2


histories = st.lists(
    st.builds(
        rating,
        st.just("u"),
        st.sampled_from("ab"),
        st.integers(1, 5),
        time=st.sampled_from([0, T, T + 5, T + 9, STAMP // 1000 + 3600]),
        updated_at=st.sampled_from([None, None, T + 5, T + 7]),
        retracted=st.sampled_from([False, False, True]),
    ),
    min_size=1,
    max_size=9,
).map(in_turn)


@pytest.mark.long
@settings(max_examples=150)
@given(history=histories, seed=st.integers(0, 2**32))
def test_restarts_and_exports_between_arrivals_change_nothing(tmp_path_factory, history, seed):
    random, stored = np.random.default_rng(seed), Settings(state=tmp_path_factory.mktemp("state"))
    arriving = frame(history)[random.permutation(len(history))]
    for offset, batch in enumerate(arriving.iter_slices(int(random.integers(1, 4))), 1):
        checkpoints = Checkpoints(stored, None, 0)
        (ledger := checkpoints.load()).apply(RATINGS, batch)
        asyncio.run(checkpoints.save(ledger, {"ratings": offset}, lambda: asyncio.sleep(0)))
    expected = {event["service_id"]: event["score"] for event in standing(history)}
    assert scores(Checkpoints(stored, None, 0).load()) == expected

    first = ledger_of(arriving[: (half := len(history) // 2 + 1)])
    lines = encode(RATINGS, first.events_to_keep(RATINGS, np.arange(len(first.tables[RATINGS]))))
    exported = decode(RATINGS, lines, Stamps.in_turn([STAMP + 10**9] * len(lines)), SETTINGS)
    assert scores(ledger_of(arriving[half:], exported.events)) == expected


def sent_with(*versions):
    """Each is an event's fields, its producer's timestamp and the broker's, in seconds."""
    events, created, appended = zip(*versions, strict=True)
    messages = [json.dumps(rating("u", "s") | fields).encode() for fields in events]
    stamps = Stamps(np.multiply(created, 1000), np.multiply(appended, 1000), range(len(events)))
    return scores(ledger_of(decode(RATINGS, messages, stamps, SETTINGS).events))["s"]


@pytest.mark.parametrize("ahead", [90, 8 * 3600])
@pytest.mark.parametrize("is_ours", [False, True], ids=["any producer", "our library"])
def test_a_senders_clock_that_is_ahead_shuts_out_no_edit(ahead, is_ours):
    stamped = {"time": T + ahead, "reputed_sent_at": T + ahead} if is_ours else {}
    assert sent_with(({"score": 5} | stamped, T + ahead, T), ({"score": 1}, T + 1, T + 1)) == 1


@pytest.mark.parametrize("is_bridged", [False, True])
def test_edits_stamped_with_their_reviews_creation_time_go_by_updated_at(is_bridged):
    edit, now = {"time": T, "reputed_sent_at": T if is_bridged else None}, T + 9_000
    newer, older = (edit | {"score": s, "updated_at": T + at} for s, at in ((4, 600), (1, 30)))
    assert sent_with((newer, now if is_bridged else T, now), (older, now, now)) == 4


def test_what_is_exported_reads_back_the_same(from_file, tmp_path):
    dated = [rating(u, "s", 3, time=T) for u in range(9)]
    early = frame([rating("a", "s", 3, time=40_000), rating("b", "s", 3, time=1e-6)])
    for events in (from_file(*dated, rating("undated", "s", 3)), pl.concat([frame(dated), early])):
        (path := tmp_path / "export.jsonl").write_bytes(b"\n".join(encode(RATINGS, events)))
        assert read_events(path, RATINGS, FileOptions(), SETTINGS).equals(events)
