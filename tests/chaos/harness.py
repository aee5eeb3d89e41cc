"""Workers under a supervisor, a watcher of Redis, and the verdict."""

import contextlib
import json
import os
import random
import signal
import threading
import time

import pytest
from redis import RedisError

from stream_app.cli.main import main
from stream_app.storage.checkpoints import Checkpoints
from tests.chaos.rigged_worker import POISON
from tests.chaos.traffic import CATEGORIES, TICKER, Traffic
from tests.deployment import eventually


class Harness:
    def __init__(self, deployment, brokers, redis, seed):
        self.deployment, self.brokers, self.redis_server = deployment, brokers, redis
        self.chance, self.traffic = random.Random(seed), Traffic(deployment, seed)
        self.rig = deployment.rig
        self.rig.mkdir()
        self.workers, self.exits, self.setbacks, self.takeovers = [], [], [], []
        self.ticks = dict.fromkeys(CATEGORIES, 0)
        self._closing, self._lock = threading.Event(), threading.RLock()
        self._threads = [threading.Thread(target=job) for job in (self._watch, self._supervise)]

    def __enter__(self):
        self.deployment.create_topics()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.traffic.stop()
        self._closing.set()
        for thread in self._threads:
            thread.join()

    def scale(self, count):
        with self._lock:
            leaving, self.workers = self.workers[count:], self.workers[:count]
            self.workers += [self._start() for _ in range(count - len(self.workers))]
        for worker in leaving:
            _signal(worker, signal.SIGCONT)
            worker.stop()

    def signal_one(self, number):
        _signal(worker := self.chance.choice(self.workers), number)
        return worker

    def thaw(self):
        for worker in self.workers:
            _signal(worker, signal.SIGCONT)

    def seconds_until_fresh(self, patience=90):
        """Until every category shows a rating that was sent after this call."""
        started, sent = time.monotonic(), self.traffic.ticks + 1
        eventually(lambda: min(self.ticks.values()) > sent, seconds=patience)
        return time.monotonic() - started

    def has_whole_checkpoints(self):
        settings = self.deployment.settings
        for number in range(settings.partitions):
            (checkpoints := Checkpoints(settings, None, number)).load()
            if checkpoints.damage or not checkpoints.is_found:
                return False
        return True

    def judge(self, patience=120):
        """Stop sending and heal. Redis must come to equal the file commands."""
        self.traffic.stop()
        for wire in self.rig.iterdir():
            if not wire.name.startswith("no-"):
                wire.unlink(missing_ok=True)
        self.traffic.flush()
        self.thaw()
        grades = {category: {} for category in CATEGORIES}
        lists = {category: {} for category in CATEGORIES}
        for row in self._from_files("grade"):
            grades[row.pop("category")][row.pop("service_id")] = row
        for row in self._from_files("recommend", "--all"):
            lists[row["category"]].setdefault(row["user_id"], []).append(row["service_id"])

        def differences():
            self.thaw()
            assert not self.setbacks, f"a result went back in time: {self.setbacks[0]}"
            wrong = [f"grades of {c}" for c in CATEGORIES if self.deployment.grades(c) != grades[c]]
            for category in CATEGORIES:
                shown = self.deployment.hash("recommendations", category).items()
                if {u: [e["service_id"] for e in some] for u, some in shown if some} != lists[
                    category
                ]:
                    wrong.append(f"lists of {category}")
            return wrong

        eventually(differences, [], patience)

        def refused():
            previews = (letter["preview"] for letter in self.deployment.read("dead-letters"))
            return {POISON if POISON in preview else preview for preview in previews}

        eventually(refused, self.traffic.junk)

    def _from_files(self, *command):
        for kind, acknowledged in self.traffic.acknowledged.items():
            lines = [line for _, line in sorted(acknowledged)]
            path = self.deployment.directory / f"{kind}.jsonl"
            path.write_text("\n".join(lines))
            if lines:
                command += (path,) if kind == "ratings" else (f"--{kind}", path)
        output = self.deployment.directory / "expected.json"
        succeeds = pytest.raises(SystemExit, check=lambda ending: ending.code == 0)
        with output.open("w") as file, contextlib.redirect_stdout(file), succeeds:
            main([*map(str, command), "--format=json"])
        return json.loads(output.read_text())

    def _start(self):
        worker = self.deployment.rigged_worker(checkpoint=1, retrain=2, resegment=3)
        worker.start()
        return worker

    def _supervise(self):
        while not self._closing.wait(0.2):
            with self._lock:
                for place, worker in enumerate(self.workers):
                    if not worker.pid:
                        self.exits.append("".join(worker.log.read_text().splitlines()[-1:]))
                        self.workers[place] = self._start()

    def _watch(self):
        while not self._closing.wait(0.02):
            with contextlib.suppress(RedisError):
                for category, most in self.ticks.items():
                    key = self.deployment.names.key(category, "grades")
                    if record := self.deployment.redis.hget(key, TICKER):
                        if (count := json.loads(record)["ratings"]) < most:
                            self.setbacks.append((time.strftime("%T"), category, most, count))
                        self.ticks[category] = count


def _signal(worker, number):
    if pid := worker.pid:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
