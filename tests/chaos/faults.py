"""Each fault is a function of the harness. Servers are running again when it returns."""

import contextlib
import resource
import signal
import time
from functools import partial

import psutil

from tests.chaos.rigged_worker import IN_JOB_PROCESS, JOBS, STEPS
from tests.deployment import eventually

_SESSION_SECONDS = 10


def trip(harness, wire, patience=25):
    """Whether a worker reached it."""
    (path := harness.rig / wire).touch()
    deadline = time.monotonic() + patience
    while path.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    missed = path.exists()
    path.unlink(missing_ok=True)
    return not missed


@contextlib.contextmanager
def during(harness, wire):
    (harness.rig / wire).touch()
    yield
    (harness.rig / wire).unlink()


def kill(harness):
    harness.signal_one(signal.SIGKILL)


def kill_job_processes(harness):
    """Idle or at any point of a job."""
    for _ in range(10):
        for process in _descendants(harness, depth=2):
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(harness.chance.uniform(0, 0.4))


def kill_fork_server(harness):
    for process in _descendants(harness, depth=1)[:1]:
        with contextlib.suppress(psutil.Error):
            process.kill()
    kill_job_processes(harness)


def _descendants(harness, depth):
    """A worker's child is its fork server, and that one's children run the jobs."""
    with contextlib.suppress(psutil.Error):
        found = [psutil.Process(pid) for worker in harness.workers if (pid := worker.pid)]
        for _ in range(depth):
            found = [child for process in found for child in process.children()]
        return found
    return []


def kill_with_forwards_in_flight(harness):
    with during(harness, "slow-kafka"):
        time.sleep(1.5)
        return trip(harness, "kill-after-manifest")


def freeze(harness):
    reached = trip(harness, f"freeze-before-{harness.chance.choice(['publish', 'manifest'])}")
    time.sleep(_SESSION_SECONDS + 4)
    harness.thaw()
    return reached


def rescale(harness):
    """The deployment has three partitions."""
    harness.scale(harness.chance.choice([n for n in (1, 3, 4) if n != len(harness.workers)]))


def lose_brokers(harness, count):
    lost = harness.chance.sample(harness.brokers, min(count, len(harness.brokers)))
    for broker in lost:
        broker.stop(kill=True)
    if count > 1:
        kill(harness)  # Its replacement finds no Kafka.
    time.sleep(harness.chance.uniform(1, 12 if len(harness.brokers) > 1 else 3))
    for broker in lost:
        broker.start()
    for broker in lost:
        broker.wait_until_ready()


def restart_redis(harness):
    harness.redis_server.stop(kill=True)
    time.sleep(harness.chance.uniform(0, 2))
    harness.redis_server.start()
    harness.redis_server.wait_until_ready()


def empty_redis(harness):
    harness.deployment.redis.flushall()


def fill_redis(harness):
    harness.deployment.redis.config_set("maxmemory", 1)
    time.sleep(2)
    harness.deployment.redis.config_set("maxmemory", 0)


def fill_disk(harness):
    """A limit on file size fails a write halfway, as a full disk does."""
    pids = [pid for worker in harness.workers if (pid := worker.pid)]
    for limit in (1000, resource.RLIM_INFINITY):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        time.sleep(2 * (limit > 0))


def damage_checkpoint(harness):
    worker = harness.signal_one(signal.SIGSTOP)
    for folder in (harness.deployment.directory / "state").glob("*/partition-*"):
        with contextlib.suppress(FileNotFoundError, IndexError):
            path = harness.chance.choice(sorted(folder.iterdir())[-3:])
            content = path.read_bytes()
            cut = harness.chance.randrange(len(content) + 1)
            with path.open("r+b") as file:
                file.truncate(cut)
                file.seek(cut)
                file.write(harness.chance.choice([b"", b"#" + content[cut + 1 :]]))
    worker.stop(kill=True)


def lose_state(harness, everything):
    """Kafka could make up for it, so the workers must be seen to write it again themselves."""
    root = harness.deployment.directory / "state"
    files = [path for path in root.rglob("*.*") if path.suffix in (".parquet", ".json")]
    if everything:
        with contextlib.suppress(FileNotFoundError):
            root.rename(root.with_name(f"lost-{time.time()}"))
    for path in harness.chance.sample(files, min(3, len(files))):
        path.unlink(missing_ok=True)
    time.sleep(3)
    eventually(harness.has_whole_checkpoints, seconds=120)


def crash(harness, job):
    with during(harness, f"crash-{job}"):
        time.sleep(3.5)


FAULTS = {
    **{
        wire: partial(trip, wire=wire)
        for step in STEPS
        for wire in (f"kill-before-{step}", f"kill-after-{step}")
    },
    **{
        wire: partial(trip, wire=wire)
        for job in IN_JOB_PROCESS
        for wire in (f"kill-job-{job}", f"freeze-job-{job}")
    },
    **{f"crash-{job}": partial(crash, job=job) for job in JOBS},
    "lose_state_files": partial(lose_state, everything=False),
    "lose_all_state": partial(lose_state, everything=True),
    "poison": lambda harness: harness.traffic.poison(),
    "lose_a_broker": partial(lose_brokers, count=1),
    "restart_kafka": partial(lose_brokers, count=3),
    **{
        fault.__name__: fault
        for fault in (
            *(kill_job_processes, kill_fork_server),
            *(kill, kill_with_forwards_in_flight, freeze, rescale),
            *(restart_redis, empty_redis, fill_redis, fill_disk, damage_checkpoint),
        )
    },
}
