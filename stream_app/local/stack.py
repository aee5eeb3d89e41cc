"""This module runs the whole service on one machine: the servers, a worker and the API."""

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from pydantic import SecretStr

from stream_app.api.listener import API_READY, listen, url_of
from stream_app.kafka.topics import ensure_topics
from stream_app.local.children import Child, occupy
from stream_app.local.servers import LOOPBACK, local_servers
from stream_app.settings import Settings

WORKER_READY = "worker ready"
_REPUTED = [sys.executable, "-P", "-m", "stream_app"]


@dataclass(frozen=True)
class Stack:
    """A stack holds the running processes, and the settings that connect to them."""

    settings: Settings
    children: list[Child]
    url: str | None
    """The address of the API, or None if only the servers run."""

    def check(self) -> None:
        for child in self.children:
            child.check()


def usual_directory() -> Path:
    return platformdirs.user_data_path("reputed") / "local"


@contextlib.contextmanager
def local_stack(
    settings: Settings, directory: Path, kafka_port: int, redis_port: int, with_worker: bool
) -> Iterator[Stack]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(occupy(directory))
        listener = stack.enter_context(listen(settings, or_any_port=True)) if with_worker else None
        servers = stack.enter_context(local_servers(directory, kafka_port, redis_port))
        local = {"kafka": servers.kafka_address, "redis": SecretStr(servers.redis_url)}
        local["log_format"] = settings.log_format or "text"
        if "state" not in settings.model_fields_set:
            local["state"] = str(directory.resolve() / "state")
        settings = settings.model_copy(update=local)
        ensure_topics(settings)
        ours = []
        if listener:
            apart = settings.model_copy(update={"http_host": LOOPBACK, "http_port": 0})
            ours.append(worker_process(apart, directory / "worker.log"))
            ours.append(api_process(settings, directory / "api.log", listener))
        for child in ours:
            stack.callback(child.stop)
            child.start()
        for child in ours:
            child.wait_until_ready()
        url = url_of(listener) if listener else None
        yield Stack(settings, [servers.kafka, servers.redis, *ours], url)


def worker_process(settings: Settings, log: Path) -> Child:
    environment = os.environ | settings.as_variables()
    return Child("the worker", [*_REPUTED, "worker"], log, WORKER_READY, environment)


def api_process(settings: Settings, log: Path, listener: socket.socket) -> Child:
    command = [*_REPUTED, "api", "--socket", str(listener.fileno())]
    environment = os.environ | settings.as_variables()
    return Child("the API", command, log, API_READY, environment, (listener.fileno(),))
