"""JSON files mean what Kafka's messages mean, and keep the conveniences of other files."""

import gzip
import json
import random
import re
import subprocess
import sys

import polars as pl
import pytest

from reputed.errors import ReputedError
from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, OFFSET, RATINGS, SENT, TRANSACTIONS
from stream_app.codec.stamps import Stamps
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from tests.events import SETTINGS, STAMP, rating

JANUARY_31, FEBRUARY_1 = 1706659200_000000, 1706745600_000000
# The scanner leaves so deep a value, and its whole line, to the model.
DEEP = json.loads("[" * 70 + "]" * 70)


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr("stream_app.files.json_events._MOST_UNSCANNED", 0)

    def read(content, layout=RATINGS, **options):
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        path = tmp_path / "events"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_events(path, layout, FileOptions(**options), SETTINGS).sort(OFFSET)

    return read


def dated(*times, **fields):
    return [rating(user, "s", 3, time=time, **fields) for user, time in enumerate(times)]


IDS = ["a", "007", 7, "é😀", 10**45]
TIMES = [0, 7, 1706659200, 1706659200.25, 1706659200123, 20240101, 20240101.0, 20240231]
TIMES += ["20240101", "2024-01-31", "2024-01-31T10:00", "2024-01-31 10:00:00+01:00", "2024-W05-3"]
ODD = [None, True, 1, -1, 2.5, 9, 1e15, "", "5", "yes", "n/a", "Failed", "1706659200", "x" * 257]
ODD += [[], [1], {}, {"a": "1"}, '{"a": 1}', DEEP]
COMMON = {"category": IDS, "time": TIMES, "updated_at": TIMES, "retracted": [False, False, True]}
COMMON |= {"user_id": IDS, "service_id": IDS, "unknown": ODD, "größe/cm": ODD}
MEASURES = [{"b": 1, "a": 2.5}, {}]
VALUES = {
    RATINGS: {"score": [1, 4.5], "verified": [True, False], "aspects": MEASURES, "text": ["", "é"]},
    TRANSACTIONS: {
        "transaction_id": IDS,
        "outcome": ["completed", "failed"],
        "amount": [0, -2.5],
        "metrics": MEASURES,
    },
    CATALOG: {
        "type": ["service", "label", "moderation", "Label"],
        "grade": [4, 4.0],
        "status": ["blocked"],
        "attributes": [{"a": [1, "b"]}],
    },
}


def random_line(chance, layout):
    pairs = [
        (name, chance.choice(ODD if chance.random() < 0.03 else values))
        for name, values in (COMMON | VALUES[layout]).items()
        if chance.random() < 0.9
    ]
    chance.shuffle(pairs)
    line = json.dumps(dict(pairs), ensure_ascii=chance.random() < 0.5).encode()
    damaged = [line[:-1], line + line, b"[" + line + b"]", line.replace(b'"a"', b'"\xff"')]
    escaped = line.replace(b'"time"', rb'"t\u0069me"')
    return chance.choice([*damaged, escaped, b" " + line + b"\t", *[line] * 30])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", VALUES, ids=lambda layout: layout.name)
def test_lines_give_the_same_events_and_refusals_from_a_file_and_as_messages(
    read, caplog, monkeypatch, layout, seed
):
    monkeypatch.setattr("stream_app.files.reader._SHOWN_ROWS", 1_000)
    monkeypatch.setattr("stream_app.files.json_events.BATCH_ROWS", 250)
    chance = random.Random(seed)
    lines = [b'{"unknown": 1}', *(random_line(chance, layout) for _ in range(600))]
    admitted = decode(layout, lines, Stamps.in_turn([STAMP] * len(lines)), SETTINGS)
    assert min(len(admitted.events), len(admitted.refusals)) > 100

    from_file = read(chance.choice([b"\n", b"\r\n"]).join(lines), layout, skip_bad_rows=True)
    refusals = re.findall(r"^  line (\d+): (.*)$", caplog.text, re.MULTILINE)
    assert [(int(line) - 1, reason) for line, reason in refusals] == admitted.refusals

    # Only what a line leaves unsaid may differ: when it was sent, and a time that it lacks.
    streamed = admitted.events.sort(OFFSET).with_columns(pl.col(OFFSET) + 1)
    for ours, theirs in zip(from_file.to_dicts(), streamed.to_dicts(), strict=True):
        unsaid = [name for name in (SENT, "time", "updated_at") if theirs[name] == STAMP * 1000]
        assert ours | dict.fromkeys(unsaid) == theirs | dict.fromkeys(unsaid)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"score": "5"}, "score: Input should be a valid number, got '5'"),
        ({"retracted": "yes"}, "retracted: Input should be a valid boolean, got 'yes'"),
        ({"verified": 1}, "verified: Input should be a valid boolean, got 1"),
        ({"time": "1706659200"}, "time: should be an ISO 8601 time"),
    ],
)
def test_a_value_of_the_wrong_type_is_a_bad_row(read, fields, reason):
    with pytest.raises(ReputedError, match=f"1 of 2 rows are bad:\n  line 2: {reason}"):
        read([rating("u", "s", 3), rating("v", "s", 3) | fields])


@pytest.mark.parametrize("extra", [None, DEEP], ids=["scanned", "left to the model"])
class TestOnBothPathsOfTheDecoder:
    def test_keys_may_have_other_names(self, read, extra):
        long = "Größe " * 60
        row = {"User ID": "u", "ASIN": "s", "Stars": 4, long: "fine", "x": extra}
        rows = [row, row | {"Category": "own", "createdAt": 20240131}]
        events = read(rows, rename={"asin": "service_id", long: "text"}, category="shops")
        assert events["category", "user_id", "service_id", "score", "text", "time"].rows() == [
            ("shops", "u", "s", 4, "fine", 0),
            ("own", "u", "s", 4, "fine", JANUARY_31),
        ]

    def test_a_key_can_be_left_out(self, read, extra):
        assert read(dated("soon", x=extra), rename={"time": "_"})["time"].item() == 0

    def test_dates_may_have_other_spellings(self, read, extra):
        events = read(dated("31 Jan 2024", "01.02.2024", 1706659200, x=extra))
        assert events["time"].to_list() == [JANUARY_31, FEBRUARY_1, JANUARY_31]

    def test_the_whole_file_settles_the_order_of_day_and_month(self, read, extra, monkeypatch):
        monkeypatch.setattr("stream_app.files.json_events.BATCH_ROWS", 1)
        assert read(dated("01/02/2024", "31/01/2024", x=extra))["time"][0] == FEBRUARY_1
        assert read(dated("02/01/2024", x=extra), dates="month-first")["time"][0] == FEBRUARY_1
        with pytest.raises(ReputedError, match="--dates day-first"):
            read(dated("01/02/2024", x=extra))

    def test_a_spreadsheets_day_numbers_never_become_1970(self, read, extra):
        with pytest.raises(ReputedError, match=r"line 1: time: 45322 .*day number.*as CSV"):
            read(dated(45322, 45323.5, x=extra), skip_bad_rows=True)
        with pytest.raises(ReputedError, match=r"1 of 3 rows are bad:\n  line 2: time: 45322"):
            read(dated(1706659200, 45322, "2024-01-31", x=extra))

    def test_a_counter_is_seconds_even_among_the_day_numbers(self, read, extra):
        events = read(dated(1, 2, 3, 45322, x=extra))
        assert events["time"].to_list() == [n * 10**6 for n in (1, 2, 3, 45322)]


def test_a_time_in_a_line_left_to_the_model_hides_no_bad_time_in_another(read):
    with pytest.raises(ReputedError, match=r"1 of 2 rows are bad:\n  line 2: time"):
        read([*dated("2024-01-31", x=DEEP), *dated("soon")])


def test_line_numbers_count_blank_lines_however_the_file_was_saved(read):
    good, bad = (json.dumps(rating("u", "s", score)) for score in (3, 9))
    content = gzip.compress(f"\ufeff\r\n{good}\r\n \t\r\n\r\n{bad} \r\n{{\r\n\r\n".encode())
    with pytest.raises(ReputedError, match=r"2 of 3 .*\n  line 5: .*\n  line 6: .*\n.*--scale=3:9"):
        read(content)
    assert read(content, skip_bad_rows=True)[OFFSET].to_list() == [2]


def test_an_arrays_bad_elements_are_numbered(read):
    with pytest.raises(ReputedError, match="line 2: not a readable JSON object"):
        read(json.dumps([rating("u", "s", 3), 7], indent=1))


def test_an_object_spread_over_lines_gets_its_cause(read):
    with pytest.raises(ReputedError, match=r"line 1: .*Each line should hold one event"):
        read(json.dumps(rating("u", "s", 3), indent=1))


def test_a_json_file_that_starts_with_a_comment_is_not_taken_for_csv(tmp_path):
    path = tmp_path / "ratings.json"
    path.write_text("// exported\n" + json.dumps([rating("u", "s", 3)], indent=1))
    with pytest.raises(ReputedError, match="line 1: not a readable JSON object"):
        read_events(path, RATINGS, FileOptions(), SETTINGS)


def test_a_small_file_does_not_wait_for_numba(tmp_path):
    path = tmp_path / "ratings.jsonl"
    path.write_text(json.dumps(rating("u", "s", 3, time="2024-01-31")))
    code = f"""
import pathlib, sys
from stream_app.cli.send import RATINGS, FileOptions, Settings, read_events
assert len(read_events(pathlib.Path({str(path)!r}), RATINGS, FileOptions(), Settings())) == 1
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_catalog_has_the_same_conveniences(read):
    events = read([{"Type": "label", "item": 7, "Grade": 4.0, "date": "31.01.2024"}], CATALOG)
    assert json.loads(events["body"].item()) == {"type": "label", "service_id": "7", "grade": 4}
    assert events["time"].item() == JANUARY_31
