"""Give ids, and pairs of numbers, dense whole-number codes that can index arrays."""

import secrets
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from stream_app.engine.tables.columns import Columns
from workers.arrays import Ints, kernel

_EMPTY = -1
# Fibonacci hashing spreads dense codes evenly, which linear probing needs.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class PairIndex:
    """This hash table numbers pairs of integers from 0, as it first sees them."""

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
        """Return each pair's number, or -1 for one that was never interned."""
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


@dataclass(frozen=True)
class IdTable:
    """This is a copy of some ids that never changes, so any thread or process may read it."""

    _names: pl.Series
    _categories: Ints
    _codes: Ints | None = None
    """The codes that it holds, in order. None means all, from 0 on."""

    def names(self, codes: Ints) -> pl.Series:
        """The code -1 has a null name."""
        rows = self._rows(codes)
        if (is_null := codes < 0).any():
            return self._names.gather(pl.Series(rows).set(pl.Series(is_null), None))
        return self._names.gather(rows)

    def name(self, code: int) -> str:
        return str(self.names(np.array([code]))[0])

    def categories(self, codes: Ints) -> Ints:
        return self._categories.take(self._rows(codes))

    def in_order(self, codes: Ints) -> Ints:
        """Sort codes by category, and then by id."""
        by_name = codes[self.names(codes).arg_sort().to_numpy()]
        ordered: Ints = by_name[np.argsort(self.categories(by_name), kind="stable")]
        return ordered

    def only(self, codes: Ints) -> IdTable:
        """Return a table of just these codes, which must be distinct and in order."""
        if len(codes) == len(self._names):
            return self
        return IdTable(self.names(codes) + "", self.categories(codes), codes)

    def _rows(self, codes: Ints) -> Ints:
        return codes if self._codes is None else np.searchsorted(self._codes, codes)


class Ids:
    """This numbers the ids of one kind. The same id in two categories gets two codes.

    An id is known by 128 bits of hash under secret seeds, which spares comparing strings.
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
        """Return each id's code, or -1 for one that was never interned."""
        return self._index.find(*self._hashes(categories, names))

    def _hashes(self, categories: Ints, names: pl.Series) -> tuple[Ints, Ints]:
        first, second = (names.hash(seed).to_numpy() for seed in self._seeds)
        return first, second + categories.astype(np.uint64)

    def spelling(self, codes: Ints) -> Ints:
        """Return a number for each id that is the same in every category."""
        spellings: Ints = self._index.pairs[codes, 0].view(np.int64)
        return spellings

    def names(self, codes: Ints) -> pl.Series:
        return self.table().names(codes)

    def table(self) -> IdTable:
        """This copies nothing, since what is known of a code is replaced and never changed."""
        return IdTable(self._names, self.category)

    def forget(self, codes: Ints) -> None:
        """Make the names of these ids empty. They keep their codes."""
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
