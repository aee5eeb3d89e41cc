"""This module connects the API to Kafka when first needed, and again after any failure."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

import polars as pl

from reputed.errors import ReputedError, UnavailableError
from stream_app.codec.layouts import Layout
from stream_app.kafka.bulk import send_home
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import workers_scales
from stream_app.scales import Scales
from stream_app.settings import Settings

_PATIENCE_SECONDS = 3
_SCALES_PATIENCE_SECONDS = 1
# Shorter than it takes to restart the workers with another scale.
_SCALES_SECONDS = 2
# A worker may be starting at this moment.
_UNKNOWN_SECONDS = 0.2


class Sender:
    """The sender passes the API's events to Kafka, and caches the scales that the workers use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connecting = asyncio.Lock()
        self._outbox: Outbox | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self._scales = Scales()
        self._scales_until = 0.0
        self._asking: asyncio.Task[None] | None = None

    async def scales(self) -> Scales:
        """Return the workers' scales or, if Kafka is slow to answer, the last known ones."""
        if time.monotonic() > self._scales_until:
            await asyncio.wait([self._ask_for_scales()], timeout=_SCALES_PATIENCE_SECONDS)
        return self._scales

    def _ask_for_scales(self) -> asyncio.Task[None]:
        async def ask() -> None:
            with contextlib.suppress(UnavailableError):
                if found := await asyncio.to_thread(workers_scales, self._settings):
                    self._scales = found
                    self._scales_until = time.monotonic() + _SCALES_SECONDS
                    return
            self._scales_until = time.monotonic() + _UNKNOWN_SECONDS

        if not self._asking or self._asking.done():
            self._asking = asyncio.create_task(ask())
        return self._asking

    async def send(self, layout: Layout, events: pl.DataFrame) -> None:
        """Return once Kafka has them all."""
        async with self._connected() as outbox:
            await send_home(outbox, await outbox.partitions(layout.name), layout, events)

    async def check(self) -> None:
        async with self._connected() as outbox:
            if not await outbox.is_answering():
                raise TimeoutError

    async def close(self) -> None:
        self._drop(self._outbox)
        await asyncio.gather(*self._closing)

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[Outbox]:
        outbox = None
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                async with self._connecting:
                    if not self._outbox:
                        fresh = Outbox(self._settings, compress=True, patience=_PATIENCE_SECONDS)
                        self._outbox = await fresh.__aenter__()
                    outbox = self._outbox
                yield outbox
        except (TimeoutError, UnavailableError) as error:
            self._drop(outbox)
            silent = f"Kafka at {self._settings.kafka} is not answering."
            raise UnavailableError(str(error) or silent) from None
        except ReputedError:
            # An outbox that has had a failure raises it from then on.
            self._drop(outbox)
            raise

    def _drop(self, outbox: Outbox | None) -> None:
        if outbox and outbox is self._outbox:
            self._outbox = None
            task = asyncio.create_task(outbox.__aexit__())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
