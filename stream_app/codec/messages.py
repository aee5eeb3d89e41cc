"""This module packs many messages into one buffer, so that none needs a Python object."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

# It imports numba, which a small file does not need. A dataclass would set off a lazy import.
if TYPE_CHECKING:
    from workers.arrays import Bytes, Flags, Ints

NULL = -1
UNREADABLE = -2
"""In place of a length: a null value, and a whole batch that could not be unpacked."""


@dataclass(frozen=True)
class Messages:
    """This holds a sequence of messages as a buffer, with the start and the length of each."""

    buffer: Bytes
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, values: Sequence[bytes | None]) -> Messages:
        lengths = np.array([NULL if value is None else len(value) for value in values], np.int64)
        sizes = np.maximum(lengths, 0)
        buffer = np.frombuffer(bytearray().join(filter(None, values)), np.uint8)
        return cls(buffer, np.cumsum(sizes) - sizes, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Flags) -> Messages:
        return Messages(self.buffer, self.starts[rows], self.lengths[rows])

    def value(self, position: int, most: int) -> bytes | None:
        """Return at most the first `most` bytes of a message, or None if it has no value."""
        start = self.starts[position]
        length = self.lengths[position]
        return None if length < 0 else self.buffer[start : start + min(length, most)].tobytes()
