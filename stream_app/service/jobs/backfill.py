"""Tell a category that is being loaded with history from one that is live."""

import time

import numpy as np

from reputed.times import DAY
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints

# History is this many ratings in quick succession, each undated or more than a day old.
_BACKDATED_RATINGS = 500
_HALF_LIFE_SECONDS = 1.0


class Backfill:
    """A category is loading from then until the first refresh after the history stops."""

    def __init__(self) -> None:
        self._categories = Columns(backdated=(np.float64, 0), loading=(np.bool_, False))
        self._decayed_at = time.monotonic()

    def observe(self, categories: Ints, times: Ints) -> None:
        counts = np.bincount(categories[times < time.time_ns() // 1000 - DAY])
        backdated = self._backdated(len(counts))[: len(counts)]
        backdated[:] = np.minimum(backdated + counts, 2 * _BACKDATED_RATINGS)
        self._categories["loading"][: len(counts)] |= backdated >= _BACKDATED_RATINGS

    def is_loading(self, categories: int) -> Flags:
        self._categories.grow_to(categories)
        return self._categories["loading"]

    def has_stopped(self, categories: int) -> Flags:
        """Which are waiting for the refresh that ends their loading."""
        stopped: Flags = self.is_loading(categories) & (self._backdated(0) < _BACKDATED_RATINGS)
        return stopped

    def end(self, categories: list[int]) -> None:
        """Unless more history has come since."""
        self._categories["loading"][categories] = (
            self._backdated(0)[categories] >= _BACKDATED_RATINGS
        )

    def _backdated(self, categories: int) -> Ints:
        self._categories.grow_to(categories)
        backdated, now = self._categories["backdated"], time.monotonic()
        backdated *= 0.5 ** ((now - self._decayed_at) / _HALF_LIFE_SECONDS)
        self._decayed_at = now
        return backdated
