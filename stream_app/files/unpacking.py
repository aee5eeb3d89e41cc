"""Read a file into memory, unless it unpacks to more than any real file of its size does."""

import gzip
import io
from pathlib import Path

import psutil

from reputed.errors import ReputedError

# Ratings shrink to between a third and a fortieth.
_MOST_RATIO, _ALWAYS_BYTES = 100, 32 << 20
_STEP_BYTES = 4 << 20


def read_unpacked(path: Path) -> tuple[bytes, int]:
    """The content, and the size that it was stored in."""
    if path.is_file():
        _check_memory(path.stat().st_size)
    stored = path.read_bytes()
    if not stored.startswith(b"\x1f\x8b"):
        return stored, len(stored)
    source, content = io.BytesIO(stored), io.BytesIO()
    with gzip.open(source) as unpacked:
        while content.write(unpacked.read(_STEP_BYTES)):
            check_size(content.tell(), source.tell())
    return content.getvalue(), len(stored)


def check_size(unpacked: int, packed: int) -> None:
    _check_memory(unpacked)
    if unpacked > max(_ALWAYS_BYTES, _MOST_RATIO * packed):
        raise ReputedError(
            f"it unpacks to over {_MOST_RATIO} times its size, which is the limit. "
            "If it is sound, save it without compression as CSV or JSON Lines"
        )


def _check_memory(size: int) -> None:
    if size > (most := psutil.virtual_memory().total // 2):
        raise ReputedError(f"it holds over {most >> 20:,} MiB, half of the memory. Split it")
