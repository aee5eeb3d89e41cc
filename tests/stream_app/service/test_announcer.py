"""Alerts, grade changes and explanations, from a real worker."""

import json
import time

import numpy as np
import pytest

from reputed.results import Alert, GradeChange
from stream_app.service.announcer import HISTORY_LENGTH
from tests.deployment import by_service, eventually
from tests.events import rating
from workers.evaluation.marketplace import Marketplace

NOW = int(time.time())


@pytest.fixture
def loaded(deployment, cli, tmp_path):
    """Two years of history in order of time, with an attack long ago. No timer refreshes it."""
    market = Marketplace(60, seed=3, popularity_sd=0.3)
    sample = market.ratings(6000, NOW // 86_400 - 732)
    columns = (
        column.tolist() for column in (sample.user, sample.service, sample.score, sample.day)
    )
    events = [
        rating(u, s, score, time=day * 86_400) for u, s, score, day in zip(*columns, strict=True)
    ]
    worst, *_, second, best = (str(service) for service in np.argsort(market.quality))
    events += [rating(f"old-{u}", second, 1, time=NOW - 400 * 86_400) for u in range(60)]
    events.sort(key=lambda event: event["time"])
    path = tmp_path / "ratings.jsonl"
    path.write_text("\n".join(map(json.dumps, events)))
    expected = by_service(cli("grade", path, "--format=json")[1])

    worker = deployment.start_worker(refresh=3600)
    deployment.produce(events)
    eventually(deployment.grades, expected)
    assert expected[second]["discounted"] >= 60
    # The load ends with a refresh, a moment after the last old rating.
    time.sleep(3)
    return worker, path, worst, best


def test_a_burst_is_discounted_and_announced_without_a_refresh(deployment, loaded, cli):
    worker, _, _, best = loaded
    assert deployment.read("grade-changes") == deployment.read("alerts") == []
    before = deployment.grades()[best]

    deployment.produce([rating(f"fake-{u}", best, 1, time=NOW) for u in range(50)])
    eventually(lambda: deployment.grades()[best]["ratings"], before["ratings"] + 50)
    after = deployment.grades()[best]
    assert after["discounted"] >= 50
    assert after["score"] == pytest.approx(before["score"], abs=0.05)
    [alert] = map(Alert.model_validate, deployment.read("alerts"))
    assert (alert.service_id, alert.kind, alert.direction) == (best, "attack", "down")

    report = json.loads(cli("get", best, "--format=json", *deployment.flags)[1])
    assert report["average"] < before["score"] - 1
    assert report["discounted_distribution"][0] == after["discounted"]
    assert report["discounted_ratings"][0]["user_id"].startswith("fake-")
    assert report["findings"][0]["reason"] in cli("get", best, *deployment.flags)[1]

    worker.stop()
    deployment.redis.delete(*deployment.redis.keys(f"{deployment.names.namespace}:*"))
    deployment.start_worker(state=deployment.directory / "replay")
    eventually(lambda: [entry["id"] for entry in deployment.read("alerts")], [alert.id] * 2)


def test_each_grade_change_has_its_cause(deployment, loaded, cli):
    worker, path, worst, _ = loaded
    in_redis = json.loads(cli("get", worst, "--format=json", *deployment.flags)[1])
    assert in_redis == json.loads(cli("grade", path, "--explain", worst, "--format=json")[1])

    def causes(service):
        changes = map(GradeChange.model_validate, deployment.read("grade-changes"))
        return [(c.cause, c.grade > c.previous) for c in changes if c.service_id == service]

    def rate_new(score, step):
        events = [rating(f"r{u}", "new", score, time=NOW + step) for u in range(6)]
        deployment.produce(events, partition=0)

    rate_new(5, 0)
    eventually(lambda: deployment.counts().get("new"), 6)
    rate_new(1, 1)
    eventually(lambda: causes("new")[-1:], [("ratings", False)])
    block = {"type": "moderation", "status": "blocked"}
    deployment.produce(
        [block | {"user_id": "r0"}, block | {"user_id": "r1", "service_id": "new"}], "catalog"
    )
    eventually(lambda: deployment.grades()["new"]["discounted"], 2)
    assert causes("new")[-1] == ("moderation", True)

    # Enough excellent newcomers to outgrow the last refresh, and lift the borders.
    deployment.produce(
        [rating(f"n{s}-{u}", f"star-{s}", 5, time=NOW) for s in range(60) for u in range(12)]
    )
    eventually(
        lambda: "borders" in {change["cause"] for change in deployment.read("grade-changes")}
    )

    worker.stop()
    deployment.start_worker(method="sum")
    eventually(
        lambda: "settings" in {change["cause"] for change in deployment.read("grade-changes")}
    )


def test_history_is_bounded_and_repeated_changes_have_their_own_ids(deployment):
    deployment.start_worker(method="average", refresh=3600)
    deployment.produce([rating(u, s, 1 + s % 5, time=NOW) for u in range(30) for s in range(20)])
    eventually(lambda: sum(deployment.counts().values()), 600)
    for step in range(HISTORY_LENGTH + 3):
        score = 5 if step % 2 else 1
        deployment.produce([rating("u", "flip", score, time=NOW, updated_at=NOW + step)])
        eventually(lambda: deployment.grades().get("flip", {}).get("score"), score)
    ids = [c["id"] for c in deployment.read("grade-changes") if c["service_id"] == "flip"]
    history = json.loads(deployment.redis.hget(deployment.names.key("default", "history"), "flip"))
    assert len(set(ids)) == HISTORY_LENGTH + 2
    assert [entry["id"] for entry in history] == ids[::-1][:HISTORY_LENGTH]
