"""A partition's checkpoints: a manifest with the offsets, naming immutable Parquet files.

Each checkpoint adds a segment with the rows that changed. It absorbs the newest segments while they
are not much larger than itself, so their number stays logarithmic and the disk they take stays
within a small multiple of the state. Loading replays the segments as events, which is safe because
order and repeats change nothing.
"""

import asyncio
import io
import json
import uuid
import zlib
from collections.abc import Awaitable, Callable

import numpy as np
import polars as pl
from pydantic import BaseModel

from reputed.errors import ReputedError
from stream_app.codec.layouts import LAYOUTS
from stream_app.engine.latest import UNSAVED, LatestTable
from stream_app.engine.ledger import Ledger
from stream_app.kafka.topics import Topology
from stream_app.service.store import Store
from stream_app.settings import Settings
from workers.arrays import Ints

FORMAT = 1
_MANIFEST = ".manifest.json"
_ROWS_PER_FILE = 1_000_000
# Copying this many rows holds the event loop for about ten milliseconds.
_ROWS_PER_STEP = 50_000


class Part(BaseModel):
    table: str
    name: str
    crc32: int


class Segment(BaseModel):
    sequence: int
    rows: int
    parts: list[Part]


class Manifest(BaseModel):
    format: int = FORMAT
    sequence: int
    topology: Topology
    offsets: dict[str, int]
    """The next offset to read, by kind of input."""
    segments: list[Segment]


class OvertakenError(Exception):
    """Another worker has written this checkpoint or a later one."""


class Checkpoints:
    def __init__(self, settings: Settings, topology: Topology, partition: int) -> None:
        self._settings, self._topology = settings, topology
        self._store = Store(settings.state / settings.namespace / f"partition-{partition}")
        offsets = dict.fromkeys(LAYOUTS, 0)
        self.manifest = Manifest(sequence=0, topology=topology, offsets=offsets, segments=[])

    def load(self) -> Ledger:
        while names := self._manifest_names():
            try:
                return self._load(names[-1])
            except FileNotFoundError as error:
                if self._manifest_names()[-1:] == names[-1:]:
                    raise self._damaged(f"{error.filename} is missing") from None
        return Ledger(self._settings)

    async def save(
        self, ledger: Ledger, offsets: dict[str, int], confirm_sent: Callable[[], Awaitable[None]]
    ) -> None:
        """Rows may change meanwhile. A checkpoint that is ahead of its offsets does no harm."""
        sequence = self.manifest.sequence + 1
        # 1. Kafka has every forward and dead letter that these offsets cover.
        await confirm_sent()
        # 2. The changed rows are in new files.
        kept = self._segments_to_keep(ledger)
        segment = Segment(sequence=sequence, rows=0, parts=[])
        for table in ledger.tables.values():
            rows = np.flatnonzero(table["saved_in"] > (kept[-1].sequence if kept else 0))
            segment.rows += len(rows)
            for start in range(0, len(rows), _ROWS_PER_FILE):
                some = rows[start : start + _ROWS_PER_FILE]
                segment.parts.append(await self._write_part(table, some, sequence))
        segments = [*kept, segment] if segment.rows else kept
        manifest = Manifest(
            sequence=sequence, topology=self._topology, offsets=offsets, segments=segments
        )
        await asyncio.to_thread(self._commit, manifest, segment)

    def _commit(self, manifest: Manifest, segment: Segment) -> None:
        # 3. The manifest takes its sequence number, if that is free. An old number is free again
        #    once it has been swept, so it must also be the newest.
        name = f"{manifest.sequence:010}{_MANIFEST}"
        created = self._store.create(name, manifest.model_dump_json(indent=1).encode())
        if not created:
            for part in segment.parts:
                self._store.delete(part.name)
        if not created or self._manifest_names()[-1] != name:
            raise OvertakenError
        # 4. The rest is swept away, but for the checkpoint before: a new owner may be reading it.
        needed = {f"{m.sequence:010}{_MANIFEST}" for m in (self.manifest, manifest)}
        needed |= {p.name for m in (self.manifest, manifest) for s in m.segments for p in s.parts}
        for stored in self._store.names():
            number = stored[:10]
            if number.isdigit() and int(number) <= manifest.sequence and stored not in needed:
                self._store.delete(stored)
        self.manifest = manifest

    def _segments_to_keep(self, ledger: Ledger) -> list[Segment]:
        rows = sum(int(np.sum(table["saved_in"] == UNSAVED)) for table in ledger.tables.values())
        kept = list(self.manifest.segments)
        while kept and kept[-1].rows <= 2 * rows:
            rows += kept.pop().rows
        return kept

    async def _write_part(self, table: LatestTable, rows: Ints, sequence: int) -> Part:
        frames = []
        for start in range(0, len(rows), _ROWS_PER_STEP):
            some = rows[start : start + _ROWS_PER_STEP]
            frames.append(table.events(some))
            table["saved_in"][some] = sequence
            await asyncio.sleep(0)

        def write() -> Part:
            buffer = io.BytesIO()
            pl.concat(frames).write_parquet(buffer, compression_level=1, statistics=False)
            content = buffer.getvalue()
            name = f"{sequence:010}.{table.layout.name}.{uuid.uuid4().hex}.parquet"
            if not self._store.create(name, content):
                raise OvertakenError
            return Part(table=table.layout.name, name=name, crc32=zlib.crc32(content))

        return await asyncio.to_thread(write)

    def _manifest_names(self) -> list[str]:
        return [name for name in self._store.names() if name.endswith(_MANIFEST)]

    def _load(self, name: str) -> Ledger:
        manifest = self._read_manifest(name)
        ledger = Ledger(self._settings)
        for segment in manifest.segments:
            for part in segment.parts:
                content = self._store.read(part.name)
                if zlib.crc32(content) != part.crc32:
                    raise self._damaged(f"{part.name} does not match its checksum")
                layout = LAYOUTS[part.table]
                rows = ledger.apply(layout, pl.read_parquet(content))
                ledger.tables[layout]["saved_in"][rows] = segment.sequence
        self.manifest = manifest
        return ledger

    def _read_manifest(self, name: str) -> Manifest:
        where = self._store.directory
        try:
            fields = json.loads(self._store.read(name))
            if fields["format"] > FORMAT:
                raise ReputedError(
                    f"The checkpoint in {where} has format {fields['format']}, and this version "
                    f"of reputed reads up to {FORMAT}. Upgrade reputed."
                )
            manifest = Manifest.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            raise self._damaged(f"{name} is not a manifest") from None
        if manifest.topology.topic_ids != self._topology.topic_ids:
            raise ReputedError(
                f"The checkpoint in {where} belongs to other topics: they were made again, or "
                "this is another Kafka. Use another --state or --namespace and send the history."
            )
        if manifest.topology.partitions != self._topology.partitions:
            raise ReputedError(
                f"The topics have {self._topology.partitions} partitions, but the checkpoint in "
                f"{where} was made with {manifest.topology.partitions}, so categories have new "
                "homes. Use another --namespace and send the history."
            )
        return manifest

    def _damaged(self, cause: str) -> ReputedError:
        return ReputedError(
            f"The checkpoint in {self._store.directory} is damaged: {cause}. Restore that "
            "directory from a backup, or delete it to replay the partition from Kafka."
        )
