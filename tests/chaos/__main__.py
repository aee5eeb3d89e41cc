"""The long run, on three brokers: python -m tests.chaos [--faults N] [--seed S] [--dir DIR]"""

import argparse
import contextlib
import tempfile
import time
from collections import Counter
from pathlib import Path

from stream_app.local.servers import LOOPBACK, Servers, free_port, kafka_node, redis_server
from tests.chaos import faults
from tests.chaos.harness import Harness
from tests.deployment import Deployment, running


def three_brokers(directory):
    ports, controllers = ([f"{LOOPBACK}:{free_port()}" for _ in range(3)] for _ in range(2))
    shared = {
        "controller.quorum.voters": ",".join(f"{i}@{at}" for i, at in enumerate(controllers)),
        "offsets.topic.replication.factor": 3,
    }
    nodes = []
    for i, (port, controller) in enumerate(zip(ports, controllers, strict=True)):
        own = {"node.id": i, "listeners": f"PLAINTEXT://{port},CONTROLLER://{controller}"}
        number = int(port.split(":")[1])
        nodes.append(kafka_node(directory / f"kafka-{i}", number, shared | own, "A" * 21 + "w"))
    return ",".join(ports), nodes


def main(directory, wanted, seed):
    (address, brokers), port, done = three_brokers(directory), free_port(), Counter()
    redis = redis_server(directory, port)
    servers = Servers(address, f"redis://{LOOPBACK}:{port}", brokers[0], redis)
    with (
        running(*brokers, redis),
        contextlib.closing(Deployment(servers, "chaos", directory)) as deployment,
        Harness(deployment, brokers, redis, seed) as harness,
    ):
        while done.total() < wanted:
            harness.scale(3)
            harness.traffic.start()
            for worker in harness.workers:
                worker.wait_until_ready()
            harness.seconds_until_fresh()
            faults.kill(harness)
            harness.takeovers.append(round(harness.seconds_until_fresh(), 1))
            done["kill"] += 1
            for name in harness.chance.sample(list(faults.FAULTS), len(faults.FAULTS)):
                happened = faults.FAULTS[name](harness) is not False
                done[name] += happened
                print(time.strftime("%T"), name, "" if happened else "(not reached)", flush=True)
                time.sleep(harness.chance.uniform(0, 1))
            harness.judge()
            events = sum(map(len, harness.traffic.acknowledged.values()))
            print(f"{done.total()} faults, {events:,} events: Redis equals the files", flush=True)
        print(f"Faults: {dict(done)}\nFresh again after a kill, in seconds: {harness.takeovers}")
        print(*{line for line in harness.exits if line.startswith("reputed:")}, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dir", type=Path, help="Keep the logs here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.dir or Path(scratch), arguments.faults, arguments.seed)
