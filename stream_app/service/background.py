"""Threads for the heavy jobs, which give way to ingest and rescoring when cores are short."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# On Linux this is a property of the thread. At 10 it still gets a tenth of a contested core.
_THREADS = ThreadPoolExecutor(4, initializer=os.nice, initargs=(10,))


async def in_background(job: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, job, *arguments)
