"""Dense whole-number codes for ids and for pairs of codes."""

import numpy as np
import polars as pl

from stream_app.engine.columns import Columns
from workers.arrays import Ints, kernel

_EMPTY = -1
# Fibonacci hashing spreads dense codes evenly, which linear probing needs.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class PairIndex:
    """Numbers pairs of codes from 0 in the order first seen."""

    def __init__(self) -> None:
        self._pairs = Columns(first=(np.int32, 0), second=(np.int32, 0))
        self._slots: Ints = np.full(16, _EMPTY, np.int32)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def first(self) -> Ints:
        return self._pairs["first"][: self._count]

    @property
    def second(self) -> Ints:
        return self._pairs["second"][: self._count]

    def intern(self, first: Ints, second: Ints) -> Ints:
        most = self._count + len(first)
        self._pairs.grow_to(most)
        if 2 * most > len(self._slots):
            self._slots = _rehash(1 << (3 * most).bit_length(), self.first, self.second)
        codes, self._count = _intern(
            self._slots,
            self._pairs["first"],
            self._pairs["second"],
            self._count,
            np.array(first, np.int32),
            np.array(second, np.int32),
        )
        return codes


@kernel
def _home_slot(first: int, second: int, mask: int) -> int:
    mixed = (np.uint64(first) << np.uint64(32) | np.uint64(second)) * _GOLDEN
    mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN
    return int(np.int64(mixed >> np.uint64(32)) & mask)


@kernel
def _rehash(size: int, firsts: Ints, seconds: Ints) -> Ints:
    slots = np.full(size, _EMPTY, np.int32)
    for code in range(len(firsts)):
        slot = _home_slot(firsts[code], seconds[code], size - 1)
        while slots[slot] != _EMPTY:
            slot = (slot + 1) & (size - 1)
        slots[slot] = code
    return slots


@kernel
def _intern(
    slots: Ints, firsts: Ints, seconds: Ints, count: int, first: Ints, second: Ints
) -> tuple[Ints, int]:
    mask = len(slots) - 1
    codes = np.empty(len(first), np.int32)
    for i in range(len(first)):
        slot = _home_slot(first[i], second[i], mask)
        code = slots[slot]
        while code != _EMPTY and (firsts[code] != first[i] or seconds[code] != second[i]):
            slot = (slot + 1) & mask
            code = slots[slot]
        if code == _EMPTY:
            code = slots[slot] = count
            firsts[count], seconds[count] = first[i], second[i]
            count += 1
        codes[i] = code
    return codes, count


class Vocabulary:
    """Numbers strings. Any thread may read it."""

    def __init__(self) -> None:
        self._dtype = pl.Categorical(pl.Categories.random())
        # Polars forgets the numbering once no series uses it.
        self._keep_alive = pl.Series(dtype=self._dtype)

    def intern(self, names: pl.Series) -> Ints:
        return names.cast(self._dtype).to_physical().to_numpy()

    def names(self, codes: Ints) -> pl.Series:
        return pl.Series(codes, dtype=pl.UInt32).cat.to(self._dtype).cast(pl.String)


class Ids:
    """Numbers the ids of one kind. The same id in two categories gets two codes."""

    def __init__(self) -> None:
        self._vocabulary = Vocabulary()
        self._index = PairIndex()

    def __len__(self) -> int:
        return len(self._index)

    @property
    def category(self) -> Ints:
        return self._index.first

    def spelling(self, codes: Ints) -> Ints:
        """Numbers for the ids alone, equal in every category."""
        return self._index.second[codes]

    def intern(self, categories: Ints, names: pl.Series) -> Ints:
        """A null id gets the code -1."""
        if not names.has_nulls():
            return self._index.intern(categories, self._vocabulary.intern(names))
        given = names.is_not_null().to_numpy()
        codes = np.full(len(names), -1, np.int32)
        codes[given] = self.intern(categories[given], names.drop_nulls())
        return codes

    def names(self, codes: Ints) -> pl.Series:
        if not len(self):
            return pl.Series(dtype=pl.String).clear(len(codes))
        names = self._vocabulary.names(self._index.second[codes])
        return names.set(pl.Series(codes < 0), None) if (codes < 0).any() else names
