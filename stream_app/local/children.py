"""This module runs the programs that `up` needs, and stops any that a killed `up` left behind."""

import contextlib
import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from reputed.errors import ReputedError
from stream_app.progress import progress

_START_SECONDS = 120
_STOP_SECONDS = 30
# A program that only waits and retries uses less of a core than this.
_BUSY_SHARE = 0.04
# A line for each process that uses the directory, in the order in which they started.
_PROCESSES = "processes"


@dataclass
class Child:
    """A child is a program that we start and stop, with its output in a log file."""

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
        _note(self.log.parent, self._process.pid)

    def wait_until_ready(self) -> None:
        """Wait for as long as the program is busy, since compiling can take minutes."""
        used = 0.0
        deadline = time.monotonic() + _START_SECONDS
        with progress(f"Starting {self.name}"):
            while self.ready_mark not in self.log.read_text(errors="replace"):
                self.check()
                if time.monotonic() > deadline:
                    before = used
                    used = self._processor_seconds()
                    if used - before < _BUSY_SHARE * _START_SECONDS:
                        raise ReputedError(f"Gave up waiting for {self.name}. See {self.log}.")
                    deadline = time.monotonic() + _START_SECONDS
                time.sleep(0.05)

    def _processor_seconds(self) -> float:
        assert self._process
        with contextlib.suppress(psutil.Error):
            return float(sum(psutil.Process(self._process.pid).cpu_times()[:2]))
        return 0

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


@contextlib.contextmanager
def occupy(directory: Path) -> Iterator[None]:
    """Lock the directory, and stop whatever an earlier run left running in it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ReputedError(
                f"Another `reputed up` is using {directory}. Stop it with `reputed down`."
            ) from None
        _stop_in_turn(_running(directory)[::-1], _STOP_SECONDS)
        (directory / _PROCESSES).unlink(missing_ok=True)
        _note(directory, os.getpid())
        try:
            yield
        finally:
            (directory / _PROCESSES).unlink(missing_ok=True)


def stop_all(directory: Path) -> bool:
    """Stop `up` and all that it started in the directory. Say whether anything was running."""
    running = _running(directory)
    # Given time, `up` stops the others itself.
    if _is_locked(directory):
        _stop_in_turn(running[:1], 4 * _STOP_SECONDS)
    _stop_in_turn(running[::-1], _STOP_SECONDS)
    if _is_locked(directory):
        raise ReputedError(f"Processes that an earlier release started still use {directory}.")
    return bool(running)


def _is_locked(directory: Path) -> bool:
    try:
        with contextlib.suppress(FileNotFoundError), (directory / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _note(directory: Path, pid: int) -> None:
    with (directory / _PROCESSES).open("a") as file:
        print(pid, psutil.Process(pid).create_time(), file=file)


def _running(directory: Path) -> list[psutil.Process]:
    path = directory / _PROCESSES
    lines = path.read_text().splitlines() if path.exists() else []
    found = []
    for line in lines:
        pid, started = line.split()
        with contextlib.suppress(psutil.Error):
            # The id may be another program's by now.
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(started)) < 1 and _is_alive(process):
                found.append(process)
    return found


def _stop_in_turn(processes: list[psutil.Process], patience: float) -> None:
    for process in processes:
        for stop in (process.terminate, process.kill):
            deadline = time.monotonic() + patience
            with contextlib.suppress(psutil.NoSuchProcess):
                stop()
                while _is_alive(process) and time.monotonic() < deadline:
                    time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    # A zombie whose other threads are still ending holds its ports.
    is_zombie = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    return bool(process.is_running() and not is_zombie)
