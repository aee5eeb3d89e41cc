import json

import pytest

from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, RATINGS
from stream_app.codec.stamps import Stamps
from stream_app.service.counters import Counters
from stream_app.service.dead_letters import DeadLetters, without_quotes
from tests.events import SETTINGS, STAMP, rating
from tests.stepped import Clock

WORDS = 'secret; it\'s: "secret". secret'


@pytest.mark.parametrize(
    ("layout", "event"),
    [
        (RATINGS, rating("u", "s", WORDS)),
        (RATINGS, rating([WORDS], "s", 3, aspects={WORDS: "good"})),
        (RATINGS, rating("u", "s", 3, aspects={WORDS: "good"})),
        (RATINGS, WORDS),
        (CATALOG, {"type": WORDS}),
        (CATALOG, {"type": "preference", "user_id": "u", "ranking": [WORDS, WORDS]}),
    ],
)
def test_the_reason_that_is_logged_quotes_nothing(layout, event):
    stamps = Stamps.in_turn([STAMP])
    [refusal] = decode(layout, [json.dumps(event).encode()], stamps, SETTINGS).refusals
    assert without_quotes(refusal.reason)
    assert "secret" not in without_quotes(refusal.reason)


@pytest.mark.parametrize("seconds_apart", [1, 2])
def test_letters_count_as_recent_for_five_minutes(seconds_apart):
    clock, counters = Clock(), Counters()
    letters = DeadLetters(None, None, counters, clock)
    counters.dead_letters["ratings"] += 7
    for seconds, expected in ((290, 7), (20, 0)):
        for _ in range(seconds // seconds_apart):
            clock.now += seconds_apart
            letters.tick()
        assert letters.recent() == (expected, 0)
