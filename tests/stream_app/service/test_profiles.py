"""Transactions, labels and review texts through real workers."""

import io
import json
import random

import numpy as np

from reputed.homes import home_partition
from tests.deployment import by_service, eventually
from tests.events import rating
from tests.shops import deals, reviews, shops


def test_a_seller_whose_refunds_climb_loses_a_grade(deployment, cli, tmp_path, monkeypatch):
    ratings, sales, labels = shops(stars_tell_trouble=False)
    sales += deals("unrated", 30, 0.4, np.random.default_rng(0))
    files = {"ratings": ratings, "transactions": sales, "catalog": labels}
    for kind, events in files.items():
        (tmp_path / kind).write_text("\n".join(map(json.dumps, events)))
    arguments = ["grade", tmp_path / "ratings", "--format=json"]
    arguments += ["--transactions", tmp_path / "transactions", "--catalog", tmp_path / "catalog"]

    worker = deployment.start_worker()
    batches = [(kind, events[part::3]) for kind, events in files.items() for part in range(3)]
    for kind, batch in random.Random(0).sample(batches, len(batches)):
        deployment.produce(batch, kind)
    expected = by_service(cli(*arguments)[1])
    eventually(deployment.grades, expected)

    def report(service):
        return json.loads(cli("get", service, "--format=json", *deployment.flags)[1]) | {
            "history": []
        }

    for service in ("shop-0", "unrated"):
        eventually(
            lambda s=service: report(s), json.loads(cli(*arguments, "--explain", service)[1])
        )
    assert deployment.redis.zscore(deployment.names.key("default", "top"), "unrated") is None
    assert "refunded_rate" in cli("get", "unrated", *deployment.flags)[1]

    # After a restart with no timers, only the fitted model can move the grade.
    # The seller must have good stars, which shop 0 happens to lack.
    worker.stop()
    deployment.start_worker(refresh=3600)
    token = deployment.redis.hget(meta := deployment.names.key("default", "meta"), "heartbeat")
    eventually(lambda: deployment.redis.hget(meta, "heartbeat") != token)
    deployment.produce(deals("shop-2", 60, 0.8, np.random.default_rng(0), first=60), "transactions")
    eventually(lambda: report("shop-2")["profile"]["measures"]["transactions"], 120)
    after = report("shop-2")
    assert after["grade"] < expected["shop-2"]["grade"]
    assert after["score"] == expected["shop-2"]["score"] > 4
    driver = after["profile"]["drivers"][0]
    assert driver["measure"] in ("refunded_rate", "disputed_rate")
    assert driver["effect"] < 0

    def suggestions():
        return cli("label", "--list", "--count=20", *deployment.flags)[1].split()

    first, second, *_ = suggestions()
    assert first not in {label["service_id"] for label in labels}
    monkeypatch.setattr("sys.stdin", io.StringIO("nonsense\n2\n"))
    assert cli("label", *deployment.flags)[0] == 0
    assert cli("label", second, 4, *deployment.flags)[0] == 0
    eventually(lambda: {first, second} & set(suggestions()), set())


def test_a_new_category_borrows_from_one_that_another_worker_owns(deployment):
    names = {home_partition(f"c{number}", 3): f"c{number}" for number in range(20)}
    # Of two workers, one has partitions 0 and 1, and the other has 2.
    old, new = names[0], names[2]
    deployment.start_worker()
    deployment.start_worker()
    deployment.produce([event | {"category": old} for event in shops(stars_tell_trouble=True)[0]])

    def summary(category, service):
        stored = deployment.redis.hget(deployment.names.key(category, "explanations"), service)
        return json.loads(stored or "{}").get("reviews", {})

    eventually(lambda: summary(old, "shop-1").get("texts"), 30)
    fresh = reviews("kiosk", 12, 1, np.random.default_rng(0), category=new)
    deployment.produce([*fresh, rating("u", "kiosk", 5, text="rude seller", category=new)])
    eventually(lambda: summary(new, "kiosk").get("contradictions"), 1)
    assert summary(new, "kiosk")["borrowed"] == ["negative"]
