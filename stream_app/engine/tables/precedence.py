"""Decide which of the events under one key stands, in whatever order they arrive.

The greatest `updated_at` wins, and then the event that was sent last. Retractions have one more
rule, since a producer may send a review's creation time with them: one that has no `updated_at` of
its own withdraws every version with the same `time` that was sent before it. If its time is
unknown, it withdraws all that was sent or updated before it.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from reputed.times import UNKNOWN
from stream_app.codec.layouts import OFFSET, SENT
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import PairIndex
from workers.arrays import Flags, Ints

SENDING = (SENT, OFFSET)
PRECEDENCE = ("updated_at", *SENDING)


def raise_to_greatest(
    stored: Columns, names: Sequence[str], events: pl.DataFrame, rows: Ints, known: int
) -> tuple[Ints, Flags]:
    """Give each row the greatest of its own and its events' values, compared name by name. Rows
    from `known` on have none of their own. Return the positions of the events that have the
    greatest, and for each whether its row had it already."""
    level = np.arange(len(rows))
    holds = rows < known
    for name in names:
        greatest = stored[name]
        at = rows[level]
        values = events[name].to_numpy()[level]
        before = greatest[at]
        greatest[at[~holds]] = values[~holds]
        np.maximum.at(greatest, at, values)
        after = greatest[at]
        is_greatest = values == after
        level = level[is_greatest]
        holds = (holds & (before == after))[is_greatest]
    return level, holds


def sent_before(first: Sequence[Ints], second: Sequence[Ints]) -> Flags:
    """Compare two sets of events, each given as its `SENDING` columns."""
    before: Flags = (first[0] < second[0]) | ((first[0] == second[0]) & (first[1] < second[1]))
    return before


class OpenRetractions:
    """This keeps the last retraction with no `updated_at` of its own, for each row and `time`.

    They are kept when they lose their row, because a version that they withdraw may yet arrive.
    """

    def __init__(self) -> None:
        self._index = PairIndex(np.int64)
        self._last = Columns(**{SENT: (np.int64, 0), OFFSET: (np.float64, 0)})

    def __len__(self) -> int:
        return len(self._index)

    def add(self, events: pl.DataFrame, rows: Ints) -> Ints:
        """Take in those among the events, and return the rows for which one is new."""
        if not events["retracted"].any():
            return rows[:0]
        is_open = events["retracted"] & (events["updated_at"] == events["time"])
        # One that is dated as it was sent outranks all that it could withdraw.
        is_open &= events["time"] < events[SENT]
        events = events.filter(is_open)
        rows = rows[is_open.to_numpy()]
        known = len(self)
        entries = self._index.intern(rows, events["time"].to_numpy())
        self._last.grow_to(len(self))
        last, was_known = raise_to_greatest(self._last, SENDING, events, entries, known)
        changed: Ints = rows[last[~was_known]]
        return changed

    def withdraw(self, rows: Ints, stored: Columns) -> Flags:
        """Say for each row whether an open retraction withdraws the version that it has."""
        time = stored["time"][rows]
        withdrawn = np.zeros(len(rows), np.bool_)
        for is_undated in (False, True):
            entries = self._index.find(rows, np.full(len(rows), UNKNOWN) if is_undated else time)
            theirs = [self._last[name][entries] for name in SENDING]
            earlier = sent_before([stored[name][rows] for name in SENDING], theirs)
            if is_undated:
                earlier |= (time != UNKNOWN) & (stored["updated_at"][rows] < theirs[0])
            withdrawn |= (entries >= 0) & earlier
        return withdrawn

    def besides(self, rows: Ints, stored: Columns) -> tuple[Ints, dict[str, Ints]]:
        """Return the rows and times of the open retractions that are not a row's own event."""
        entries = np.flatnonzero(np.isin(self._index.pairs[:, 0], rows))
        rows, time = self._index.pairs[entries].T
        times = {"time": time, "updated_at": time} | {n: self._last[n][entries] for n in SENDING}
        differs = np.any([stored[name][rows] != values for name, values in times.items()], axis=0)
        return rows[differs], {name: values[differs] for name, values in times.items()}
