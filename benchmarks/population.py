"""Lists for 500,000 users over 50,000 services in one worker, while new ratings keep coming."""

import json
import threading
import time

import numpy as np

from benchmarks import workload
from benchmarks.usage import Usage
from benchmarks.watching import Drain, live_delays

RATINGS, RATE, SECONDS = 5_000_000, 1_000, 200


def main():
    everything = workload.ratings(RATINGS + RATE * SECONDS, 500_000, 50_000)
    backlog, live = everything[:RATINGS], everything[RATINGS:]
    users, done, departures = backlog["user_id"].n_unique(), [], []
    with workload.servers() as (stack, directory):
        settings, redis = stack.settings, workload.redis(stack.settings)
        key = settings.names.key(workload.CATEGORY, "recommendations")
        workload.produce(settings, backlog)

        def watch():
            """Meanwhile, users rate the first service on their list."""
            client = workload.producer(settings)
            while not done and time.perf_counter() - started < 2 * SECONDS:
                if redis.hlen(key) >= users:
                    done.append(time.perf_counter() - started)
                if user := redis.hrandfield(key):
                    first = json.loads(redis.hget(key, user))[0]["service_id"]
                    event = {"category": workload.CATEGORY, "user_id": user, "service_id": first}
                    client.produce(
                        settings.names.topic("ratings"), json.dumps(event | {"score": 3})
                    )
                    sent = time.perf_counter()
                    client.flush()
                    while f'"{first}"' in redis.hget(key, user) and time.perf_counter() < sent + 60:
                        time.sleep(0.1)
                    departures.append(time.perf_counter() - sent)
                time.sleep(1)

        with workload.worker(settings, directory) as worker, Usage(worker.pid) as usage:
            started, watcher = time.perf_counter(), threading.Thread(target=watch)
            Drain(settings, backlog).seconds()
            watcher.start()
            delays = live_delays(redis, settings, backlog, live, RATE)
            watcher.join()
    print(f"{users:,} lists after {done[0]:.0f} s, in {usage.peak_gigabytes:.1f} GB")
    print(
        "Grades meanwhile: median {:.2f} s, p99 {:.2f} s".format(*np.percentile(delays, [50, 99]))
    )
    print(f"A rated service left its list within {max(departures):.1f} s, {len(departures)} times")


if __name__ == "__main__":
    main()
