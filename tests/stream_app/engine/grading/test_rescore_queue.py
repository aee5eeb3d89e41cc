from stream_app.codec.layouts import RATINGS
from stream_app.engine.state.ledger import Ledger
from tests.events import SETTINGS, Grader, frame, rating, records

HISTORY = [rating(u, s, 1 + (u * s + s) % 5, time=1e9) for u in range(30) for s in range(8)]


def fitted(history):
    ledger = Ledger(SETTINGS)
    ledger.apply(RATINGS, frame(history))
    grader = Grader(ledger)
    grades = grader.refresh()
    grader.publish()
    return ledger, grader, records(grades)


def test_rescoring_takes_only_touched_services_and_scores_as_a_refresh_does():
    ledger, grader, refreshed = fitted(HISTORY)
    assert grader.publish() is None
    ledger.apply(RATINGS, frame([HISTORY[3] | {"updated_at": 1.1e9}]))
    assert records(grader.publish()) == {("default", "3"): refreshed["default", "3"]}


def test_what_is_touched_during_a_refresh_is_rescored_after_it():
    ledger, grader, _ = fitted(HISTORY)
    snapshot = grader.snapshot()
    ledger.apply(RATINGS, frame([rating("new", 2, 5), rating("new", "unseen", 5)]))
    grader.publish()
    grader.refresh(snapshot)
    again = grader.publish().records
    assert dict(again["service_id", "ratings"].iter_rows()) == {
        **dict.fromkeys("01234567", 30),
        "2": 31,
        "unseen": 1,
    }


def test_a_refresh_comes_out_in_parts_that_new_ratings_do_not_wait_for():
    ledger = Ledger(SETTINGS)
    ledger.apply(RATINGS, frame([rating("u", s, 3) for s in range(4500)]))
    grader = Grader(ledger)
    grader.refresh()
    ledger.apply(RATINGS, frame([rating("v", 4499, 3)]))
    parts = []
    while part := grader.publish():
        parts.append(dict(part.records["service_id", "ratings"].iter_rows()))
    assert len(parts) == 3
    assert parts[0]["4499"] == 2
    assert parts[0] | parts[1] | parts[2] == {str(s): 1 + (s == 4499) for s in range(4500)}


def test_past_the_budget_a_slightly_changed_service_shows_its_count_first(monkeypatch):
    monkeypatch.setattr("stream_app.engine.grading.rescore_queue._BUDGET_RATINGS", 450)
    history = [rating(u, s, 3 + u % 3, time=1e9) for u in range(200) for s in "abc"]
    ledger, grader, before = fitted(history)
    changes = {"a": 1, "b": 2, "c": 60}
    new = [rating(-1 - u, s, 3, time=1e9 + 60) for s in changes for u in range(changes[s])]
    ledger.apply(RATINGS, frame(new))

    now = records(grader.publish())
    recounted = {"ratings": 201, "as_of": "2001-09-09T01:47:40Z"}
    assert now["default", "a"] == before["default", "a"] | recounted
    assert all(now["default", s]["score"] < before["default", s]["score"] for s in "bc")
    [later] = records(grader.publish()).values()
    assert later["score"] < before["default", "a"]["score"]
    assert grader.publish() is None
