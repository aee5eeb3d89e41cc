import json
import random

import pytest

from reputed.errors import NotFoundError
from reputed.questions import Behind, Cases, Ratings, Rulings
from stream_app.codec.layouts import RATINGS
from tests.attacks import BEST, DAY, NOW, WORST, complaints, honest, praise
from tests.deployment import all_text
from tests.events import explained, frame, ledger_of, rating


@pytest.fixture
def worker(stepped):
    stepped.produce([*honest(), *praise(), *complaints()])
    worker = stepped.start_worker(top=0)
    worker.work()
    return worker


def open_on(worker, service):
    return worker.console.page(Cases(service=service)).items


def send(stepped, worker, *events, kind="catalog"):
    stepped.produce(
        [e if isinstance(e, dict) else json.loads(e.model_dump_json()) for e in events], kind
    )
    worker.work()


def resolution(case, verdict, **more):
    return {"type": "resolution", "alert_id": case.id, "verdict": verdict, **more}


def test_the_queue_has_the_alerts_with_a_held_grade_first_and_all_their_ratings(stepped, worker):
    queue = worker.console.page(Cases())
    assert {case.id for case in queue.items} == {alert["id"] for alert in stepped.read("alerts")}
    assert [(case.service_id, case.holds_grade) for case in queue.items] == [
        (BEST, True),
        (WORST, False),
    ]
    assert queue.counts == {"open": 2, "resolved": 0, "attack": 2, "change": 0}
    assert worker.console.page(Cases(direction="up")).total == 1
    assert worker.console.page(Cases(kind="change")).total == 0

    case = queue.items[1]
    ratings = list(worker.console.every(Ratings(service=WORST, case=case.id)))
    assert {entry.event["user_id"] for entry in ratings} == {e["user_id"] for e in praise()}
    evidence = worker.console.evidence(case.id)
    assert (evidence.these.ratings, evidence.these.by_one_time_raters) == (122, 122)
    assert (evidence.these.average, evidence.others.by_one_time_raters) == (5, 0)


@pytest.mark.parametrize("lists_ratings", [True, False])
@pytest.mark.parametrize("verdict", ["attack", "genuine", "dismissed"])
def test_a_verdict_does_what_was_foretold_as_in_a_file_and_can_be_undone(
    stepped, worker, verdict, lists_ratings
):
    before = stepped.grades()
    cases = worker.console.page(Cases()).items
    evidence = [worker.console.evidence(case.id) for case in cases]
    unlisted = [resolution(case, verdict, reason="why", by="maria") for case in cases]
    listed = [one.resolution(verdict, "why", "maria") for one in evidence]
    send(stepped, worker, *(listed if lists_ratings else unlisted))

    after = stepped.grades()
    for one in evidence:
        foretold, record = one.outcomes[verdict].grade, after[one.case.service_id]
        assert (record["grade"], record["contested"]) == (foretold.grade, foretold.contested)
        assert record["score"] == pytest.approx(foretold.score, abs=0.1)
    assert (after[BEST]["grade"] > before[BEST]["grade"]) == (verdict == "attack")
    assert (after[WORST]["discounted"] == 0) == (verdict == "genuine")
    assert after[BEST]["contested"] == (verdict == "dismissed")
    in_file = explained(ledger_of(stepped.log["ratings"], catalog=stepped.log["catalog"]))
    assert after == {s: {name: in_file[s][name] for name in after[s]} for s in in_file}

    assert [case for case in worker.console.page(Cases()).items if case.kind == "attack"] == []
    resolved = worker.console.page(Cases(state="resolved")).items
    assert {case.id for case in resolved} == {case.id for case in cases}
    assert worker.console.evidence(cases[1].id).these.ratings == 122
    rulings = worker.console.page(Rulings(by="maria")).items
    assert {(r.service_id, r.event["reason"]) for r in rulings} == {(BEST, "why"), (WORST, "why")}

    send(stepped, worker, *(ruling.retraction() for ruling in rulings))
    assert stepped.grades() == before
    assert worker.console.page(Cases()).items == cases


@pytest.mark.parametrize("lists_ratings", [True, False])
@pytest.mark.parametrize("verdict", ["attack", "genuine", "dismissed"])
def test_a_verdict_does_not_cover_a_later_attack(stepped, worker, verdict, lists_ratings):
    (first,) = open_on(worker, WORST)
    keys = worker.console.evidence(first.id).rating_keys if lists_ratings else None
    send(stepped, worker, resolution(first, verdict, rating_keys=keys, time=NOW - 10 * DAY + 500))
    later = [event | {"time": event["time"] + 1000} for event in praise(400, "later")]
    send(stepped, worker, *later, kind="ratings")
    weights = [
        e.weight
        for e in worker.console.every(Ratings(service=WORST))
        if "later" in e.event["user_id"]
    ]
    assert [weight.ruling for weight in weights] == [None] * 400
    (second,) = open_on(worker, WORST)
    assert second.id != first.id
    assert second.id in {alert["id"] for alert in stepped.read("alerts")}


def test_listed_ratings_stay_blocked_when_their_raters_come_to_look_honest(stepped, worker):
    (case,) = open_on(worker, WORST)
    send(stepped, worker, worker.console.evidence(case.id).resolution("attack"))
    chance = random.Random(1)
    histories = {event["user_id"]: [] for event in honest()}
    for event in honest():
        histories[event["user_id"]].append(event)
    disguised = [
        event | {"user_id": planted["user_id"]}
        for planted in praise()
        for event in histories[f"u{chance.randrange(400)}"]
        if event["service_id"] != WORST
    ]
    spread_out = [
        e | {"time": NOW - chance.randrange(20, 300) * DAY, "updated_at": NOW} for e in praise()
    ]
    send(stepped, worker, *disguised, *spread_out, kind="ratings")
    entries = worker.console.every(Ratings(service=WORST, case=case.id))
    assert [entry.weight.ruling for entry in entries] == ["blocked"] * 122


def test_a_ruling_on_one_rating_goes_before_the_verdict(stepped, worker):
    (case,) = open_on(worker, WORST)
    evidence = worker.console.evidence(case.id)
    trust = {"type": "moderation", "user_id": "new-3", "service_id": WORST, "status": "trusted"}
    send(stepped, worker, trust, evidence.resolution("attack"))
    assert stepped.grades()[WORST]["discounted"] == 121


def test_a_case_goes_with_its_finding_and_keeps_its_place_in_a_list(stepped, worker):
    first = worker.console.page(Cases())
    send(
        stepped, worker, *(e | {"retracted": True, "time": None} for e in praise()), kind="ratings"
    )
    same = worker.console.page(Cases(listing=first.listing))
    assert [case.state for case in same.items] == ["open", "gone"]
    assert (same.counts["open"], worker.console.page(Cases()).total) == (1, 1)
    for missing in (first.items[1].id, "0" * 32, "nonsense"):
        with pytest.raises(NotFoundError):
            worker.console.evidence(missing)


def test_cases_and_verdicts_outlast_a_restart_and_an_erasure(stepped, worker):
    held, planted = worker.console.page(Cases()).items
    send(stepped, worker, worker.console.evidence(planted.id).resolution("attack"))
    send(stepped, worker, {"type": "erase_user", "user_id": "new-77"})
    stepped.empty_redis()
    again = stepped.start_worker(top=0)
    again.work()
    assert [case.id for case in again.console.page(Cases()).items] == [held.id]
    assert (
        stepped.grades()[WORST]["discounted"]
        == again.console.evidence(planted.id).these.ratings
        == 121
    )
    assert "new-77" not in all_text(stepped.directory / "state")


def test_a_verdict_covers_guests_and_repeat_raters_in_any_order_of_arrival(stepped):
    planted = [event | {"rating_id": f"r{n}"} for n, event in enumerate(praise() + praise(30))]
    planted += [rating(None, WORST, 5, rating_id=f"g{n}", time=NOW - 10 * DAY) for n in range(20)]
    stepped.produce(honest() + planted)
    worker = stepped.start_worker(top=0)
    worker.work()
    (case,) = open_on(worker, WORST)
    listed = json.loads(worker.console.evidence(case.id).resolution("genuine").model_dump_json())
    assert len(listed["rating_keys"]) == len(planted)
    for event in (listed, resolution(case, "genuine")):
        ledger = ledger_of(catalog=[event])
        assert explained(ledger) == {}
        ledger.apply(RATINGS, frame((honest() + planted)[::-1]))
        assert explained(ledger)[WORST]["discounted"] == 0


@pytest.mark.parametrize(("verdict", "status"), [("attack", "blocked"), ("genuine", "trusted")])
def test_a_verdict_equals_a_ruling_on_each_of_its_ratings(worker, verdict, status):
    (case,) = open_on(worker, WORST)
    ratings = [*honest(), *praise(), *complaints()]
    ruling = {"type": "moderation", "service_id": WORST, "status": status}
    one_by_one = [ruling | {"user_id": event["user_id"]} for event in praise()]
    expected = explained(ledger_of(ratings, catalog=one_by_one))
    for keys in (None, worker.console.evidence(case.id).rating_keys):
        event = resolution(case, verdict, rating_keys=keys)
        assert explained(ledger_of(ratings, catalog=[event])) == expected


def test_a_verdict_that_lists_no_ratings_never_moves_to_another_attack(stepped, worker):
    (first,) = open_on(worker, WORST)
    send(stepped, worker, *praise(500, "later", days_ago=2), kind="ratings")
    send(stepped, worker, resolution(first, "genuine"))
    send(
        stepped, worker, *(e | {"retracted": True, "time": None} for e in praise()), kind="ratings"
    )
    assert stepped.grades()[WORST]["discounted"] == 500
    assert [case.finding.ratings for case in open_on(worker, WORST)] == [500]


def test_a_verdict_is_found_from_its_raters_its_merge_and_after_it_is_undone(stepped, worker):
    (case,) = open_on(worker, WORST)
    send(
        stepped,
        worker,
        resolution(case, "attack", by="maria"),
        {"type": "resolution", "alert_id": "typo", "verdict": "attack"},
    )
    assert [e.event.get("by") for e in worker.console.user_data("new-5").entries] == ["maria", None]
    assert [e.effect for e in worker.console.every(Rulings()) if not e.service_id] == [
        "No alert has this id."
    ]
    send(stepped, worker, {"type": "merge_service", "service_id": WORST, "into": "shop-1"})
    assert worker.console.page(Cases(service="shop-1", state="resolved")).total == 1
    assert worker.console.page(Rulings(service="shop-1", type=["resolution"])).total == 1
    send(stepped, worker, {"type": "remove_service", "service_id": "shop-1"})
    assert worker.console.evidence(case.id).outcomes == {}
    with pytest.raises(NotFoundError, match="removed"):
        worker.console.without("shop-1", user="new-5")
    send(stepped, worker, resolution(case, "attack", retracted=True))
    behind = worker.console.every(Behind(service="shop-1", until=NOW))
    assert [entry.retracted for entry in behind if entry.type == "resolution"] == [True]
