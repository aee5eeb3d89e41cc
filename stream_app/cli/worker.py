"""`reputed worker` consumes events and keeps the results in Redis current."""

import asyncio
import contextlib
import gc
import importlib
import logging
import signal
import sys
from argparse import Namespace
from functools import partial

from threadpoolctl import threadpool_limits

from stream_app.engine.warm_up import warm_up, warm_up_method
from stream_app.kafka.record_batches import unpack
from stream_app.kafka.topics import Topology, ensure_topics
from stream_app.local.stack import WORKER_READY
from stream_app.logs import start_logging
from stream_app.processes.fork_server import ForkServer
from stream_app.redis_client import open_lookup
from stream_app.service.jobs.executor import Executor
from stream_app.service.stored_scales import with_stored_scales
from stream_app.service.worker import run_worker
from stream_app.settings import Settings

log = logging.getLogger(__name__)

# Each NumPy call gives the GIL up, and would otherwise wait 5 ms to get it back.
_SWITCH_SECONDS = 0.0005
# These import scikit-learn, for which no first grade should wait.
_LEARNERS = ("workers.profiles.model", "workers.reviews.signals")


def run(arguments: Namespace, settings: Settings) -> None:
    start_logging(settings)
    with open_lookup(settings) as lookup:
        lookup.redis.ping()
    topology = ensure_topics(settings)
    with contextlib.closing(ForkServer(partial(prepare_for_jobs, settings))) as server:
        with open_lookup(settings) as lookup:
            settings = with_stored_scales(settings, topology, lookup)
        warm_up(settings)
        unpack(b"", 0, ())
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        asyncio.run(_work(settings, topology, Executor(server), arguments.accept_loss))


def prepare_for_jobs(settings: Settings) -> None:
    for name in _LEARNERS:
        importlib.import_module(name)
    warm_up_method(settings)
    # Idle BLAS threads spin, and the worker has threads and processes of its own to run.
    threadpool_limits(1)
    # A collection would touch every object, and so end the sharing of their memory.
    gc.freeze()


async def _work(
    settings: Settings, topology: Topology, executor: Executor, accepts_loss: bool
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    on_ready = partial(log.info, WORKER_READY)
    await run_worker(settings, topology, executor, stop, on_ready, accepts_loss)
