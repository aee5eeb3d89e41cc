"""Hold everything that stands in a set of categories: those of a partition, or of a file."""

import numpy as np
import polars as pl

from stream_app.codec.layouts import (
    CATALOG,
    EVERY_CATEGORY,
    LAYOUTS,
    RATINGS,
    SENT,
    TRANSACTIONS,
    Layout,
)
from stream_app.engine.catalog.descriptions import Descriptions
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.catalog.merges import Merges
from stream_app.engine.catalog.moderation import Moderation
from stream_app.engine.catalog.parser import parse
from stream_app.engine.catalog.resolutions import Resolutions
from stream_app.engine.catalog.rules import Rules
from stream_app.engine.state.catalog_effects import follow_catalog
from stream_app.engine.state.catalog_index import CatalogIndex
from stream_app.engine.state.coassociation import CoAssociation
from stream_app.engine.state.dirty import CHANGED, URGENT, Dirty
from stream_app.engine.state.erasures import Erasure, Erasures, users_named, with_hashes
from stream_app.engine.state.guests import Guests, with_guests, without_guests
from stream_app.engine.state.profile_counts import ProfileCounts
from stream_app.engine.state.rating_keys import RatingKeys
from stream_app.engine.state.totals import Totals
from stream_app.engine.state.votes import VoteCounter
from stream_app.engine.tables.hashed_ids import HashableIds, hashed
from stream_app.engine.tables.interning import Ids
from stream_app.engine.tables.table import LatestTable
from stream_app.settings import Settings
from workers.arrays import Flags, Floats, Ints
from workers.grading import smst

# The counts of a category take at most 130 kB. Only `smst` needs more: all of its services.
TRACKED_SERVICES = 256


class Ledger:
    """The ledger applies events, and keeps all that follows from them up to date.

    It has a table for each kind of event, the running counts, and what the catalog says. It marks
    what changes in `dirty`. The categories share the tables, so a batch costs the same however
    many of them it spans.
    """

    def __init__(self, settings: Settings, seats: int | None = None) -> None:
        self.settings = settings
        self.is_final = False
        """Set it when no more events will come, and a snapshot need not copy."""
        self.category_names: list[str] = []
        self.category_ids = Ids()
        self.users = Ids()
        self.services = Ids()
        self._keys = Ids()
        self._rating_ids = HashableIds()
        ids = {
            "user_id": self.users,
            "service_id": self.services,
            "transaction_id": HashableIds(),
            "rating_id": self._rating_ids,
            "key": self._keys,
        }
        self.tables = {
            layout: LatestTable(layout, self.category_ids, ids, self.count)
            for layout in LAYOUTS.values()
        }
        self.dirty = Dirty(self.category_ids, self.services, self.users)
        self.totals = Totals(self.category_ids, self.services)
        usual_seats = smst.MAX_SERVICES if settings.method == "smst" else TRACKED_SERVICES
        self.coassociation = CoAssociation(seats or usual_seats)
        self.votes = VoteCounter(self.tables[RATINGS])
        self.guests = Guests(self.users)
        self.profile_counts = ProfileCounts(self.services, self._scales)
        self.labels = Labels()
        self.descriptions = Descriptions()
        self.moderation = Moderation(self.users)
        self.merges = Merges(self.services)
        self.rules = Rules()
        self.erasures = Erasures(self.users)
        self.resolutions = Resolutions(self.category_ids, self.services)
        self.rating_keys = RatingKeys(self.tables[RATINGS])
        self.catalog_index = CatalogIndex()
        self.last_sent = 0
        """When the latest of the events so far was sent."""
        self.uncounted: set[int] = set()
        """The spellings of blocked users, whose transactions are left out of the profile counts."""
        # Code 0 is taken, so that it never counts as a category of its own.
        self.intern_categories(pl.Series([EVERY_CATEGORY]))

    @property
    def categories(self) -> range:
        return range(1, len(self.category_names))

    @property
    def hidden(self) -> set[int]:
        """The services that are shown nowhere, because they were removed or merged into others."""
        return self.moderation.removed.union(self.merges.into)

    def apply(self, layout: Layout, events: pl.DataFrame) -> Ints:
        """Apply valid events in any order, and return the rows of their table that changed."""
        categories = self.intern_categories(events["category"])
        if layout is CATALOG:
            events = with_hashes(events)
            if erasure := self.erasures.add(events):
                self._erase(erasure)
        if layout is RATINGS and events["rating_id"].count():
            self.votes.allow_repeats()
            events = with_guests(events)
        if self.erasures.hashes:
            theirs = self.erasures.covers(self.users.intern(categories, users_named(events)))
            if layout.own_id and theirs.any():
                by_id = theirs & events[layout.own_id].is_not_null().to_numpy()
                self._supersede(layout, events.filter(by_id), categories[by_id])
            events = events.filter(~theirs)
            categories = categories[~theirs]
        rows = self.tables[layout].upsert(events, categories)
        self.last_sent = int(events[SENT].to_numpy().max(initial=self.last_sent))
        if layout is CATALOG:
            self._apply_catalog(rows)
        return rows

    def events_to_keep(self, layout: Layout, rows: Ints) -> pl.DataFrame:
        """Return some rows as a checkpoint or an export must hold them.

        A retraction by an event's own id no longer says whose it was, so once anyone is erased,
        that id is kept only as a hash.
        """
        events = self.tables[layout].events_to_keep(rows)
        if layout is RATINGS and self.votes.may_repeat:
            events = without_guests(events)
        if layout.own_id and self.erasures.hashes:
            ids = events[layout.own_id]
            gone = (events["retracted"] & ids.is_not_null()).arg_true()
            return events.with_columns(ids.scatter(gone, hashed(ids.gather(gone))))
        return events

    def ratings_of(self, users: Ints) -> Ints:
        """Return the rows of these users' standing ratings."""
        wanted = np.zeros(len(self.users), np.bool_)
        wanted[users] = True
        table = self.tables[RATINGS]
        return table.standing_rows("user_id", wanted, most=len(table))

    def rows_for(self, layout: Layout, services: Flags, most: int | None = None) -> Ints:
        """Return the standing rows that count for the marked services, at `most` so many."""
        table = self.tables[layout]
        named = services[self.merges.target(np.arange(len(services)))]
        return table.standing_rows("service_id", named, len(table) if most is None else most)

    def find_category(self, name: str) -> int:
        """Return its code, or -1."""
        return int(self.category_ids.find(np.zeros(1, np.int32), pl.Series([name]))[0])

    def intern_categories(self, names: pl.Series) -> Ints:
        codes = self.category_ids.intern(np.zeros(len(names), np.int32), names)
        new = np.arange(len(self.category_names), len(self.category_ids))
        if len(new):
            self.category_names += self.category_ids.names(new).to_list()
        return codes

    def count(self, table: LatestTable, rows: Ints, sign: int) -> None:
        """Take the rows out of every running count, or put them in."""
        if table.layout is CATALOG:
            return
        standing = rows[table["retracted"][rows] == 0]
        services = self.merges.target(table["service_id"][standing])
        self.dirty.touch(services)
        self.coassociation.add_services(self.services.category)
        self.totals.note_times(services, table["time"][standing])
        if table.layout is TRANSACTIONS:
            self._count_transactions(standing, services, sign)
            self.mark_profiled(self.services.category[services])
            return
        self.totals.count_ratings(services, sign)
        self.profile_counts.count_ratings(table, standing, services, sign)
        self.coassociation.recount(self.votes.count(rows, standing, services, sign))
        self.dirty.mark_users(table["user_id"][standing], CHANGED)
        if table.has("text"):
            reviewed = self.services.category[services[table["text"][standing] > 0]]
            self.totals.count_texts(reviewed, sign)
            self.mark_profiled(reviewed)

    def _count_transactions(self, rows: Ints, services: Ints, sign: int) -> None:
        table = self.tables[TRANSACTIONS]
        if self.uncounted:
            users = self.users.spelling(table["user_id"][rows])
            counts = ~np.isin(users, list(self.uncounted))
            rows = rows[counts]
            services = services[counts]
        self.profile_counts.count_transactions(table, rows, services, sign)

    def _scales(self, services: Ints) -> Floats:
        if not self.settings.scales:
            return np.array(self.settings.scale, np.float64)
        codes, positions = np.unique(self.services.category[services], return_inverse=True)
        scales = [self.settings.scale_of(self.category_names[code]) for code in codes]
        return np.array(scales, np.float64).reshape(-1, 2)[positions]

    def mark_profiled(self, categories: Ints) -> None:
        first_time = categories[~self.totals.profiled[categories]]
        self.totals.profiled[first_time] = True
        self.dirty.request_training(first_time)

    def _apply_catalog(self, rows: Ints) -> None:
        events = self.tables[CATALOG].events(rows)
        categories = self.intern_categories(events["category"])
        entries = parse(events, rows, categories, self.users, self.services, self._rating_ids)
        self.coassociation.add_services(self.services.category)
        self.catalog_index.add(entries)
        follow_catalog(self, entries)

    def _supersede(self, layout: Layout, events: pl.DataFrame, categories: Ints) -> None:
        """An erased user's event replaces older ones with its id, as if it had come in time."""
        table = self.tables[layout]
        known = len(table)
        rows = table.upsert(events, categories)
        table.retract(rows, for_good=True)
        self.erasures.superseded += int((rows < known).sum())

    def _erase(self, erasure: Erasure) -> None:
        users = erasure.users
        if not len(users):
            return
        for layout, table in self.tables.items():
            owners = self.catalog_index["user"] if layout is CATALOG else table["user_id"]
            rows = np.flatnonzero(np.isin(owners, users))
            by_id = table.has_own_id(rows)
            # Another user's older version under the same id must stay replaced.
            table.retract(rows[by_id], for_good=True)
            table.erase(rows[~by_id])
            if layout is CATALOG:
                self._keys.forget(table["key"][rows])
        for user in users.tolist():
            self.descriptions.forget(int(self.users.category[user]), user)
        self.dirty.mark_users(users, URGENT)
        categories = np.setdiff1d(self.users.category[users], [0])
        self.dirty.outdate(categories)
        erasure.changes = {code: int(self.dirty.changes[code]) for code in categories.tolist()}
