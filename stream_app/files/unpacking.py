"""This module reads a file into memory, and refuses one that would unpack to far too much."""

import gzip
import io
from pathlib import Path

import psutil

from reputed.errors import ReputedError

# Real ratings shrink to between a third and a fortieth, and to several bytes a row.
_MOST_RATIO = 100
_ALWAYS_BYTES = 32 << 20
_MOST_ROWS_A_BYTE = 1
_ALWAYS_ROWS = 1_000_000
# Any of these bytes may end a row, so the commonest one bounds the number of rows.
_ROW_ENDS = b"\n\r}"
_STEP_BYTES = 4 << 20


def read_unpacked(path: Path) -> tuple[bytes, int]:
    """Return the unpacked content, and the file's size on disk."""
    if path.is_file():
        _check_memory(path.stat().st_size)
    stored = path.read_bytes()
    if not stored.startswith(b"\x1f\x8b"):
        return stored, len(stored)
    source = io.BytesIO(stored)
    content = io.BytesIO()
    ends = dict.fromkeys(_ROW_ENDS, 0)
    with gzip.open(source) as unpacked:
        while content.write(step := unpacked.read(_STEP_BYTES)):
            ends = {end: count + step.count(end) for end, count in ends.items()}
            check_size(content.tell(), max(ends.values()), source.tell())
    return content.getvalue(), len(stored)


def check_size(unpacked: int, rows: int, packed: int) -> None:
    _check_memory(unpacked)
    too_many = rows > max(_ALWAYS_ROWS, _MOST_ROWS_A_BYTE * packed)
    if too_many or unpacked > max(_ALWAYS_BYTES, _MOST_RATIO * packed):
        raise ReputedError(
            f"it unpacks to over {_MOST_RATIO} times its size, or to more rows than it has bytes. "
            "If it is sound, save it without compression as CSV or JSON Lines"
        )


def _check_memory(size: int) -> None:
    most = psutil.virtual_memory().total // 4
    if size > most:
        raise ReputedError(f"it holds over {most >> 20:,} MiB, a quarter of the memory. Split it")
