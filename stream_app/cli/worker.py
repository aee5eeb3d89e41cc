import asyncio
import gc
import logging
import signal
import sys
from argparse import Namespace
from functools import partial

from threadpoolctl import threadpool_limits

from stream_app.engine.warm_up import warm_up
from stream_app.kafka.record_batches import unpack
from stream_app.kafka.topics import ensure_topics
from stream_app.local.stack import WORKER_READY
from stream_app.logs import start_logging
from stream_app.redis_client import open_lookup
from stream_app.service.stored_scales import with_stored_scales
from stream_app.service.worker import run_worker
from stream_app.settings import Settings

log = logging.getLogger(__name__)

# Each NumPy call gives the GIL up, and would otherwise wait 5 ms to get it back.
_SWITCH_SECONDS = 0.0005


def run(arguments: Namespace, settings: Settings) -> None:
    start_logging(settings)
    with open_lookup(settings) as lookup:
        lookup.redis.ping()
        topology = ensure_topics(settings)
        settings = with_stored_scales(settings, topology, lookup)
    warm_up(settings)
    unpack(b"", 0, ())
    # Idle BLAS threads spin, and the worker has threads of its own to run.
    threadpool_limits(1)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()

    async def work() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        ready = partial(log.info, WORKER_READY)
        await run_worker(settings, topology, stop, ready, arguments.accept_loss)

    asyncio.run(work())
