"""The two speeds: a full refresh of some categories, and rescoring the services touched since.

Each is prepared on the thread that owns the ledger, which only copies, and returns the long part
as a function for any thread to run.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_app.engine.columns import Columns
from stream_app.engine.frozen import Frozen, View
from stream_app.engine.ledger import Ledger
from stream_app.engine.records import Graded, RecordBuilder, iso_time
from stream_app.settings import Settings
from workers.arrays import Ints
from workers.grading import methods
from workers.grading.model import Model

_UNSEEN = -1
# Rescoring reads all of a service's ratings. So that an event costs no more as they pile up, a
# large service waits until this share of them has changed, or for the next refresh. Its count and
# time do not wait.
_LARGE_SERVICE = 1_000
_WORTH_RESCORING = 1 / 200
# A refresh is handed on in parts of about a tenth of a second, so new ratings never queue behind it.
_PART_SERVICES, _PART_RATINGS = 2_000, 200_000


@dataclass(frozen=True)
class Fit:
    model: Model
    users: Ints
    """The ledger's codes, in the model's order."""
    services: Ints
    ratings: int


@dataclass(frozen=True)
class Refresh:
    categories: Collection[int]
    fits: dict[int, Fit]
    failures: dict[int, Exception]
    graded: Graded
    touches: Ints
    """How many changes each graded service had had."""


@dataclass(frozen=True)
class Tracked:
    """A category's explicit co-association counts."""

    services: Ints
    counts: Ints

    def in_order_of(self, view: View) -> tuple[Ints, Ints]:
        """The tracked services' numbers in the view, and the counts in that order."""
        slots = np.flatnonzero(np.isin(view.services, self.services))
        seats = np.searchsorted(self.services, view.services[slots])
        return slots, self.counts[np.ix_(seats, seats)]


class Grader:
    def __init__(self, ledger: Ledger, settings: Settings, explain: bool = True) -> None:
        self._ledger, self._settings, self._explain = ledger, settings, explain
        self.fits: dict[int, Fit] = {}
        self._users = Columns(slot=(np.int32, _UNSEEN))
        self._services = Columns(
            slot=(np.int32, _UNSEEN), scored=(np.int64, 0), shown=(np.int64, 0)
        )
        self._large: pl.DataFrame | None = None
        self._adopted: Refresh | None = None
        self._waiting: Ints = np.empty(0, np.int64)

    def prepare_refresh(self, categories: Collection[int]) -> Callable[[], Refresh]:
        ledger = self._ledger
        frozen = ledger.freeze(np.isin(ledger.services.category, list(categories)))
        ledger.track_most_rated(frozen)
        rated = np.flatnonzero(frozen.counts)
        seated = rated[ledger.coassociation.is_tracked(rated)]
        seated = seated[np.argsort(ledger.services.category[seated], kind="stable")]
        codes, firsts = np.unique(ledger.services.category[seated], return_index=True)
        tracked = {
            code: Tracked(services, ledger.coassociation.counts(services))
            for code, services in zip(codes.tolist(), np.split(seated, firsts)[1:], strict=True)
        }
        return lambda: self._refresh(frozen, categories, tracked)

    @property
    def is_settled(self) -> bool:
        """Whether all of the last refresh has been handed on."""
        return not len(self._waiting)

    def adopt(self, refresh: Refresh) -> None:
        """Take a refresh's parameters. Its results come out with the next few rescorings."""
        self._grow()
        for category in refresh.categories:
            if category not in refresh.failures and (old := self.fits.pop(category, None)):
                self._users["slot"][old.users] = _UNSEEN
                self._services["slot"][old.services] = _UNSEEN
        for category, fit in refresh.fits.items():
            self.fits[category] = fit
            self._users["slot"][fit.users] = np.arange(len(fit.users))
            self._services["slot"][fit.services] = np.arange(len(fit.services))
        asked, shown = refresh.graded.asked, self._services["shown"]
        newer = np.isin(self._ledger.services.category, list(refresh.fits))
        newer[asked] = False
        shown[newer] = 0
        shown[asked] = np.maximum(shown[asked], refresh.touches)
        self._adopted, self._waiting = refresh, np.arange(len(asked))
        if self._large is None:
            self._large = refresh.graded.records.clear()

    def prepare_rescore(self) -> Callable[[], Graded] | None:
        """None when nothing is due. Finish it before the next `adopt`."""
        if self._adopted is None or self._large is None:
            return None
        self._grow()
        ledger, services = self._ledger, self._services
        due = ledger.touches > services["shown"]
        if self.is_settled and not due.any():
            return None
        refreshed, outdated = self._next_part(self._adopted)
        large = self._large["service"].to_numpy()
        changes = ledger.touches[large] - services["scored"][large]
        waits = due[large] & (changes < _WORTH_RESCORING * ledger.standing[large])
        waits &= ~np.isin(large, refreshed.asked)
        recounted = self._large.filter(waits).with_columns(
            ratings=ledger.standing[large[waits]],
            as_of=iso_time(pl.lit(pl.Series(ledger.newest[large[waits]]))),
        )
        due[outdated] = True
        due &= np.isin(ledger.services.category, list(self.fits))
        if not (due.any() or len(refreshed.asked)):
            return None
        services["shown"][due] = ledger.touches[due]
        due[large[waits]] = False
        services["scored"][due] = ledger.touches[due]
        frozen = ledger.freeze(due)

        def rescore() -> Graded:
            graded = refreshed.then(self._rescore(frozen))
            self._remember_large(graded)
            return graded.then(Graded(large[waits], recounted))

        return rescore

    def _next_part(self, refresh: Refresh) -> tuple[Graded, Ints]:
        """Some of the refresh's results, and the services among them touched since it froze."""
        ledger, some = self._ledger, self._waiting[:_PART_SERVICES]
        services, touches = refresh.graded.asked[some], refresh.touches[some]
        outdated = ledger.touches[services] > touches
        work = np.cumsum(ledger.standing[services] * outdated)
        count = min(1 + int(np.searchsorted(work, _PART_RATINGS)), len(some))
        self._waiting, services = self._waiting[count:], services[:count]
        self._services["scored"][services] = touches[:count]
        return refresh.graded.only(services), services[outdated[:count]]

    def _remember_large(self, graded: Graded) -> None:
        assert self._large is not None
        large = Graded(graded.asked, graded.records.filter(pl.col("ratings") > _LARGE_SERVICE))
        self._large = Graded(graded.asked, self._large).then(large).records

    def _grow(self) -> None:
        self._users.grow_to(len(self._ledger.users))
        self._services.grow_to(len(self._ledger.services))

    def _refresh(
        self, frozen: Frozen, categories: Collection[int], tracked: dict[int, Tracked]
    ) -> Refresh:
        records = RecordBuilder(frozen, self._settings.method, self._explain)
        fits, failures = {}, {}
        for view in frozen.canonical_views(self._settings):
            ratings = view.ratings
            slots, counts = tracked[view.category].in_order_of(view)
            try:
                whole = len(slots) == ratings.services
                model, scores = methods.fit(
                    ratings, self._settings.method, counts if whole else None
                )
            except Exception as error:  # One category's failure must not cost the others theirs.
                failures[view.category] = error
                continue
            records.add(view, scores)
            if records.explainer:
                records.explainer.add_alike(view, slots, counts)
            users = np.empty(ratings.users, np.int32)
            users[ratings.user] = view.users
            fits[view.category] = Fit(model, users, view.services, len(ratings))
        done = ~np.isin(frozen.services.category[frozen.asked], list(failures))
        graded = records.build(frozen.asked[done])
        return Refresh(categories, fits, failures, graded, frozen.touches[done])

    def _rescore(self, frozen: Frozen) -> Graded:
        records = RecordBuilder(frozen, self._settings.method, self._explain)
        users = np.zeros(len(frozen.category_names), np.int64)
        users[list(self.fits)] = [len(fit.users) for fit in self.fits.values()]
        for view in frozen.views(self._settings, self._users["slot"], users):
            slots = self._services["slot"][view.services]
            records.add(view, self.fits[view.category].model.score(view.ratings, slots))
        return records.build(frozen.asked)
