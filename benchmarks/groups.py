"""Ranked Pairs beside pref_voting, the rules on the restaurants, and a live choice's delay."""

import json
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import datasets
from benchmarks.peers.environments import ask
from reputed import Lookup
from stream_app.local.stack import local_stack
from stream_app.settings import Settings
from workers.evaluation.recommendations import compare_rules
from workers.groups import ranked_pairs
from workers.groups.pairs import overruled, tally


def against_pref_voting():
    random = np.random.default_rng(0)

    def profile(members, candidates):
        return random.random((members, candidates)).argsort(axis=1)

    small = {f"r{i}": profile(random.integers(2, 12), random.integers(3, 13)) for i in range(500)}
    large = {str(size): profile(11, size) for size in (113, 500)}
    profiles = small | datasets.preflib() | large
    theirs = ask("voting", **profiles)
    same = {
        name: ranked_pairs(ranks)[: len(theirs[name]["order"])].tolist() == theirs[name]["order"]
        for name, ranks in profiles.items()
    }
    cyclic = sum(len(overruled(tally(r), ranked_pairs(r))[0]) > 0 for r in small.values())
    print(f"{sum(same[n] for n in small)} of {len(small)} orders agree; {cyclic} had cycles")
    print({name: agrees for name, agrees in same.items() if name not in small})
    for name, ranks in large.items():
        ours = min(timeit.repeat(lambda ranks=ranks: ranked_pairs(ranks), number=1, repeat=5))
        peer = theirs[name]["seconds"]
        print(
            f"{name} candidates: {ours * 1000:.1f} ms, peer {peer:.2f} s, {peer / ours:.0f} times"
        )


def live_choice():
    """Half of the members have CP-nets, and the others 200 ratings each."""
    random = np.random.default_rng(0)
    attributes = [f"a{i}" for i in range(8)]
    catalog = [
        {
            "type": "service",
            "service_id": service,
            "attributes": {name: int(random.integers(4)) for name in attributes},
        }
        for service in range(1000)
    ]
    net = [{"attribute": name, "prefer": [2, 0, 1, 3]} for name in attributes]
    catalog += [{"type": "preference", "user_id": user, "cp_net": net[user:]} for user in range(5)]
    ratings = [
        {"user_id": user, "service_id": int(service), "score": int(random.integers(1, 6))}
        for user in range(100)
        for service in random.choice(1000, 200, replace=False)
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        local_stack(Settings(), Path(folder), 0, 0, with_worker=True) as stack,
    ):
        for topic, events in (("catalog", catalog), ("ratings", ratings)):
            path = Path(folder) / f"{topic}.jsonl"
            path.write_text("\n".join(map(json.dumps, events)))
            send = ["send", path, "--topic", topic, "--kafka", stack.settings.kafka]
            subprocess.run([sys.executable, "-m", "stream_app", *send], check=True)
        lookup, delays = Lookup(stack.settings.redis.get_secret_value()), []
        deadline = time.monotonic() + 180
        while lookup.segment(99) is None:
            stack.check()
            if time.monotonic() > deadline:
                raise TimeoutError(stack.children[-1].log.read_text())
            time.sleep(1)
        for _ in range(201):
            candidates, started = random.choice(1000, 100, replace=False), time.perf_counter()
            lookup.choose(range(10), candidates)
            delays.append(time.perf_counter() - started)
    median, p99 = np.percentile(delays[1:], [50, 99]) * 1000
    print(f"Live choice: median {median:.1f} ms, p99 {p99:.1f} ms")


if __name__ == "__main__":
    against_pref_voting()
    shares = pl.DataFrame(compare_rules(*datasets.restaurants(), groups=500, seed=0))
    print(shares.pivot("case", index="method", values="value"))
    live_choice()
