"""Define the copies of the state that jobs work on, while the ledger goes on changing."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from reputed.events import Rule, Verdict
from stream_app.engine.catalog.alert_ids import AlertId
from stream_app.engine.catalog.labels import Labels
from stream_app.engine.state.profile_counts import CountsSnapshot
from stream_app.engine.tables.interning import IdTable
from stream_app.engine.tables.texts import Texts
from workers.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Scope:
    """This says which services a snapshot covers, including those with nothing to show."""

    services: Ints
    """Their codes, in order."""
    touches: Ints
    """How many changes each of them had had."""
    service_ids: IdTable
    category_ids: IdTable

    @property
    def categories(self) -> Ints:
        return np.unique(self.service_ids.categories(self.services))

    def touches_of(self, services: Ints) -> Ints:
        return self.touches.take(np.searchsorted(self.services, services))

    def trimmed(self) -> Scope:
        return replace(
            self,
            service_ids=self.service_ids.only(self.services),
            category_ids=self.category_ids.only(self.categories),
        )


class CaseVerdict(NamedTuple):
    """This is a resolution, as it concerns the ratings of a snapshot."""

    service: int
    alert: AlertId
    verdict: Verdict
    time: int
    rows: Ints | None
    """The snapshot's rows that it covers. None if it lists none, so that they must be found."""


@dataclass(frozen=True)
class Snapshot:
    """This is a copy of the standing ratings of some services, with one array entry a rating."""

    scope: Scope
    user_ids: IdTable
    counts: Ints
    """By service code, how many of the ratings are its own."""
    user: Ints
    service: Ints
    score: Floats
    time: Ints
    verified: Flags
    bad_order: Flags
    ruling: Ints
    """From the rulings on users and on single ratings, which go before any verdict."""
    verdicts: list[CaseVerdict]
    """Each service's come in the order in which they were given."""
    profiled: set[int]
    """The categories whose grades take in more than ratings."""
    aspects: Ints | None
    """This and `text` are numbers of strings in a `ProfileSnapshot`, or None if none is needed."""
    text: Ints | None
    may_repeat: bool
    """Whether a user may have several ratings of one service here."""
    sending: tuple[Ints, Floats] | None
    """When each was sent, where that decides which of a user's texts or aspects are read."""
    with_rules: set[int]
    """The categories that have rules."""

    @property
    def raters(self) -> Ints:
        """The codes of the users who have a rating here, in order."""
        has_rated = np.zeros(int(self.user.max(initial=-1)) + 1, np.bool_)
        has_rated[self.user] = True
        return np.flatnonzero(has_rated)

    def trimmed(self) -> Snapshot:
        """Leave out the ids that it does not use, before it goes to another process."""
        return replace(self, scope=self.scope.trimmed(), user_ids=self.user_ids.only(self.raters))


@dataclass(frozen=True)
class ProfileSnapshot:
    """This is a copy of what the profiled categories of a `Snapshot` have besides scores."""

    counts: CountsSnapshot
    labels: Labels
    aspects: Texts
    texts: Texts
    orders: pl.DataFrame
    """The columns of `copy_orders`."""
    rules: dict[int, list[Rule]]
