"""Keep glibc from holding on to freed memory."""

import ctypes

_LIBC = ctypes.CDLL(None)
# Other C libraries have no `malloc_trim`, and keep little freed memory.
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Call it before threads start. Each would get a heap of its own, and keep what it frees."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
