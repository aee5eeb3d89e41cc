"""Tell the time, and let a loop sleep until something happens or a deadline comes."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Clock = Callable[[], float]
"""It returns seconds, like `time.monotonic`. Tests pass one that they set themselves."""
NEVER = math.inf
Size = Literal["small", "large"]
"""The grades of small and of large categories each have a loop of their own."""
SIZES: tuple[Size, ...] = "small", "large"


class Wakeup(asyncio.Event):
    """Setting this tells one of the worker's loops that it may have work."""

    async def wait_until(self, deadline: float) -> None:
        """Return once it is set, or at the deadline by `time.monotonic`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if deadline == NEVER else deadline - time.monotonic()):
                await self.wait()


@dataclass(frozen=True)
class GradeWakeups:
    """This holds the events that drive one of the loops that publish grades."""

    events: Wakeup = field(default_factory=Wakeup)
    """Events have been applied, or results have come."""
    results: Wakeup = field(default_factory=Wakeup)
    """A refresh has results, which must not wait for more events to gather."""

    def announce_results(self) -> None:
        self.results.set()
        self.events.set()


@dataclass(frozen=True)
class Wakeups:
    """This holds the events that drive the worker's loops."""

    grades: dict[Size, GradeWakeups] = field(
        default_factory=lambda: {size: GradeWakeups() for size in SIZES}
    )
    jobs: Wakeup = field(default_factory=Wakeup)
    """A job may have become due, or its lane free."""
    lists: Wakeup = field(default_factory=Wakeup)
    """Users' lists, or the receipt of an erasure, may be due."""

    def announce_events(self) -> None:
        for wakeups in self.grades.values():
            wakeups.events.set()
