"""Run a worker's event loop so that the process can exit whatever tasks are left in it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_LEFTOVER_SECONDS = 3


def run_to_end(work: Coroutine[Any, Any, None]) -> None:
    """`asyncio.run` would wait for ever if a library's task ignored its cancellation."""
    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(work)
    finally:
        loop.run_until_complete(_cancel_leftovers())
        loop.close()


async def _cancel_leftovers() -> None:
    leftovers = asyncio.all_tasks() - {asyncio.current_task()}
    for task in leftovers:
        task.cancel()
    ended = asyncio.gather(*leftovers, return_exceptions=True)
    await asyncio.wait([ended], timeout=_LEFTOVER_SECONDS)
