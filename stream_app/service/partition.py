"""Apply one partition's events to its ledger, and checkpoint it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

import polars as pl

from stream_app.codec.layouts import CATALOG, Layout
from stream_app.service.backfill import Backfill
from stream_app.service.context import Context
from stream_app.service.lag import Lag
from stream_app.service.stored_scales import refuse_scores_off_the_scale
from stream_app.storage.checkpoints import Checkpoints
from stream_app.storage.review_examples import SharedReviewExamples
from stream_app.storage.store import open_store


class Partition:
    """A partition is the state of one partition number of the three input topics."""

    def __init__(self, number: int, context: Context) -> None:
        """This loads the checkpoint, so it belongs on a thread."""
        settings = context.settings
        self._context = context
        self.number = number
        self.checkpoints = Checkpoints(settings, context.topology, number)
        self.ledger = self.checkpoints.load()
        if not settings.has_scale:
            refuse_scores_off_the_scale(self.ledger, settings)
        self.offsets = dict(self.checkpoints.manifest.offsets)
        """The next offset to apply, by kind of input."""
        self.lag = Lag(self.offsets, context.clock)
        self.backfill = Backfill(self.ledger, context.clock)
        self.review_examples = SharedReviewExamples(open_store(settings, "reviews"))
        self.saved_at = context.clock()
        """When it last had a whole checkpoint."""
        self._unpublished: Counter[int] = Counter()

    def apply(self, layout: Layout, events: pl.DataFrame, end: int, stamp: int) -> None:
        """Apply the events before the offset `end`. Kafka got them at about `stamp`, in ms."""
        if len(events):
            table = self.ledger.tables[layout]
            outdated = table.outdated
            rows = self.ledger.apply(layout, events)
            if layout is not CATALOG:
                rows = rows[table["retracted"][rows] == 0]
                categories = self.ledger.services.category[table["service_id"][rows]]
                self.backfill.observe(categories, table["time"][rows])
            self._context.counters.applied[layout.name] += len(events)
            self._context.counters.outdated[layout.name] += table.outdated - outdated
            self._unpublished[stamp] += len(events)
        self.offsets[layout.name] = end

    def take_stamps(self) -> Counter[int]:
        """Return how many events of each `stamp` have been applied since the last call."""
        stamps, self._unpublished = self._unpublished, Counter()
        return stamps

    async def checkpoint(self, confirm_sent: Callable[[], Awaitable[None]]) -> None:
        started = self._context.clock()
        await self.checkpoints.save(self.ledger, dict(self.offsets), confirm_sent)
        await asyncio.to_thread(self.review_examples.sync, self.ledger.category_names[1:])
        self.saved_at = started
