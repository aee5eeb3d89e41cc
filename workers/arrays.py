"""Provide the array types, numba decorators and counting sort that all the methods share."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

# NumPy's stubs lose the element type in most arithmetic, so these names are for the reader.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]
Bytes = NDArray[Any]

_CORES = numba.config.NUMBA_DEFAULT_NUM_THREADS
_MOST_THREADS = 8


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile once per installation, and run without the GIL so that heartbeats go on."""
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # With no directory to write to, as on a read-only file system, each process compiles anew.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that makes no arrays, and so can pass them on without reference counts."""
    return kernel(function, _nrt=False, forceinline=True)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel whose sums may be reordered, so the processor can add several at once."""
    return kernel(function, fastmath={"reassoc", "nsz"})


def formula[Function: Callable[..., Any]](function: Function) -> Function:
    """Let both kernels and plain Python call a function of numbers or arrays."""
    return cast(Function, register_jitable(function))


def on_all_cores[Part, Result](
    job: Callable[[Part], Result], parts: Sequence[Part]
) -> list[Result]:
    """Run the job on each part in threads. This pays only where kernels release the GIL."""
    if len(parts) == 1:
        return [job(parts[0])]
    with ThreadPoolExecutor(min(_CORES, _MOST_THREADS)) as threads:
        return list(threads.map(job, parts))


def group_starts(keys: Ints, groups: int) -> Ints:
    """Where each key's run begins once sorted, and where the last one ends."""
    starts = np.zeros(groups + 1, np.int64)
    _count(keys.astype(np.int32, copy=False), starts[1:])
    return np.cumsum(starts, out=starts)


@kernel
def _count(keys: Ints, counts: Ints) -> None:
    for key in keys:
        if not 0 <= key < len(counts):
            raise IndexError("a key is outside the groups")
        counts[key] += 1


def sort_by(keys: Ints, groups: int, order: Ints | None = None) -> Ints:
    """Stably sort `order`, all the rows by default, by keys below `groups`, in linear time."""
    if order is None:
        order = np.arange(len(keys), dtype=np.int32)
    else:
        keys = keys.take(order)
    keys = keys.astype(np.int32, copy=False)
    return _scatter(keys, group_starts(keys, groups), order)


@kernel
def _scatter(keys: Ints, free: Ints, order: Ints) -> Ints:
    result = np.empty_like(order)
    for i in range(len(keys)):
        result[free[keys[i]]] = order[i]
        free[keys[i]] += 1
    return result


@formula
def ramp(value: Any, start: float, end: float) -> Any:
    """0 up to `start`, 1 from `end`, and linear between, so that no single rating tips a result."""
    return np.minimum(np.maximum((value - start) / (end - start), 0.0), 1.0)


def spread(rows: Ints, most: int) -> Ints:
    """Return at most `most` of the rows, evenly spaced."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
