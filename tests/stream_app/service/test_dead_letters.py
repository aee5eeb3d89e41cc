import json

import pytest

from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, RATINGS
from stream_app.codec.stamps import Stamps
from stream_app.service.dead_letters import without_quotes
from tests.events import SETTINGS, STAMP, rating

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
