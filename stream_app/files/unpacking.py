"""Read a file into memory, unless it unpacks to more than any real file of its size does."""

import gzip
import io
from pathlib import Path

import psutil

from reputed.errors import ReputedError

# Real ratings shrink to between a third and a fortieth, and to several bytes a row.
_MOST_RATIO, _ALWAYS_BYTES = 100, 32 << 20
_MOST_ROWS_A_BYTE, _ALWAYS_ROWS = 1, 1_000_000
# What can end a row.
_ROW_ENDS = b"\n\r}"
_STEP_BYTES = 4 << 20


def read_unpacked(path: Path) -> tuple[bytes, int]:
    """The content, and the size that it was stored in."""
    if path.is_file():
        _check_memory(path.stat().st_size)
    stored = path.read_bytes()
    if not stored.startswith(b"\x1f\x8b"):
        return stored, len(stored)
    source, content = io.BytesIO(stored), io.BytesIO()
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
    if size > (most := psutil.virtual_memory().total // 4):
        raise ReputedError(f"it holds over {most >> 20:,} MiB, a quarter of the memory. Split it")
