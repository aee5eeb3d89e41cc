"""How far a partition must have read before it fills a Redis that says nothing of its offsets.

Redis may have been emptied after it showed newer results than ours, so we first read all that any
worker could have seen. A first run publishes as it goes, but only once it knows who is erased.
"""

import asyncio
import contextlib
import time

from reputed.errors import UnavailableError
from reputed.names import INPUTS
from stream_app.kafka.faust_driver import SESSION_SECONDS
from stream_app.kafka.topics import Extent, extents
from stream_app.settings import Settings


class Horizon:
    def __init__(self, settings: Settings, partition: int) -> None:
        self._settings, self._partition = settings, partition
        self._offsets: dict[str, int] | None = None
        self._awake_at = time.monotonic()

    def set_from(self, found: dict[tuple[str, int], Extent]) -> None:
        ours = {kind: found[kind, self._partition] for kind in INPUTS}
        kinds = INPUTS if any(extent.was_read for extent in ours.values()) else ["catalog"]
        self._offsets, self._awake_at = {kind: ours[kind].end for kind in kinds}, time.monotonic()

    def tick(self) -> None:
        """After a long gap between calls we may have been frozen, and another worker gone on."""
        if time.monotonic() - self._awake_at > SESSION_SECONDS / 2:
            self._offsets = None
        self._awake_at = time.monotonic()

    async def is_reached(self, offsets: dict[str, int]) -> bool:
        self.tick()
        if self._offsets is None:
            with contextlib.suppress(UnavailableError):
                self.set_from(await asyncio.to_thread(extents, self._settings, [self._partition]))
        return self._offsets is not None and all(offsets[k] >= v for k, v in self._offsets.items())
