"""Give freed memory back to the system, and measure what a worker's processes use."""

import contextlib
import ctypes

import psutil

# Only glibc has it, and only glibc keeps much freed memory.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    if _TRIM:
        _TRIM(0)


def private_memory(process: psutil.Process) -> int:
    """Return the bytes that it has in memory, without the libraries and files that it maps."""
    with contextlib.suppress(psutil.Error):
        usage = process.memory_info()
        return int(usage.rss - getattr(usage, "shared", 0))
    return 0
