"""This module starts and stops one Kafka node and one Redis, with their data in a directory."""

import base64
import contextlib
import json
import socket
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reputed.errors import ReputedError
from stream_app.local.children import Child
from stream_app.local.install import Programs, install_programs
from stream_app.progress import progress

LOOPBACK = "127.0.0.1"


def free_port(wanted: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, wanted))
        except (OSError, OverflowError) as error:
            raise ReputedError(
                f"Cannot use port {wanted}: {error}. Choose others with --kafka-port and "
                "--redis-port; 0 picks a free one."
            ) from None
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Servers:
    """This holds the addresses and the processes of a running Kafka and Redis."""

    kafka_address: str
    redis_url: str
    kafka: Child
    redis: Child


@contextlib.contextmanager
def local_servers(directory: Path, kafka_port: int = 0, redis_port: int = 0) -> Iterator[Servers]:
    directory = directory.resolve()
    with contextlib.ExitStack() as stack:
        kafka_port = free_port(kafka_port)
        redis_port = free_port(redis_port)
        children = kafka_node(directory, kafka_port), redis_server(directory, redis_port)
        for child in children:
            stack.callback(child.stop)
            child.start()
        for child in children:
            child.wait_until_ready()
        yield Servers(f"{LOOPBACK}:{kafka_port}", f"redis://{LOOPBACK}:{redis_port}", *children)


def redis_server(directory: Path, port: int, *more: str) -> Child:
    data = directory / "redis"
    data.mkdir(parents=True, exist_ok=True)
    options = {"bind": LOOPBACK, "port": port, "dir": data, "appendonly": "yes", "save": ""}
    command = [str(install_programs().redis_server)]
    for name, value in options.items():
        command += [f"--{name}", str(value)]
    return Child("Redis", [*command, *more], directory / "redis.log", "Ready to accept connections")


def kafka_node(
    directory: Path,
    port: int,
    changes: dict[str, object] | None = None,
    cluster: str | None = None,
    programs: Programs | None = None,
) -> Child:
    programs = programs or install_programs()
    directory.mkdir(parents=True, exist_ok=True)
    data = directory / "kafka"
    controller = f"{LOOPBACK}:{free_port()}"
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{controller}",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        # Java reads properties as Latin-1 with backslash escapes.
        "log.dirs": json.dumps(str(data))[1:-1],
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        # With no replicas, only the disk makes a record last.
        "log.flush.interval.ms": 1000,
        "log.flush.scheduler.interval.ms": 1000,
        **(changes or {}),
    }
    config = directory / "kafka.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    java = [str(programs.java), "-Xmx1g", "-XX:+UseSerialGC", "-cp", programs.classpath]
    if not (data / "meta.properties").exists():
        # A first byte of zero keeps the id from starting with a dash.
        fresh = base64.urlsafe_b64encode(b"\x00" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        arguments = ["format", "--cluster-id", cluster or fresh, "--config", str(config)]
        with progress("Preparing Kafka's storage"):
            result = subprocess.run(
                [*java, "kafka.tools.StorageTool", *arguments], capture_output=True, text=True
            )
        if result.returncode:
            raise ReputedError(f"Cannot prepare {data}: {(result.stdout + result.stderr)[-500:]}")
    command = [*java, "kafka.Kafka", str(config)]
    return Child("Kafka", command, directory / "kafka.log", "Kafka Server started")
