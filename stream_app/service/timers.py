"""When a periodic job is due for each category."""

import time

import numpy as np

from stream_app.engine.columns import Columns
from workers.arrays import Flags, Floats, Ints

# A category that has changed by this share has outgrown the job's results, and need not wait.
_OUTGROWN = 0.1
_OUTGROWN_SECONDS = 1.0


class Timer:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = Columns(at=(np.float64, -np.inf), changes=(np.int64, 0))

    def has_elapsed(self, categories: int) -> Flags:
        elapsed: Flags = self._age(categories) >= self._seconds
        return elapsed

    def has_changed(self, changes: Ints) -> Flags:
        self._last.grow_to(len(changes))
        changed: Flags = changes > self._last["changes"]
        return changed

    def is_due(self, changes: Ints, hurry: Flags | bool, behind: bool) -> Flags:
        """`changes` is each category's count so far. A worker that is behind never hurries."""
        age = self._age(len(changes))
        new = changes - self._last["changes"]
        early = (hurry | (new > _OUTGROWN * self._last["changes"])) & (age >= _OUTGROWN_SECONDS)
        due: Flags = ((new > 0) & (age >= self._seconds)) | (early & (not behind))
        return due

    def restart(self, categories: list[int], changes: Ints) -> None:
        self._last.grow_to(len(changes))
        self._last["at"][categories] = time.monotonic()
        self._last["changes"][categories] = changes[categories]

    def _age(self, categories: int) -> Floats:
        self._last.grow_to(categories)
        age: Floats = time.monotonic() - self._last["at"]
        return age
