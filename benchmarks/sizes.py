"""Very large and very lopsided categories."""

import time

import numpy as np
import polars as pl

from benchmarks import workload
from benchmarks.ingest import backlog_of, usual
from benchmarks.report import Row
from benchmarks.usage import Usage
from benchmarks.watching import Drain
from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.offline import feed, grade_all
from stream_app.engine.recommendations.offline import fit_all, recommend
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.warm_up import warm_up, warm_up_recommendations
from stream_app.settings import Settings


def restart():
    frame = workload.ratings(10_000_001, 1_000_000, 20_000)
    with backlog_of(frame[:-1]) as (settings, directory):
        with workload.worker(settings, directory) as worker:
            Drain(settings, frame[:-1]).seconds()
            worker.stop()
        workload.produce(settings, frame[-1:])
        drain, started = Drain(settings, frame), time.perf_counter()
        with workload.worker(settings, directory):
            drain.seconds()
            seconds = time.perf_counter() - started
    yield Row("Restart with ten million ratings", f"Fresh in {seconds:.1f} s", "10 s", 10 / seconds)


def small_beside_large():
    """Twice a second, a new category gets a rating, and the large one gets an edit."""
    frame, delays = workload.ratings(10_000_000, 1_000_000, 20_000), []
    with backlog_of(frame) as (settings, directory), workload.worker(settings, directory) as worker:
        redis, client = workload.redis(settings), workload.producer(settings)
        Drain(settings, frame).seconds()

        def refreshes():
            return worker.log.read_text().count("Refreshed")

        wanted = refreshes() + 3
        while refreshes() < wanted:
            edit = frame[len(delays)].with_columns(time=pl.lit(int(time.time()), pl.Int64))
            category = f"new-{len(delays)}"
            key = settings.names.key(category, "grades")
            events = pl.concat([edit, edit.with_columns(category=pl.lit(category))])
            sent = time.perf_counter()
            workload.produce(settings, events, client=client)
            workload.wait_for(lambda key=key: redis.exists(key))
            delays.append(time.perf_counter() - sent)
            time.sleep(max(0, 0.5 - delays[-1]))
    yield Row(
        "A new category's first grade, while ten million ratings refresh",
        f"Median {np.median(delays):.2f} s, and {max(delays):.2f} s at most, of {len(delays)}",
        "2 s",
        2 / max(delays),
    )


def memory():
    frame = usual()
    with (
        backlog_of(frame) as (settings, directory),
        workload.worker(settings, directory) as worker,
        Usage(worker.pid) as usage,
    ):
        key, users = settings.names.key(workload.CATEGORY, "recommendations"), frame["user_id"]
        redis, wanted = workload.redis(settings), users.n_unique()
        Drain(settings, frame).seconds()
        workload.wait_for(lambda: redis.hlen(key) >= wanted, 1)
        time.sleep(10)
        held = usage.gigabytes()
    result = f"{usage.peak_gigabytes:.2f} GB at the peak, and {held:.2f} GB at rest"
    yield Row("Memory with five million ratings", result)


def fifty_million():
    frame = workload.ratings(50_000_000, 5_000_000, 100_000)
    with backlog_of(frame) as (settings, directory):
        drain, redis, total = Drain(settings, frame), workload.redis(settings), len(frame)
        del frame
        with workload.worker(settings, directory) as worker, Usage(worker.pid) as usage:
            seconds = drain.seconds()
            sizes, key = settings.names.sizes, settings.names.key(workload.CATEGORY, "segments")
            workload.wait_for(lambda: redis.zscore(sizes, workload.CATEGORY) == total)
            workload.wait_for(lambda: redis.hlen(key) > 100_000, 1)
            peak = usage.peak_gigabytes
            worker.stop()
        stored = sum(path.stat().st_size for path in (directory / "state").rglob("*.parquet"))
        log = (directory / "worker.log").read_text().splitlines()
        refresh = max(float(line.split()[-2]) for line in log if "Refreshed" in line)
        used = {
            part: redis.memory_usage(key, 0) / redis.hlen(key)
            for part in (
                "grades",
                "explanations",
                "alike",
                "trends",
                "recommendations",
                "members",
                "segments",
            )
            for key in [settings.names.key(workload.CATEGORY, part)]
        }
    yield Row(
        "One category of 50 million ratings, by five million users",
        f"Ingest {seconds:.0f} s, refresh {refresh:.0f} s, peak {peak:.1f} GB, "
        f"checkpoint {stored / 1e9:.2f} GB",
    )
    service, user = (sum(list(used.values())[parts]) for parts in (slice(4), slice(4, None)))
    yield Row("The same, in Redis", f"{service:,.0f} bytes a service, {user:,.0f} a user")


def _seconds(frame, settings):
    """To apply, to refresh, and to fit and make every list."""
    ledger, events, marks = Ledger(settings), workload.as_events(frame), [time.perf_counter()]
    for step in (
        lambda: feed(ledger, RATINGS, events),
        lambda: grade_all(ledger, explain=True),
        lambda: recommend(ledger, fit_all(ledger), np.arange(len(ledger.users))),
    ):
        step()
        marks.append(time.perf_counter())
    return np.diff(marks)


def lopsided():
    warm_up(settings := Settings())
    warm_up_recommendations(settings)
    base, row = workload.ratings(1_000_000, 100_000, 20_000), pl.int_range(pl.len())
    ring = {
        "user_id": pl.format("ring-{}", row // 10),
        "service_id": pl.format("service-{}", 500 + row % 10),
    }
    for work, count, columns in (
        (
            "A service with a million ratings",
            10**6,
            {"user_id": pl.format("user-{}", row), "service_id": pl.lit("huge")},
        ),
        (
            "A user with 100,000",
            10**5,
            {"user_id": pl.lit("tireless"), "service_id": pl.format("service-{}", row)},
        ),
        ("A ring of 10,000 accounts", 10**5, ring | {"score": pl.lit(5, pl.Int64)}),
    ):
        usual, large = (
            _seconds(pl.concat([base, base.tail(size).with_columns(**columns)]), settings)
            for size in (count // 10, count)
        )
        steps = zip(("apply", "refresh", "lists"), usual, large, strict=True)
        result = ", ".join(f"{name} {a:.1f} to {b:.1f} s" for name, a, b in steps)
        yield Row(f"{work}, among a million others", f"From a tenth of that size: {result}")
