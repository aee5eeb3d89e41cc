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
from stream_app.kafka.topics import Topology
from stream_app.service.counters import Counters
from stream_app.service.dead_letters import DeadLetters
from stream_app.settings import Settings


class Router:
    """Decodes fetches, and sends on whatever is not to be applied where it arrived."""

    def __init__(
        self, settings: Settings, topology: Topology, forwards: Outbox, outputs: Outbox
    ) -> None:
        self.settings, self.topology, self.meter = settings, topology, Counters()
        self.forwards, self.outputs = forwards, outputs
        self.dead_letters = DeadLetters(outputs, topology, self.meter)
        self.culprits: dict[tuple[str, int], dict[int, str]] = {}
        """By topic, partition and offset: why a record is refused unread."""

    async def take(self, layout: Layout, fetch: Fetch, position: int) -> pl.DataFrame:
        """Send on what does not belong here, from offset `position` on, and return the rest."""
        records, here = fetch.records, [pl.DataFrame(schema=layout.schema)]
        if not len(records.offsets) or records.offsets[-1] < position:
            return here[0]
        admitted = self._decode(layout, fetch)
        if first := int(records.offsets.searchsorted(position)):
            admitted = admitted.since(first)
        await self.dead_letters.refuse(layout, fetch, admitted.refusals)
        refuse = partial(self.dead_letters.refuse_copy, layout, fetch)

        events = admitted.events
        if layout is CATALOG:
            events = with_hashes(events)
            everywhere = events["category"] == EVERY_CATEGORY
            fresh = events.filter(
                everywhere & ~pl.Series(records.is_copy[admitted.positions.to_numpy()])
            )
            for partition in range(self.topology.partitions if len(fresh) else 0):
                if partition != fetch.partition:
                    await self.forwards.send_events(layout, partition, fresh, COPY_HEADER, refuse)
            here.append(events.filter(everywhere))
            events = events.filter(~everywhere)
        for home, part in by_home(events, self.topology.partitions).items():
            if home == fetch.partition:
                here.append(part)
            else:
                await self.forwards.send_events(layout, home, part, too_large=refuse)
                self.meter.forwarded[layout.name] += len(part)
        return here[-1] if len(here) <= 2 else pl.concat(here)

    async def confirm(self) -> None:
        await self.forwards.confirm()
        await self.outputs.confirm()

    def _decode(self, layout: Layout, fetch: Fetch) -> Admitted:
        records, reasons = fetch.records, self.culprits.get((fetch.topic, fetch.partition), {})
        stamps = Stamps(records.created, records.appended, records.offsets)
        if not (reasons and (is_culprit := np.isin(records.offsets, list(reasons))).any()):
            return decode(layout, records.messages, stamps, self.settings, fetch.columns)
        lengths = np.where(is_culprit, NULL, records.messages.lengths)
        admitted = decode(layout, replace(records.messages, lengths=lengths), stamps, self.settings)
        refusals = [
            refusal._replace(reason=reasons.get(records.offsets[refusal.position], refusal.reason))
            for refusal in admitted.refusals
        ]
        return replace(admitted, refusals=refusals)
