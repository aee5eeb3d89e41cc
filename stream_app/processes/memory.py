"""Give freed memory back to the system."""

import ctypes

# Only glibc has it, and only glibc keeps much freed memory.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    if _TRIM:
        _TRIM(0)
