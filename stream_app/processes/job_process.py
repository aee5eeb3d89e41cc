"""Run jobs in one child process, and notice when it dies or hangs."""

import asyncio
import contextlib
import socket
from typing import Any, Self

import psutil

from stream_app.processes import messages
from stream_app.processes.errors import JobError
from stream_app.processes.fork_server import ForkServer

CHECK_SECONDS = 1.0
# A job that gets no processor time in this many checks is stuck. Checks are counted, and not
# seconds, so that a pause of the whole machine fails no job.
_IDLE_CHECKS = 15
# A server that replaces a killed one may have to compile first.
_START_SECONDS = 300

DIED = "its process died, perhaps for lack of memory"
STUCK = "its process hung"
OVERRAN = "it ran past its time limit"


class JobProcess:
    """This is the worker's handle on a process that runs one job at a time."""

    def __init__(self, channel: socket.socket, process: psutil.Process) -> None:
        self._channel = channel
        self.process = process

    @classmethod
    async def start(cls, server: ForkServer, niceness: int) -> Self:
        channel = server.fork(niceness)
        try:
            if not await _is_readable(channel, _START_SECONDS):
                server.close()
                raise JobError(STUCK)
            return cls(channel, psutil.Process(messages.unpack(messages.receive(channel))))
        except BaseException as error:
            channel.close()
            if isinstance(error, EOFError | ConnectionError | psutil.Error):
                raise JobError(DIED) from None
            raise

    @property
    def is_alive(self) -> bool:
        return bool(self.process.is_running())

    async def call(self, call: messages.Message, most_seconds: float) -> Any:
        """Return the result of a packed job and its arguments, or the error that it raised.

        It may use `most_seconds` of processor time. If this raises, the process must be killed.
        """
        try:
            used = self._processor_seconds()
            limit = used + most_seconds
            messages.send(self._channel, call)
            idle_checks = 0
            while not await _is_readable(self._channel, CHECK_SECONDS):
                before, used = used, self._processor_seconds()
                idle_checks = idle_checks + 1 if used == before else 0
                if idle_checks >= _IDLE_CHECKS:
                    raise JobError(STUCK)
                if used > limit:
                    raise JobError(OVERRAN)
            reply = messages.receive(self._channel)
        except (EOFError, ConnectionError, psutil.Error):
            raise JobError(DIED) from None
        return await asyncio.to_thread(messages.unpack, reply)

    def kill(self) -> None:
        self._channel.close()
        with contextlib.suppress(psutil.Error):
            self.process.kill()

    def _processor_seconds(self) -> float:
        times = self.process.cpu_times()
        return float(times.user + times.system)


async def _is_readable(channel: socket.socket, seconds: float) -> bool:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await readable.wait()
        return readable.is_set()
    finally:
        loop.remove_reader(channel)
