"""From a backlog in Kafka to grades in Redis, beside a stock Faust agent; then the delay from
sending a rating to seeing it, on top of that backlog. Default settings throughout.

python -m benchmarks.ingest [--events N] [--peer-seconds S] [--key user_id]
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
from redis import Redis

from benchmarks import workload
from stream_app.local.stack import worker_process
from stream_app.settings import Settings

RATE = 10_000
_TICK = 0.01
_PATIENCE_SECONDS = 600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--peer-seconds", type=float, default=3600, help="0 skips the peer")
    parser.add_argument("--live-seconds", type=int, default=70, help="0 skips the delay")
    parser.add_argument("--key", choices=("category", "user_id"), default="category")
    arguments = parser.parse_args()
    everything = workload.ratings(arguments.events + RATE * arguments.live_seconds, 500_000, 20_000)
    backlog, live = everything[: arguments.events], everything[arguments.events :]

    with workload.servers() as (stack, directory):
        settings, redis = stack.settings, workload.redis(stack.settings)
        workload.produce(settings, backlog, arguments.key)
        worker = worker_process(settings, directory / "worker.log")
        worker.start()
        try:
            worker.wait_until_ready()
            seconds = seconds_to_drain(redis, settings, backlog)
            ours = len(backlog) / seconds
            print(f"reputed: {len(backlog):,} events in {seconds:.1f} s, {ours:,.0f} a second")
            if len(live):
                delays = live_delays(redis, settings, backlog, live)
                p50, p99, most = np.percentile(delays, [50, 99, 100]) * 1000
                print(
                    f"delay at {RATE:,} a second, {len(delays):,} samples: "
                    f"median {p50:.0f} ms, p99 {p99:.0f} ms, longest {most:.0f} ms"
                )
        finally:
            worker.stop()
        if arguments.peer_seconds:
            seen, seconds = stock_faust(settings, len(backlog), arguments.peer_seconds, directory)
            print(f"stock Faust: {seen:,.0f} in {seconds:.1f} s, {seen / seconds:,.0f} a second")
            print(f"ratio: {ours * seconds / seen:.1f}")


def seconds_to_drain(redis: Redis, settings: Settings, backlog: pl.DataFrame) -> float:
    started = time.perf_counter()
    wanted = dict(backlog["service_id"].value_counts().iter_rows())
    key = settings.names.key(workload.CATEGORY, "grades")
    # One service is watched cheaply, and all are checked once it is right.
    last = backlog["service_id"][-1]
    while time.perf_counter() - started < _PATIENCE_SECONDS:
        if _count(redis.hget(key, last)) == wanted[last]:
            records = redis.hgetall(key)
            seconds = time.perf_counter() - started
            if {service: _count(record) for service, record in records.items()} == wanted:
                return seconds
        time.sleep(0.05)
    raise TimeoutError("Redis never had the right counts")


def live_delays(
    redis: Redis, settings: Settings, backlog: pl.DataFrame, live: pl.DataFrame, rate: int = RATE
) -> list[float]:
    """One rating of each hundred is watched until its service's count includes it."""
    counts = pl.concat([backlog, live]).select(pl.int_range(1, pl.len() + 1).over("service_id"))
    counts, services = counts.to_series()[len(backlog) :], live["service_id"]
    messages, step = workload.messages(live), int(rate * _TICK)
    client, topic = workload.producer(settings), settings.names.topic("ratings")
    sent: list[tuple[str, int, float]] = []

    def send() -> None:
        started = time.perf_counter()
        for first in range(0, len(messages), step):
            due = started + first / rate
            time.sleep(max(0, due - time.perf_counter()))
            for message in messages[first : first + step]:
                client.produce(topic, message, workload.CATEGORY)
            client.poll(0)
            sent.append((services[first], counts[first], due))
        client.flush()

    sender = threading.Thread(target=send)
    sender.start()
    key, delays, waiting = settings.names.key(workload.CATEGORY, "grades"), [], []
    while sender.is_alive() or sent or waiting:
        waiting += [sent.pop(0) for _ in range(len(sent))]
        records = redis.hmget(key, [service for service, _, _ in waiting]) if waiting else []
        now, still = time.perf_counter(), []
        for (service, count, due), record in zip(waiting, records, strict=True):
            if _count(record) >= count:
                delays.append(now - due)
            elif now - due > _PATIENCE_SECONDS:
                raise TimeoutError(f"a rating of {service} never showed")
            else:
                still.append((service, count, due))
        waiting = still
        time.sleep(0.02)
    return delays


def stock_faust(settings: Settings, events: int, limit: float, directory: Path) -> list[float]:
    arguments = [
        settings.kafka,
        settings.names.topic("ratings"),
        events,
        limit,
        directory / "faust",
    ]
    command = [sys.executable, "-m", "benchmarks.stock_faust", *map(str, arguments)]
    output = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=limit + 120
    )
    return [float(number) for number in output.stdout.splitlines()[-1].split()]


def _count(record: str | None) -> int:
    return json.loads(record)["ratings"] if record else 0


if __name__ == "__main__":
    main()
