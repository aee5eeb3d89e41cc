import asyncio
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from reputed.errors import ReputedError
from reputed.events import user_hash
from stream_app.codec.layouts import CATALOG, OFFSET, RATINGS, SENT, TRANSACTIONS
from stream_app.kafka.topics import Topology
from stream_app.settings import Settings
from stream_app.storage.checkpoints import Checkpoints
from stream_app.storage.manifest import FORMAT
from stream_app.storage.parts import OvertakenError
from tests.deployment import all_text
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


def test_a_ledger_that_breaks_during_a_save_is_not_stored(open_, tmp_path):
    async def meanwhile():
        ledger.apply(RATINGS, frame([rating("half applied", "s", 3)]))
        checkpoints.is_abandoned = True

    checkpoints, ledger = open_()
    asyncio.run(checkpoints.save(ledger, {"ratings": 1}, meanwhile))
    assert not list(tmp_path.rglob("*.*"))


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


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_a_stored_checkpoint_of_each_format_opens_whole(open_, tmp_path, version):
    stored = Path(__file__).with_name(f"format-{version}")
    shutil.copytree(stored, tmp_path / "reputed" / "partition-0")
    erasure = {"type": "erase_user", "user_hash": user_hash("gone")}
    frames = [frame(events + [erasure] * (k is CATALOG), k) for k, events in STORED.items()]
    if version == 2:
        frames = [events.with_columns(**{SENT: 0, OFFSET: 0}) for events in frames]
    expected = [set(events.iter_rows()) for events in frames]
    checkpoints, ledger = open_()
    assert contents(ledger) == expected
    save(checkpoints, ledger, 99)
    assert (open_()[0].manifest.format, contents(open_()[1])) == (FORMAT, expected)
    assert not len(ledger.apply(RATINGS, frame([rating("gone", "é", 1)])))


DAMAGE = {
    "a part is deleted": lambda folder: min(folder.glob("*.parquet")).unlink(),
    "a part is cut short": lambda folder: min(folder.glob("*.parquet")).write_bytes(b"PAR1"),
    "the manifest is deleted": lambda folder: max(folder.glob("*.json")).unlink(),
    "the manifest is overwritten": lambda folder: max(folder.glob("*.json")).write_text("{}"),
    "the state is gone": lambda folder: shutil.rmtree(folder.parent),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("later", [[], [rating("later", "s", 2)]], ids=["idle", "busy"])
def test_a_checkpoint_that_is_damaged_under_its_writer_is_written_again(
    open_, tmp_path, damage, later
):
    two_checkpoints(open_)
    checkpoints, ledger = open_()
    DAMAGE[damage](tmp_path / "reputed" / "partition-0")
    if later:
        ledger.apply(RATINGS, frame(later))
    save(checkpoints, ledger, 2 + len(later))
    reopened, loaded = open_()
    assert (reopened.damage, reopened.manifest.offsets) == ([], {"ratings": 2 + len(later)})
    assert contents(loaded) == contents(ledger)


def test_a_whole_checkpoint_is_neither_read_nor_written_again(open_, monkeypatch):
    two_checkpoints(open_)
    checkpoints, ledger = open_()
    for step in (3, 4, 4):
        ledger.apply(RATINGS, frame([rating(step, "t", 3)]))
        save(checkpoints, ledger, step)
        monkeypatch.setattr(checkpoints.store, "read", None)
    assert checkpoints.manifest.sequence == 4


def test_long_texts_are_spread_over_small_parts(open_, tmp_path):
    checkpoints, ledger = open_()
    random = np.random.default_rng(0)
    texts = (random.bytes(24_000).hex() for _ in range(1_500))
    ledger.apply(RATINGS, frame([rating(u, "s", 3, text=text) for u, text in enumerate(texts)]))
    save(checkpoints, ledger)
    sizes = [path.stat().st_size for path in tmp_path.rglob("*.parquet")]
    assert max(sizes) < 16 << 20 < sum(sizes) / 2
    assert contents(open_()[1]) == contents(ledger)


def test_topics_with_no_ids_match_any(open_):
    checkpoints, ledger = open_(Topology(1, {"ratings": "None"}))
    save(checkpoints, ledger, 1)
    checkpoints, ledger = open_()
    save(checkpoints, ledger, 2)
    assert open_(Topology(1, {"ratings": None}))[0].is_found
    with pytest.raises(ReputedError, match="other topics"):
        open_(Topology(1, {"ratings": "two"}))


DEAL = {"transaction_id": "secret-deal", "service_id": "s", "outcome": "failed"}
ERASURE = CATALOG, {"type": "erase_user", "user_id": "secret-user"}


@pytest.mark.parametrize(
    ("versions", "stands"),
    [
        ([{"user_id": "a", "time": 1}, {"user_id": "secret-user", "time": 2}], 0),
        ([{"user_id": "a", "time": 2}, {"user_id": "secret-user", "time": 1}], 1),
        ([{"user_id": "secret-user", "time": 1}, {"retracted": True, "time": 2}], 0),
    ],
)
def test_an_erased_users_transaction_ends_alike_in_any_order(tmp_path, versions, stands):
    """With a restart after every event, and a duplicate of each at the end."""
    events = [*((TRANSACTIONS, DEAL | version) for version in versions), ERASURE]
    for number, order in enumerate(itertools.permutations(events)):
        settings = Settings(state=tmp_path / str(number))
        for offset, (layout, event) in enumerate([*order, *events], 1):
            checkpoints = Checkpoints(settings, TOPOLOGY, 0)
            (ledger := checkpoints.load()).apply(layout, frame([event], layout))
            save(checkpoints, ledger, offset)
            if offset >= len(events):
                assert ledger.tables[TRANSACTIONS]["retracted"].tolist() == [not stands]
                stored = all_text(tmp_path / str(number))
                assert "secret-user" not in stored
                assert stands or "secret-deal" not in stored
