"""When a periodic job is due for each category."""

import time
from collections.abc import Collection

import numpy as np

from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Floats, Ints

# A category that has changed by this share has outgrown the job's results, and need not wait.
_OUTGROWN = 0.1
_OUTGROWN_SECONDS = 1.0


class Timer:
    """Knows, for each category, what the job last ran on and what of that is published."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = Columns(
            at=(np.float64, -np.inf),
            changes=(np.int64, 0),
            shown=(np.int64, 0),
            failed=(np.bool_, False),
        )
        self._made = time.monotonic()

    def has_elapsed(self, categories: int) -> Flags:
        elapsed: Flags = self._age(categories) >= self._seconds
        return elapsed

    def has_changed(self, changes: Ints) -> Flags:
        self._last.grow_to(len(changes))
        changed: Flags = (changes > self._last["changes"]) | self._last["failed"]
        return changed

    def is_due(self, changes: Ints, hurry: Flags | bool, behind: bool) -> Flags:
        """`changes` is each category's count so far. A worker that is behind never hurries."""
        age = self._age(len(changes))
        new = changes - self._last["changes"]
        early = (hurry | (new > _OUTGROWN * self._last["changes"])) & (age >= _OUTGROWN_SECONDS)
        if behind:
            age = np.minimum(age, time.monotonic() - self._made)
        due: Flags = (self.has_changed(changes) & (age >= self._seconds)) | (early & (not behind))
        return due

    def restart(self, categories: list[int], changes: Ints) -> None:
        self._last.grow_to(len(changes))
        self._last["at"][categories] = time.monotonic()
        self._last["changes"][categories] = changes[categories]
        self._last["failed"][categories] = False

    def finish(self, categories: list[int]) -> None:
        """The results of their last run are out, unless it failed."""
        done = np.array(categories, np.int64)[~self._last["failed"][categories]]
        self._last["shown"][done] = self._last["changes"][done]

    def fail(self, categories: Collection[int]) -> None:
        """They are due again after the interval, though nothing more may change."""
        self._last.grow_to(max(categories, default=-1) + 1)
        self._last["failed"][list(categories)] = True

    def has_shown(self, category: int, changes: int) -> bool:
        self._last.grow_to(category + 1)
        return bool(self._last["shown"][category] >= changes)

    def staleness(self, changes: Ints) -> float:
        """The longest time since the last run, among the categories that have changed."""
        oldest = self._age(len(changes))[self.has_changed(changes)].max(initial=0)
        return float(min(oldest, time.monotonic() - self._made))

    def _age(self, categories: int) -> Floats:
        self._last.grow_to(categories)
        age: Floats = time.monotonic() - self._last["at"]
        return age
