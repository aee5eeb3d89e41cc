"""Alerts, grade changes and explanations, from a real worker."""

import json
import os
import signal
import time

import numpy as np
import pytest

from reputed.homes import home_partition
from reputed.results import Alert, GradeChange
from stream_app.service.publishing.notifier import HISTORY_LENGTH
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
    *earlier, alert = map(Alert.model_validate, deployment.read("alerts"))
    assert {one.id for one in earlier} <= {alert.id}
    assert (alert.service_id, alert.kind, alert.direction) == (best, "attack", "down")

    report = json.loads(cli("get", best, "--format=json", *deployment.flags)[1])
    assert report["average"] < before["score"] - 1
    assert report["discounted_distribution"][0] == after["discounted"]
    assert report["discounted_ratings"][0]["user_id"].startswith("fake-")
    assert report["findings"][0]["reason"] in cli("get", best, *deployment.flags)[1]

    worker.stop()
    deployment.empty_redis()
    announced = len(deployment.read("alerts"))
    deployment.start_worker(state=deployment.directory / "replay")
    eventually(lambda: [a["id"] for a in deployment.read("alerts")], [alert.id] * (announced + 1))
    eventually(lambda: [entry["id"] for entry in listed(deployment)], [alert.id])


def listed(deployment):
    return list(map(json.loads, deployment.redis.lrange(deployment.names.alerts, 0, -1)))


def test_alerts_grow_return_and_are_raised_for_each_attack(deployment, loaded):
    worker, _, _, best = loaded
    worker.stop()
    worker = deployment.start_worker()

    def attack(users, days_ago):
        when = NOW - days_ago * 86_400
        deployment.produce([rating(f"fake-{u}", best, 1, time=when) for u in users])

    def sizes():
        """In tens, since an honest rating or two may be among the suspects."""
        return [alert["ratings"] // 10 for alert in listed(deployment)]

    attack(range(30), 0)
    eventually(sizes, [3])
    attack(range(30, 40), 0)
    eventually(sizes, [4])
    block = {"type": "moderation", "status": "blocked"}
    deployment.produce([block | {"user_id": f"fake-{u}"} for u in range(40)], "catalog")
    eventually(lambda: deployment.hash("explanations")[best]["findings"], [])
    attack(range(100, 150), 0)
    eventually(sizes, [5, 4])
    # On another day, while the second is still there.
    attack(range(200, 260), -0.9)
    attack(range(300, 370), 5)
    eventually(lambda: sorted(sizes()), [4, 7, 11])
    alerts = sorted(listed(deployment), key=str)
    assert len({alert["id"] for alert in [*alerts, *deployment.read("alerts")]}) == 3

    for lose in (deployment.empty_redis, lambda: deployment.redis.delete(deployment.names.alerts)):
        lose()
        eventually(lambda: sorted(listed(deployment), key=str), alerts)
    removal = {"type": "remove_service", "service_id": best}
    deployment.produce([removal], "catalog")
    eventually(sizes, [])
    deployment.produce([removal | {"retracted": True}], "catalog")
    eventually(lambda: sorted(listed(deployment), key=str), alerts)

    announced = len(deployment.read("alerts"))
    worker.stop()
    deployment.start_worker()
    deployment.produce([rating("u", "marker", 3)])
    eventually(lambda: "marker" in deployment.grades())
    assert len(deployment.read("alerts")) == announced


@pytest.mark.parametrize("step", ["before-changes", "before-announce"])
def test_a_thawed_worker_announces_no_stale_change(deployment, step):
    def flip(score):
        # Straight home, or the next owner could publish one before it has forwarded the next.
        deployment.produce(
            [rating("u", "flip", score, time=NOW)], partition=home_partition("default", 3)
        )

    def changes():
        found = (c for c in deployment.read("grade-changes") if c["service_id"] == "flip")
        return list({c["id"]: (c["previous"], c["grade"]) for c in found}.values())

    options = {"method": "average", "refresh": 3600}
    frozen = deployment.start_worker(rigged=True, **options)
    deployment.produce([rating(u, s, 2 + s % 3, time=NOW) for u in range(30) for s in range(20)])
    flip(1)
    eventually(lambda: sum(deployment.counts().values()), 601)
    time.sleep(2)
    assert not changes()
    (wire := deployment.rig / f"freeze-{step}").touch()
    flip(5)
    eventually(wire.exists, False)
    flip(3)
    deployment.start_worker(**options)
    eventually(lambda: deployment.grades()["flip"]["grade"], 3)
    os.kill(frozen.pid, signal.SIGCONT)
    eventually(lambda: "written by another worker" in frozen.log.read_text())
    # A change that was noted before the freeze is announced by the next owner, in its place.
    expected = [(1, 3)] if step == "before-changes" else [(1, 5), (5, 3)]
    assert changes() == expected
    history = deployment.hash("history")["flip"]
    assert [(c["previous"], c["grade"]) for c in history] == expected[::-1]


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
