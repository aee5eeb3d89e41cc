"""Sort jobs into lanes by kind and size, so that a small job never waits for a large one.

A job's size is the number of ratings that would take as long to refresh. Lanes run side by side,
and each takes jobs up to ten times as large as the one before.
"""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_app.service.clock import NEVER, Clock, Size, Wakeup
from workers.arrays import Ints

Kind = Literal["claim", "refresh", "fit"]

# A job of this size takes about a third of a second.
_SMALL = 300_000
# A lane runs one job at a time. Once that has taken three times as long as it should, a second may
# start beside it, so a job that hangs holds up no other.
_PATIENCE_SECONDS = 1.0
_MOST_AT_ONCE = 2


class Lane(NamedTuple):
    """A lane takes the jobs of one kind, in one range of sizes. Rank 0 has the smallest."""

    kind: Kind
    rank: int

    @property
    def capacity(self) -> int:
        return int(_SMALL * 10**self.rank)

    @property
    def size(self) -> Size:
        return "large" if self.rank else "small"


def rank_of(sizes: Ints) -> Ints:
    ranks: Ints = np.ceil(np.log10(np.maximum(sizes / _SMALL, 1))).astype(np.int64)
    return ranks


class Lanes:
    """This knows which lanes of a worker are taken, and since when."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._starts: dict[Lane, list[float]] = defaultdict(list)

    def opens_at(self, lane: Lane) -> float:
        """Return when another job may start in it, if none ends before."""
        starts = self._starts[lane]
        if len(starts) >= _MOST_AT_ONCE:
            return NEVER
        return max(starts, default=-NEVER) + _PATIENCE_SECONDS * 10.0**lane.rank

    def enter(self, lane: Lane) -> float:
        self._starts[lane].append(self._clock())
        return self._starts[lane][-1]

    def leave(self, lane: Lane, entered_at: float) -> None:
        self._starts[lane].remove(entered_at)


class Runs:
    """This holds the tasks of one partition's running jobs, each with its place in a lane."""

    def __init__(self, lanes: Lanes, on_end: Wakeup) -> None:
        self.lanes = lanes
        self._on_end = on_end
        self._tasks: set[asyncio.Task[None]] = set()
        self.last_start = -NEVER

    def start(self, lane: Lane, run: Coroutine[Any, Any, None]) -> None:
        """`run` must deal with its own errors."""
        entered_at = self.last_start = self.lanes.enter(lane)

        def end(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            self.lanes.leave(lane, entered_at)
            self._on_end.set()

        task = asyncio.create_task(run)
        task.add_done_callback(end)
        self._tasks.add(task)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
