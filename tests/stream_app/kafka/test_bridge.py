import json

from confluent_kafka.admin import AdminClient, NewTopic

from tests.deployment import eventually


def test_a_topic_of_ones_own_is_copied_once_and_never_written(deployment, cli):
    names, admin = deployment.names, AdminClient({"bootstrap.servers": deployment.settings.kafka})
    deployment.start_worker()
    command = "bridge", names.topic("theirs"), "--once", *deployment.flags, "--category=shops"
    command += ("--rename=buyer.id=user_id,shop=service_id,stars=score,category=_",)
    assert "has no topic" in cli(*command)[0]
    admin.create_topics([NewTopic(names.topic("theirs"), 7)])[names.topic("theirs")].result()
    theirs = [
        {"buyer": {"id": user}, "shop": "s", "stars": 4, "category": "gift", "card": "secret"}
        for user in range(50)
    ]
    deployment.produce([json.dumps(event) for event in theirs], "theirs", timestamp=1767225600000)
    deployment.produce([theirs[0] | {"buyer": 3}, b"junk", None], "theirs")
    for _ in range(2):
        assert cli(*command)[0] == 0
    eventually(lambda: deployment.counts("shops"), {"s": 50})
    deployment.wait_until_drained()
    letters = [letter["preview"] or "" for letter in deployment.read("dead-letters")]
    assert len(letters) == 3
    assert f"{names.topic('theirs')}:" in max(letters)
    assert "secret" not in "".join(letters)
    assert deployment.grades("shops")["s"]["as_of"].startswith("2026-01-01")
    assert "own" in cli("bridge", names.topic("ratings"), *deployment.flags)[0]
