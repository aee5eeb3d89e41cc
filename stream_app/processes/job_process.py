"""Run jobs in one child process, and notice when it dies or hangs."""

import asyncio
import contextlib
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import psutil

from stream_app.processes import messages
from stream_app.processes.errors import JobError
from stream_app.processes.fork_server import ForkServer

CHECK_SECONDS = 1.0
# A job that gets no processor time in this many checks is stuck. Checks are counted, and not
# seconds, so that a pause of the whole machine fails no job.
_IDLE_CHECKS = 15
# In processor time. A server that replaces a killed one may have to compile first.
_START_SECONDS = 300

DIED = "its process died, perhaps for lack of memory"
STUCK = "its process hung"
OVERRAN = "it ran past its time limit"


class JobProcess:
    """This is the worker's handle on a process that runs one job at a time."""

    def __init__(self, server: ForkServer, niceness: int) -> None:
        self._server = server
        self._channel = server.fork(niceness)
        self._parent = server.process
        self._process: psutil.Process | None = None
        # It waits for replies, which would tie up the event loop's few threads.
        self._thread = ThreadPoolExecutor(1)

    @property
    def is_alive(self) -> bool:
        # When a server is ended, its processes take a moment longer to go.
        return bool(self._process and self._process.is_running() and self._parent.is_running())

    @property
    def memory(self) -> int:
        """Its resident bytes, which include its snapshot and what it shares with the worker."""
        with contextlib.suppress(psutil.Error):
            return int(self._process.memory_info().rss) if self._process else 0
        return 0

    async def call(self, call: messages.Message, most_seconds: float) -> Any:
        """Return the result of a packed job and its arguments, or the error that it raised.

        It may use `most_seconds` of processor time. If this raises, the process must be killed.
        """
        try:
            process = self._process = self._process or await self._wait_for_start()
            return await _watch(process, self._thread.submit(self._exchange, call), most_seconds)
        except EOFError, ConnectionError, psutil.Error:
            raise JobError(DIED) from None

    def kill(self) -> None:
        # A process that has not yet told us its id ends when it finds its channel closed.
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        if self._process:
            with contextlib.suppress(psutil.Error):
                self._process.kill()
        self._thread.submit(self._channel.close)
        self._thread.shutdown(wait=False)

    async def _wait_for_start(self) -> psutil.Process:
        greeting = self._thread.submit(messages.receive, self._channel)
        try:
            return psutil.Process(await _watch(self._server.process, greeting, _START_SECONDS))
        except JobError:
            # The next job then gets a new server.
            self._server.close()
            raise

    def _exchange(self, call: messages.Message) -> Any:
        messages.send(self._channel, call)
        return messages.receive(self._channel)


async def _watch(process: psutil.Process, reply: Future[Any], most_seconds: float) -> Any:
    """Return the reply that the process is working on, unless it hangs or overruns."""
    awaited = asyncio.wrap_future(reply)
    try:
        used = _processor_seconds(process)
        limit = used + most_seconds
        idle_checks = 0
        while not (await asyncio.wait([awaited], timeout=CHECK_SECONDS))[0]:
            before, used = used, _processor_seconds(process)
            idle_checks = idle_checks + 1 if used == before else 0
            if idle_checks >= _IDLE_CHECKS:
                raise JobError(STUCK)
            if used > limit:
                raise JobError(OVERRAN)
        return awaited.result()
    finally:
        awaited.cancel()


def _processor_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)
