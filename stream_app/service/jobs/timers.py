"""Know when a periodic job is due for each category."""

from collections.abc import Collection

import numpy as np

from stream_app.engine.state.dirty import Dirty
from stream_app.engine.tables.columns import Columns
from stream_app.service.clock import NEVER, Clock
from workers.arrays import Flags, Floats

# A category that has changed by this share has outgrown the job's results, and need not wait.
_OUTGROWN = 0.1
# Even so, runs are this far apart. The gap doubles with each failure in a row.
_LEAST_GAP_SECONDS = 1.0


class Timer:
    """This knows, for each category, what a job last ran on and what of that is published."""

    def __init__(self, seconds: float, dirty: Dirty, clock: Clock) -> None:
        self._seconds = seconds
        self._dirty = dirty
        self._clock = clock
        self._made_at = clock()
        self._runs = Columns(
            started_at=(np.float64, -NEVER),
            changes=(np.int64, 0),
            shown=(np.int64, 0),
            failed=(np.bool_, False),
            gap=(np.float64, 0),
        )

    @property
    def has_failed(self) -> Flags:
        return self._last["failed"]

    @property
    def has_changed(self) -> Flags:
        """Which categories have changes that no successful run has taken in."""
        changed: Flags = (self._dirty.changes > self._last["changes"]) | self.has_failed
        return changed

    @property
    def retry_at(self) -> Floats:
        """When each category's failed run may be repeated."""
        at = self._last["started_at"] + np.minimum(self._last["gap"], self._seconds)
        return np.where(self.has_failed, at, -NEVER)

    def due_at(self, hurry_at: Floats, calm_at: float) -> Floats:
        """Return when each category is due, unless more happens.

        A changed category is due after the interval. It is due earlier from its `hurry_at`, or once
        it has outgrown its results, but not before `calm_at`.
        """
        last = self._last
        first_run_at = max(self._made_at, min(calm_at, self._made_at + self._seconds))
        regular = np.maximum(last["started_at"] + self._seconds, first_run_at)
        regular = np.where(self.has_failed, self.retry_at, regular)
        regular[~self.has_changed] = NEVER

        is_outgrown = self._dirty.changes > (1 + _OUTGROWN) * last["changes"]
        earliest = last["started_at"] + np.maximum(last["gap"], _LEAST_GAP_SECONDS)
        early = np.maximum(np.where(is_outgrown, calm_at, hurry_at), np.maximum(earliest, calm_at))
        due_at: Floats = np.minimum(regular, early)
        return due_at

    def start(self, categories: list[int]) -> None:
        last = self._last
        last["started_at"][categories] = self._clock()
        last["changes"][categories] = self._dirty.changes[categories]
        last["failed"][categories] = False

    def finish(self, categories: Collection[int]) -> list[int]:
        """The results of their last run are out. Return those for which it has not failed."""
        last = self._last
        done = [category for category in categories if not last["failed"][category]]
        last["shown"][done] = last["changes"][done]
        last["gap"][done] = 0
        return done

    def fail(self, categories: Collection[int]) -> None:
        """They become due again, even if nothing more changes."""
        last = self._last
        newly = [category for category in categories if not last["failed"][category]]
        gap = np.maximum(2 * last["gap"][newly], _LEAST_GAP_SECONDS)
        last["gap"][newly] = np.minimum(gap, max(self._seconds, _LEAST_GAP_SECONDS))
        last["failed"][newly] = True

    def has_shown(self, category: int, changes: int) -> bool:
        """Say whether the published results take in so many of the category's changes."""
        return bool(self._last["shown"][category] >= changes)

    def age(self, among: Flags | bool) -> float:
        """Return the longest time since the last run, among the categories that have changed."""
        oldest = self._last["started_at"][self.has_changed & among].min(initial=self._clock())
        return float(self._clock() - max(oldest, self._made_at))

    @property
    def _last(self) -> Columns:
        self._runs.grow_to(len(self._dirty.changes))
        return self._runs
