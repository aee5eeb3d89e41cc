"""What operators do to a running deployment."""

import json
import resource
import urllib.request

from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from tests.deployment import address, eventually
from tests.events import rating

CATEGORIES = [f"c{number}" for number in range(8)]


def send_and_check(deployment, users):
    deployment.produce([rating(users, "s", 3, category=category) for category in CATEGORIES])
    eventually(lambda: [deployment.counts(c) for c in CATEGORIES], [{"s": users}] * 8)


def test_workers_must_share_their_state_and_settings(deployment, tmp_path):
    deployment.start_worker()
    assert "the same --state" in deployment.failing_worker("--state", tmp_path / "other")
    assert "stop all workers" in deployment.failing_worker("--method", "beta")
    send_and_check(deployment, 1)


def test_partitions_can_be_added_but_topics_cannot_be_made_again(deployment, cli, tmp_path):
    admin = AdminClient({"bootstrap.servers": deployment.settings.kafka})
    topics = [deployment.names.topic(kind) for kind in ("ratings", "transactions", "catalog")]
    worker = deployment.start_worker()
    send_and_check(deployment, 1)
    deployment.produce([{"type": "erase_user", "user_id": "gone"}], "catalog")
    deployment.wait_until_drained()
    worker.stop()
    for done in admin.create_partitions([NewPartitions(topic, 5) for topic in topics]).values():
        done.result()
    worker = deployment.start_worker(checkpoint=0.2)
    deployment.produce([rating(1, "s", 3, category="c0")], partition=4)
    for users in range(2, 5):
        send_and_check(deployment, users)

    worker.stop()  # With a checkpoint of it all.
    worker = deployment.start_worker()
    admin.delete_topics(topics[:1])[topics[0]].result()
    admin.create_topics([NewTopic(topics[0], 5)])[topics[0]].result()
    eventually(lambda: worker.pid, None)
    assert "reputed export" in worker.log.read_text().splitlines()[-1]
    assert "other topics" in deployment.failing_worker()

    # The remedy.
    state = ["--state", deployment.settings.state, *deployment.flags]
    assert cli("export", tmp_path / "out", *state)[0] == 0
    with (tmp_path / "out" / "ratings.jsonl").open("a") as file:
        file.write(json.dumps(rating("gone", "s", 1, category="c0")))
    files = tmp_path / "out" / "ratings.jsonl", "--catalog", tmp_path / "out" / "catalog.jsonl"
    for row in (rows := json.loads(cli("grade", *files, "--format=json")[1])):
        assert row["ratings"] == 4
    assert len(rows) == 8


def test_dead_letters_are_listed_counted_and_sent_again(deployment, cli):
    assert "No worker" in cli("status", *deployment.flags)[0]
    worker = deployment.start_worker()
    deployment.produce([rating(1, "s", 9), rating(2, "s", 2), b"junk"], timestamp=1_700_000_000_000)
    eventually(
        lambda: len(json.loads(cli("dead-letters", "--format=json", *deployment.flags)[1])), 2
    )
    assert "outside the scale" in cli("dead-letters", *deployment.flags)[1]
    eventually(deployment.counts, {"s": 1})
    eventually(lambda: "1 events and 2 dead letters" in cli("status", *deployment.flags)[1])
    assert cli("status", *deployment.flags)[0] == 0
    text = urllib.request.urlopen(f"{address(worker)}/metrics").read().decode()
    totals = {f.name: sum(s.value for s in f.samples) for f in text_string_to_metric_families(text)}
    assert (totals["reputed_events"], totals["reputed_dead_letters"]) == (1, 2)

    worker.stop()
    deployment.start_worker(scale="1:10")
    resend = "dead-letters", "--resend", "--scale=1:10", *deployment.flags
    assert "1 are still bad" in cli(*resend)[0]
    assert cli(*resend, "--reason=scale")[0] == 0
    eventually(deployment.counts, {"s": 2})
    assert deployment.grades()["s"]["as_of"] == "2023-11-14T22:13:20Z"


def test_a_full_disk_fails_the_status_while_grades_go_on(deployment, cli):
    worker = deployment.start_worker(checkpoint=0.2)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
    send_and_check(deployment, 1)
    eventually(lambda: "Cannot write a checkpoint" in str(cli("status", *deployment.flags)[0]))
    send_and_check(deployment, 2)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: cli("status", *deployment.flags)[0], 0)
    deployment.redis.delete(deployment.names.key("c0", "grades"))
    eventually(lambda: deployment.counts("c0"), {"s": 2})


def test_a_topic_that_stamps_its_own_times_dates_the_events(deployment):
    admin, topic = AdminClient({"bootstrap.servers": deployment.settings.kafka}), "ratings"
    stamping = NewTopic(
        deployment.names.topic(topic), 2, config={"message.timestamp.type": "LogAppendTime"}
    )
    admin.create_topics([stamping])[stamping.topic].result()
    deployment.start_worker()
    for partition in range(2):
        events = [rating(1, partition, 3), rating(1, f"old-{partition}", 3, time="2020-01-01")]
        deployment.produce(events, timestamp=1000, partition=partition)
    eventually(lambda: len(deployment.grades()), 4)
    years = {service: int(record["as_of"][:4]) for service, record in deployment.grades().items()}
    assert years["old-0"] == years["old-1"] == 2020 < min(years["0"], years["1"])
