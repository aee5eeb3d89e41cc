"""A partition's checkpoints: a manifest with the offsets, naming immutable Parquet files.

Each checkpoint adds a segment with the rows that changed. It absorbs the newest segments while they
are not much larger than itself, so their number stays logarithmic and the disk they take stays
within a small multiple of the state. One that follows an erasure absorbs them all. Loading replays
the segments as events, which is safe because order and repeats change nothing.
"""

import asyncio
import contextlib
import io
import logging
import uuid
import zlib
from collections.abc import Awaitable, Callable

import numpy as np
import polars as pl

from reputed.errors import ReputedError
from stream_app.codec.layouts import LAYOUTS
from stream_app.engine.latest import ERASED, LatestTable
from stream_app.engine.ledger import Ledger
from stream_app.kafka.topics import NEW_NAMESPACE, Topology
from stream_app.settings import Settings
from stream_app.storage.manifest import FORMAT, SUFFIX, DamagedError, Manifest, Part, Segment
from stream_app.storage.store import open_store
from workers.arrays import Ints

log = logging.getLogger(__name__)

FOLDER = "partition-"
_ROWS_PER_FILE = 1_000_000
# Copying this many rows holds the event loop for about ten milliseconds.
_ROWS_PER_STEP = 50_000


class OvertakenError(Exception):
    """Another worker has written this checkpoint or a later one."""


class Checkpoints:
    def __init__(self, settings: Settings, topology: Topology | None, partition: int) -> None:
        """Without a topology, it reads a checkpoint of any topics."""
        self._settings, self._topology = settings, topology
        self.store = open_store(settings, f"{FOLDER}{partition}")
        self.manifest = Manifest(
            sequence=0, topology=topology or Topology(0, {}), offsets=dict.fromkeys(LAYOUTS, 0)
        )
        self.damage: list[str] = []
        """Why newer checkpoints than the one loaded were passed over."""
        self.erasures = 0
        """How many of the ledger's erasures have reached every file."""
        self._erased = 0
        self._outdated = False

    def load(self) -> Ledger:
        """The newest that is whole. With none, the partition starts again from offset 0."""
        while True:
            names, self.damage = self.store.names(), []
            manifests = [name for name in names if name.endswith(SUFFIX)]
            ledger = next(filter(None, map(self._load, reversed(manifests))), None)
            # The last owner may have swept files away as we read.
            if not self.damage or self._newest() == manifests[-1]:
                break
        if self.damage:
            log.warning("Passing over a damaged checkpoint: %s", "; ".join(self.damage))
            # Its files stay until a whole one has taken their place.
            spared = {"sequence": int(manifests[-1].removesuffix(SUFFIX)), "spare": names}
            self.manifest = self.manifest.model_copy(update=spared)
        self._outdated = bool(self.damage) or self.manifest.format < FORMAT
        return ledger or Ledger(self._settings)

    async def save(
        self, ledger: Ledger, offsets: dict[str, int], confirm_sent: Callable[[], Awaitable[None]]
    ) -> None:
        """Rows may change meanwhile. A checkpoint that is ahead of its offsets does no harm.
        After an `OSError` it may be called again."""
        # 1. Kafka has every forward and dead letter that these offsets cover.
        await confirm_sent()
        erasures = len(ledger.erasures.hashes)
        erased = ledger.erasures.users + ledger.erasures.superseded
        afresh = self._outdated or erased > self._erased
        if afresh or offsets != self.manifest.offsets:
            kept = [] if afresh else self._segments_to_keep(ledger)
            erasing = [ledger.category_names[code] for code in ledger.erasures.categories]
            # 2. The changed rows are in new files.
            segment = await self._write_segment(ledger, kept[-1].sequence if kept else 0)
            manifest = Manifest(
                sequence=segment.sequence,
                topology=self.manifest.topology,
                offsets=offsets,
                segments=[*kept, segment] if segment.rows else kept,
                spare=[] if afresh else self.manifest.files,
                erasing=erasing,
            )
            # 3. The manifest takes its sequence number, if that is free.
            await asyncio.to_thread(self._commit, manifest, segment)
            self.manifest, self._erased, self._outdated = manifest, erased, False
        # 4. Every other file is swept away, also what a writer left when it was killed.
        await asyncio.to_thread(self._sweep)
        self.erasures = erasures

    def _commit(self, manifest: Manifest, segment: Segment) -> None:
        content = manifest.encode()
        created = self.store.create(manifest.name, content)
        with contextlib.suppress(FileNotFoundError):
            # A write that was repeated, because its answer was lost, finds itself in the way.
            created = created or self.store.read(manifest.name) == content
        if not created:
            self._discard(segment)
        # An old number is free again once it has been swept, so it must also be the newest.
        if not created or self._newest() != manifest.name:
            raise OvertakenError

    def _sweep(self) -> None:
        needed = {*self.manifest.files, *self.manifest.spare}
        for name in self.store.names():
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
        chosen = {t: np.flatnonzero(t["saved_in"] > after) for t in ledger.tables.values()}
        segment = Segment(
            sequence=self.manifest.sequence + 1, rows=sum(map(len, chosen.values())), parts=[]
        )
        try:
            for table, rows in chosen.items():
                for start in range(0, len(rows), _ROWS_PER_FILE):
                    some = rows[start : start + _ROWS_PER_FILE]
                    segment.parts.append(await self._write_part(table, some, segment.sequence))
        except (OSError, OvertakenError):
            await asyncio.to_thread(self._discard, segment)
            raise
        return segment

    async def _write_part(self, table: LatestTable, rows: Ints, sequence: int) -> Part:
        frames = []
        for start in range(0, len(rows), _ROWS_PER_STEP):
            some = rows[start : start + _ROWS_PER_STEP]
            some = some[table["saved_in"][some] != ERASED]
            frames.append(table.events(some))
            table["saved_in"][some] = sequence
            await asyncio.sleep(0)

        def write() -> Part:
            buffer = io.BytesIO()
            pl.concat(frames).write_parquet(buffer, compression_level=1, statistics=False)
            content = buffer.getvalue()
            name = f"{sequence:010}.{table.layout.name}.{uuid.uuid4().hex}.parquet"
            if not self.store.create(name, content):
                raise OvertakenError
            return Part(table=table.layout.name, name=name, crc32=zlib.crc32(content))

        return await asyncio.to_thread(write)

    def _newest(self) -> str | None:
        return max((name for name in self.store.names() if name.endswith(SUFFIX)), default=None)

    def _load(self, name: str) -> Ledger | None:
        ledger = Ledger(self._settings)
        try:
            manifest = Manifest.decode(self._read(name), f"{self.store}/{name}")
            self._check_topics(manifest.topology)
            for segment in manifest.segments:
                for part in segment.parts:
                    if zlib.crc32(content := self._read(part.name)) != part.crc32:
                        raise DamagedError(f"{self.store}/{part.name} does not match its checksum")
                    layout = LAYOUTS[part.table]
                    rows = ledger.apply(layout, pl.read_parquet(content))
                    ledger.tables[layout]["saved_in"][rows] = segment.sequence
        except DamagedError as error:
            self.damage.append(str(error))
            return None
        ledger.intern_categories(pl.Series(manifest.erasing, dtype=pl.String))
        self.manifest = manifest
        return ledger

    def _read(self, name: str) -> bytes:
        try:
            return self.store.read(name)
        except FileNotFoundError:
            raise DamagedError(f"{self.store}/{name} is missing") from None

    def _check_topics(self, theirs: Topology) -> None:
        if self._topology and theirs.topic_ids != self._topology.topic_ids:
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
