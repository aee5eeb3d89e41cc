"""Define the manifest, the file that gives a checkpoint's offsets and names its parts."""

import json
import zlib
from typing import Self

from pydantic import BaseModel

from reputed.errors import ReputedError
from stream_app.kafka.topics import Topology

FORMAT = 3
"""Format 2 does not say when each event was sent."""
SUFFIX = ".manifest.json"


class DamagedError(Exception):
    """A file of a checkpoint is missing, or is not what was written."""


class Part(BaseModel):
    """A part is one Parquet file, with some rows of one table."""

    table: str
    name: str
    crc32: int


class Segment(BaseModel):
    """A segment holds the parts that the checkpoint with this sequence number wrote."""

    sequence: int
    rows: int
    parts: list[Part]


class Manifest(BaseModel):
    """A manifest describes one checkpoint. The checkpoint exists once this file does."""

    format: int = FORMAT
    sequence: int
    topology: Topology
    offsets: dict[str, int]
    """The next offset to read, by kind of input."""
    segments: list[Segment] = []
    spare: list[str] = []
    """The files of the checkpoint before, which stay in case this one is damaged."""
    erasing: list[str] = []
    """Categories that Redis may yet show an erased user in, though they may have no rows left."""

    @property
    def name(self) -> str:
        return f"{self.sequence:010}{SUFFIX}"

    @property
    def parts(self) -> list[Part]:
        return [part for segment in self.segments for part in segment.parts]

    @property
    def files(self) -> list[str]:
        return [self.name, *(part.name for part in self.parts)]

    def encode(self) -> bytes:
        fields = self.model_dump(mode="json")
        return json.dumps(fields | {"crc32": _checksum(fields)}, indent=1).encode()

    @classmethod
    def decode(cls, content: bytes, where: str) -> Self:
        try:
            fields = json.loads(content)
            if fields["format"] > FORMAT:
                raise ReputedError(
                    f"The checkpoint {where} has format {fields['format']}, and this version of "
                    f"reputed reads up to {FORMAT}. Upgrade reputed."
                )
            if fields.pop("crc32") != _checksum(fields):
                raise DamagedError(f"{where} does not match its checksum")
            return cls.model_validate(fields)
        except ValueError, KeyError, TypeError:
            raise DamagedError(f"{where} is not a manifest") from None


def _checksum(fields: object) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())
