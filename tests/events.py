"""Short ways from dicts to the engine."""

import json

from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, OFFSET, RATINGS, SENT, TRANSACTIONS
from stream_app.codec.stamps import Stamps
from stream_app.engine.grading.offline import grade_all
from stream_app.engine.grading.refresh import refresh, request_refresh
from stream_app.engine.grading.rescore_queue import RescoreQueue
from stream_app.engine.grading.rescoring import CurrentModels, rescore
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings

STAMP = 1_750_000_000_000
SETTINGS = Settings()


def rating(user, service, score=None, **fields):
    return {"user_id": user, "service_id": service, "score": score, **fields}


def in_turn(events):
    """As sent in this order, two in each second, so that they may arrive in any other."""
    first = STAMP // 1000 - len(events)
    return [event | {SENT: first + i // 2, OFFSET: i} for i, event in enumerate(events)]


def standing(history):
    """The contract's rules for ratings that have been through `in_turn`, pair by pair."""

    def key(event):
        return event.get("category"), event["user_id"], event["service_id"]

    def version(event):
        return min(event["updated_at"] or event["time"], event[SENT])

    def withdraws(other, event):
        is_later = other[OFFSET] > event[OFFSET]
        if not other["retracted"] or other["updated_at"] not in (None, other["time"]):
            return False
        if other["time"] == 0:
            return is_later or (event["time"] > 0 and version(event) < other[SENT])
        return is_later and other["time"] == event["time"]

    latest = {key(e): e for e in sorted(history, key=lambda e: (version(e), e[OFFSET]))}
    return [
        event
        for event in latest.values()
        if not event["retracted"]
        and not any(key(other) == key(event) and withdraws(other, event) for other in history)
    ]


def frame(events, layout=RATINGS, settings=SETTINGS):
    messages = [json.dumps(event).encode() for event in events]
    admitted = decode(layout, messages, Stamps.in_turn([STAMP] * len(events)), settings)
    assert not admitted.refusals
    return admitted.events


def graded(events, settings=SETTINGS):
    ledger = Ledger(settings)
    ledger.apply(RATINGS, frame(events, settings=settings))
    return records(grade_all(ledger))


def records(graded):
    rows = graded.records.drop("code", "service", "touches", "newest").iter_rows(named=True)
    return {(row.pop("category"), row.pop("service_id")): row for row in rows}


def ledger_of(ratings=(), transactions=(), catalog=(), settings=SETTINGS):
    ledger = Ledger(settings)
    for layout, events in ((RATINGS, ratings), (TRANSACTIONS, transactions), (CATALOG, catalog)):
        if events:
            ledger.apply(layout, frame(events, layout))
    return ledger


def explained(ledger, category="default"):
    rows = records(grade_all(ledger, explain=True))
    return {
        service: row | json.loads(row.pop("explanation"))
        for (its_category, service), row in rows.items()
        if its_category == category
    }


class Grader:
    """This takes a worker's steps on one ledger, by hand."""

    def __init__(self, ledger):
        self._ledger = ledger
        self._models = CurrentModels(ledger)
        self._queue = RescoreQueue(ledger)
        self._refreshes = []

    def snapshot(self):
        everything = self._ledger.categories
        return request_refresh(self._ledger, everything, self._models.profiles, everything)

    def refresh(self, snapshot=None):
        result = refresh(*(snapshot or self.snapshot()))
        self._models.adopt(self._ledger.categories, result)
        self._refreshes.append(self._queue.add_refresh(result))
        return result.grades

    def publish(self):
        """The next publication, or None."""
        batch = self._queue.next_batch(self._models.can_rescore(), self._refreshes)
        if not batch:
            return None
        return self._queue.finish(batch, rescore(self._models.request_rescoring(batch.to_rescore)))
