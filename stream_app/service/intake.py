"""Sort a fetch into events that are at home, events to forward, and dead letters."""

import base64
from dataclasses import dataclass, field

import polars as pl

from reputed.results import DeadLetter
from stream_app.codec.admission import Refusal
from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, EVERY_CATEGORY, Layout
from stream_app.engine.erasures import with_hashes
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.outbox import Outbox, by_home
from stream_app.kafka.records import COPY_HEADER
from stream_app.kafka.topics import Topology
from stream_app.service.meter import Meter
from stream_app.settings import Settings

# In base64 this still fits Kafka's default message size.
_KEPT_BYTES = 512 * 1024
_PREVIEW_BYTES = 1000


@dataclass(frozen=True)
class Intake:
    settings: Settings
    topology: Topology
    forwards: Outbox
    outputs: Outbox
    meter: Meter = field(default_factory=Meter)

    async def take(self, layout: Layout, fetch: Fetch, position: int) -> pl.DataFrame:
        """Send on what does not belong here, from offset `position` on, and return the rest."""
        records, here = fetch.records, [pl.DataFrame(schema=layout.schema)]
        if not len(records.offsets) or records.offsets[-1] < position:
            return here[0]
        admitted = decode(
            layout, records.messages, records.timestamps, self.settings, fetch.columns
        )
        if first := int(records.offsets.searchsorted(position)):
            admitted = admitted.since(first)
        letters = [self._letter(layout, fetch, refusal) for refusal in admitted.refusals]
        await self.outputs.send("dead-letters", 0, letters)
        self.meter.dead_letters[layout.name] += len(letters)

        events = admitted.events
        if layout is CATALOG:
            events = with_hashes(events)
            everywhere = events["category"] == EVERY_CATEGORY
            fresh = events.filter(
                everywhere & ~pl.Series(records.is_copy[admitted.positions.to_numpy()])
            )
            for partition in range(self.topology.partitions if len(fresh) else 0):
                if partition != fetch.partition:
                    await self.forwards.send_events(layout, partition, fresh, COPY_HEADER)
            here.append(events.filter(everywhere))
            events = events.filter(~everywhere)
        for home, part in by_home(events, self.topology.partitions).items():
            if home == fetch.partition:
                here.append(part)
            else:
                await self.forwards.send_events(layout, home, part)
                self.meter.forwarded[layout.name] += len(part)
        return here[-1] if len(here) <= 2 else pl.concat(here)

    async def confirm(self) -> None:
        await self.forwards.confirm()
        await self.outputs.confirm()

    def _letter(self, layout: Layout, fetch: Fetch, refusal: Refusal) -> bytes:
        records, at = fetch.records, refusal.position
        offset, value = int(records.offsets[at]), records.messages.value(at, _KEPT_BYTES)
        letter = DeadLetter(
            id=f"{self.topology.topic_ids[layout.name]}:{fetch.partition}:{offset}",
            reason=refusal.reason,
            topic=fetch.topic,
            partition=fetch.partition,
            offset=offset,
            timestamp=int(records.timestamps[at]),
            size=max(int(records.messages.lengths[at]), 0),
            value_base64=None if value is None else base64.b64encode(value).decode(),
            preview=None if value is None else value[:_PREVIEW_BYTES].decode(errors="replace"),
        )
        return letter.model_dump_json().encode()
