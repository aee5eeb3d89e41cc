"""What must neither stop a worker, nor be hidden by it."""

import contextlib
import random
import time

import psutil
import pytest
from confluent_kafka.admin import AdminClient

from tests.chaos.rigged_worker import POISON
from tests.deployment import address, all_text, eventually, metric, problems
from tests.events import rating


def test_a_state_that_is_lost_under_a_worker_is_written_again(deployment):
    worker = deployment.start_worker(checkpoint=0.2, scale="1:10")
    state = deployment.directory / "state"
    assert f"The state is in {state}" in worker.log.read_text()
    assert "found no checkpoint" in worker.log.read_text()
    deployment.produce([rating(u, "s", 9) for u in range(20)])
    eventually(deployment.counts, {"s": 20})
    deployment.wait_until_drained()
    time.sleep(1)
    state.rename(deployment.directory / "lost")
    eventually(lambda: any(state.rglob("*.parquet")) and any(state.rglob("scales.json")))
    time.sleep(1)
    worker.stop(kill=True)
    deployment.delete_records()
    deployment.empty_redis()
    worker = deployment.start_worker()
    eventually(lambda: deployment.grades().get("s", {}).get("stars"), 9)
    assert deployment.counts() == {"s": 20}
    assert "loaded the checkpoint" in worker.log.read_text()


def test_the_advice_after_lost_events_works(deployment, cli, tmp_path):
    deployment.create_topics()
    deployment.produce([rating(1, "lost", 5)])
    deployment.delete_records()
    deployment.produce([rating(1, "kept", 5)])
    assert "reputed worker --accept-loss" in deployment.failing_worker()
    state = ["--state", deployment.settings.state, *deployment.flags]
    (tmp_path / "state" / deployment.names.namespace / "partition-0").mkdir(exist_ok=True)
    assert "no checkpoints" in cli("export", tmp_path / "out", *state)[0]

    worker = deployment.start_worker("--accept-loss")
    eventually(deployment.counts, {"kept": 1})
    worker.stop()
    deployment.start_worker()
    deployment.produce([rating(1, "lost", 5)])
    eventually(deployment.counts, {"kept": 1, "lost": 1})


def test_no_single_record_stops_a_worker(deployment):
    deployment.create_topics()
    for kind in ("ratings", "catalog", "dead-letters"):
        deployment.configure(kind, max_message_bytes=512 * 1024)
    worker, chance = deployment.start_worker(rigged=True), random.Random(0)
    # Snappy's blocks cannot see this repeat, so the forwarded copy is too large.
    attributes = {"a": chance.randbytes(35_000).hex() * 10}
    service = {"type": "service", "service_id": "big", "attributes": attributes}
    for partition in range(3):
        for stamp in (1, 3_000_000_000_000):
            late = rating("u", "late", 3, time="2062-01-01")
            deployment.produce([late], partition=partition, timestamp=stamp)
        deployment.produce([chance.randbytes(450_000)], partition=partition)
        events = [rating(user, f"s{partition}", 3) for user in ("a", POISON, "b")]
        deployment.produce(events, partition=partition)
        packer = deployment.producer(**{"compression.type": "zstd"})
        deployment.produce([service], "catalog", packer, partition=partition)
    eventually(deployment.counts, {"s0": 2, "s1": 2, "s2": 2})

    def reasons():
        letters = {letter["id"]: letter["reason"] for letter in deployment.read("dead-letters")}
        return sorted(reason.split()[0] for reason in letters.values())

    eventually(reasons, [*["it"] * 3, *["not"] * 3, *["time"] * 6, *["too"] * 2])
    eventually(lambda: problems(worker), [])


def test_such_a_record_stays_out_of_a_checkpoint_that_is_under_way(deployment):
    worker = deployment.start_worker(rigged=True, checkpoint=0.2, partitions=1)
    # The checkpoint waits for this dead letter.
    (wire := deployment.rig / "slow-kafka").touch()
    deployment.produce([rating("a", "s", 3), b"junk"])
    time.sleep(1)
    deployment.produce([rating(POISON, "s", 3), rating("b", "s", 3)])
    eventually(lambda: len(deployment.read("dead-letters")) > 1)
    wire.unlink()
    eventually(deployment.counts, {"s": 2})
    worker.stop()
    assert POISON not in all_text(deployment.directory / "state")


def test_batches_are_cut_to_a_small_limit(deployment, cli, tmp_path):
    deployment.create_topics()
    deployment.configure("ratings", max_message_bytes=20_000)
    deployment.start_worker(kafka_compression="none")
    deployment.produce([rating(u, "forwarded", 3) for u in range(3_000)])
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,score\n" + "".join(f"{u},sent,3\n" for u in range(9_000)))
    assert cli("send", path, "--kafka-compression=zstd", *deployment.flags)[0] == 0
    eventually(deployment.counts, {"forwarded": 3_000, "sent": 9_000})
    path.write_text(f"user,item,score,text\nu,s,3,{random.Random(0).randbytes(24_000).hex()}")
    assert "max.message.bytes" in cli("send", path, *deployment.flags)[0]


def test_errors_and_lost_processes_are_reported_and_made_up_for(deployment):
    worker = deployment.start_worker(rigged=True, checkpoint=0.2, refresh=1)
    deployment.produce([rating(u, "s", 3, text="fine") for u in range(30)])
    eventually(deployment.counts, {"s": 30})
    for number, job in enumerate(["refresh", "lists", "checkpoint"], 1):
        (wire := deployment.rig / f"crash-{job}").touch()
        deployment.produce([rating(number, "t", 3)])
        eventually(lambda job=job: f"a planted crash of {job}" in worker.log.read_text())
        eventually(lambda: any("RuntimeError" in problem for problem in problems(worker)))
        wire.unlink()
        eventually(deployment.counts, {"s": 30, "t": number})
        eventually(lambda: problems(worker), [])
    assert metric(address(worker), "reputed_job_failures_total") >= 3

    (deployment.rig / "kill-job-refresh").touch()
    deployment.produce([rating(1, "s", 3, category="new")])
    eventually(lambda: "its process died" in worker.log.read_text())
    eventually(lambda: deployment.counts("new"), {"s": 1})
    eventually(lambda: problems(worker), [])


@pytest.mark.parametrize("with_server", [False, True])
def test_no_child_outlives_a_killed_worker(deployment, with_server):
    worker = deployment.start_worker(rigged=True)
    deployment.produce([rating(1, "s", 3)])
    eventually(deployment.counts, {"s": 1})
    if not with_server:
        # A stopped process can do nothing to end itself.
        (wire := deployment.rig / "freeze-job-refresh").touch()
        deployment.produce([rating(2, "s", 3)])
        eventually(wire.exists, False)
    server, *jobs = psutil.Process(worker.pid).children(recursive=True)
    assert jobs
    if with_server:
        server.kill()
    worker.stop(kill=True)

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    eventually(lambda: any(map(is_alive, [server, *jobs])), False, 10)


@pytest.mark.parametrize("status", [0, 1])
def test_a_worker_exits_though_its_consumer_never_stops(deployment, status):
    worker = deployment.rigged_worker()
    (deployment.rig / "stuck-consumer").touch()
    worker.start()
    worker.wait_until_ready()
    if status:
        admin = AdminClient({"bootstrap.servers": deployment.settings.kafka})
        topic = deployment.names.topic("ratings")
        admin.delete_topics([topic])[topic].result()
    else:
        worker._process.terminate()
    assert worker._process.wait(60) == status
    assert worker.log.read_text().splitlines()[-1].startswith("reputed: ") == bool(status)


def test_an_open_transaction_shows_as_lag_and_as_a_problem(deployment, cli):
    worker = deployment.start_worker()
    producer = deployment.producer(**{"transactional.id": deployment.names.namespace})
    producer.init_transactions()
    producer.begin_transaction()
    deployment.produce([rating("open", "s", 3)], producer=producer, partition=0)
    deployment.produce([rating(u, "s", 3) for u in range(50)], partition=0)
    eventually(lambda: metric(address(worker), "reputed_lag_events"), 51)
    eventually(lambda: "open transaction" in str(cli("status", *deployment.flags)[0]))
    producer.commit_transaction()
    eventually(deployment.counts, {"s": 51})
    eventually(lambda: problems(worker), [])


def test_a_claim_reads_the_grades_a_few_at_a_time(deployment, tmp_path):
    worker = deployment.start_worker(top=0)
    deployment.produce([rating("u", s, 3) for s in range(5_000)])
    key = deployment.names.key("default", "grades")
    eventually(lambda: deployment.redis.hlen(key), 5_000)
    worker.stop()
    deployment.redis.hset(key, "stranger", "{}")
    commands = set()
    with deployment.redis.monitor() as monitor:
        deployment.start_worker(top=0)
        while "HDEL" not in commands:
            if key in (words := monitor.next_command()["command"].split()):
                commands.add(words[0])
    assert "HSCAN" in commands
    assert "HGETALL" not in commands
