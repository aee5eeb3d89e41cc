import asyncio
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from reputed.errors import ReputedError
from reputed.events import user_hash
from stream_app.codec.layouts import CATALOG, RATINGS, TRANSACTIONS
from stream_app.kafka.topics import Topology
from stream_app.settings import Settings
from stream_app.storage.checkpoints import Checkpoints, OvertakenError
from stream_app.storage.manifest import FORMAT
from tests.events import frame, rating

TOPOLOGY = Topology(1, {"ratings": "one"})


@pytest.fixture
def open_(tmp_path):
    def open_(topology=TOPOLOGY):
        checkpoints = Checkpoints(Settings(state=tmp_path), topology, 0)
        return checkpoints, checkpoints.load()

    return open_


def save(checkpoints, ledger, offset=1):
    asyncio.run(checkpoints.save(ledger, {"ratings": offset}, lambda: asyncio.sleep(0)))


def contents(ledger):
    return [
        set(table.events(np.arange(len(table))).iter_rows()) for table in ledger.tables.values()
    ]


def test_every_checkpoint_loads_whole_and_the_files_stay_few(open_, tmp_path):
    random = np.random.default_rng(0)
    checkpoints, ledger = open_()
    deal = {"transaction_id": 1, "user_id": "u", "service_id": "s", "outcome": "failed"}
    deals = [deal | {"metrics": {"days": 2}}, {"transaction_id": 2, "retracted": True}]
    ledger.apply(TRANSACTIONS, frame(deals, TRANSACTIONS))
    ledger.apply(CATALOG, frame([{"type": "label", "service_id": "s", "grade": 2}], CATALOG))
    for step in range(1, 41):
        pairs = random.integers(0, 30, (random.integers(1, 60), 2)).tolist()
        extras = {
            "time": step,
            "text": f"é{step}",
            "verified": step % 3 == 0,
            "retracted": step % 7 == 0,
        }
        ledger.apply(RATINGS, frame([rating(u, s, 1 + step % 5, **extras) for u, s in pairs]))
        save(checkpoints, ledger, step)
        reopened, loaded = open_()
        assert reopened.manifest.offsets == {"ratings": step}
        assert contents(loaded) == contents(ledger)
        if step % 9 == 0:
            checkpoints, ledger = reopened, loaded
    assert sum(s.rows for s in checkpoints.manifest.segments) < 2 * len(ledger.tables[RATINGS])
    assert len(list(tmp_path.rglob("*.*"))) < 16


def test_a_checkpoint_costs_what_changed(open_):
    checkpoints, ledger = open_()
    for users in (range(1000), range(1000, 1003)):
        ledger.apply(RATINGS, frame([rating(u, "s", 3) for u in users]))
        save(checkpoints, ledger, users[-1])
    assert [segment.rows for segment in checkpoints.manifest.segments] == [1000, 3]


@pytest.mark.parametrize("lead", [1, 5])
def test_a_writer_that_was_overtaken_changes_nothing(open_, lead):
    late, (winner, ledger) = open_(), open_()
    for step in range(lead):
        ledger.apply(RATINGS, frame([rating(step, "s", 3)]))
        save(winner, ledger, step + 1)
    late[1].apply(RATINGS, frame([rating("late", "s", 1)]))
    with pytest.raises(OvertakenError):
        save(*late)
    assert contents(open_()[1]) == contents(ledger)


def test_nothing_is_written_until_kafka_has_the_forwards(open_, tmp_path):
    async def lost():
        raise ReputedError("not acknowledged")

    checkpoints, ledger = open_()
    with pytest.raises(ReputedError):
        asyncio.run(checkpoints.save(ledger, {"ratings": 1}, lost))
    assert not list(tmp_path.rglob("*.json"))


def two_checkpoints(open_):
    checkpoints, ledger = open_()
    for offset, users in enumerate((range(9), [9]), 1):
        ledger.apply(RATINGS, frame([rating(u, "s", 3) for u in users]))
        save(checkpoints, ledger, offset)


@pytest.mark.parametrize(
    ("pattern", "damage", "offset"),
    [
        ("*02.*.parquet", lambda content: content[:-1], 1),
        ("*02.manifest.json", lambda content: content[:20], 1),
        ("*02.manifest.json", lambda c: c.replace(b'"ratings": 2', b'"ratings": 3'), 1),
        ("*01.*.parquet", lambda content: b"", 0),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(open_, tmp_path, pattern, damage, offset):
    two_checkpoints(open_)
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    checkpoints, ledger = open_()
    assert checkpoints.manifest.offsets["ratings"] == offset
    assert len(ledger.tables[RATINGS]) == 9 * offset
    assert path.name in checkpoints.damage[0]
    save(checkpoints, ledger, 5)
    assert (open_()[0].damage, open_()[0].manifest.offsets) == ([], {"ratings": 5})


def test_a_checkpoint_that_is_not_for_us_is_refused(open_, tmp_path):
    two_checkpoints(open_)
    with pytest.raises(ReputedError, match="other topics"):
        open_(Topology(1, {"ratings": "two"}))
    with pytest.raises(ReputedError, match="new homes"):
        open_(Topology(2, TOPOLOGY.topic_ids))
    max(tmp_path.rglob("*.json")).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(ReputedError, match="Upgrade reputed"):
        open_()


STORED = {
    RATINGS: [
        rating("u", "é", 4.5, time=5, verified=True, aspects={"food": 2}, text="好"),
        rating("v", "é", retracted=True, category="other"),
    ],
    TRANSACTIONS: [
        {"transaction_id": 1, "user_id": "u", "service_id": "é", "outcome": "refunded", "amount": 9}
    ],
    CATALOG: [{"type": "moderation", "user_id": "u", "status": "trusted"}],
}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_checkpoint_of_each_format_opens_whole(open_, tmp_path, version):
    stored = Path(__file__).with_name(f"format-{version}")
    shutil.copytree(stored, tmp_path / "reputed" / "partition-0")
    expected = [set(frame(events, layout).iter_rows()) for layout, events in STORED.items()]
    checkpoints, ledger = open_()
    if version > 1:
        erasure = frame([{"type": "erase_user", "user_hash": user_hash("gone")}], CATALOG)
        expected[-1] |= set(erasure.iter_rows())
    assert contents(ledger) == expected
    save(checkpoints, ledger, 99)
    assert contents(open_()[1]) == expected
    assert len(ledger.apply(RATINGS, frame([rating("gone", "é", 1)]))) == (version == 1)


def test_a_transaction_that_passed_to_an_erased_user_does_not_come_back(open_):
    checkpoints, ledger = open_()
    deal = {"user_id": "a", "service_id": "s", "outcome": "failed", "time": 1}
    ledger.apply(CATALOG, frame([{"type": "erase_user", "user_id": "b"}], CATALOG))
    ledger.apply(
        TRANSACTIONS, frame([deal | {"transaction_id": n} for n in range(9)], TRANSACTIONS)
    )
    save(checkpoints, ledger, 1)
    passed = deal | {"transaction_id": 0, "user_id": "b", "time": 2}
    ledger.apply(TRANSACTIONS, frame([passed], TRANSACTIONS))
    save(checkpoints, ledger, 2)
    assert len(open_()[1].tables[TRANSACTIONS]) == 8
