"""Start and stop one Kafka node and one Redis, with their data in a directory."""

import base64
import contextlib
import fcntl
import json
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reputed.errors import ReputedError
from stream_app.local.install import install_programs
from stream_app.progress import progress

LOOPBACK = "127.0.0.1"
_START_SECONDS = 120
_STOP_SECONDS = 30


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


@dataclass
class Child:
    """A program that we run, with its output in a log file."""

    name: str
    command: list[str]
    log: Path
    ready_mark: str
    environment: dict[str, str] | None = None
    inherits: tuple[int, ...] = ()
    """File descriptors."""
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        return self._process.pid if self._process and self._process.poll() is None else None

    def start(self) -> None:
        with self.log.open("wb") as log:
            # In a session of its own, Ctrl-C reaches only us, and we stop things in order.
            self._process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
                pass_fds=self.inherits,
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with progress(f"Starting {self.name}"):
            while self.ready_mark not in self.log.read_text(errors="replace"):
                self.check()
                if time.monotonic() > deadline:
                    raise ReputedError(f"Gave up waiting for {self.name} to start. See {self.log}.")
                time.sleep(0.05)

    def check(self) -> None:
        if self._process and self._process.poll() is not None:
            lines = self.log.read_text(errors="replace").splitlines()
            last = [line for line in lines if line and not line[0].isspace()][-1:]
            raise ReputedError(f"Lost {self.name}: {''.join(last)[:500]} See {self.log}.")

    def stop(self, kill: bool = False) -> None:
        if self._process:
            if not kill:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_SECONDS)
            self._process.kill()
            self._process.wait()
            self._process = None


@dataclass(frozen=True)
class Servers:
    kafka_address: str
    redis_url: str
    kafka: Child
    redis: Child


@contextlib.contextmanager
def local_servers(directory: Path, kafka_port: int = 0, redis_port: int = 0) -> Iterator[Servers]:
    directory = directory.resolve()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            lock = stack.enter_context((directory / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ReputedError(
                f"Another `reputed up`, or servers that it left running, are using {directory}."
            ) from None
        kafka_port, redis_port = free_port(kafka_port), free_port(redis_port)
        children = kafka_node(directory, kafka_port), redis_server(directory, redis_port)
        for child in children:
            # If we are killed, the lock lasts as long as the servers that use the directory.
            child.inherits = (lock.fileno(),)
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
    directory: Path, port: int, changes: dict[str, object] | None = None, cluster: str | None = None
) -> Child:
    programs = install_programs()
    directory.mkdir(parents=True, exist_ok=True)
    data, controller = directory / "kafka", f"{LOOPBACK}:{free_port()}"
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
