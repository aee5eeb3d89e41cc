"""Threads for the heavy jobs, which give way to ingest and rescoring when cores are short."""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Only on Linux is this a property of the thread. At 10 it still gets a tenth of a contested core.
_NICENESS = 10 if sys.platform == "linux" else 0
_THREADS = ThreadPoolExecutor(4, initializer=os.nice, initargs=(_NICENESS,))


async def in_background(job: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, job, *arguments)
