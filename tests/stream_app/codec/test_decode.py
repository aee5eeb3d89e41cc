import json
import random
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from reputed.events import Event, Rating, Transaction
from reputed.times import DAY, SECOND, parse_instant, to_microseconds
from stream_app.codec.decode import decode
from stream_app.codec.encode import encode
from stream_app.codec.layouts import CATALOG, OFFSET, RATINGS, SENT, TRANSACTIONS
from stream_app.codec.stamps import Stamps
from stream_app.settings import Settings
from tests.events import SETTINGS, STAMP, frame, rating

odd = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        2.5,
        10**30,
        10**45,
        "",
        "5",
        "x" * 257,
        "é" * 256,
        [],
        [1],
        {},
        {"": 1},
        {"a": "b"},
    ]
)
ids = st.one_of(st.text(min_size=1, max_size=4), st.integers(-5, 10**20))


def joined(*parts):
    """Draw one string from each list or strategy. This is far quicker than `st.from_regex`."""
    strategies = (st.sampled_from(part) if isinstance(part, list) else part for part in parts)
    return st.tuples(*strategies).map("".join)


fractions = st.just("") | joined(["."], st.text("0123456789", min_size=1, max_size=10))
seconds = st.just("") | joined([":00", ":59", ":60"], fractions)
zones = ["", "Z", "z", "+05:30", "-00:00", "+0100", "+24:00"]
clocks = st.just("") | joined(list("T t"), ["00", "23", "24"], [":00", ":59"], seconds, zones)
iso = joined(["1969", "1970", "2024", "2031"], ["-02", "-12", "-13"], ["-01", "-29", "-30"], clocks)
compact = st.integers(20240100, 20240340)
times = st.one_of(iso, compact, st.integers(-1, 2 * 10**12), st.floats(0, 2e9), st.just(0))
measures = st.dictionaries(st.text(min_size=1, max_size=3), st.floats(-9, 9) | st.integers(0, 9))
COMMON = {"category": ids, "time": times, "updated_at": times, "retracted": st.booleans()}
FIELDS = {
    RATINGS: (
        {"user_id": ids, "service_id": ids, "score": st.integers(1, 5) | st.floats(0.5, 5.5)},
        {"aspects": measures, "text": st.text(max_size=9), "verified": st.booleans()},
    ),
    TRANSACTIONS: (
        {
            "transaction_id": ids,
            "user_id": ids,
            "service_id": ids,
            "outcome": st.sampled_from(["completed", "failed", "Failed"]),
        },
        {"amount": st.floats(-9, 1e9), "metrics": measures},
    ),
}


@cache
def objects(layout):
    """Return strategies for a field's name and for a whole event. Building them is slow."""
    needed, optional = FIELDS[layout]
    optional = {**COMMON, **optional, "unknown": odd}
    return st.sampled_from([*needed, *optional]), st.fixed_dictionaries(needed, optional=optional)


@st.composite
def messages(draw, layout):
    names, fields = objects(layout)
    pairs = list(draw(fields).items())
    if draw(st.integers(0, 3)) == 0:
        # A repeated or oddly typed field, before or after the good one.
        pairs.append((draw(names), draw(odd)))
    gap, escape = draw(st.sampled_from([",", ",\n  "])), draw(st.booleans())
    texts = [
        f'"{k}": {json.dumps(v, ensure_ascii=escape)}' for k, v in draw(st.permutations(pairs))
    ]
    message = ("{" + gap.join(texts) + "}").encode()
    damage = draw(st.integers(0, 20))
    return {0: message[:-1], 1: message + message, 2: b"[" + message + b"]"}.get(damage, message)


def by_the_model(model, message, position):
    """What the contract says a message means, or None if it is refused."""
    try:
        event = model.model_validate(json.loads(message))
    except ValidationError, ValueError:
        return None
    row = dict(event)
    row["time"] = STAMP * 1000 if event.time is None else to_microseconds(event.time)
    row["updated_at"] = to_microseconds(event.updated_at) if event.updated_at else row["time"]
    row |= {SENT: STAMP * 1000, OFFSET: position}
    if event.retracted:
        kept = (*Event.model_fields, *model.key_fields)
        row = {name: value if name in kept else None for name, value in row.items()}
    too_late = max(row["time"], row["updated_at"]) > STAMP * 1000 + DAY
    row["updated_at"] = min(row["updated_at"], row[SENT])
    return None if too_late or not (row.get("score") is None or 1 <= row["score"] <= 5) else row


@pytest.mark.parametrize(("layout", "model"), [(RATINGS, Rating), (TRANSACTIONS, Transaction)])
@settings(max_examples=300)
@given(data=st.data())
def test_columns_accept_and_mean_what_the_model_does(layout, model, data):
    batch = data.draw(st.lists(messages(layout), min_size=1, max_size=6))
    admitted = decode(layout, batch, Stamps.in_turn([STAMP] * len(batch)), SETTINGS)

    found = [None] * len(batch)
    for position, row in zip(admitted.positions, admitted.events.to_dicts(), strict=True):
        found[position] = row | {
            name: json.loads(row[name]) for name in ("aspects", "metrics") if row.get(name)
        }
    assert found == [by_the_model(model, message, at) for at, message in enumerate(batch)]
    assert [r.position for r in admitted.refusals] == [i for i, row in enumerate(found) if not row]

    if len(admitted.events):
        copies = encode(layout, admitted.events)
        assert decode(
            layout, copies, Stamps.in_turn([STAMP + 5] * len(copies)), SETTINGS
        ).events.equals(admitted.events)


def test_mutated_messages_mean_to_the_columns_what_they_mean_to_the_model():
    whole = (
        (
            r'{"user_id": "\u00e9\ud83d\ude00\n", "service_id": 17, "score": 2.50e0, "time": 7.5,'
            r' "x": [{"a": [true, null, {}], "b": -1}, [], "é😀€"], "aspects": {"b": 1, "a": 2.5},'
            r' "verified": false, "text": "ü\"\u20ac"}'
        )
        .encode()
        .replace(b"\xc3\xbc", b"long and plain " * 7 + b"\xc3\xbc")
    )
    chance, batch = random.Random(0), [whole]
    for _ in range(30_000):
        message = bytearray(whole)
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(message))
            new = chance.choice([chance.choice(whole), chance.randrange(256)])
            message[at : at + chance.randint(0, 2)] = [new] * chance.randint(0, 1)
        batch.append(bytes(message))
    admitted = decode(RATINGS, batch, Stamps.in_turn([STAMP] * len(batch)), SETTINGS)
    assert 1_000 < len(admitted.events) < 29_000
    for position, row in zip(admitted.positions, admitted.events.to_dicts(), strict=True):
        row["aspects"] = row["aspects"] and json.loads(row["aspects"])
        # The strings of unknown fields need not be UTF-8.
        assert row == by_the_model(Rating, batch[position].decode(errors="replace"), position)
    for position, reason in admitted.refusals:
        assert "surrogate" in reason or not by_the_model(Rating, batch[position], position), reason


GOOD = b'{"user_id":"u","service_id":"s","score":3'


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (None, "null"),
        (b"", "JSON"),
        (b"\xff\xfe", "JSON"),
        (b'{"user_id":"\xff","service_id":"s","score":3}', "JSON"),
        (b'{"user_id":"\\ud800","service_id":"s","score":3}', "JSON"),
        (b'{"user_id":"u","service_id":"s","score":NaN}', "JSON"),
        (b'{"user_id":"u","service_id":"s","score":1e999}', "out of range"),
        (b'{"user_id":"u","service_id":"s"}', "score: Field required"),
        (b'{"user_id":"u","service_id":"s","score":6}', "outside the scale"),
        (GOOD + b',"time":"yesterday"}', "ISO 8601"),
        (GOOD + b',"time":1750000000000000}', "seconds or milliseconds"),
        (GOOD + b',"time":"9999-12-31T23:59:59-19:00"}', "more than a day"),
        (GOOD + b',"extra":' + b"[" * 201 + b"]" * 201 + b"}", "nested"),
        (b"[" * 399, "nested"),
        (GOOD + b',"extra":"' + b"x" * 800_000 + b'"}', "limit"),
    ],
    ids=range(15),
)
def test_a_refusal_names_its_cause_and_spares_its_neighbours(message, cause):
    admitted = decode(
        RATINGS, [GOOD + b"}", message, GOOD + b"}"], Stamps.in_turn([STAMP] * 3), SETTINGS
    )
    [(position, reason)] = admitted.refusals
    assert (position, len(admitted.events)) == (1, 2)
    assert cause in reason


@pytest.mark.parametrize(
    ("number", "seconds"),
    [
        (20240101, 1704067200),
        (20240101.0, 1704067200),
        (20240229, 1709164800),
        (19700102, 86400),
        *((other, other) for other in (20230229, 20241301, 20240101.5, 19691231, 21000101, 45322)),
    ],
)
def test_a_whole_number_that_spells_a_date_is_that_date(number, seconds):
    events = frame([rating("u", "s", 3, time=number)])
    assert events["time"].item() == to_microseconds(parse_instant(number)) == seconds * SECOND


def test_a_time_in_august_1970_is_forwarded_as_itself():
    events = frame([rating("u", "s", 3, time="1970-08-23T06:15:01Z")])
    assert events["time"].item() == 20240101 * SECOND
    copies = decode(RATINGS, encode(RATINGS, events), Stamps.in_turn([STAMP]), SETTINGS)
    assert copies.events.equals(events)


def test_an_integer_id_of_any_size_means_its_digits():
    assert frame([rating(10**45, "s", 3)])["user_id"].to_list() == [str(10**45)]


def test_a_reason_stays_short_whatever_it_quotes():
    message = json.dumps({"type": "x" * 500_000}).encode()
    assert (
        len(decode(CATALOG, [message], Stamps.in_turn([STAMP]), SETTINGS).refusals[0].reason) < 1000
    )


def test_a_record_stamped_in_the_wrong_unit_cannot_date_an_event():
    batch = [GOOD + b"}", GOOD + b',"time":5}']
    assert [
        r.position
        for r in decode(RATINGS, batch, Stamps.in_turn([STAMP * 1000] * 2), SETTINGS).refusals
    ] == [0]


def test_brackets_inside_text_are_not_nesting():
    assert len(frame([rating("u", "s", 3, text="[" * 1000)])) == 1


def test_a_batch_longer_than_a_slice_keeps_its_order():
    events = [rating(i, "s", 3, text="t" if i > 5000 else None) for i in range(9000)]
    decoded = frame(events)
    assert decoded["user_id"].to_list() == [str(i) for i in range(9000)]
    assert decoded["text"].null_count() == 5001


def test_each_category_has_its_own_scale():
    wide = Settings(scales={"traders": "-10:10"})
    batch = [json.dumps(rating("u", "s", -7, category=c)).encode() for c in ("traders", "shops")]
    assert [
        r.position for r in decode(RATINGS, batch, Stamps.in_turn([STAMP] * 2), wide).refusals
    ] == [1]


def test_catalog_events_survive_forwarding():
    events = frame(
        [
            {"type": "service", "service_id": 7, "attributes": {"b": [1, None], 'a"': True}},
            {"type": "moderation", "user_id": "u", "status": "blocked", "category": "any"},
            {"type": "label", "service_id": "s", "retracted": True, "time": 5},
        ],
        CATALOG,
    )
    assert events["category"].to_list() == ["default", "", "default"]
    assert decode(
        CATALOG, encode(CATALOG, events), Stamps.in_turn([STAMP + 9] * 3), SETTINGS
    ).events.equals(events)


def test_a_record_with_no_timestamp_may_carry_its_own_time():
    assert not decode(
        RATINGS, [GOOD + b', "time": "2026-01-01"}'], Stamps.in_turn([-1]), SETTINGS
    ).refusals


def test_many_wrong_values_under_a_long_name_are_refused_for_their_size():
    for interests, cause in (({"k" * 9_000: {"a": ""}}, "256"), ({"k": [{}] * 1_001}, "in all")):
        message = json.dumps({"type": "preference", "user_id": 1, "interests": interests}).encode()
        assert (
            cause
            in decode(CATALOG, [message], Stamps.in_turn([STAMP]), SETTINGS).refusals[0].reason
        )
