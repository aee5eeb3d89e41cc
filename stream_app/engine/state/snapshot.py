"""A copy of some services' ratings, cut into one view per category."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reputed.times import DAY
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.state.profile_counts import CountsSnapshot
from stream_app.engine.tables.interning import Ids
from stream_app.engine.tables.texts import TextColumn
from stream_app.settings import Settings
from workers.arrays import Flags, Floats, Ints, group_starts, sort_by
from workers.ratings import Ratings, by_service_and_day


@dataclass(frozen=True)
class View:
    category: int
    ratings: Ratings
    services: Ints
    """The ledger's code of each service."""
    users: Ints
    """The ledger's code of each rating's user."""
    time: Ints
    aspects: TextColumn | None
    text: TextColumn | None

    @property
    def user_codes(self) -> Ints:
        """The ledger's code of each user, in a canonical view."""
        codes = np.empty(self.ratings.users, np.int32)
        codes[self.ratings.user] = self.users
        return codes

    @property
    def with_text(self) -> Ints:
        return np.flatnonzero([] if self.text is None else self.text.numbers > 0)


@dataclass(frozen=True)
class Snapshot:
    """The names and ids are the ledger's own. They only ever grow, so reading them is safe."""

    category_names: list[str]
    users: Ids
    services: Ids
    asked: Ints
    """The services that were asked for, including those with nothing to show."""
    touches: Ints
    """How many changes each of those had had."""
    counts: Ints
    user: Ints
    service: Ints
    score: Floats
    time: Ints
    verified: Flags
    bad_order: Flags
    ruling: Ints
    profiled: set[int]
    """The categories whose grades take in more than ratings. The rest is there only for them."""
    tallies: CountsSnapshot | None
    aspects: TextColumn | None
    text: TextColumn | None
    lessons: Labels

    def canonical_views(self, settings: Settings) -> Iterator[View]:
        """Users and services go in the order of their ids, so that even the rounding of sums is
        the same however the events arrived."""
        users = in_id_order(self.users, np.flatnonzero(np.bincount(self.user)))
        category = self.users.category[users]
        starts = group_starts(category, len(self.category_names))
        slots = np.zeros(int(users.max(initial=0)) + 1, np.int32)
        slots[users] = np.arange(len(users)) - starts[category]
        services = in_id_order(self.services, np.flatnonzero(self.counts))
        by_user = sort_by(slots.take(self.user), int(np.diff(starts).max(initial=0)))
        return self._views(settings, services, slots, np.diff(starts), by_user)

    def views(self, settings: Settings, user_slots: Ints, users: Ints) -> Iterator[View]:
        """Number the users by `user_slots`; each category has `users` of them."""
        services = np.flatnonzero(self.counts)
        services = services[np.argsort(self.services.category[services], kind="stable")]
        return self._views(settings, services, user_slots.copy(), users, None)

    def _views(
        self, settings: Settings, services: Ints, user_slots: Ints, users: Ints, order: Ints | None
    ) -> Iterator[View]:
        rank = np.zeros(len(self.counts), np.int32)
        rank[services] = np.arange(len(services))
        order = by_service_and_day(rank.take(self.service), len(services), day_of(self.time), order)
        starts = np.append(0, np.cumsum(self.counts[services]))
        categories, firsts = np.unique(self.services.category[services], return_index=True)
        ends = np.append(firsts, len(services))[1:]
        for category, first, end in zip(categories.tolist(), firsts, ends, strict=True):
            rows = order[starts[first] : starts[end]]
            user, time = self.user.take(rows), self.time.take(rows)
            ratings = Ratings(
                starts=starts[first : end + 1] - starts[first],
                user=user_slots.take(user),
                users=int(users[category]),
                score=self.score.take(rows),
                day=day_of(time),
                verified=self.verified.take(rows),
                bad_order=self.bad_order.take(rows),
                ruling=self.ruling.take(rows),
                scale=settings.scale_of(self.category_names[category]),
            )
            aspects, text = (
                None if column is None or category not in self.profiled else column.take(rows)
                for column in (self.aspects, self.text)
            )
            yield View(
                category,
                ratings,
                services[first:end],
                user,
                time,
                aspects,
                text,
            )


def day_of(time: Ints) -> Ints:
    days: Ints = np.floor_divide(time, DAY, out=np.empty(len(time), np.int32), casting="unsafe")
    return days


def in_id_order(ids: Ids, codes: Ints) -> Ints:
    by_name = codes[ids.names(codes).arg_sort().to_numpy()]
    ordered: Ints = by_name[np.argsort(ids.category[by_name], kind="stable")]
    return ordered
