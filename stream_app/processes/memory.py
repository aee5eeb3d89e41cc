"""Give freed memory back to the system. Only glibc keeps much of it, and has these calls."""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
# From this size on, NumPy asks for huge pages.
_LARGE_ARRAY_BYTES = 4 << 20
_SPARE_HEAP_BYTES = 64 << 20


def keep_large_arrays_off_the_heap() -> None:
    """Each is then mapped by itself, and goes back to the system as soon as it is freed."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_ARRAY_BYTES)
        # Once one threshold is set, glibc no longer raises the other by itself.
        _LIBC.mallopt(_M_TRIM_THRESHOLD, _SPARE_HEAP_BYTES)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
