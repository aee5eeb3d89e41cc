"""Keep each service's profile up to date as transactions and ratings arrive, change and go.

Everything is a whole number, so adding and taking away in any order gives exactly the same sums.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from stream_app.codec.layouts import TRANSACTIONS
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids, PairIndex
from stream_app.engine.tables.table import LatestTable
from workers.arrays import Flags, Floats, Ints

_CHOICES = {column.name: column.limits.get("enum", []) for column in TRANSACTIONS.columns}
OUTCOMES: list[str] = _CHOICES["outcome"]
COMPLETED = OUTCOMES.index("completed")
_SELLER = _CHOICES["fault"].index("seller")
PURCHASES = ("completed", "refunded", "disputed")
_BAD_ORDERS = ("failed", "refunded", "disputed")
COUNTS = (*OUTCOMES, "buyers", "repeat_buyers")
# Values are summed as asinh in millionths: nearly as they are below 1, and like logarithms above,
# so that one huge order does not make a service's typical amount.
_RESOLUTION, _LARGEST = 1e6, 1e18
_ENTRY = r'"(?:[^"\\]|\\.)*":[^,}]+'


@dataclass(frozen=True)
class CountsSnapshot:
    """This is a copy of the profile counts of some services."""

    services: Ints
    counts: Ints
    """Services by `COUNTS`."""
    newest: Ints
    sums: pl.DataFrame
    """Columns `service`, `measure`, `count` and `total`."""


def is_excused(table: LatestTable, rows: Ints) -> Flags:
    """Say which transactions are the fault of the buyer or the platform, and so are not held
    against the seller."""
    if not table.has("fault"):
        return np.zeros(len(rows), np.bool_)
    fault = table["fault"][rows]
    excused: Flags = (fault >= 0) & (fault != _SELLER)
    return excused


def typical(total: Ints, count: Ints) -> Floats:
    value: Floats = np.sinh(total / np.maximum(count, 1) / _RESOLUTION)
    return value


def entries(prefix: str, objects: pl.Series) -> pl.DataFrame:
    """Take canonical JSON objects apart, into the columns `row`, `measure`, `value`, `total`."""
    rows = pl.DataFrame({"object": objects})
    # Aspects are a few small numbers, so most objects are repeats.
    parts = (
        rows.unique()
        .with_columns(entry=pl.col("object").str.extract_all(_ENTRY))
        .explode("entry")
        .drop_nulls()
        .with_columns(pl.col("entry").str.extract_groups(r"^(?<name>.*):(?<value>[^:]+)$"))
        .unnest("entry")
        .cast({"value": pl.Float64})
    )
    names = {name: prefix + json.loads(name) for name in parts["name"].unique()}
    parts = parts.with_columns(
        measure=parts["name"].replace_strict(names, return_dtype=pl.Enum(list(names.values()))),
        total=_fixed(parts["value"].to_numpy()),
    )
    return rows.with_row_index("row").join(parts, on="object")["row", "measure", "value", "total"]


def on_scale(totals: Ints, scales: Floats) -> Ints:
    """An aspect is a score, so one beyond the scale, (low, high), counts as its nearest end."""
    clipped: Ints = np.clip(totals, _fixed(scales[..., 0]), _fixed(scales[..., 1]))
    return clipped


def _fixed(values: Floats) -> Ints:
    fixed: Floats = np.rint(np.arcsinh(np.clip(values, -_LARGEST, _LARGEST)) * _RESOLUTION)
    return fixed.astype(np.int64)


class ProfileCounts:
    """This counts each service's outcomes and buyers, and sums its amounts and measures."""

    def __init__(self, services: Ids, scales: Callable[[Ints], Floats]) -> None:
        """`scales` gives the scale of each of some services, or one for them all."""
        self._services = services
        self._scales = scales
        self._counts = Columns(**dict.fromkeys(COUNTS, (np.int64, 0)))
        # A deal is a user and a service with a transaction between them.
        self._deals = PairIndex(np.int32)
        self._purchases = Columns(count=(np.int32, 0), bad=(np.int32, 0))
        self._by_user = Columns(good=(np.int32, 0), bad=(np.int32, 0))
        self._measures = Ids()
        # A cell is a service and one of its measures.
        self._cells = PairIndex(np.int32)
        self._sums = Columns(count=(np.int64, 0), total=(np.int64, 0))

    def count_transactions(self, table: LatestTable, rows: Ints, services: Ints, sign: int) -> None:
        """Add standing rows for these services, or with a sign of -1 take them away."""
        if not len(rows):
            return
        self._counts.grow_to(len(self._services))
        users = table["user_id"][rows]
        outcomes = table["outcome"][rows]
        counts = ~is_excused(table, rows)
        for number, outcome in enumerate(OUTCOMES):
            np.add.at(self._counts[outcome], services[counts & (outcomes == number)], sign)
        self._by_user.grow_to(int(users.max()) + 1)
        is_good = outcomes == COMPLETED
        np.add.at(self._by_user["good"], users[counts & is_good], np.int32(sign))
        np.add.at(self._by_user["bad"], users[counts & ~is_good], np.int32(sign))

        bought, went_wrong = (
            np.isin(outcomes, [OUTCOMES.index(outcome) for outcome in kinds])
            for kinds in (PURCHASES, _BAD_ORDERS)
        )
        deals = self._deals.intern(users, services)
        self._purchases.grow_to(len(self._deals))
        np.add.at(self._purchases["bad"], deals[went_wrong & counts], sign)
        deals, times = np.unique(deals[bought], return_counts=True)
        before = self._purchases["count"][deals]
        after = self._purchases["count"][deals] = before + sign * times
        for name, least in (("buyers", 1), ("repeat_buyers", 2)):
            change = (after >= least).astype(np.int64) - (before >= least)
            np.add.at(self._counts[name], self._deals.pairs[deals, 1], change)

        rows = rows[counts]
        services = services[counts]
        if table.has("amount"):
            amounts = table["amount"][rows]
            given = ~np.isnan(amounts)
            names = pl.Series(["amount"], dtype=pl.Enum(["amount"])).new_from_index(
                0, int(given.sum())
            )
            self._add(services[given], names, _fixed(amounts[given]), sign)
        self._add_objects(table, "metrics", rows, services, sign)

    def count_ratings(self, table: LatestTable, rows: Ints, services: Ints, sign: int) -> None:
        self._add_objects(table, "aspects", rows, services, sign)

    def records(self, users: Ints) -> tuple[Ints, Ints]:
        """Return how many good orders each of these buyers has in all, and how many bad ones."""
        return self._by_user["good"][users], self._by_user["bad"][users]

    @property
    def defects(self) -> Ints:
        """How many bad orders each service has in all."""
        self._counts.grow_to(len(self._services))
        defects: Ints = np.sum([self._counts[n] for n in OUTCOMES if n != "completed"], axis=0)
        return defects

    def orders(self, services: Ints) -> tuple[Ints, Ints]:
        """Return how many orders each of these services is judged on, and how many were bad."""
        self._counts.grow_to(len(self._services))
        orders = np.sum([self._counts[name][services] for name in OUTCOMES], axis=0)
        return orders, orders - self._counts["completed"][services]

    def dealings(self, users: Ints, services: Ints) -> tuple[Flags, Flags]:
        """Say whether each user has bought from the service, and has had an order go wrong."""
        if not len(self._deals):
            return np.zeros(len(users), np.bool_), np.zeros(len(users), np.bool_)
        deals = self._deals.find(users, services)
        bought, bad = ((deals >= 0) & (self._purchases[n][deals] > 0) for n in ("count", "bad"))
        return bought, bad

    def snapshot(self, wanted: Flags, sold_by: Ints, times: Ints) -> CountsSnapshot:
        """`sold_by` and `times` describe all standing transactions of the wanted services."""
        self._counts.grow_to(len(wanted))
        services = np.flatnonzero(wanted)
        newest = np.zeros(len(wanted), np.int64)
        np.maximum.at(newest, sold_by, times)
        cells = np.flatnonzero(wanted[self._cells.pairs[:, 0]] & (self._sums["count"] > 0))
        sums = {
            "service": self._cells.pairs[cells, 0],
            "measure": self._measures.names(self._cells.pairs[cells, 1]),
            "count": self._sums["count"][cells],
            "total": self._sums["total"][cells],
        }
        counts = np.column_stack([self._counts[name][services] for name in COUNTS])
        return CountsSnapshot(services, counts, newest[services], pl.DataFrame(sums))

    def _add_objects(
        self, table: LatestTable, name: str, rows: Ints, services: Ints, sign: int
    ) -> None:
        if not table.has(name):
            return
        given = table[name][rows] >= 0
        rows = rows[given]
        if not len(rows):
            return
        found = entries(f"{name}.", table.texts[name].get(table[name][rows]))
        if found.is_empty():
            return
        services = services[given][found["row"].to_numpy()]
        totals = found["total"].to_numpy()
        if name == "aspects":
            totals = on_scale(totals, self._scales(services))
        self._add(services, found["measure"], totals, sign)

    def _add(self, services: Ints, names: pl.Series, totals: Ints, sign: int) -> None:
        distinct = cast(pl.Enum, names.dtype).categories
        measures = self._measures.intern(np.zeros(len(distinct), np.int32), distinct)
        cells = self._cells.intern(services, measures[names.to_physical().to_numpy()])
        self._sums.grow_to(len(self._cells))
        np.add.at(self._sums["count"], cells, sign)
        np.add.at(self._sums["total"], cells, sign * totals)
