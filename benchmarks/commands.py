"""The file commands, each timed as a whole process."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks import workload
from benchmarks.lists import frame_of
from benchmarks.peers import environments
from benchmarks.recommendations import als
from benchmarks.report import Row
from workers.recommendations.histories import Histories
from workers.recommendations.validation import ndcg, random_fifth

REPUTED = [Path(sys.executable).with_name("reputed")]


def seconds_of(*command, runs=3, output=subprocess.DEVNULL):
    """The median."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run(command, stdout=output, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def send():
    with workload.servers() as (stack, directory):
        workload.ratings(1_000_000, 100_000, 20_000).write_csv(path := directory / "ratings.csv")
        kafka, loop = stack.settings.kafka, "benchmarks.peers.librdkafka_loop"
        ours = seconds_of(*REPUTED, "send", path, "--kafka", kafka)
        theirs = seconds_of(sys.executable, "-m", loop, kafka, "reputed.ratings", path)
    result = f"{ours:.1f} s, {theirs / ours:.1f} times a librdkafka loop"
    yield Row("`send`, a million rows", result, "2 times", theirs / ours / 2)


def grade():
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        times, command = {}, [*REPUTED, "grade", file.name, "--format=csv"]
        for count in (100, 10**6, 10**7):
            workload.ratings(count, max(count // 10, 50), 20_000).write_csv(file.name)
            times[count] = seconds_of(*command)
        pandas = seconds_of(*environments.command("pandas_average"), file.name)
        process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss / 1e9)
            time.sleep(0.005)
    small, million, large = times.values()
    yield Row("`grade`, 100 rows", f"{small:.2f} s", "1.5 s", 1.5 / small)
    result = f"{large:.1f} s, {large / million:.1f} times a million"
    yield Row("`grade`, ten million rows", result, "At most 12 times", 12 * million / large)
    result = f"{large / pandas:.1f} times as long as its {pandas:.1f} s"
    yield Row("The same, beside pandas", result, "At most 3 times", 3 * pandas / large)
    yield Row("The same, memory", f"{peak:.1f} GB", "2 GB", 2 / peak)


def _tastes(random, users=50_000, services=5_000, each=28):
    """Users choose and score services by eight hidden tastes, and by popularity."""
    tastes, traits = (random.normal(size=(count, 8)) for count in (users, services))
    popularity, columns = -np.log(np.arange(services) + 10), []
    for some in np.array_split(np.arange(users), 50):
        liking = tastes[some] @ traits.T / 2
        appeal = liking + popularity + random.gumbel(size=liking.shape)
        chosen = np.argpartition(-appeal, each)[:, :each]
        stars = (
            2.5 + np.take_along_axis(liking, chosen, 1) / 2 + random.normal(0, 0.8, chosen.shape)
        )
        columns.append((some.repeat(each), chosen.ravel(), np.rint(stars).clip(1, 5).ravel()))
    user, service, stars = map(np.concatenate, zip(*columns, strict=True))
    kept = random.permutation(len(user))[:1_250_000]
    when = random.integers(1_700_000_000, 1_730_000_000, len(kept)) * 10**6
    return Histories.of(user[kept], users, service[kept], services, (stars[kept] - 1) / 4, when)


def recommend():
    own = _tastes(random := np.random.default_rng(0))
    held = random_fifth(own, random)
    rest, answers = own.only(~held), own.only(held)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file, tempfile.TemporaryFile() as output:
        events = frame_of(rest).select("user_id", "service_id", "score", pl.col("time") // 10**6)
        events.write_csv(file.name)
        command = *REPUTED, "recommend", file.name, "--all", "--format=csv"
        seconds_of(*command, runs=1, output=output)
        output.seek(0)
        rows, ours = pl.read_csv(output), seconds_of(*command)
    lists = np.full((own.users, 10), -1)
    lists[rows["user_id"], rows["rank"] - 1] = rows["service_id"]
    # Its defaults, and two more settings. The most accurate is the peer.
    tried = als(rest, [(100, 0.01, 1), (64, 0.05, 2), (32, 20, 4)])
    theirs, seconds = max((ndcg(np.array(r["lists"]), answers), r["seconds"]) for r in tried)
    result = f"{ours:.1f} s, {seconds / ours:.2f} times ALS"
    yield Row("`recommend --all`, a million ratings", result, "2 times", seconds / ours / 2)
    result = f"{(quality := ndcg(lists, answers)):.3f}, against {theirs:.3f}"
    yield Row("The same, nDCG@10", result, "No lower", quality / theirs)
