"""Jobs in real processes."""

import asyncio
import contextlib
import os

import numpy as np
import psutil
import pytest

from stream_app.processes import job_process
from stream_app.processes.errors import JobError
from stream_app.processes.fork_server import ForkServer
from stream_app.service.jobs import executor as executors
from stream_app.service.jobs.executor import Executor
from stream_app.service.jobs.lanes import Lane
from tests import jobs
from tests.deployment import eventually

# Unlike a worker, pytest has threads when it forks. These jobs share no lock with them.
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
SMALL, LARGE = Lane("claim", 0), Lane("refresh", 1)


@pytest.fixture
def executor():
    with contextlib.closing(ForkServer(jobs.prepare)) as server:
        yield Executor(server)


def run(executor, *call, lane=SMALL):
    return asyncio.run(executor.run(lane, *call))


def test_small_jobs_share_a_process_and_a_large_one_ends_with_its_own(executor):
    pid, niceness = run(executor, jobs.whose)
    assert (pid, niceness) == run(executor, jobs.whose) != (os.getpid(), niceness)
    large, nicer = run(executor, jobs.whose, lane=LARGE)
    assert nicer == min(niceness + 10, 19)
    eventually(lambda: psutil.pid_exists(large), False)
    assert psutil.pid_exists(pid)


def test_large_arrays_are_mapped_in_both_directions_and_the_callers_stay_as_they_were(executor):
    def is_mapped():
        return any("memfd:reputed" in area.path for area in psutil.Process().memory_maps())

    array = np.arange(2_000_000)
    result = run(executor, jobs.doubled, array)
    assert np.array_equal(result, 2 * array)
    assert (result.flags.writeable, is_mapped()) == (True, True)
    del result
    eventually(is_mapped, False)


@pytest.mark.parametrize(
    ("job", "kind"),
    [
        (jobs.fail, "KeyError"),
        (jobs.panic, "PanicException"),
        (jobs.exhaust_memory, "MemoryError"),
        (jobs.die, job_process.DIED),
        (jobs.stop, job_process.STUCK),
        (jobs.spin, job_process.OVERRAN),
    ],
)
def test_a_failure_costs_one_run(executor, monkeypatch, job, kind):
    pid, _ = run(executor, jobs.whose)
    if job is jobs.stop:
        monkeypatch.setattr(job_process, "CHECK_SECONDS", 0.01)
    if job is jobs.spin:
        monkeypatch.setattr(executors, "_FIXED_SECONDS", 0.1)
        monkeypatch.setattr(executors, "_SECONDS_PER_RATING", 0)
    with pytest.raises(JobError) as failure:
        run(executor, job)
    monkeypatch.undo()
    assert failure.value.kind == kind
    assert (run(executor, jobs.whose)[0] == pid) == kind.isidentifier()
    if job is jobs.fail:
        assert "in fail" in str(failure.value)
    eventually(lambda: psutil.pid_exists(pid), kind.isidentifier())


def test_a_cancelled_job_is_killed_while_others_go_on(executor):
    async def scenario():
        pid, _ = await executor.run(SMALL, jobs.whose)
        endless = asyncio.create_task(executor.run(SMALL, jobs.spin))
        while not executor.memory:
            await asyncio.sleep(0)
        assert (await executor.run(SMALL, jobs.whose))[0] != pid
        endless.cancel()
        return pid

    pid = asyncio.run(scenario())
    eventually(lambda: psutil.pid_exists(pid), False)


def test_an_idle_process_or_the_server_may_be_killed(executor):
    process = psutil.Process(run(executor, jobs.whose)[0])
    server = process.parent()
    process.kill()
    eventually(process.is_running, False)
    server.kill()
    eventually(server.status, psutil.STATUS_ZOMBIE)
    assert psutil.Process(run(executor, jobs.whose)[0]).parent() != server


def test_a_frozen_server_is_replaced(executor, monkeypatch):
    server = psutil.Process(run(executor, jobs.whose)[0]).parent()
    server.suspend()
    with monkeypatch.context() as patch:
        patch.setattr(job_process, "CHECK_SECONDS", 0.01)
        with pytest.raises(JobError, match=job_process.STUCK):
            run(executor, jobs.whose, lane=LARGE)
    assert not server.is_running()
    assert run(executor, jobs.whose)
