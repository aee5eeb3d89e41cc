import json

from tests import hotels
from tests.deployment import all_text, by_service, eventually
from tests.events import rating

USER = "secret-person"


def stored(deployment):
    return all_text(deployment.directory / "state")


def test_an_erased_user_is_gone_from_everything_and_stays_gone(deployment, cli, tmp_path):
    ratings, catalog = hotels.events()
    ratings = [r | {"text": ("awful dirty", "lovely stay")[r["score"] > 2]} for r in ratings]
    ratings += [rating(f"v{i}", "h0", 1, text=f"awful {i}", time=1.7e9) for i in range(200)]
    who = {"user_id": USER, "service_id": "h2"}
    theirs = {
        "ratings": [
            rating(USER, "h2", 1, text="secret words"),
            rating(USER, "h3", 1, text="lovely stay, secret words"),
            rating(USER, "h4", retracted=True),
            rating(USER, "only", 2, category="alone"),
        ],
        "transactions": [who | {"transaction_id": "secret-deal", "outcome": "failed"}],
        "catalog": [
            {"type": "preference", "user_id": USER, "interests": ["secret hobby"]},
            {"type": "moderation", "status": "blocked", "reason": "secret reason", **who},
            {"type": "moderation", "status": "trusted", "user_id": USER},
        ],
    }
    worker = deployment.start_worker(checkpoint=0.2, resegment=3600, retrain=3600)
    deployment.produce(ratings)
    deployment.produce(catalog, "catalog")
    for kind, events in theirs.items():
        deployment.produce(events, kind)
    eventually(lambda: deployment.keys_holding(USER) >= {"explanations", "recommendations"})
    assert "not confirmed" in cli("erase", USER, "--check", *deployment.flags)[0]
    worker.stop()
    assert all(word in stored(deployment) for word in (USER, "secret words", "secret-deal"))

    worker = deployment.start_worker(checkpoint=0.2, resegment=3600, retrain=3600)
    assert cli("erase", USER, "--wait=90", *deployment.flags)[0] == 0
    assert not deployment.keys_holding("secret")
    assert "secret" not in stored(deployment)
    expected = by_service(cli("grade", *hotels.files(tmp_path, ratings, catalog))[1])
    assert deployment.grades() == expected

    for kind, events in theirs.items():
        deployment.produce([*events, *(e | {"category": "new"} for e in events)], kind)
    deployment.wait_until_drained()
    worker.stop()
    assert "secret" not in stored(deployment)

    # A replay from the first offset, into an empty Redis.
    deployment.empty_redis()
    deployment.start_worker(checkpoint=0.2, state=str(tmp_path / "state" / "anew"))
    eventually(lambda: deployment.grades(), expected)
    eventually(lambda: cli("erase", USER, "--check", *deployment.flags)[0], 0)
    assert not deployment.keys_holding("secret")
    assert "secret" not in stored(deployment) + json.dumps(deployment.read("grade-changes"))


def reviewed(deployment):
    """A category whose review examples are shared, and one user's words among them."""
    deployment.produce(hotels.reviewed(USER))
    eventually(lambda: "explanations" in deployment.keys_holding("secret words"))
    eventually(lambda: "secret words" in all_text(examples(deployment)))


def examples(deployment):
    return deployment.directory / "state" / deployment.names.namespace / "reviews"


def traces(deployment):
    return deployment.keys_holding("secret"), "secret" in stored(deployment)


def test_no_words_stay_among_the_examples_after_a_change_of_method_or_of_owner(deployment, cli):
    worker = deployment.start_worker(checkpoint=0.2, retrain=0.5)
    reviewed(deployment)
    deal = {"transaction_id": "secret-deal", "user_id": USER, "service_id": "h2"}
    deployment.produce([deal | {"outcome": "failed"}, deal | {"retracted": True}], "transactions")
    deployment.wait_until_drained()
    worker.stop()
    shared = {path: path.read_bytes() for path in examples(deployment).iterdir()}

    deployment.start_worker(checkpoint=0.2, method="bayesian")
    assert cli("erase", USER, "--wait=60", *deployment.flags)[0] == 0
    assert traces(deployment) == (set(), False)
    # As a former owner would that was frozen just before it wrote them.
    for path, content in shared.items():
        path.write_bytes(content)
    eventually(lambda: traces(deployment), (set(), False))
