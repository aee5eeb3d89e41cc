"""This module sends many events straight to their categories' home partitions."""

from collections.abc import Callable

import polars as pl

from stream_app.codec.layouts import Layout
from stream_app.kafka.outbox import Outbox, by_home
from stream_app.kafka.topics import read_topology
from stream_app.progress import progress
from stream_app.settings import Settings

_BATCH_ROWS = 100_000


async def send_events(settings: Settings, layout: Layout, events: pl.DataFrame) -> None:
    topology = read_topology(settings)
    async with Outbox(settings, compress=True) as outbox:
        with progress("Sending", len(events)) as advance:
            await send_home(outbox, topology.partitions, layout, events, advance)


async def send_home(
    outbox: Outbox,
    partitions: int,
    layout: Layout,
    events: pl.DataFrame,
    advance: Callable[[int], object] = int,
) -> None:
    """Return once Kafka has them all."""
    for batch in events.iter_slices(_BATCH_ROWS):
        for home, part in by_home(batch, partitions).items():
            await outbox.send_events(layout, home, part)
        advance(len(batch))
    await outbox.confirm()
