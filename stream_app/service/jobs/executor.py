"""Run heavy jobs in child processes, so that they can neither slow nor stop a worker."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import cast

from stream_app.processes import messages
from stream_app.processes.errors import JobError
from stream_app.processes.fork_server import ForkServer
from stream_app.processes.job_process import OVERRAN, JobProcess
from stream_app.service.jobs.lanes import Kind, Lane

# At 10 a process still gets a tenth of a contested core. A claim does not give way, since its
# category has nothing fresh in Redis until it is done.
NICENESS: dict[Kind, int] = {"claim": 0, "refresh": 10, "fit": 10}
# A job's processor time is limited to a fixed part, which allows for compiling, and some twenty
# times what its lane's largest job needs.
_FIXED_SECONDS = 120
_SECONDS_PER_RATING = 20e-6


class Executor:
    """This gives each job a process. Small jobs use theirs again, and large ones end with it."""

    def __init__(self, server: ForkServer) -> None:
        self._server = server
        self._idle: dict[Lane, JobProcess] = {}
        self._busy: set[JobProcess] = set()
        self._overruns: Counter[Lane] = Counter()

    @property
    def memory(self) -> int:
        """How many bytes the running jobs' processes use."""
        return sum(process.memory for process in self._busy)

    async def run[*Arguments, Result](
        self, lane: Lane, job: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """`job` must be a module-level function. Cancelling this kills its process."""
        call = await asyncio.to_thread(messages.pack, (job, arguments))
        # Or a large snapshot would be in memory twice while its job runs.
        del arguments
        process = self._take(lane)
        self._busy.add(process)
        try:
            outcome = await process.call(call, self._most_seconds(lane))
        except BaseException as error:
            process.kill()
            self._overruns[lane] += isinstance(error, JobError) and error.kind == OVERRAN
            raise
        finally:
            self._busy.remove(process)
        if lane.rank or self._idle.setdefault(lane, process) is not process:
            process.kill()
        if isinstance(outcome, Exception):
            raise outcome
        return cast(Result, outcome)

    def _take(self, lane: Lane) -> JobProcess:
        if process := self._idle.pop(lane, None):
            if process.is_alive:
                return process
            process.kill()
        return JobProcess(self._server, NICENESS[lane.kind])

    def _most_seconds(self, lane: Lane) -> float:
        """The limit doubles when it is hit, so a job that is merely slow gets done in the end."""
        limit = _FIXED_SECONDS + _SECONDS_PER_RATING * lane.capacity
        return limit * 2.0 ** self._overruns[lane]
