"""Start job processes in milliseconds, as copies of a process that has everything loaded.

A running worker has busy threads, so it cannot fork safely. It forks one server before it starts
them, and the server forks a job process on request. The only other threads by then are idle ones,
which OpenBLAS and Polars start when they are imported. The standard library's own fork server
would import and load everything a second time, which takes seconds and as much memory again.

The server and its job processes form one process group. The server kills that group as soon as the
worker has gone, however it went.
"""

import contextlib
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NoReturn

import psutil

from stream_app.processes import messages
from stream_app.processes.memory import release_freed_memory


class ForkServer:
    """This is the worker's handle on its server. It replaces a server that was killed."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        """`prepare` loads what jobs need. Make this before any work has run on a thread."""
        self._prepare = prepare
        prepare()
        # Some of macOS's libraries start threads as they are loaded.
        self._start("fork" if sys.platform == "linux" else "spawn")

    def fork(self, niceness: int) -> socket.socket:
        """Return the channel to a new job process. Its first message is its id."""
        if not self._process.is_alive():
            self.close()
            self._start("spawn")
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._requests, [bytes([niceness])], [theirs.fileno()])
        return ours

    def close(self) -> None:
        """End the server and every job process."""
        # Once the server is gone, its id may become another program's.
        if self._requests.fileno() < 0:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self._requests.close()

    def _start(self, method: str) -> None:
        context: Any = multiprocessing.get_context(method)
        self._requests, theirs = socket.socketpair()
        with theirs:
            prepare = self._prepare if method == "spawn" else None
            self._process = context.Process(target=_serve, args=(theirs, prepare), daemon=True)
            self._process.start()
        self.process = psutil.Process(self._process.pid)


def _serve(requests: socket.socket, prepare: Callable[[], None] | None) -> None:
    # This also keeps a terminal's Ctrl-C away, so that the worker can stop things in order.
    os.setpgid(0, 0)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if prepare:
        prepare()
    # The system then removes ended job processes by itself.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    worker = multiprocessing.parent_process()
    assert worker
    try:
        while worker.sentinel not in wait([requests, worker.sentinel]):
            niceness, [channel], *_ = socket.recv_fds(requests, 1, 1)
            # If there is no memory for a process, the worker finds its channel closed.
            with contextlib.suppress(OSError):
                if not os.fork():
                    requests.close()
                    _run_jobs(socket.socket(fileno=channel), niceness[0], worker.sentinel)
            os.close(channel)
    finally:
        os.killpg(0, signal.SIGKILL)


def _run_jobs(channel: socket.socket, niceness: int, worker_sentinel: int) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.nice(niceness)
        # When memory runs out, Linux should kill a job and not the worker.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        # In case the server has been killed as well.
        threading.Thread(target=_exit_with_worker, args=(worker_sentinel,)).start()
        messages.send(channel, messages.pack(os.getpid()))
        while True:
            messages.send(channel, _run_job(channel))
            release_freed_memory()
    finally:
        os._exit(0)


def _run_job(channel: socket.socket) -> messages.Message:
    """If the worker has closed the channel, sending the error fails, and ends this process."""
    try:
        job, arguments = messages.receive(channel)
        result = job(*arguments)
        del arguments
        return messages.pack(result)
    except BaseException as error:  # A panic in Polars is no `Exception`.
        return messages.pack(error)


def _exit_with_worker(sentinel: int) -> None:
    wait([sentinel])
    os._exit(0)
