"""Know how far a partition must have read before it fills a Redis that says nothing of its offsets.

Redis may have been emptied after it showed newer results than ours, so we first read all that any
worker could have seen. A first run publishes as it goes, but only once it knows who is erased.
"""

import asyncio
import contextlib
from collections.abc import Callable

from reputed.errors import UnavailableError
from reputed.names import INPUTS
from stream_app.kafka.faust_driver import SESSION_SECONDS
from stream_app.kafka.topics import Extents
from stream_app.service.clock import Clock


class Horizon:
    """This holds the ends that one partition's topics had when we last might have missed some."""

    def __init__(
        self, number: int, ask_kafka: Callable[[list[int]], Extents], clock: Clock
    ) -> None:
        self._number = number
        self._ask_kafka = ask_kafka
        self._clock = clock
        self._ends: dict[str, int] | None = None
        self._awake_at = clock()

    def set_from(self, extents: Extents) -> None:
        ours = {kind: extents[kind, self._number] for kind in INPUTS}
        kinds = INPUTS if any(extent.was_read for extent in ours.values()) else ["catalog"]
        self._ends = {kind: ours[kind].end for kind in kinds}
        self._awake_at = self._clock()

    def tick(self) -> None:
        """After a long gap between calls we may have been frozen, and another worker gone on."""
        if self._clock() - self._awake_at > SESSION_SECONDS / 2:
            self._ends = None
        self._awake_at = self._clock()

    async def is_reached(self, offsets: dict[str, int]) -> bool:
        self.tick()
        if self._ends is None:
            with contextlib.suppress(UnavailableError):
                self.set_from(await asyncio.to_thread(self._ask_kafka, [self._number]))
        return self._ends is not None and not self.is_ahead_of(offsets)

    def is_ahead_of(self, offsets: dict[str, int]) -> bool:
        """This goes by the ends that are known, and asks nobody."""
        return any(offsets[kind] < end for kind, end in (self._ends or {}).items())
