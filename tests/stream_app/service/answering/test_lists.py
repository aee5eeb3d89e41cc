import random

import pytest

from reputed.errors import InvalidRequestError, NotFoundError
from reputed.questions import Account, Behind, Ratings, Rulings, Services
from stream_app.codec.layouts import SENT
from stream_app.engine.state.copying import copy_ratings
from stream_app.engine.state.views import canonical_views
from tests.attacks import BEST, DAY, NOW, WORST, honest, praise
from tests.events import explained, ledger_of, rating
from workers.grading import methods


def started(stepped, ratings, transactions=(), catalog=(), **settings):
    for kind, events in (
        ("ratings", ratings),
        ("transactions", transactions),
        ("catalog", catalog),
    ):
        stepped.produce(events, kind)
    worker = stepped.start_worker(**{"top": 0} | settings)
    worker.work()
    return worker


def order(number, service, outcome="completed", **more):
    return {
        "transaction_id": number,
        "user_id": f"b{number}",
        "service_id": service,
        "outcome": outcome,
        **more,
    }


def test_every_rating_shows_the_weight_that_a_whole_refresh_gives_it(stepped):
    chance = random.Random(0)
    ratings = [e | {"verified": chance.random() < 0.5} for e in honest()] + praise()
    ratings += [e | {"rating_id": f"again-{n}", "score": 3} for n, e in enumerate(ratings[::9])]
    ratings += [rating(None, WORST, 2, rating_id=f"g{n}", transaction_id=n // 2) for n in range(8)]
    ruled = {"u1": "blocked", "u2": "trusted"}
    catalog = [{"type": "moderation", "user_id": u, "status": s} for u, s in ruled.items()]
    catalog += [{"type": "moderation", "rating_id": "again-3", "status": "blocked"}]
    catalog += [{"type": "merge_service", "service_id": "shop-1", "into": WORST}]
    worker = started(stepped, ratings, catalog=catalog)

    ledger = worker.partition.ledger
    snapshot = copy_ratings(ledger, ledger.services.category > 0)
    (view,) = canonical_views(snapshot, ledger.settings)
    _, scores = methods.fit(view.ratings, "consensus")
    weights = view.repeats.weights(scores.weighed.weight)
    expected = dict(
        zip(
            ledger.rating_keys.spelled(view.rows),
            zip(weights, view.discounted(scores), strict=True),
            strict=True,
        )
    )
    seen = 0
    for service, record in stepped.grades().items():
        entries = list(worker.console.every(Ratings(service=service)))
        seen += len(entries)
        assert [e.time for e in entries] == sorted((e.time for e in entries), reverse=True)
        for entry in entries:
            weight, discounted = expected[entry.key.split()[0]]
            assert entry.weight.weight == pytest.approx(weight, abs=0.001)
            assert entry.weight.discounted == discounted
        assert (
            worker.console.page(Ratings(service=service, only="discounted")).total
            == record["discounted"]
        )
    assert seen == len(ratings)


def test_paging_has_no_gap_and_no_repeat_while_ratings_arrive(stepped):
    chance = random.Random(0)
    ratings = [rating(u, f"s{s}", chance.randint(1, 5)) for s in range(300) for u in range(2)]
    worker = started(stepped, ratings + honest(), [order(1, "unrated")])
    for question, name in ((Services(), "service_id"), (Ratings(service=BEST), "key")):
        first = worker.console.page(question)
        expected = [getattr(item, name) for item in worker.console.every(question)]
        seen = []
        for offset in range(0, first.total, 50):
            place = {"offset": offset, "listing": first.listing}
            seen += [
                getattr(i, name)
                for i in worker.console.page(question.model_copy(update=place)).items
            ]
            services = [BEST, *(f"s{n}" for n in chance.sample(range(300), 100))]
            stepped.produce(
                [rating(f"late {name} {offset}", s, chance.choice([1, 5])) for s in services]
            )
            worker.work(1)
        assert seen == expected != [getattr(item, name) for item in worker.console.every(question)]
    for sort in ("best", "score"):
        for reverse in (False, True):
            assert (
                list(worker.console.every(Services(sort=sort, reverse=reverse)))[-1].service_id
                == "unrated"
            )
    counts = [row.record.ratings for row in worker.console.every(Services(sort="ratings"))]
    assert (counts, len(counts)) == (sorted(counts, reverse=True), 321)


def test_search_ignores_case_accents_and_spaces_in_every_category(stepped):
    names = {"a": "Le  Café Élan", "b": "CAFÉ Øst", "c": "Straße", "cafe": None, "e": "tea"}
    places = {service: {"category": f"in {service}", "service_id": service} for service in names}
    catalog = [{"type": "service", "name": name} | places[s] for s, name in names.items()]
    console = started(
        stepped, [rating(1, s, 3) | places[s] for s in names], catalog=catalog
    ).console

    def found(text, **more):
        return [row.service_id for row in console.page(Services(text=text, **more)).items]

    assert found("  cafe ") == ["cafe", "b", "a"]
    assert [found(text) for text in ("élan   LE", "ost", "STRASSE", ".*")] == [
        ["a"],
        ["b"],
        ["c"],
        [],
    ]
    assert found("cafe", category="in a") == ["a"]
    assert found("", sort="name") == ["cafe", "b", "a", "c", "e"]
    with pytest.raises(NotFoundError, match="no category 'typo'"):
        found("", category="typo")


def test_an_account_has_all_that_it_did_until_it_is_erased(stepped):
    own = [
        rating("ann", "x", 4, category="books", text="mine", time=NOW - 5),
        rating("ann", WORST, 1, rating_id="r", time=NOW - 4),
    ]
    own += [rating("ann", BEST, retracted=True, time=NOW - 3)]
    catalog = [
        {"type": "preference", "user_id": "ann", "ranking": [BEST], "time": NOW - 2},
        {"type": "moderation", "rating_id": "r", "status": "blocked", "time": NOW - 1},
        {"type": "moderation", "user_id": "ann", "status": "trusted"},
    ]
    worker = started(
        stepped, honest() + own, [order(1, BEST, user_id="ann", time=NOW - 6)], catalog, top=10
    )
    held = worker.console.user_data("ann")
    assert [(e.type, e.service_id, e.retracted) for e in held.entries] == [
        ("moderation", None, False),
        ("moderation", WORST, False),
        ("preference", None, False),
        ("rating", BEST, True),
        ("rating", WORST, False),
        ("rating", "x", False),
        ("transaction", BEST, False),
    ]
    assert held.entries[5].event["text"] == "mine"
    assert held.derived["default"].keys() >= {"recommendations", "members"}

    before = worker.console.page(Account(user="ann"))
    stepped.produce([{"type": "erase_user", "user_id": "ann"}], "catalog")
    worker.work()
    assert worker.console.user_data("ann").entries == []
    after = worker.console.page(Account(user="ann", listing=before.listing))
    assert after.items == []


def test_a_grade_without_one_rating_is_that_of_blocking_it(stepped):
    few = [rating(f"u{n}", "small", 5, time=NOW - DAY) for n in range(6)]
    few += [rating("u9", "small", 1, rating_id="unfair", time=NOW - DAY)]
    worker = started(stepped, honest() + few)
    appeal = worker.console.without("small", rating_id="unfair")
    assert appeal.now.grade == worker.console.grade("small")
    absent = explained(ledger_of(honest() + few[:-1]))["small"]
    assert appeal.without.grade.score == pytest.approx(absent["score"], abs=0.02)
    assert appeal.without.grade.grade == absent["grade"] > appeal.now.grade.grade
    assert worker.console.without("small", user="u9") == appeal
    assert worker.console.without("small", user="u1").without.grade.score < appeal.now.grade.score
    with pytest.raises(NotFoundError):
        worker.console.without("small", user="u99")
    with pytest.raises(InvalidRequestError, match="name the rating"):
        worker.console.without("small")


def test_each_change_of_grade_names_what_is_behind_it(stepped):
    sales = [order(n, f"shop-{n % 20}", time=NOW - DAY) for n in range(400)]
    few = [rating(f"u{n}", "small", 3, time=NOW - 30 * DAY) for n in range(6)]
    worker = started(
        stepped,
        [e | {SENT: NOW - 100} for e in honest() + few],
        [e | {SENT: NOW - 100} for e in sales],
    )

    def change_after(service, kind, events, second):
        stepped.produce([event | {SENT: NOW - second} for event in events], kind)
        worker.work()
        change = worker.console.history(service)[0]
        asked = Behind(service=service, since=change.since, until=change.until)
        return change.reason, [entry.type for entry in worker.console.every(asked)]

    good = [rating(f"u{n}", "small", 5, time=NOW - n * DAY) for n in range(10, 19)]
    reason, behind = change_after("small", "ratings", good, 90)
    assert "its ratings went from 6 to 15" in reason
    assert "at or above" in reason
    assert behind == ["rating"] * 9
    blocks = [{"type": "moderation", "user_id": e["user_id"], "status": "blocked"} for e in good]
    stranger = {"type": "moderation", "user_id": "u300", "status": "blocked"}
    reason, behind = change_after("small", "catalog", [*blocks, stranger], 80)
    assert reason.startswith("A ruling on one of its raters")
    assert "discounted ratings went from 0 to 9" in reason
    assert behind == ["moderation"] * 9
    refunds = [order(1000 + n, BEST, "refunded") for n in range(50)]
    reason, behind = change_after(BEST, "transactions", refunds, 70)
    assert "its bad orders went from 0 to 50" in reason
    assert reason.endswith("Too many bad orders hold it at grade 2.")
    assert behind.count("transaction") == 50

    rivals = [
        rating(f"u{u}", f"rival-{s}", 5, time=NOW - u * DAY)
        for s in range(30)
        for u in range(s, s + 40)
    ]
    stepped.produce([event | {"time": None} for event in rivals])
    worker.work(6)
    reasons = [c["reason"] for c in stepped.read("grade-changes") if c["cause"] == "borders"]
    assert any("That border moved from" in reason for reason in reasons)


def test_labels_and_rules_say_whether_they_are_in_use(stepped):
    rule = {"type": "rule", "measure": "stars", "below": 4.2, "at_most": 2}
    catalog = [
        rule | {"name": "on"},
        rule | {"name": "tried", "preview": True},
        rule | {"name": "typo", "measure": "metrics.nothing"},
        {"type": "label", "service_id": BEST, "grade": 5, "by": "maria"},
        {"type": "label", "service_id": "nowhere", "grade": 5},
        {"type": "text_label", "text": "review 1", "labels": ["late"]},
    ]
    worker = started(stepped, honest(), catalog=catalog)

    def listed(**filters):
        entries = worker.console.page(Rulings(**filters)).items
        return {e.event.get("name") or e.service_id or e.type: e for e in entries}

    entries = listed()
    assert {name for name, entry in entries.items() if entry.in_use} == {"on", "text_label"}
    assert "would lower" in entries["tried"].effect
    assert "No graded service" in entries["nowhere"].effect
    assert "no say" in entries[BEST].effect
    assert listed(service=BEST).keys() == listed(by="maria").keys() == {BEST}
    stepped.produce([entry.retraction() for entry in listed(type=["rule"]).values()], "catalog")
    worker.work()
    assert listed(category="default").keys() == {BEST, "nowhere", "text_label"}


@pytest.mark.parametrize("method", ["consensus", "bayesian"])
def test_a_public_page_has_no_user_and_no_discounted_review(stepped, method):
    blocks = [
        {"type": "moderation", "user_id": e["user_id"], "status": "blocked"} for e in praise()
    ]
    worker = started(
        stepped, honest() + praise(), catalog=blocks * (method != "consensus"), method=method
    )
    own = sorted((e for e in honest() if e["service_id"] == WORST), key=lambda e: -e["time"])
    shown = worker.console.public_reviews(WORST, count=3)
    assert [review.text for review in shown.reviews] == [e["text"] for e in own if e["text"]][:3]
    assert shown.histogram == [sum(e["score"] == score for e in own) for score in range(1, 6)]
    author = next(event["user_id"] for event in own if event["text"])
    assert author not in shown.model_dump_json()
    stepped.produce([{"type": "erase_user", "user_id": author}], "catalog")
    worker.consume()
    assert worker.console.public_reviews(WORST, count=2).reviews == shown.reviews[1:]


def test_a_worker_that_is_catching_up_gives_no_partial_answer(stepped):
    stepped.produce(honest())
    stepped.was_read = True
    worker = stepped.start_worker(top=0)
    assert not worker.pipeline.can_answer()
    worker.consume(most=100)
    worker.step()
    assert not worker.pipeline.can_answer()
    worker.work()
    assert worker.pipeline.can_answer()
