"""Know the type and the ids of each row of the catalog, so that finding rows needs no parsing."""

from collections.abc import Collection

import numpy as np

from stream_app.engine.catalog.parser import Entry
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints

_IDS = ("category", "user", "service", "into", "rating")


class CatalogIndex:
    """This has a column for each code of an `Entry`, with a value for each row of the catalog."""

    def __init__(self) -> None:
        self._types: dict[str, int] = {}
        self._rows = Columns(type=(np.int8, -1), **dict.fromkeys(_IDS, (np.int32, -1)))

    def __getitem__(self, name: str) -> Ints:
        return self._rows[name]

    def add(self, entries: list[Entry]) -> None:
        rows = [entry.row for entry in entries]
        self._rows.grow_to(max(rows, default=-1) + 1)
        types = [self._types.setdefault(entry.type, len(self._types)) for entry in entries]
        self._rows["type"][rows] = types
        for name in _IDS:
            self._rows[name][rows] = [getattr(entry, name) for entry in entries]

    def has_type(self, types: Collection[str]) -> Flags:
        return np.isin(self._rows["type"], [self._types.get(name, -2) for name in types])
