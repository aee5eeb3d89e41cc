"""Store strings under numbers, in pages of columns, so that none is a Python object."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from workers.arrays import Flags, Ints

_SMALL_PAGE = 1_000


@dataclass(frozen=True)
class _Page:
    """A page holds some strings, in the order of their numbers."""

    numbers: Ints
    texts: pl.Series
    is_used: Flags

    @classmethod
    def of(cls, numbers: Ints, texts: pl.Series) -> _Page:
        # A copy, so that no buffer is kept for the sake of a part of it.
        return cls(numbers, (texts + "").rechunk(), np.ones(len(numbers), np.bool_))

    def without_unused(self) -> _Page:
        return _Page.of(self.numbers[self.is_used], self.texts.filter(self.is_used))


@dataclass
class Texts:
    """This holds one column's strings. The number -1 stands for null, and 0 for the empty string.

    A page's strings never change, so a copy can share the pages and still stay whole.
    """

    _pages: list[_Page] = field(default_factory=list)
    _count: int = 1

    def copy(self) -> Texts:
        return Texts(list(self._pages), self._count)

    def only(self, numbers: Ints) -> Texts:
        """Return a copy that holds just these strings."""
        wanted = np.unique(numbers[numbers > 0])
        pages = [_Page.of(wanted, self.get(wanted))] if len(wanted) else []
        return Texts(pages, self._count)

    def add(self, texts: pl.Series) -> Ints:
        numbers = texts.str.len_bytes().cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
        given = numbers > 0
        if count := int(np.count_nonzero(given)):
            new = numbers[given] = np.arange(self._count, self._count + count)
            self._count += count
            texts = texts.filter(given)
            if self._pages and len(self._pages[-1].numbers) < _SMALL_PAGE:
                last = self._pages.pop().without_unused()
                new = np.append(last.numbers, new)
                texts = pl.concat([last.texts, texts])
            self._pages.append(_Page.of(new, texts))
        return numbers

    def get(self, numbers: Ints) -> pl.Series:
        parts = [pl.Series([None, ""], dtype=pl.String)]
        size = 2
        place = (numbers == 0).astype(np.int64)
        for page, asked, rows in self._locate(numbers):
            parts.append(self._pages[page].texts.gather(rows))
            place[asked] = np.arange(size, size + len(rows))
            size += len(rows)
        return pl.concat(parts, rechunk=True).gather(place)

    def release(self, numbers: Ints, at_once: bool = False) -> None:
        """Free these strings. Unless `at_once`, that waits until half of their page is unused."""
        for place, _, rows in reversed(self._locate(numbers)):
            page = self._pages[place]
            page.is_used[rows] = False
            if not (used := np.count_nonzero(page.is_used)):
                del self._pages[place]
            elif at_once or 2 * used < len(page.numbers):
                self._pages[place] = page.without_unused()

    def _locate(self, numbers: Ints) -> list[tuple[int, Ints, Ints]]:
        """By page: which of the numbers it has, and in which of its rows."""
        if not len(order := np.flatnonzero(numbers > 0)):
            return []
        order = order[np.argsort(numbers[order])]
        bounds = np.searchsorted(numbers[order], [page.numbers[0] for page in self._pages])
        bounds = np.append(bounds, len(order))
        return [
            (place, asked, np.searchsorted(self._pages[place].numbers, numbers[asked]))
            for place in np.flatnonzero(np.diff(bounds)).tolist()
            for asked in [order[bounds[place] : bounds[place + 1]]]
        ]
