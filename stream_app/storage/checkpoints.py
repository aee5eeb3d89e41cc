"""Load and save checkpoints. Each is a manifest that names immutable Parquet files.

Each checkpoint adds a segment with the rows that changed. It absorbs the newest segments while they
are not much larger than itself, so their number stays logarithmic and the disk they take stays
within a small multiple of the state. One that follows an erasure absorbs them all. Loading replays
the segments as events, which is safe because order and repeats change nothing.
"""

import asyncio
import logging
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable

import numpy as np
import polars as pl

from reputed.errors import ReputedError
from stream_app.codec.layouts import LAYOUTS
from stream_app.engine.state.ledger import Ledger
from stream_app.kafka.topics import NEW_NAMESPACE, Topology
from stream_app.settings import Settings
from stream_app.storage import parts
from stream_app.storage.manifest import FORMAT, SUFFIX, DamagedError, Manifest, Segment
from stream_app.storage.parts import OvertakenError
from stream_app.storage.store import open_store

log = logging.getLogger(__name__)

FOLDER = "partition-"


class Checkpoints:
    """This loads a partition's newest checkpoint, writes the next, and replaces a damaged one."""

    def __init__(self, settings: Settings, topology: Topology | None, partition: int) -> None:
        """Without a topology, it reads a checkpoint of any topics."""
        self._settings, self._topology = settings, topology
        self.store = open_store(settings, f"{FOLDER}{partition}")
        self.manifest = Manifest(
            sequence=0, topology=topology or Topology(0, {}), offsets=dict.fromkeys(LAYOUTS, 0)
        )
        self.damage: list[str] = []
        """Why newer checkpoints than the one loaded were passed over."""
        self.is_found = False
        """Whether one was loaded."""
        self.erasures = 0
        """How many of the ledger's erasures have reached every file."""
        self.wrote_at = 0.0
        """When it last finished a part."""
        self.is_abandoned = False
        """Set it when the ledger is half changed, and a `save` under way commits nothing."""
        self._erased = (False, 0)
        self._outdated = False
        # Those of its files when they were last known to be whole.
        self._versions: dict[str, object] = {}
        # The last manifest that we tried to write. It may be there though the store said no.
        self._attempt = self.manifest

    def load(self) -> Ledger:
        """The newest that is whole. With none, the partition starts again from offset 0."""
        while True:
            self._versions, self.damage = self.store.listing(), []
            manifests = [name for name in self._versions if name.endswith(SUFFIX)]
            ledger = next(filter(None, map(self._load, reversed(manifests))), None)
            # The last owner may have swept files away as we read.
            if not self.damage or _newest(self.store.listing()) == manifests[-1]:
                break
        if self.damage:
            log.warning("Passing over a damaged checkpoint: %s", "; ".join(self.damage))
            # Its files stay until a whole one has taken their place.
            last = int(manifests[-1].removesuffix(SUFFIX))
            spared = {"sequence": last, "spare": list(self._versions)}
            self.manifest = self.manifest.model_copy(update=spared)
        self._outdated = bool(self.damage) or self.manifest.format < FORMAT
        self._attempt, self.is_found = self.manifest, ledger is not None
        self._erased = bool(ledger and ledger.erasures.hashes), 0
        return ledger or Ledger(self._settings)

    def is_ours(self) -> bool:
        """Whether nobody else has written a checkpoint since we loaded."""
        return _newest(self.store.listing()) <= self._attempt.name

    async def save(
        self, ledger: Ledger, offsets: dict[str, int], confirm_sent: Callable[[], Awaitable[None]]
    ) -> None:
        """Rows may change meanwhile. A checkpoint that is ahead of its offsets does no harm.
        After any error but `OvertakenError` it may be called again."""
        # 1. Kafka has every forward and dead letter that these offsets cover.
        await confirm_sent()
        # 2. The files that the next checkpoint builds on are still whole.
        await asyncio.to_thread(self._inspect)
        erasures = len(ledger.erasures.hashes)
        # The first erasure of all also turns the ids of retracted transactions into hashes.
        erased = erasures > 0, ledger.erasures.users + ledger.erasures.superseded
        afresh = self._outdated or erased != self._erased
        if afresh or offsets != self.manifest.offsets:
            kept = [] if afresh else self._segments_to_keep(ledger)
            erasing = [ledger.category_names[code] for code in ledger.erasures.categories]
            # 3. The changed rows are in new files.
            segment = await self._write_segment(ledger, kept[-1].sequence if kept else 0)
            if self.is_abandoned:
                await asyncio.to_thread(self._discard, segment)
                return
            manifest = self._attempt = Manifest(
                sequence=segment.sequence,
                topology=self._topology or self.manifest.topology,
                offsets=offsets,
                segments=[*kept, segment] if segment.rows else kept,
                spare=[] if afresh else self.manifest.files,
                erasing=erasing,
            )
            # 4. The manifest takes its sequence number, if that is free.
            await asyncio.to_thread(self._commit, manifest, segment)
            self.manifest, self._erased, self._outdated = manifest, erased, False
        # 5. Every other file is swept away, also what a writer left when it was killed.
        await asyncio.to_thread(self._sweep)
        self.erasures = erasures

    def _inspect(self) -> None:
        listing, attempt = self.store.listing(), self._attempt
        if attempt is not self.manifest and parts.holds(self.store, attempt.name, attempt.encode()):
            self.manifest = attempt
        if _newest(listing) > self.manifest.name:
            raise OvertakenError
        if self._outdated or not self.manifest.sequence:
            return
        checksums = {part.name: part.crc32 for part in self.manifest.parts}
        checksums[self.manifest.name] = zlib.crc32(self.manifest.encode())
        try:
            for name, checksum in checksums.items():
                if name not in listing or listing[name] != self._versions.get(name):
                    parts.read_file(self.store, name, checksum)
                    self._versions[name] = listing.get(name)
        except DamagedError as error:
            log.error("%s. Writing the whole checkpoint again from memory", error)
            self._outdated = True

    def _commit(self, manifest: Manifest, segment: Segment) -> None:
        try:
            parts.create(self.store, manifest.name, manifest.encode())
        except OvertakenError:
            self._discard(segment)
            raise
        # An old number is free again once it has been swept, so it must also be the newest.
        if not self.is_ours():
            raise OvertakenError

    def _sweep(self) -> None:
        listing, needed = self.store.listing(), {*self.manifest.files, *self.manifest.spare}
        self._versions = {n: self._versions.get(n, v) for n, v in listing.items() if n in needed}
        for name in listing:
            number = name[:10]
            if number.isdigit() and int(number) <= self.manifest.sequence and name not in needed:
                self.store.delete(name)

    def _discard(self, segment: Segment) -> None:
        for part in segment.parts:
            self.store.delete(part.name)

    def _segments_to_keep(self, ledger: Ledger) -> list[Segment]:
        saved = self.manifest.sequence
        rows = sum(int(np.sum(table["saved_in"] > saved)) for table in ledger.tables.values())
        kept = list(self.manifest.segments)
        while kept and kept[-1].rows <= 2 * rows:
            rows += kept.pop().rows
        return kept

    async def _write_segment(self, ledger: Ledger, after: int) -> Segment:
        # All chosen at once, or an erasure could get in after the rows that it erases.
        chosen = {k: np.flatnonzero(t["saved_in"] > after) for k, t in ledger.tables.items()}
        sequence = self.manifest.sequence + 1
        segment = Segment(sequence=sequence, rows=sum(map(len, chosen.values())), parts=[])
        try:
            for layout, rows in chosen.items():
                async for events in parts.in_parts(ledger, layout, rows, sequence):
                    arguments = self.store, layout, events, sequence
                    segment.parts.append(await asyncio.to_thread(parts.write_part, *arguments))
                    self.wrote_at = time.monotonic()
        except Exception:
            await asyncio.to_thread(self._discard, segment)
            raise
        return segment

    def _load(self, name: str) -> Ledger | None:
        ledger = Ledger(self._settings)
        try:
            manifest = Manifest.decode(parts.read_file(self.store, name), f"{self.store}/{name}")
            self._check_topics(manifest.topology)
            for segment in manifest.segments:
                for part in segment.parts:
                    layout = LAYOUTS[part.table]
                    rows = ledger.apply(layout, parts.read_part(self.store, part, layout))
                    ledger.tables[layout].mark_saved(rows, segment.sequence)
        except DamagedError as error:
            self.damage.append(str(error))
            return None
        ledger.intern_categories(pl.Series(manifest.erasing, dtype=pl.String))
        self.manifest = manifest
        return ledger

    def _check_topics(self, theirs: Topology) -> None:
        if self._topology and not theirs.may_be(self._topology):
            raise ReputedError(
                f"The checkpoint in {self.store} belongs to other topics: they were made again, or "
                f"this is another Kafka. Check --kafka and --state. Otherwise: {NEW_NAMESPACE}"
            )
        if self._topology and theirs.partitions != self._topology.partitions:
            raise ReputedError(
                f"The checkpoint in {self.store} shares the categories among {theirs.partitions} "
                f"partitions, not {self._topology.partitions}, so they would have new homes. Set "
                f"`homes` to {theirs.partitions} in the identity file beside that folder."
            )


def _newest(names: Iterable[str]) -> str:
    return max((name for name in names if name.endswith(SUFFIX)), default="")
