"""From Kafka to Redis with default settings, beside peers that only keep a running average."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
import psutil

from benchmarks import workload
from benchmarks.peers.environments import answer, command, kafka_streams
from benchmarks.report import Row
from benchmarks.watching import Drain, live_delays
from stream_app.kafka.topics import admin_client

EVENTS, _RUNS = 5_000_000, 3


def usual(count=EVENTS):
    return workload.ratings(count, 500_000, 20_000)


def per_second(rate):
    return f"{round(rate, -3):,.0f}/s"


@contextlib.contextmanager
def backlog_of(frame, key="category", **options):
    with workload.servers() as (stack, directory):
        workload.produce(stack.settings, frame, key, workload.producer(stack.settings, **options))
        yield stack.settings, directory


def rate_of(frame, settings, directory):
    drain = Drain(settings, frame)
    with workload.worker(settings, directory):
        return len(frame) / drain.seconds()


def _against_peers(work, ours, settings, ids):
    where = settings.kafka, settings.names.topic("ratings"), EVENTS
    java = EVENTS / np.median([answer(kafka_streams(), *where) for _ in range(_RUNS)])
    pathway = EVENTS / answer(command("pathway_average"), *where, ids)
    ratio = ours / max(java, pathway)
    peers = f"Kafka Streams {per_second(java)}, Pathway {per_second(pathway)}"
    return Row(
        work, f"{per_second(ours)}, {ratio:.2f} times. {peers}", "2 times the faster", ratio / 2
    )


def _file_grades(frame, directory):
    frame.write_parquet(path := directory / "ratings.parquet")
    grade = [sys.executable, "-m", "stream_app", "grade", path, "--format=json"]
    rows = json.loads(subprocess.check_output(grade))
    return {row.pop("service_id"): row for row in rows if row.pop("category")}


def _start_afresh(settings):
    shutil.rmtree(settings.state)
    workload.redis(settings).flushall()
    with admin_client(settings) as admin:
        admin.delete_groups([settings.namespace])


def backlogs():
    frame = usual()
    with backlog_of(frame) as (settings, directory):
        wanted, drain = _file_grades(frame, directory), Drain(settings, frame)
        redis, key = workload.redis(settings), settings.names.key(workload.CATEGORY, "grades")

        def equal(services):
            records = zip(services, redis.hmget(key, services), strict=True)
            return all(json.loads(record) == wanted[service] for service, record in records)

        runs, some = [], list(wanted)[::200]
        for _ in range(_RUNS):
            with workload.worker(settings, directory) as worker:
                counts = drain.seconds()
                rest = workload.wait_for(lambda: equal(some) and equal(list(wanted)))
                runs.append((counts, counts + rest))
                worker.stop()
            _start_afresh(settings)
        seconds, exact = np.median(runs, axis=0)
        first = EVENTS / seconds
        yield _against_peers("Ingest: five million ratings", first, settings, "str")
        topic = settings.names.topic("ratings")
        quix = EVENTS / answer(command("quix_average"), settings.kafka, topic, EVENTS)
        result = f"{first / quix:.1f} times its {per_second(quix)}"
        yield Row("The same, beside Quix Streams", result, "6 times", first / quix / 6)
        result = f"{exact:.1f} s, against {seconds:.1f} s for the counts"
        yield Row("Until Redis equals `grade`", result, "1.5 times as long", 1.5 * seconds / exact)
    with backlog_of(rich := workload.rich(frame)) as (settings, directory):
        ours = rate_of(rich, settings, directory)
        yield _against_peers("With ISO times, aspects and text", ours, settings, "int")
    for work, events, parts, options in (
        ("Over 2,000 categories", workload.spread(frame, 2_000), 2, {}),
        ("Written in batches of five", frame, 2, {"batch.num.messages": 5}),
        ("Transactions", workload.transactions(frame), 2, {}),
        ("Keyed by user, and so forwarded", frame, 3, {"key": "user_id"}),
    ):
        with backlog_of(events, **options) as running:
            share = rate_of(events, *running) / first
        result = f"{per_second(share * first)}, {share:.2f} of the first row"
        yield Row(work, result, f"1/{parts} of it", share * parts)


def delay():
    rate, seconds, before = 100_000, 45, EVENTS
    frame = usual(before + rate * seconds)
    live = frame[before:].with_columns(time=pl.lit(int(time.time()), pl.Int64))
    with backlog_of(frame[:before]) as (settings, directory):
        workload.produce(settings, workload.transactions(frame[:200_000]))
        settings = settings.model_copy(update={"profile_method": "dst"})
        with workload.worker(settings, directory):
            Drain(settings, frame[:before]).seconds()
            redis = workload.redis(settings)
            time.sleep(15)  # Until the load of history has been refreshed.
            delays = sorted(live_delays(redis, settings, frame[:before], live, rate))
    median, p99 = (delays[len(delays) * percent // 100] for percent in (50, 99))
    result = f"Median {median:.2f} s, p99 {p99:.2f} s"
    yield Row("From send to Redis at 100,000/s", result, "p99 0.5 s", 0.5 / p99)


def second_worker():
    frame = workload.spread(usual(), 60)
    (one, _), (two, servers) = (_pinned(frame, count) for count in (1, 2))
    result = f"{one / two:.2f} times one. Kafka and Redis took {servers:.0%} of the cores"
    yield Row("A second worker", result, "1.6 times, less that", one / two / (1.6 * (1 - servers)))


def _pinned(frame, count):
    """An open transaction holds the backlog back until the workers have shared the partitions."""
    with workload.servers() as (stack, directory), contextlib.ExitStack() as workers:
        client = workload.producer(
            stack.settings,
            **{"transactional.id": "backlog", "transaction.timeout.ms": 600_000, "log_level": 0},
        )
        client.init_transactions()
        client.begin_transaction()
        workload.produce(stack.settings, frame, client=client)
        for core in sorted(os.sched_getaffinity(0))[:count]:
            pin = "taskset", "-c", str(core)
            workers.enter_context(workload.worker(stack.settings, directory, str(core), pin))
        drain, servers = (
            Drain(stack.settings, frame),
            [psutil.Process(c.pid) for c in stack.children],
        )
        time.sleep(5)
        before = sum(sum(server.cpu_times()[:2]) for server in servers)
        client.commit_transaction()
        seconds = drain.seconds()
        spent = sum(sum(server.cpu_times()[:2]) for server in servers) - before
        return seconds, spent / (count * seconds)
