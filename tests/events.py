"""Short ways from dicts to the engine."""

import json

from stream_app.codec.decode import decode
from stream_app.codec.layouts import RATINGS
from stream_app.engine.ledger import Ledger
from stream_app.engine.offline import grade_all
from stream_app.settings import Settings

STAMP = 1_750_000_000_000
SETTINGS = Settings()


def rating(user, service, score=None, **fields):
    return {"user_id": user, "service_id": service, "score": score, **fields}


def frame(events, layout=RATINGS, settings=SETTINGS):
    messages = [json.dumps(event).encode() for event in events]
    admitted = decode(layout, messages, [STAMP] * len(events), settings)
    assert not admitted.refusals
    return admitted.events


def graded(events, settings=SETTINGS):
    ledger = Ledger(settings)
    ledger.apply(RATINGS, frame(events, settings=settings))
    return records(grade_all(ledger, settings))


def records(graded):
    rows = graded.records.drop("code", "service", "touches", "newest").iter_rows(named=True)
    return {(row.pop("category"), row.pop("service_id")): row for row in rows}
