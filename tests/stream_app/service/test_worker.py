"""Whole workers between a real Kafka and a real Redis."""

import base64
import json
import random
import re
import time
import urllib.error
import urllib.request

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from reputed.homes import home_partition
from tests.deployment import by_service, eventually
from tests.events import rating

COLUMNS = ("--columns", "user_id,service_id,score,time")
JUNK = {
    b"not json": "JSON",
    b"": "JSON",
    b"\xff\x00": "JSON",
    b"[1, 2]": "object",
    b'{"user_id": 1, "service_id": 1}': "score",
    b'{"user_id": 1, "service_id": 1, "score": 11}': "scale",
    b'{"user_id": 1, "service_id": 1, "score": "five"}': "score",
    b'{"user_id": true, "service_id": 1, "score": 5}': "user_id",
    b'{"user_id": 1, "service_id": 1, "score": 5, "time": "2999-01-01"}': "time",
    b'{"user_id": 1, "service_id": 1, "score": 5}{}': "JSON",
    None: "null",
}


@pytest.fixture
def messy_movielens(data, cli):
    path = data / "movielens-100k" / "u.data"
    rows = [map(int, line.split()) for line in path.read_text().splitlines()]
    events = [rating(user, film, score, time=when) for user, film, score, when in rows]
    shuffler = random.Random(0)
    repeats = shuffler.sample(events, 5000)
    stale = [
        e | {"score": 6 - e["score"], "time": e["time"] - 60} for e in shuffler.sample(events, 5000)
    ]
    messages = [*events, *repeats, *stale, *JUNK]
    shuffler.shuffle(messages)
    return messages, by_service(cli("grade", path, *COLUMNS, "--format", "json")[1])


def assert_junk_is_dead_lettered(deployment):
    eventually(lambda: len({letter["id"] for letter in deployment.read("dead-letters")}), len(JUNK))
    for letter in deployment.read("dead-letters"):
        original = letter["value_base64"] and base64.b64decode(letter["value_base64"])
        assert JUNK[b"" if original == "" else original] in letter["reason"]


def test_movielens_through_kafka_equals_the_file(deployment, messy_movielens):
    messages, expected = messy_movielens
    deployment.start_worker()
    deployment.produce(messages[:60_000])
    deployment.produce(messages[60_000:])
    eventually(deployment.grades, expected)
    assert_junk_is_dead_lettered(deployment)
    top = deployment.redis.zrange(deployment.names.key("default", "top"), 0, -1, withscores=True)
    assert dict(top) == {film: record["low"] for film, record in expected.items()}


def test_and_still_does_after_kill_9(deployment, messy_movielens):
    messages, expected = messy_movielens
    worker = deployment.start_worker(checkpoint=0.3)
    deployment.produce(messages[:30_000])
    eventually(lambda: len(deployment.manifests()) >= 3 and bool(deployment.grades()))
    deployment.produce(messages[30_000:80_000])
    worker.stop(kill=True)
    assert deployment.grades() != expected
    deployment.produce(messages[80_000:])
    deployment.start_worker()
    eventually(deployment.grades, expected)
    assert_junk_is_dead_lettered(deployment)


def test_send_get_and_live_changes(deployment, cli, tmp_path):
    worker = deployment.start_worker(refresh=3600)
    odd = 'a "{b}":\n🙂'
    path = tmp_path / "ratings.jsonl"
    events = [rating(u, s, 1 + (u + len(s)) % 5) for u in range(40) for s in ("x", "yy", odd)]
    path.write_text("\n".join(map(json.dumps, [*events, rating(0, "x", 1), rating(0, "gone", 3)])))
    assert cli("send", path, *deployment.flags)[0] == 0
    eventually(deployment.grades, by_service(cli("grade", path, "--format", "json")[1]))
    assert json.loads(cli("get", odd, "--format", "json", *deployment.flags)[1])["ratings"] == 40
    assert "no grade for 'z'" in cli("get", "z", *deployment.flags)[0]

    # With no refresh due, these can only show through rescoring.
    deployment.produce([rating("new", "x", 5), rating(0, "gone", retracted=True)])
    counts = {"x": 41, "yy": 40, odd: 40}
    eventually(deployment.counts, counts)

    meta = deployment.names.key("default", "meta")
    deployment.empty_redis()
    eventually(deployment.counts, counts)
    described = deployment.redis.hgetall(meta)
    assert (described["format"], described["scale"]) == ("1", "1:5")
    eventually(
        lambda: float(deployment.redis.hget(meta, "heartbeat")) > float(described["heartbeat"])
    )
    url = re.search(r"http://\S+/health", worker.log.read_text())[0]
    assert json.load(urllib.request.urlopen(url)) == {"problems": []}


def test_a_restart_needs_only_the_checkpoint_and_can_change_the_method(deployment, cli, tmp_path):
    events = [rating(u, s, 1 + (u % 2 + s) % 5, time=1e9) for u in range(9) for s in range(12)]
    path = tmp_path / "ratings.jsonl"
    path.write_text("\n".join(map(json.dumps, events)))
    worker = deployment.start_worker(method="beta")
    deployment.produce(events)
    eventually(
        deployment.grades, by_service(cli("grade", path, "--method=beta", "--format=json")[1])
    )
    worker.stop()
    deployment.delete_records()

    deployment.start_worker(method="smst")
    eventually(
        deployment.grades, by_service(cli("grade", path, "--method=smst", "--format=json")[1])
    )


def test_events_lost_to_retention_stop_the_worker(deployment):
    deployment.create_topics()
    deployment.produce([rating(1, 1, 5)])
    deployment.delete_records()
    assert "part of the data" in deployment.failing_worker()


def test_workers_share_the_categories_and_hand_them_over(deployment):
    categories = [f"c{number}" for number in range(8)]
    assert len({home_partition(category, 3) for category in categories}) == 3

    def send_and_check(users):
        deployment.produce([rating(users, "s", 3, category=category) for category in categories])
        eventually(lambda: [deployment.counts(c) for c in categories], [{"s": users}] * 8)

    first = deployment.start_worker(checkpoint=0.3)
    send_and_check(1)
    second = deployment.start_worker(checkpoint=0.3)
    assert re.search(r"Assigned partitions \[\d", second.log.read_text())
    send_and_check(2)
    first.stop()
    send_and_check(3)
    deployment.produce([{"type": "erase_user", "user_id": 1}], "catalog")
    eventually(lambda: [deployment.counts(c) for c in categories], [{"s": 2}] * 8)


def test_every_codec_is_read_and_aborted_records_are_not(deployment):
    deployment.start_worker()
    stamp = int(time.time() - 3600)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = deployment.producer(**{"compression.type": codec})
        events = [rating(u, codec, 3) for u in range(200)]
        deployment.produce(events, producer=producer, timestamp=stamp * 1000)
    producer = deployment.producer(**{"transactional.id": deployment.names.namespace})
    producer.init_transactions()
    endings = {"aborted": producer.abort_transaction, "committed": producer.commit_transaction}
    for service, end in endings.items():
        producer.begin_transaction()
        deployment.produce([rating(u, service, 3) for u in range(200)], producer=producer)
        end()
    eventually(
        deployment.counts, dict.fromkeys(["gzip", "snappy", "lz4", "zstd", "committed"], 200)
    )
    # A forwarded copy keeps the time of the record that it came from.
    assert deployment.grades()["zstd"]["as_of"] == time.strftime("%FT%TZ", time.gmtime(stamp))

    deployment.wait_until_drained()


@pytest.mark.parametrize(
    ("topics", "cause"),
    [
        ({"ratings": (3, "compact")}, "is compacted"),
        ({"ratings": (3, "delete"), "catalog": (2, "delete")}, "equal numbers of partitions"),
    ],
)
def test_topics_that_would_give_wrong_grades_are_refused(deployment, topics, cause):
    admin = AdminClient({"bootstrap.servers": deployment.settings.kafka})
    for kind, (count, policy) in topics.items():
        topic = NewTopic(deployment.names.topic(kind), count, config={"cleanup.policy": policy})
        admin.create_topics([topic])[topic.topic].result()
    assert cause in deployment.failing_worker()


def test_the_home_partition_is_where_javas_partitioner_sends_the_category(deployment):
    deployment.create_topics()
    producer, placed = deployment.producer(partitioner="murmur2"), {}
    names = [f"{'é' * (number % 5)}{number}" for number in range(50)]

    def note(_, message):
        placed[message.key().decode()] = message.partition()

    for name in names:
        producer.produce(deployment.names.topic("ratings"), b"{}", name, on_delivery=note)
    producer.flush(30)
    assert placed == {name: home_partition(name, 3) for name in names}


def test_an_outage_fails_the_health_check_and_loses_nothing(deployment, stoppable_servers):
    worker = deployment.start_worker()
    url = re.search(r"http://\S+/health", worker.log.read_text())[0]

    def problems():
        try:
            return json.load(urllib.request.urlopen(url))["problems"]
        except urllib.error.HTTPError as unhealthy:
            return [problem.split()[0] for problem in json.load(unhealthy)["problems"]]

    for users, server in enumerate((stoppable_servers.redis, stoppable_servers.kafka), 1):
        deployment.produce([rating(users, "s", 3)])
        server.stop()
        try:
            eventually(lambda s=server: [p.rstrip(":") for p in problems()] == [s.name])
        finally:
            server.start()
            server.wait_until_ready()
        eventually(problems, [])
    deployment.produce([rating(3, "s", 3)])
    eventually(deployment.counts, {"s": 3})
