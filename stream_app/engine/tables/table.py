"""Keep the latest event under each key, whatever the order in which the events arrive."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from stream_app.codec.layouts import CATALOG, Column, Kind, Layout, nulls
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids, PairIndex
from stream_app.engine.tables.precedence import (
    PRECEDENCE,
    SENDING,
    OpenRetractions,
    raise_to_greatest,
    sent_before,
)
from stream_app.engine.tables.texts import Texts
from workers.arrays import Flags, Ints, kernel

UNSAVED, ERASED = np.iinfo(np.int32).max, 0
# In a table with two kinds of key, this is the second half of a key that is an event's own id.
_OWN_ID = -1

_STORAGE: dict[Kind, tuple[DTypeLike, Any]] = {
    "id": (np.int32, -1),
    "instant": (np.int64, -1),
    "flag": (np.int8, -1),
    "number": (np.float64, np.nan),
    "choice": (np.int8, -1),
    "text": (np.int64, -1),
    "json": (np.int64, -1),
}


class LatestTable:
    """This table has one row for each key of one kind of event.

    Retractions keep their row, so that a stale edit cannot undo them.
    Ids, choices and texts are stored as codes, with -1 for null, and a null number as NaN.
    `saved_in` has the number of the checkpoint that holds the row as it stands, `UNSAVED`, or
    `ERASED` for one that none may hold.

    A rating's user and service are read from its key, until the first one with an id of its own
    arrives. From then on they are stored like any other column.
    """

    def __init__(
        self,
        layout: Layout,
        categories: Ids,
        ids: Mapping[str, Ids],
        on_change: Callable[[LatestTable, Ints, int], None],
    ) -> None:
        """`on_change` gets the rows with -1 just before they change, and with 1 just after."""
        self._on_change = on_change
        self.layout = layout
        self._categories = categories
        self._ids = ids
        self.outdated = 0
        """How many events lost to a version that had been sent before them."""
        self._keys = PairIndex(np.int32)
        self._retractions = OpenRetractions()
        self._stored = [c for c in layout.columns if c.name not in ("category", *layout.key)]
        self.texts = {c.name: Texts() for c in self._stored if c.kind in ("text", "json")}
        self._columns = Columns(
            saved_in=(np.int32, UNSAVED), **{c.name: _STORAGE[c.kind] for c in layout.columns[1:]}
        )

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self.layout.key and name not in self._columns:
            return self._keys.pairs[:, self.layout.key.index(name)]
        return self._columns[name]

    def has(self, name: str) -> bool:
        """Say whether the column has ever held a value."""
        return name in self._columns

    def standing_rows(self, column: str, wanted: Flags, most: int) -> Ints:
        """Return the unretracted rows whose code in a column is wanted, at `most` so many."""
        # A retraction may have the code -1.
        return _standing_rows(self[column], self["retracted"], np.append(wanted, False), most)

    def rows_of(self, own_ids: Ints) -> Ints:
        """Return the row of the event with each of these ids of its own, or -1."""
        partners = np.full_like(own_ids, _OWN_ID) if self.layout.has_two_keys else own_ids
        return self._keys.find(own_ids, partners) if len(self) else np.full_like(own_ids, -1)

    def has_own_id(self, rows: Ints) -> Flags:
        if self.layout.has_two_keys:
            found: Flags = self._keys.pairs[rows, 1] == _OWN_ID
            return found
        return np.full(len(rows), self.layout.own_id is not None)

    def upsert(self, events: pl.DataFrame, categories: Ints) -> Ints:
        """Apply events, given their categories' codes, and return the rows that changed."""
        key = self._key_codes(events, categories)
        known = len(self)
        rows = self._keys.intern(*key)
        self._columns.grow_to(len(self._keys))
        retracted = self._retractions.add(events, rows)
        # Where every key is new, there is nothing to contest.
        if len(self) == known + len(rows):
            self._store(events, rows, categories)
            return rows
        winners = self._winners(events, rows, known)
        changed = rows[winners]
        self._vacate(changed[changed < known])
        self._store(events[winners], changed, categories[winners])
        if len(self._retractions):
            self["saved_in"][retracted] = UNSAVED
            changed = np.union1d(changed, retracted)
            standing = changed[self["retracted"][changed] == 0]
            self.retract(standing[self._retractions.withdraw(standing, self._columns)])
        if len(winners) < len(rows):
            self._count_outdated(events, rows)
        return changed

    def retract(self, rows: Ints, for_good: bool = False) -> None:
        """Turn these versions into retractions with the same precedence."""
        if len(rows):
            # With a time apart from its `updated_at`, it withdraws no other version.
            events = self._as_retractions(rows).with_columns(time=pl.col("updated_at") + 1)
            self._vacate(rows, for_good)
            self._store(events, rows, self._categories_of(rows))

    def erase(self, rows: Ints) -> None:
        self._vacate(rows, for_good=True)
        for column in self._stored:
            if column.name in self.layout.content and self.has(column.name):
                self[column.name][rows] = _STORAGE[column.kind][1]
        self["retracted"][rows] = True
        self["saved_in"][rows] = ERASED
        self._on_change(self, rows, 1)

    def events(self, rows: Ints) -> pl.DataFrame:
        """Return the rows as a frame that `upsert` takes."""
        columns = {"category": self._categories.names(self._categories_of(rows))}
        for column in self.layout.columns[1:]:
            columns[column.name] = self._from_storage(column, rows)
        return pl.DataFrame(columns, schema=self.layout.schema)

    def values(self, name: str, rows: Ints) -> pl.Series:
        """Return one column of `events`."""
        return self._from_storage(next(c for c in self.layout.columns if c.name == name), rows)

    def events_to_keep(self, rows: Ints) -> pl.DataFrame:
        """Return what it takes to make these rows again: their events and open retractions."""
        rows = rows[self["saved_in"][rows] != ERASED]
        others, times = self._retractions.besides(rows, self._columns)
        if not len(others):
            return self.events(rows)
        return pl.concat([self.events(rows), self._as_retractions(others).with_columns(**times)])

    def mark_saved(self, rows: Ints, sequence: int) -> None:
        self["saved_in"][rows[self["saved_in"][rows] != ERASED]] = sequence

    def _key_codes(self, events: pl.DataFrame, categories: Ints) -> tuple[Ints, Ints]:
        layout = self.layout
        if not layout.has_two_keys or not events[str(layout.own_id)].count():
            key = [self._ids[name].intern(categories, events[name]) for name in layout.key]
            return key[0], key[-1]
        self._store_key_apart()
        own_id = str(layout.own_id)
        first = self._ids[own_id].intern(categories, events[own_id])
        second = np.full_like(first, _OWN_ID)
        others = first < 0
        first[others], second[others] = self._key_codes(events.filter(others), categories[others])
        return first, second

    def _store_key_apart(self) -> None:
        for column in self.layout.columns:
            if column.name in self.layout.key and column not in self._stored:
                codes = self[column.name]
                self._columns[column.name][:] = codes
                self._stored.append(column)

    def _categories_of(self, rows: Ints) -> Ints:
        owners = self._keys.pairs[rows, 0]
        categories = np.empty(len(rows), np.int32)
        by_id = self.has_own_id(rows)
        categories[~by_id] = self._ids[self.layout.key[0]].category[owners[~by_id]]
        if by_id.any():
            categories[by_id] = self._ids[str(self.layout.own_id)].category[owners[by_id]]
        return categories

    def _as_retractions(self, rows: Ints) -> pl.DataFrame:
        events = self.events(rows).with_columns(retracted=True)
        if self.layout is CATALOG:
            return events.with_columns(body="key")
        return events.with_columns(self.layout.retracted_values)

    def _store(self, events: pl.DataFrame, rows: Ints, categories: Ints) -> None:
        for column in self._stored:
            values = events[column.name]
            if self.has(column.name) or values.null_count() < len(values):
                self[column.name][rows] = self._to_storage(column, values, categories)
        self["saved_in"][rows] = UNSAVED
        self._on_change(self, rows, 1)

    def _count_outdated(self, events: pl.DataFrame, rows: Ints) -> None:
        ours = [self[name][rows] for name in SENDING]
        lost = sent_before(ours, [events[name].to_numpy() for name in SENDING])
        both_retract = events["retracted"].to_numpy() & (self["retracted"][rows] > 0)
        self.outdated += int(np.count_nonzero(lost & ~both_retract))

    def _vacate(self, rows: Ints, for_good: bool = False) -> None:
        if len(rows):
            self._on_change(self, rows, -1)
            for name, texts in self.texts.items():
                if self.has(name):
                    texts.release(self[name][rows], for_good)

    def _winners(self, events: pl.DataFrame, rows: Ints, known: int) -> Ints:
        newest, ties_stored = raise_to_greatest(self._columns, PRECEDENCE, events, rows, known)
        tied = ties_stored | pl.Series(rows[newest]).is_duplicated().to_numpy()
        if not tied.any():
            return newest
        rivals = newest[tied]
        incumbents = np.unique(rows[newest[ties_stored]])
        contest = pl.concat(
            [
                events[rivals].with_columns(row=rows[rivals], position=rivals),
                self.events(incumbents).with_columns(
                    row=incumbents, position=np.full(len(incumbents), -1)
                ),
            ]
        )
        # The stable sort leaves the incumbent last among equals, so a duplicate changes nothing.
        order = "retracted", *self.layout.content, "time", *self.layout.key
        ranked = contest.sort(order, maintain_order=True)
        won = ranked.unique("row", keep="last")["position"].to_numpy()
        return np.sort(np.concatenate([newest[~tied], won[won >= 0]]))

    def _to_storage(self, column: Column, values: pl.Series, categories: Ints) -> NDArray[Any]:
        if column.kind == "id":
            return self._ids[column.name].intern(categories, values)
        if column.kind == "flag":
            return values.cast(pl.Int8).fill_null(-1).to_numpy()
        if column.kind == "choice":
            numbers = values.cast(pl.Enum(column.limits["enum"])).to_physical()
            return numbers.cast(pl.Int8).fill_null(-1).to_numpy()
        if column.name in self.texts:
            return self.texts[column.name].add(values)
        return values.to_numpy()

    def _from_storage(self, column: Column, rows: Ints) -> pl.Series:
        if column.name not in self.layout.key and not self.has(column.name):
            return nulls(column.kind, len(rows))
        values = self[column.name][rows]
        if column.kind == "id":
            return self._ids[column.name].names(values)
        if column.kind == "flag":
            return pl.Series(values > 0).set(pl.Series(values < 0), None)
        if column.kind == "choice":
            return pl.Series([*column.limits["enum"], None]).gather(values)
        if column.name in self.texts:
            return self.texts[column.name].get(values)
        return pl.Series(values, nan_to_null=True)


@kernel
def _standing_rows(owner: Ints, retracted: Ints, wanted: Flags, most: int) -> Ints:
    rows = np.empty(most + 1, np.int64)
    found = 0
    for row in range(len(owner)):
        rows[found] = row
        found += wanted[owner[row]] & (retracted[row] == 0)
    return rows[:found]
