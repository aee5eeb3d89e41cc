"""Everything that stands in a set of categories: a partition's, or a file's.

The categories share the tables, so a batch costs the same however many of them it spans.
"""

import numpy as np
import polars as pl

from stream_app.codec.layouts import CATALOG, EVERY_CATEGORY, LAYOUTS, RATINGS, Layout
from stream_app.engine.coassociation import CoAssociation
from stream_app.engine.columns import Columns
from stream_app.engine.frozen import Frozen
from stream_app.engine.interning import Ids
from stream_app.engine.latest import LatestTable
from stream_app.engine.rulings import Rulings
from stream_app.settings import Settings
from workers.arrays import Flags, Ints, group_starts, kernel
from workers.grading import smst

# The counts of a category take at most 130 kB. Only `smst` needs more: all of its services.
TRACKED_SERVICES = 256
# A ruling counts as so many changes that even the largest service is rescored at once.
RULING_TOUCHES = 1 << 24


class Ledger:
    def __init__(self, settings: Settings, seats: int | None = None) -> None:
        self.category_names: list[str] = []
        self.users, self.services = Ids(), Ids()
        self._categories = Ids()
        ids = {"user_id": self.users, "service_id": self.services}
        ids |= {"transaction_id": Ids(), "key": Ids()}
        self.tables = {
            layout: LatestTable(layout, self._categories, ids) for layout in LAYOUTS.values()
        }
        self.coassociation = CoAssociation(
            seats or (smst.MAX_SERVICES if settings.method == "smst" else TRACKED_SERVICES)
        )
        self._rulings = Rulings(self.users, self.services)
        self._per_service = Columns(
            touches=(np.int64, 0), standing=(np.int64, 0), newest=(np.int64, 0)
        )
        self._per_rating = Columns(stands=(np.int8, 0))
        self._per_category = Columns(changes=(np.int64, 0))
        # Code 0 is taken, so that it never counts as a category of its own.
        self._intern_categories(pl.Series([EVERY_CATEGORY]))

    @property
    def categories(self) -> range:
        return range(1, len(self.category_names))

    @property
    def touches(self) -> Ints:
        """How many changes each service has had."""
        return self._per_service["touches"]

    @property
    def standing(self) -> Ints:
        """How many ratings each service has."""
        return self._per_service["standing"]

    @property
    def newest(self) -> Ints:
        """The latest time of any rating that each service has had."""
        return self._per_service["newest"]

    @property
    def changes(self) -> Ints:
        """How many changes each category has had."""
        return self._per_category["changes"]

    def apply(self, layout: Layout, events: pl.DataFrame) -> Ints:
        """Apply valid events in any order, and return the rows of their table that changed."""
        if self._rulings.erased and "user_id" in events:
            erased = events["user_id"].is_in(list(self._rulings.erased))
            events = events.filter(~erased.fill_null(False))
        table = self.tables[layout]
        rows = table.upsert(events, self._intern_categories(events["category"]))
        if layout is CATALOG:
            self._apply_rulings(table.events(rows))
        elif layout is RATINGS:
            self._ratings_changed(rows)
        else:
            self._touch(np.empty(0, np.int32))
        return rows

    def freeze(self, services: Flags) -> Frozen:
        """Copy the standing ratings of the marked services, for another thread to grade."""
        shown = services.copy()
        shown[list(self._rulings.removed)] = False
        table = self.tables[RATINGS]
        counts = self.standing * shown
        rows = None
        if (total := int(counts.sum())) < len(table):
            rows = _standing_rows(table["service_id"], table["retracted"], shown, total)
        user, service, score, time, verified = (
            table[name].copy() if rows is None else table[name][rows]
            for name in ("user_id", "service_id", "score", "time", "verified")
        )
        return Frozen(
            category_names=self.category_names,
            users=self.users,
            services=self.services,
            asked=np.flatnonzero(services),
            touches=self.touches[services],
            counts=counts,
            user=user,
            service=service,
            score=score,
            time=time,
            verified=verified > 0,
            ruling=self._rulings.of(user, service),
        )

    def track_most_rated(self, frozen: Frozen) -> None:
        """Choose the tracked services again, in the categories that were just frozen whole."""
        category = self.services.category[frozen.asked]
        crowded = frozen.asked[np.bincount(category)[category] > self.coassociation.seats]
        if not len(crowded):
            return
        ranked = crowded[
            pl.DataFrame(
                {
                    "category": self.services.category[crowded],
                    "fewest": -frozen.counts[crowded],
                    "name": self.services.names(crowded),
                }
            )
            .select(pl.arg_sort_by("category", "fewest", "name"))
            .to_series()
            .to_numpy()
        ]
        category = self.services.category[ranked]
        rank = np.arange(len(ranked)) - group_starts(category, len(self.category_names))[category]
        wanted, tracked = rank < self.coassociation.seats, self.coassociation.is_tracked(ranked)
        leaving, entering = ranked[tracked & ~wanted], ranked[wanted & ~tracked]
        if len(leaving):
            self._recount(self._rows_of(leaving), withdraw=True)
            self.coassociation.swap(leaving, entering)
            self._recount(self._rows_of(entering))

    def _intern_categories(self, names: pl.Series) -> Ints:
        codes = self._categories.intern(np.zeros(len(names), np.int32), names)
        new = np.arange(len(self.category_names), len(self._categories))
        if len(new):
            self.category_names += self._categories.names(new).to_list()
            self._per_category.grow_to(len(self.category_names))
        return codes

    def _ratings_changed(self, rows: Ints) -> None:
        table = self.tables[RATINGS]
        services, stands = table["service_id"][rows], 1 - table["retracted"][rows]
        self._touch(services)
        self._per_rating.grow_to(len(table))
        np.add.at(
            self.standing, services, (stands - self._per_rating["stands"][rows]).astype(np.int64)
        )
        self._per_rating["stands"][rows] = stands
        np.maximum.at(self.newest, services, table["time"][rows] * stands)
        self._recount(rows)

    def _touch(self, services: Ints, times: int = 1) -> None:
        self._per_service.grow_to(len(self.services))
        self.coassociation.add_services(self.services.category)
        np.add.at(self.touches, services, times)
        np.add.at(self.changes, self.services.category[services], 1)

    def _recount(self, rows: Ints, withdraw: bool = False) -> None:
        table = self.tables[RATINGS]
        scores = np.full(len(rows), np.nan) if withdraw else table["score"][rows]
        self.coassociation.update(table["user_id"][rows], table["service_id"][rows], scores)

    def _rows_of(self, services: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.tables[RATINGS]["service_id"], services, kind="table"))

    def _rows_by(self, layout: Layout, spellings: list[int]) -> Ints:
        if not spellings:
            return np.empty(0, np.int64)
        users = self.tables[layout]["user_id"]
        rows = np.flatnonzero(users >= 0)
        return rows[np.isin(self.users.spelling(users[rows]), spellings)]

    def _apply_rulings(self, events: pl.DataFrame) -> None:
        affected = self._rulings.apply(events, self._intern_categories(events["category"]))
        rated = self.tables[RATINGS]["service_id"][self._rows_by(RATINGS, affected.spellings)]
        self._touch(np.concatenate([np.array(affected.services, np.int32), rated]), RULING_TOUCHES)
        for layout, table in self.tables.items():
            if "user_id" in layout.schema and len(rows := self._rows_by(layout, affected.erased)):
                table.withdraw(rows)
                if layout is RATINGS:
                    self._ratings_changed(rows)


@kernel
def _standing_rows(service: Ints, retracted: Ints, wanted: Flags, count: int) -> Ints:
    rows = np.empty(count + 1, np.int64)
    found = 0
    for row in range(len(service)):
        rows[found] = row
        found += wanted[service[row]] & (retracted[row] == 0)
    return rows[:count]
