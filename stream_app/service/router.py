"""Sort a fetch into events that are at home, events to forward, and dead letters."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from stream_app.codec.admission import Admitted
from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, EVERY_CATEGORY, Layout
from stream_app.codec.messages import NULL
from stream_app.codec.stamps import Stamps
from stream_app.engine.state.erasures import with_hashes
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.outbox import Outbox, by_home
from stream_app.kafka.record_batches import COPY_HEADER
from stream_app.service.context import Context
from stream_app.service.dead_letters import DeadLetters


class Router:
    """This decodes fetches, and sends on whatever is not to be applied where it arrived."""

    def __init__(self, context: Context, forwards: Outbox) -> None:
        self._context = context
        self._forwards = forwards
        self.dead_letters = DeadLetters(
            context.outputs, context.topology, context.counters, context.clock
        )
        self.culprits: dict[tuple[str, int], dict[int, str]] = {}
        """By topic, partition and offset: why a record is refused unread."""

    async def take(self, layout: Layout, fetch: Fetch, position: int) -> pl.DataFrame:
        """Send on what does not belong here, from offset `position` on, and return the rest."""
        records = fetch.records
        nothing = pl.DataFrame(schema=layout.schema)
        if not len(records.offsets) or records.offsets[-1] < position:
            return nothing
        admitted = self._decode(layout, fetch)
        if first := int(records.offsets.searchsorted(position)):
            admitted = admitted.since(first)
        await self.dead_letters.refuse(layout, fetch, admitted.refusals)
        refuse = partial(self.dead_letters.refuse_copy, layout, fetch)

        homes = self._context.topology.partitions
        events = admitted.events
        here = []
        if layout is CATALOG:
            events = with_hashes(events)
            everywhere = events["category"] == EVERY_CATEGORY
            is_copy = pl.Series(records.is_copy[admitted.positions.to_numpy()])
            originals = events.filter(everywhere & ~is_copy)
            for home in range(homes):
                if len(originals) and home != fetch.partition:
                    await self._forwards.send_events(layout, home, originals, COPY_HEADER, refuse)
            here.append(events.filter(everywhere))
            events = events.filter(~everywhere)
        for home, part in by_home(events, homes).items():
            if home == fetch.partition:
                here.append(part)
            else:
                await self._forwards.send_events(layout, home, part, too_large=refuse)
                self._context.counters.forwarded[layout.name] += len(part)
        return pl.concat(here) if here else nothing

    async def confirm(self) -> None:
        await self._forwards.confirm()
        await self._context.outputs.confirm()

    def _decode(self, layout: Layout, fetch: Fetch) -> Admitted:
        records = fetch.records
        reasons = self.culprits.get((fetch.topic, fetch.partition), {})
        stamps = Stamps(records.created, records.appended, records.offsets)
        if not (reasons and (is_culprit := np.isin(records.offsets, list(reasons))).any()):
            return decode(layout, records.messages, stamps, self._context.settings, fetch.columns)
        lengths = np.where(is_culprit, NULL, records.messages.lengths)
        admitted = decode(
            layout, replace(records.messages, lengths=lengths), stamps, self._context.settings
        )
        refusals = [
            refusal._replace(reason=reasons.get(records.offsets[refusal.position], refusal.reason))
            for refusal in admitted.refusals
        ]
        return replace(admitted, refusals=refusals)
