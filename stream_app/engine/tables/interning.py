"""Dense whole-number codes for ids and for pairs of numbers."""

import secrets

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from stream_app.engine.tables.columns import Columns
from workers.arrays import Ints, kernel

_EMPTY = -1
# Fibonacci hashing spreads dense codes evenly, which linear probing needs.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class PairIndex:
    """Numbers pairs from 0 in the order first seen."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        # The two halves of a pair lie side by side, so comparing one costs one cache miss.
        self._halves = Columns(half=(dtype, 0))
        self._slots: Ints = np.full(16, _EMPTY, np.int32)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def pairs(self) -> Ints:
        return self._halves["half"][: 2 * self._count].reshape(-1, 2)

    def intern(self, first: Ints, second: Ints) -> Ints:
        most = self._count + len(first)
        self._halves.grow_to(2 * most)
        if 2 * most > len(self._slots):
            self._slots = np.full(1 << (3 * most).bit_length(), _EMPTY, np.int32)
            _refill(self._slots, self.pairs)
        return self._look_up(first, second, True)

    def find(self, first: Ints, second: Ints) -> Ints:
        """-1 for a pair not seen."""
        return self._look_up(first, second, False)

    def _look_up(self, first: Ints, second: Ints, add: bool) -> Ints:
        wanted = np.column_stack([first, second]).astype(self._dtype, copy=False)
        room = self._halves["half"].reshape(-1, 2)
        codes, self._count = _intern(self._slots, room, self._count, wanted, add)
        return codes


@kernel
def _home_slot(first: int, second: int, mask: int) -> int:
    mixed = (np.uint64(first) * _GOLDEN + np.uint64(second)) * _GOLDEN
    mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN
    return int(np.int64(mixed >> np.uint64(32)) & mask)


@kernel
def _refill(slots: Ints, pairs: Ints) -> None:
    mask = len(slots) - 1
    for code in range(len(pairs)):
        slot = _home_slot(pairs[code, 0], pairs[code, 1], mask)
        while slots[slot] != _EMPTY:
            slot = (slot + 1) & mask
        slots[slot] = code


@kernel
def _intern(slots: Ints, pairs: Ints, count: int, wanted: Ints, add: bool) -> tuple[Ints, int]:
    mask = len(slots) - 1
    codes = np.empty(len(wanted), np.int32)
    # Most pairs are in their home slot. Reads that do not depend on each other wait for memory
    # together, so two plain passes for those are several times faster than probing one by one.
    for i in range(len(wanted)):
        codes[i] = slots[_home_slot(wanted[i, 0], wanted[i, 1], mask)]
    found = np.empty(len(wanted), np.bool_)
    for i in range(len(wanted)):
        code = max(codes[i], 0)
        same = (pairs[code, 0] == wanted[i, 0]) & (pairs[code, 1] == wanted[i, 1])
        found[i] = same & (codes[i] != _EMPTY)
    for i in range(len(wanted)):
        if found[i]:
            continue
        first, second = wanted[i, 0], wanted[i, 1]
        slot = _home_slot(first, second, mask)
        code = slots[slot]
        while code != _EMPTY and (pairs[code, 0] != first or pairs[code, 1] != second):
            slot = (slot + 1) & mask
            code = slots[slot]
        if code == _EMPTY and add:
            code = slots[slot] = count
            pairs[count, 0], pairs[count, 1] = first, second
            count += 1
        codes[i] = code
    return codes, count


class Ids:
    """Numbers the ids of one kind. The same id in two categories gets two codes.

    An id is known by 128 bits of hash under secret seeds, which spares comparing strings.
    Codes already given out may be read from any thread.
    """

    def __init__(self) -> None:
        self._seeds = secrets.randbits(63), secrets.randbits(63)
        self._index = PairIndex(np.uint64)
        self._categories = Columns(category=(np.int32, 0))
        self._names = pl.Series(dtype=pl.String)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def category(self) -> Ints:
        return self._categories["category"]

    def intern(self, categories: Ints, names: pl.Series) -> Ints:
        """A null id gets the code -1."""
        if names.has_nulls():
            given = names.is_not_null().to_numpy()
            codes = np.full(len(names), -1, np.int32)
            codes[given] = self.intern(categories[given], names.drop_nulls())
            return codes
        known = len(self._index)
        codes = self._index.intern(*self._hashes(categories, names))
        if added := len(self._index) - known:
            new = np.flatnonzero(codes >= known)
            source = np.empty(added, np.int64)
            source[codes[new] - known] = new
            self._categories.grow_to(known + added)
            self.category[known:] = categories[source]
            self._append(names.gather(source))
        return codes

    def find(self, categories: Ints, names: pl.Series) -> Ints:
        """-1 for an id not seen."""
        return self._index.find(*self._hashes(categories, names))

    def _hashes(self, categories: Ints, names: pl.Series) -> tuple[Ints, Ints]:
        first, second = (names.hash(seed).to_numpy() for seed in self._seeds)
        return first, second + categories.astype(np.uint64)

    def spelling(self, codes: Ints) -> Ints:
        """Numbers for the ids alone, equal in every category."""
        spellings: Ints = self._index.pairs[codes, 0].view(np.int64)
        return spellings

    def names(self, codes: Ints) -> pl.Series:
        positions = pl.Series(codes)
        return self._names.gather(
            positions.set(positions < 0, None) if (codes < 0).any() else codes
        )

    def forget(self, codes: Ints) -> None:
        """They keep their codes, but their names are empty from now on."""
        if len(codes):
            self._names = self._names.clone().scatter(np.unique(codes), "") + ""

    def _append(self, names: pl.Series) -> None:
        # Like the digits of a counter, chunks merge until each is far larger than the next.
        # Polars gathers from a few chunks in place, but joins many first.
        chunks = self._names.get_chunks()
        names = names + ""  # A copy, so that the batch's own buffers can be freed.
        while chunks and len(chunks[-1]) < 4 * len(names):
            names = pl.concat([chunks.pop(), names], rechunk=True)
        self._names = pl.concat([*chunks, names], rechunk=False)
