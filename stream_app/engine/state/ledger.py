"""Everything that stands in a set of categories: a partition's, or a file's.

The categories share the tables, so a batch costs the same however many of them it spans.
"""

import numpy as np
import polars as pl

from stream_app.codec.layouts import CATALOG, EVERY_CATEGORY, LAYOUTS, RATINGS, TRANSACTIONS, Layout
from stream_app.engine.catalog.descriptions import Descriptions
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.catalog.moderation import Moderation
from stream_app.engine.state.coassociation import CoAssociation
from stream_app.engine.state.erasures import Erasure, Erasures, users_named, with_hashes
from stream_app.engine.state.profile_counts import ProfileCounts
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.state.tracking import recount
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.hashed_ids import HashableIds, hashed
from stream_app.engine.tables.interning import Ids
from stream_app.engine.tables.table import LatestTable
from stream_app.engine.tables.texts import TextColumn
from stream_app.settings import Settings
from workers.arrays import Flags, Floats, Ints, kernel
from workers.grading import smst

# The counts of a category take at most 130 kB. Only `smst` needs more: all of its services.
TRACKED_SERVICES = 256
# A ruling counts as so many changes that even the largest service is rescored at once.
RULING_TOUCHES = 1 << 24
OUTDATED, CHANGED, URGENT = 1, 2, 3
"""How soon what is published of a user must be made again."""


class Ledger:
    def __init__(self, settings: Settings, seats: int | None = None) -> None:
        self.category_names: list[str] = []
        self.is_final = False
        """Set it when no more events will come, and `freeze` need not copy."""
        self.users, self.services = Ids(), Ids()
        self._categories, self._keys = Ids(), Ids()
        ids = {"user_id": self.users, "service_id": self.services}
        ids |= {"transaction_id": HashableIds(), "key": self._keys}
        self.tables = {
            layout: LatestTable(layout, self._categories, ids, self._count)
            for layout in LAYOUTS.values()
        }
        self.coassociation = CoAssociation(
            seats or (smst.MAX_SERVICES if settings.method == "smst" else TRACKED_SERVICES)
        )
        self._rulings = Moderation(self.users, self.services)
        self.erasures, self._catalog = Erasures(self.users), Columns(user=(np.int32, -1))
        self._per_service = Columns(
            touches=(np.int64, 0), standing=(np.int64, 0), newest=(np.int64, 0)
        )
        self._lessons, self._tallies = Labels(), ProfileCounts(self.services, self._scales)
        self.listings = Descriptions(self.users, self.services)
        self._per_user = Columns(due=(np.int8, 0))
        self._settings = settings
        # The spellings of blocked users, whose transactions are left out of the tallies.
        self._uncounted: set[int] = set()
        flags = dict.fromkeys(("profiled", "needs_training", "needs_refresh"), (np.bool_, False))
        self._per_category = Columns(changes=(np.int64, 0), **flags)
        # Code 0 is taken, so that it never counts as a category of its own.
        self.intern_categories(pl.Series([EVERY_CATEGORY]))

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
        """The latest time of any event that each service has had."""
        return self._per_service["newest"]

    @property
    def removed(self) -> set[int]:
        return self._rulings.removed

    @property
    def due(self) -> Ints:
        """How soon each user must be published again, or 0. Whoever publishes clears it."""
        self._per_user.grow_to(len(self.users))
        return self._per_user["due"]

    @property
    def changes(self) -> Ints:
        """How many changes each category has had."""
        return self._per_category["changes"]

    @property
    def profiled(self) -> Flags:
        """Which categories have had a transaction, a label or a text."""
        return self._per_category["profiled"]

    @property
    def needs_training(self) -> Flags:
        """Set by a new label, and when a category is first profiled. Whoever trains clears it."""
        return self._per_category["needs_training"]

    @property
    def needs_refresh(self) -> Flags:
        """Set by a removal or an erasure. Whoever refreshes clears it."""
        return self._per_category["needs_refresh"]

    def apply(self, layout: Layout, events: pl.DataFrame) -> Ints:
        """Apply valid events in any order, and return the rows of their table that changed."""
        table, categories = self.tables[layout], self.intern_categories(events["category"])
        if layout is CATALOG and (erasure := self.erasures.add(events := with_hashes(events))):
            self._erase(erasure)
        if self.erasures.hashes:
            theirs = self.erasures.covers(self._users_of(events, categories))
            if layout is TRANSACTIONS and theirs.any():
                # It replaces any older version, as it would have had it come before the erasure.
                known, rows = len(table), table.upsert(events.filter(theirs), categories[theirs])
                table.retract(rows, for_good=True)
                self.erasures.superseded += int((rows < known).sum())
            events, categories = events.filter(~theirs), categories[~theirs]
        rows = table.upsert(events, categories)
        if layout is CATALOG:
            self._apply_catalog(rows)
        return rows

    def events_to_keep(self, layout: Layout, rows: Ints) -> pl.DataFrame:
        """For a checkpoint or an export. A retracted transaction no longer says whose it was, so
        once anyone is erased, its id is kept only as a hash."""
        events = self.tables[layout].events_to_keep(rows)
        if layout is TRANSACTIONS and self.erasures.hashes:
            ids, gone = events["transaction_id"], events["retracted"].arg_true()
            return events.with_columns(ids.scatter(gone, hashed(ids.gather(gone))))
        return events

    def ratings_of(self, users: Ints) -> Ints:
        """The rows of these users' standing ratings."""
        wanted, table = np.zeros(len(self.users), np.bool_), self.tables[RATINGS]
        wanted[users] = True
        return _standing_rows(table["user_id"], table["retracted"], wanted, len(table))

    def freeze(self, services: Flags, for_training: bool = False) -> Snapshot:
        """Copy what stands of the marked services, for another thread to grade."""
        shown = services.copy()
        shown[list(self._rulings.removed)] = False
        table = self.tables[RATINGS]
        counts = self.standing * shown
        rows = None
        if (total := int(counts.sum())) < len(table):
            rows = _standing_rows(table["service_id"], table["retracted"], shown, total)

        def copy(name: str) -> Ints:
            return (
                np.array(table[name], copy=not self.is_final) if rows is None else table[name][rows]
            )

        def texts(name: str) -> TextColumn:
            return TextColumn(table.texts[name].copy(), copy(name))

        user, service, verified = copy("user_id"), copy("service_id"), copy("verified")
        profiled = self.profiled & (self._settings.method == "consensus")
        with_profile = shown & profiled[self.services.category]
        tallies = None
        if (services & profiled[self.services.category]).any():
            tallies = self._tallies.snapshot(self.tables[TRANSACTIONS], with_profile)
        bought, bad_order = self._tallies.dealings(user, service)
        return Snapshot(
            category_names=self.category_names,
            users=self.users,
            services=self.services,
            asked=np.flatnonzero(services),
            touches=self.touches[services],
            counts=counts,
            user=user,
            service=service,
            score=copy("score"),
            time=copy("time"),
            verified=(verified > 0) | ((verified < 0) & bought),
            bad_order=bad_order,
            ruling=self._rulings.of(user, service),
            profiled=set(np.flatnonzero(profiled).tolist()),
            tallies=tallies,
            aspects=texts("aspects") if tallies and table.has("aspects") else None,
            text=texts("text") if for_training and tallies and table.has("text") else None,
            lessons=self._lessons.copy() if for_training else Labels(),
        )

    def intern_categories(self, names: pl.Series) -> Ints:
        codes = self._categories.intern(np.zeros(len(names), np.int32), names)
        new = np.arange(len(self.category_names), len(self._categories))
        if len(new):
            self.category_names += self._categories.names(new).to_list()
            self._per_category.grow_to(len(self.category_names))
        return codes

    def find_categories(self, names: pl.Series) -> Ints:
        """-1 for one that has had no event here."""
        return self._categories.find(np.zeros(len(names), np.int32), names)

    def _count(self, table: LatestTable, rows: Ints, sign: int) -> None:
        """Take the rows out of every running count, or put them in."""
        if table.layout is CATALOG:
            return
        standing = rows[table["retracted"][rows] == 0]
        services = table["service_id"][standing]
        self._touch(services)
        np.maximum.at(self.newest, services, table["time"][standing])
        if table.layout is RATINGS:
            np.add.at(self.standing, services, sign)
            self._tallies.count_ratings(table, standing, sign)
            if sign > 0:
                recount(self.coassociation, table, rows)
                self._hurry(table["user_id"][rows], CHANGED)
            if table.has("text"):
                self._profile(self.services.category[services[table["text"][standing] > 0]])
        else:
            if self._uncounted:
                users = self.users.spelling(table["user_id"][standing])
                standing = standing[~np.isin(users, list(self._uncounted))]
            self._tallies.count_transactions(table, standing, sign)
            self._profile(self.services.category[services])

    def _hurry(self, users: Ints, level: int) -> None:
        self.due[users] = np.maximum(self.due[users], level)

    def _scales(self, services: Ints) -> Floats:
        if not self._settings.scales:
            return np.array(self._settings.scale, np.float64)
        codes, positions = np.unique(self.services.category[services], return_inverse=True)
        scales = [self._settings.scale_of(self.category_names[code]) for code in codes]
        return np.array(scales, np.float64).reshape(-1, 2)[positions]

    def _profile(self, categories: Ints) -> None:
        self.needs_training[categories[~self.profiled[categories]]] = True
        self.profiled[categories] = True

    def _touch(self, services: Ints, times: int = 1) -> None:
        self._per_service.grow_to(len(self.services))
        self.coassociation.add_services(self.services.category)
        np.add.at(self.touches, services, times)
        np.add.at(self.changes, self.services.category[services], 1)

    def _rows_by(self, layout: Layout, spellings: list[int]) -> Ints:
        if not spellings:
            return np.empty(0, np.int64)
        users = self.tables[layout]["user_id"]
        rows = np.flatnonzero(users >= 0)
        return rows[np.isin(self.users.spelling(users[rows]), spellings)]

    def _users_of(self, events: pl.DataFrame, categories: Ints) -> Ints:
        return self.users.intern(categories, users_named(events))

    def _apply_catalog(self, rows: Ints) -> None:
        events = self.tables[CATALOG].events(rows)
        categories = self.intern_categories(events["category"])
        self._catalog.grow_to(len(self.tables[CATALOG]))
        self._catalog["user"][rows] = self._users_of(events, categories)
        taught = self._lessons.apply(events, categories, self.services)
        self.profiled[taught] = self.needs_training[taught] = True
        np.add.at(self.changes, taught, 1)
        listed, declared = self.listings.apply(events, categories)
        np.add.at(self.changes, listed, 1)
        self._hurry(declared, URGENT)
        affected = self._rulings.apply(events, categories)
        self.listings.changed_services.update(affected.hidden)
        if affected.hidden:
            self._outdate(self.services.category[affected.hidden])
            # Their lists may give the service as a reason.
            ratings = self.tables[RATINGS]
            self._hurry(ratings["user_id"][np.isin(ratings["service_id"], affected.hidden)], URGENT)
        rated = self.tables[RATINGS]["service_id"][self._rows_by(RATINGS, affected.spellings)]
        self._touch(np.concatenate([np.array(affected.services, np.int32), rated]), RULING_TOUCHES)
        if affected.spellings:
            deals = self._rows_by(TRANSACTIONS, affected.spellings)
            self._count(self.tables[TRANSACTIONS], deals, -1)
            self._uncounted = self._rulings.blocked_users
            self._count(self.tables[TRANSACTIONS], deals, 1)

    def _erase(self, erasure: Erasure) -> None:
        if not len(users := erasure.users):
            return
        for layout, table in self.tables.items():
            owners = self._catalog["user"] if layout is CATALOG else table["user_id"]
            rows = np.flatnonzero(np.isin(owners, users))
            if layout is TRANSACTIONS:
                # Another user's older version of it must stay replaced.
                table.retract(rows, for_good=True)
            else:
                table.erase(rows)
            if layout is CATALOG:
                self._keys.forget(table["key"][rows])
        for user in users.tolist():
            self.listings.forget(user)
        self._hurry(users, URGENT)
        categories = np.setdiff1d(self.users.category[users], [0])
        self._outdate(categories)
        erasure.changes = {code: int(self.changes[code]) for code in categories.tolist()}

    def _outdate(self, categories: Ints) -> None:
        """What their last refresh and retraining show must not be shown any longer."""
        self.changes[categories] += 1
        self.needs_refresh[categories] = self.needs_training[categories] = True


@kernel
def _standing_rows(owner: Ints, retracted: Ints, wanted: Flags, most: int) -> Ints:
    rows = np.empty(most + 1, np.int64)
    found = 0
    for row in range(len(owner)):
        rows[found] = row
        found += wanted[owner[row]] & (retracted[row] == 0)
    return rows[:found]
