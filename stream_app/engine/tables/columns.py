"""Keep NumPy columns of one length, and grow them together."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from workers.arrays import Flags, Ints


class Columns:
    """Each column has a type and a blank value, and takes no memory until it is first used."""

    def __init__(self, **blanks: tuple[DTypeLike, Any]) -> None:
        self._blanks = blanks
        self._arrays: dict[str, NDArray[Any]] = {}
        self._length = 0
        self._capacity = 0

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            dtype, blank = self._blanks[name]
            self._arrays[name] = np.empty(self._capacity, dtype)
            self._arrays[name][: self._length] = blank
        return self._arrays[name][: self._length]

    def grow_to(self, length: int) -> None:
        if length <= self._length:
            return
        if length > self._capacity:
            self._capacity = max(length, 2 * self._capacity)
            for name, old in self._arrays.items():
                # Filled before it is put in place, because another thread may be reading.
                new = np.empty(self._capacity, old.dtype)
                new[: self._length] = old[: self._length]
                self._arrays[name] = new
        for name, array in self._arrays.items():
            array[self._length : length] = self._blanks[name][1]
        self._length = length


def group_rows(keys: Ints, wanted: Flags) -> dict[int, Ints]:
    """Return the numbers of the wanted rows, by their key."""
    rows = np.flatnonzero(wanted)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    found, firsts = np.unique(keys[rows], return_index=True)
    return dict(zip(found.tolist(), np.split(rows, firsts)[1:], strict=True))
