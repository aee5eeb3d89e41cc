"""The whole service on one machine: the servers, their topics and a worker."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr

from stream_app.kafka.topics import ensure_topics
from stream_app.local.servers import Child, local_servers
from stream_app.settings import Settings

WORKER_READY = "worker ready"


@dataclass(frozen=True)
class Stack:
    settings: Settings
    children: list[Child]

    def check(self) -> None:
        for child in self.children:
            child.check()


@contextlib.contextmanager
def local_stack(
    settings: Settings, directory: Path, kafka_port: int, redis_port: int, with_worker: bool
) -> Iterator[Stack]:
    with (
        local_servers(directory, kafka_port, redis_port) as servers,
        contextlib.ExitStack() as stack,
    ):
        local = {"kafka": servers.kafka_address, "redis": SecretStr(servers.redis_url)}
        if "state" not in settings.model_fields_set:
            local["state"] = str(directory.resolve() / "state")
        settings = settings.model_copy(update=local)
        ensure_topics(settings)
        children = [servers.kafka, servers.redis]
        if with_worker:
            worker = worker_process(settings, directory / "worker.log")
            stack.callback(worker.stop)
            worker.start()
            worker.wait_until_ready()
            children.append(worker)
        yield Stack(settings, children)


def worker_process(settings: Settings, log: Path) -> Child:
    command = [sys.executable, "-P", "-m", "stream_app", "worker"]
    return Child("the worker", command, log, WORKER_READY, os.environ | settings.as_variables())
