"""Let a hash stand for an id that must not be stored."""

import numpy as np
import polars as pl

from reputed.events import user_hash
from stream_app.engine.tables.interning import Ids, PairIndex
from workers.arrays import Ints

_PREFIX = "sha256:"


def hashed(names: pl.Series) -> pl.Series:
    """A name that is a hash already stays as it is."""
    digests = (n if n.startswith(_PREFIX) else _PREFIX + user_hash(n) for n in names.to_list())
    return pl.Series(digests, dtype=pl.String)


class HashableIds(Ids):
    """This gives an id and its hash the same code. It hashes no id until a hash arrives."""

    _has_hashes = False

    def intern(self, categories: Ints, names: pl.Series) -> Ints:
        if not self._has_hashes and names.str.starts_with(_PREFIX).any():
            self._has_hashes = True
            self._index = PairIndex(np.uint64)
            self._index.intern(*self._hashes(self.category, self._names))
        return super().intern(categories, names)

    def _hashes(self, categories: Ints, names: pl.Series) -> tuple[Ints, Ints]:
        return super()._hashes(categories, hashed(names) if self._has_hashes else names)
