"""Tell a category that is being loaded with history from one that is live."""

import time

import numpy as np

from reputed.times import DAY
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.service.clock import NEVER, Clock
from workers.arrays import Flags, Floats, Ints

# History is this many events in quick succession, each undated or more than a day old.
_BACKDATED_EVENTS = 500
# Their count halves every second.
_HALF_LIFE_SECONDS = 1.0


class Backfill:
    """A category is loading from when history pours in until the first refresh after it stops."""

    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self._clock = clock
        # `quiet_at` is when the count falls to `_BACKDATED_EVENTS`, which says what it is now.
        self._categories = Columns(quiet_at=(np.float64, -NEVER), loading=(np.bool_, False))

    @property
    def is_loading(self) -> Flags:
        return self._column("loading")

    @property
    def stops_at(self) -> Floats:
        """When each category's load of history counts as over, unless more comes."""
        return np.where(self.is_loading, self._column("quiet_at"), NEVER)

    def observe(self, categories: Ints, times: Ints) -> None:
        """Take in the category and the time of each event that was just applied."""
        counts = np.bincount(categories[times < time.time_ns() // 1000 - DAY])
        codes = np.flatnonzero(counts)
        now = self._clock()
        quiet_at = self._column("quiet_at")
        before = 2 ** ((quiet_at[codes] - now) / _HALF_LIFE_SECONDS)
        share = np.minimum(before + counts[codes] / _BACKDATED_EVENTS, 2)
        quiet_at[codes] = now + _HALF_LIFE_SECONDS * np.log2(share)
        self.is_loading[codes] |= share >= 1

    def end(self, categories: list[int]) -> None:
        """They are live from now on, unless more history has come."""
        self.is_loading[categories] = self._column("quiet_at")[categories] > self._clock()

    def _column(self, name: str) -> Floats:
        self._categories.grow_to(len(self._ledger.category_names))
        return self._categories[name]
