"""A scale stays with its data, and senders are held to it."""

import httpx

from tests.deployment import eventually, problems
from tests.events import rating


def scale(deployment, category="default"):
    return deployment.redis.hget(deployment.names.key(category, "meta"), "scale")


def test_a_scale_lasts_until_another_is_given(deployment):
    def restart(worker, **settings):
        worker.stop()
        deployment.empty_redis()
        return deployment.start_worker(**settings)

    def shown():
        return [(scale(deployment, c), deployment.counts(c)) for c in ("default", "traders")]

    worker = deployment.start_worker(scale="1:10", scales={"traders": "-10:10"})
    deployment.produce([rating(1, "s", 9), rating(1, "s", -7, category="traders")])
    eventually(shown, [("1:10", {"s": 1}), ("-10:10", {"s": 1})])
    assert "stop all workers" in deployment.failing_worker("--scale=1:7")

    worker = restart(worker)
    deployment.produce([rating(2, "s", 10)])
    eventually(shown, [("1:10", {"s": 2}), ("-10:10", {"s": 1})])
    assert deployment.grades()["s"]["stars"] == 9.5

    # As a state of format 2 is, with only Redis to tell.
    worker.stop()
    (stored := next(deployment.directory.rglob("scales.json"))).unlink()
    worker = restart(deployment.start_worker(), scale="0:10")
    eventually(shown, [("0:10", {"s": 2}), ("-10:10", {"s": 1})])
    assert "Changing the scale from" in worker.log.read_text()

    worker.stop()
    stored.unlink()
    deployment.empty_redis()
    assert "stored scores outside 1:5" in deployment.failing_worker()


def test_senders_use_the_workers_scale_and_refuse_another(deployment, cli, tmp_path):
    worker = deployment.start_worker(scales={"films": "1:10"})
    (path := tmp_path / "ratings.csv").write_text("user,item,score\na,s,9\nb,s,2\n")
    only_kafka = "--kafka", deployment.settings.kafka, "--namespace", deployment.names.namespace
    assert "Nothing was sent" in cli("send", path, "--scale=1:10", *only_kafka)[0]
    assert "outside the scale" in cli("send", path, *only_kafka)[0]
    assert cli("send", path, "--category=films", *only_kafka)[0] == 0

    plain, told = (f"{deployment.start_api(**s)}/v1/ratings" for s in ({}, {"scale": "1:10"}))
    assert httpx.post(plain, json=rating("c", "s", 9, category="films")).status_code == 202
    assert httpx.post(plain, json=rating("c", "s", 9)).status_code == 422
    refusal = httpx.post(told, json=rating("c", "s", 2))
    assert (refusal.status_code, "on 1:5" in refusal.text) == (422, True)
    eventually(lambda: deployment.counts("films"), {"s": 3})
    assert deployment.counts() == {}
    assert deployment.read("dead-letters") == []

    deployment.produce([rating(u, "s", 3) for u in range(200)])
    eventually(deployment.counts, {"s": 200})
    deployment.produce([rating(u, "s", 9) for u in range(10)])
    eventually(lambda: "10 dead letters in the last" in cli("status", *deployment.flags)[1])
    assert cli("status", *deployment.flags)[0] == 0
    deployment.produce([rating(u, "s", 1 + u % 10) for u in range(40)])
    eventually(lambda: "30 dead letters" in str(cli("status", *deployment.flags)[0]))
    assert "outside the scale" in cli("status", *deployment.flags)[1]
    eventually(lambda: "outside the scale" in worker.log.read_text())
    assert problems(worker) == []
