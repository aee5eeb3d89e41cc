"""A worker under bad input, under far too much input, and for a long time."""

import json
import signal
import threading
import time

import numpy as np
import polars as pl
import psutil

from benchmarks import workload
from benchmarks.ingest import backlog_of, rate_of, usual
from benchmarks.report import Row
from benchmarks.usage import Usage
from benchmarks.watching import Drain, count_in, live_delays

_BATCH = 1_000


def mistakes():
    frame, batches = usual(3_000_000), {"batch.num.messages": _BATCH}
    is_poison = pl.int_range(pl.len()) % _BATCH == 0
    with backlog_of(frame, **batches) as running:
        clean = rate_of(frame, *running)
    with backlog_of(
        frame.with_columns(user_id=pl.when(~is_poison).then("user_id")), **batches
    ) as running:
        share = rate_of(frame.filter(~is_poison), *running) / clean
    yield Row("A bad message in each batch of 1,000", f"{share:.2f} of the rate", "1/2", 2 * share)

    real, typos = frame[:260_000], frame[-100_000:]
    with (
        backlog_of(real[:200_000]) as (settings, directory),
        workload.worker(settings, directory) as worker,
        Usage(worker.pid) as usage,
    ):
        Drain(settings, real[:200_000]).seconds()
        workload.produce(
            settings, typos.with_columns(category=pl.format("typo-{}", pl.int_range(pl.len())))
        )
        redis = workload.redis(settings)
        p99 = np.percentile(live_delays(redis, settings, real[:200_000], real[200_000:], 1_000), 99)
        shown = redis.scard(settings.names.categories)
    peak = usage.peak_gigabytes
    result = (
        f"In a minute, {shown:,} are graded and a real one has a p99 of {p99:.1f} s. {peak:.1f} GB"
    )
    yield Row("100,000 mistyped categories", result)


def overload():
    """No producer here outruns a worker, so it is stopped for all but 50 ms of each second."""
    frame = usual(1_000_000).with_columns(time=0)
    with (
        backlog_of(frame[:1]) as (settings, directory),
        workload.worker(settings, directory) as worker,
    ):
        redis, process = workload.redis(settings), psutil.Process(worker.pid)
        usage = Usage(worker.pid)
        key, seen, sent = settings.names.key(workload.CATEGORY, "grades"), [], []

        def flood():
            while len(seen) < 180:
                # In milliseconds, each edit is newer than the last.
                when = 1_700_000_000_000 + sum(sent) + pl.int_range(pl.len())
                workload.produce(settings, frame.with_columns(time=when))
                sent.append(len(frame))

        workload.wait_for(lambda: redis.exists(key))
        (producer := threading.Thread(target=flood)).start()
        for _ in range(180):
            for number, seconds in ((signal.SIGSTOP, 0.95), (signal.SIGCONT, 0.05)):
                process.send_signal(number)
                time.sleep(seconds)
            seen.append((usage.gigabytes(), redis.hget(key, "service-0")))
        producer.join()
        applied = json.loads(redis.hvals(settings.names.workers)[0])["events"]
    memory, records = zip(*seen, strict=True)
    yield Row(
        "Overload for three minutes",
        f"Producers at {sum(sent) / applied:.0f} times its pace. "
        f"{max(memory[:90]):.1f} GB at most in the "
        f"first half and {max(memory[90:]):.1f} in the second; "
        f"a grade moved {len(set(records))} times",
    )


def soak(minutes=30, rate=10_000):
    """The same million keys are rated again and again, so the data does not grow."""
    frame, samples = workload.ratings(1_000_000, 100_000, 5_000), []
    with backlog_of(frame) as (settings, directory), workload.worker(settings, directory) as worker:
        redis, usage = workload.redis(settings), Usage(worker.pid)
        started, client = time.perf_counter(), workload.producer(settings)
        for second in range(60 * minutes):
            edits = frame.slice(second * rate % len(frame), rate).with_columns(
                time=int(time.time())
            )
            workload.produce(settings, edits, client=client)
            time.sleep(max(0, started + second + 1 - time.perf_counter()))
            stored = sum(size for size in map(_size, (directory / "state").rglob("*")))
            used = usage.gigabytes() * 1e9, redis.info("memory")["used_memory"], stored
            samples.append([*np.divide(used, 1e6), usage.open_files()])
        assert count_in(redis.hget(settings.names.key(workload.CATEGORY, "grades"), "service-0"))
        worker.check()
    _, middle, last = (third.mean(axis=0) for third in np.array_split(np.array(samples), 3))
    names = "memory {} MB", "Redis {} MB", "checkpoints {} MB", "{} open files"
    result = ", ".join(
        name.format(f"{a:.0f} to {b:.0f}") for name, a, b in zip(names, middle, last, strict=True)
    )
    yield Row(
        f"{minutes} minutes of edits at {rate:,}/s", f"From the second third to the last: {result}"
    )


def _size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:  # A checkpoint has just replaced it.
        return 0
