"""Array types, the numba decorator, and sorting by small whole numbers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the element type in most arithmetic, so these names are for the reader.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]
Bytes = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile once per installation, and run without the GIL so that heartbeats go on."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def bare_kernel(function: _Function) -> _Function:
    """A kernel that makes no arrays, and so can pass them about without counting references."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(_Function, numba.njit(**options, forceinline=True)(function))


def vector_kernel(function: _Function) -> _Function:
    """A kernel whose sums may be reordered, so that the processor can add several at once."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "nsz"}}
    return cast(_Function, numba.njit(**options)(function))


def group_starts(keys: Ints, groups: int) -> Ints:
    """Where each key's run begins once sorted, and where the last one ends."""
    starts = np.zeros(groups + 1, np.int64)
    np.cumsum(np.bincount(keys, minlength=groups), out=starts[1:])
    return starts


def sort_by(keys: Ints, groups: int, order: Ints | None = None) -> Ints:
    """Stably sort `order`, all the rows by default, by keys below `groups`, in linear time."""
    if order is None:
        order = np.arange(len(keys), dtype=np.int32)
    else:
        keys = keys[order]
    keys = keys.astype(np.int32, copy=False)
    return _scatter(keys, group_starts(keys, groups), order)


@kernel
def _scatter(keys: Ints, free: Ints, order: Ints) -> Ints:
    result = np.empty_like(order)
    for i in range(len(keys)):
        result[free[keys[i]]] = order[i]
        free[keys[i]] += 1
    return result


def spread(rows: Ints, most: int) -> Ints:
    """At most so many of the rows, evenly spaced."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
