"""Cut a snapshot into one view for each category, in the form that the grading methods read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reputed.times import DAY
from stream_app.engine.state.snapshot import CaseVerdict, Snapshot
from stream_app.settings import Settings
from workers.arrays import Flags, Floats, Ints, group_starts, sort_by
from workers.grading.model import Scores
from workers.grading.repeats import Repeats
from workers.ratings import BLOCKED, TRUSTED, Ratings, by_service_and_day

_RULINGS = {"attack": BLOCKED, "genuine": TRUSTED, "dismissed": 0}


@dataclass(frozen=True)
class BelievedRatings:
    """These are a category's ratings without the discounted ones, for its recommender."""

    users: Ints
    """This and `services` have the ledger's codes. The rest has an entry for each rating."""
    services: Ints
    user: Ints
    service: Ints
    unit: Floats
    time: Ints


@dataclass(frozen=True)
class View:
    """A view is one category's ratings, with the ledger's codes for their services and users.

    It has one rating for each user and service. `given` has them all, as they were given.
    """

    category: int
    ratings: Ratings
    services: Ints
    """The ledger's code of each service."""
    users: Ints
    """The ledger's code of each rating's user."""
    time: Ints
    aspects: Ints | None
    """This and `text` have the number of each rating's string, as the snapshot does."""
    text: Ints | None
    newest: Ints
    """The time of each service's newest rating."""
    rows: Ints
    """The snapshot's row of each `given` rating."""
    verdicts: list[CaseVerdict]
    repeats: Repeats | None = None
    given_aspects: Ints | None = None
    """Where there are `repeats`, the `aspects` of the given ratings."""

    @property
    def given(self) -> Ratings:
        return self.repeats.given if self.repeats else self.ratings

    @cached_property
    def covered(self) -> dict[int, Ints]:
        """By service, the snapshot's rows that its verdicts are on."""
        parts = defaultdict(list)
        for verdict in self.verdicts:
            if verdict.rows is not None:
                parts[verdict.service].append(verdict.rows)
        return {service: np.concatenate(rows) for service, rows in parts.items()}

    def discounted(self, scores: Scores) -> Flags:
        """Say which of the `given` ratings are discounted."""
        suspect = scores.suspect(self.ratings)
        return self.repeats.suspect(suspect) if self.repeats else suspect

    def combined(self, repeats: Repeats) -> View:
        """Keep only the latest rating of each user and service."""
        rows = repeats.latest
        return replace(
            self,
            ratings=repeats.combined,
            users=self.users[rows],
            time=self.time[rows],
            aspects=None if self.aspects is None else self.aspects[rows],
            text=None if self.text is None else self.text[rows],
            repeats=repeats,
            given_aspects=self.aspects,
        )

    @property
    def user_codes(self) -> Ints:
        """The ledger's code of each user, in a canonical view."""
        codes = np.empty(self.ratings.users, np.int32)
        codes[self.ratings.user] = self.users
        return codes

    @property
    def with_text(self) -> Ints:
        return np.flatnonzero([] if self.text is None else self.text > 0)

    def believed(self, suspect: Flags) -> BelievedRatings:
        columns = self.ratings.user, self.ratings.service, self.ratings.unit, self.time
        return BelievedRatings(self.user_codes, self.services, *(c[~suspect] for c in columns))


def canonical_views(snapshot: Snapshot, settings: Settings) -> Iterator[View]:
    """Number users and services in the order of their ids.

    Then even the rounding of sums is the same, however the events arrived.
    """
    users = snapshot.user_ids.in_order(snapshot.raters)
    category = snapshot.user_ids.categories(users)
    starts = group_starts(category, int(category.max(initial=0)) + 1)
    population = np.diff(starts)
    slots = np.zeros(int(users.max(initial=0)) + 1, np.int32)
    slots[users] = np.arange(len(users)) - starts[category]
    services = snapshot.scope.service_ids.in_order(np.flatnonzero(snapshot.counts))
    by_user = sort_by(slots.take(snapshot.user), int(population.max(initial=0)))
    return _views(snapshot, settings, services, slots, population, by_user)


def views(snapshot: Snapshot, settings: Settings, slots: Ints, population: Ints) -> Iterator[View]:
    """Number the users by their `slots`, of which each category has its `population`."""
    services = np.flatnonzero(snapshot.counts)
    category = snapshot.scope.service_ids.categories(services)
    services = services[np.argsort(category, kind="stable")]
    return _views(snapshot, settings, services, slots, population, None)


def _views(
    snapshot: Snapshot,
    settings: Settings,
    services: Ints,
    user_slots: Ints,
    population: Ints,
    order: Ints | None,
) -> Iterator[View]:
    rank = np.zeros(len(snapshot.counts), np.int32)
    rank[services] = np.arange(len(services))
    order = by_service_and_day(
        rank.take(snapshot.service), len(services), _day_of(snapshot.time), order
    )
    starts = np.append(0, np.cumsum(snapshot.counts[services]))
    scope = snapshot.scope
    categories, firsts = np.unique(scope.service_ids.categories(services), return_index=True)
    names = scope.category_ids.names(categories)
    ends = np.append(firsts, len(services))[1:]
    verdicts = defaultdict(list)
    resolved = np.array([verdict.service for verdict in snapshot.verdicts], np.int64)
    for verdict, code in zip(
        snapshot.verdicts, scope.service_ids.categories(resolved), strict=True
    ):
        verdicts[int(code)].append(verdict)
    ruling = _rulings(snapshot, snapshot.verdicts)
    for category, name, first, end in zip(categories.tolist(), names, firsts, ends, strict=True):
        rows = order[starts[first] : starts[end]]
        user = snapshot.user.take(rows)
        time = snapshot.time.take(rows)
        ratings = Ratings(
            starts=starts[first : end + 1] - starts[first],
            user=user_slots.take(user),
            users=int(population[category]),
            score=snapshot.score.take(rows),
            day=_day_of(time),
            verified=snapshot.verified.take(rows),
            bad_order=snapshot.bad_order.take(rows),
            ruling=ruling.take(rows),
            scale=settings.scale_of(name),
        )
        aspects, text = (
            None if numbers is None or category not in snapshot.profiled else numbers.take(rows)
            for numbers in (snapshot.aspects, snapshot.text)
        )
        newest = np.maximum.reduceat(time, ratings.starts[:-1])
        own = services[first:end]
        view = View(
            category, ratings, own, user, time, aspects, text, newest, rows, verdicts[category]
        )
        yield _without_repeats(view, snapshot)


def view_with(view: View, snapshot: Snapshot, verdicts: list[CaseVerdict]) -> View:
    """Return the same view under other verdicts."""
    rows = view.rows
    as_given = replace(
        view,
        ratings=replace(view.given, ruling=_rulings(snapshot, verdicts).take(rows)),
        users=snapshot.user.take(rows),
        time=snapshot.time.take(rows),
        aspects=view.given_aspects if view.repeats else view.aspects,
        text=None if view.text is None or snapshot.text is None else snapshot.text.take(rows),
        verdicts=verdicts,
        repeats=None,
    )
    return _without_repeats(as_given, snapshot)


def _without_repeats(view: View, snapshot: Snapshot) -> View:
    if not snapshot.may_repeat:
        return view
    sending = (column.take(view.rows) for column in snapshot.sending or ())
    repeats = Repeats.find(view.ratings, view.users, [view.time, view.ratings.score, *sending])
    return view.combined(repeats) if repeats else view


def _rulings(snapshot: Snapshot, verdicts: list[CaseVerdict]) -> Ints:
    """A verdict applies only to the ratings that have no ruling yet."""
    ruling = snapshot.ruling.copy() if verdicts else snapshot.ruling
    for verdict in verdicts:
        if verdict.rows is not None:
            ruling[verdict.rows[ruling[verdict.rows] == 0]] = _RULINGS[verdict.verdict]
    return ruling


def _day_of(time: Ints) -> Ints:
    days: Ints = np.floor_divide(time, DAY, out=np.empty(len(time), np.int32), casting="unsafe")
    return days
