"""The two speeds: a full refresh of some categories, and rescoring the services touched since.

Each is prepared on the thread that owns the ledger, which only copies, and returns the long part
as a function for any thread to run.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.records import Grades, RecordBuilder
from stream_app.engine.grading.rescore_queue import RescoreQueue
from stream_app.engine.profiles.measures import Rated
from stream_app.engine.profiles.profiler import Profiler, Training
from stream_app.engine.profiles.reviews import ReviewExamples
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.snapshot import Snapshot, View
from stream_app.engine.state.tracking import track_most_rated
from stream_app.engine.tables.columns import Columns
from stream_app.settings import Settings
from workers.arrays import Flags, Floats, Ints
from workers.grading import methods
from workers.grading.model import Model

_UNSEEN = -1


@dataclass(frozen=True)
class CategoryModel:
    model: Model
    users: Ints
    """The ledger's codes, in the model's order."""
    services: Ints
    borders: Floats | None


@dataclass(frozen=True)
class Refresh:
    categories: Collection[int]
    fits: dict[int, CategoryModel]
    graded: Grades
    touches: Ints
    """How many changes each graded service had had."""
    training: Training
    rated: dict[int, Rated]
    """Of the categories that were to be kept."""

    @property
    def failures(self) -> dict[int, Exception]:
        return self.graded.failures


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
    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        explain: bool = True,
        shelf: ReviewExamples | None = None,
    ) -> None:
        self._ledger, self._settings, self._explain = ledger, settings, explain
        self.fits: dict[int, CategoryModel] = {}
        self._users = Columns(slot=(np.int32, _UNSEEN))
        self._services = Columns(slot=(np.int32, _UNSEEN))
        self.backlog = RescoreQueue(ledger)
        self._profiler = Profiler(settings, shelf or ReviewExamples(), explain)

    def prepare_refresh(
        self,
        categories: Collection[int],
        retrain: Collection[int] | None = None,
        keep: Collection[int] = (),
    ) -> Callable[[], Refresh]:
        """`retrain` is those whose profile and text models are due as well: by default, all.
        The weighed ratings of those to `keep` come with the results."""
        training = Training(set(categories if retrain is None else retrain))
        ledger = self._ledger
        frozen = ledger.freeze(
            np.isin(ledger.services.category, list(categories)), bool(training.categories)
        )
        track_most_rated(ledger.coassociation, ledger.tables[RATINGS], frozen)
        rated = np.flatnonzero(frozen.counts)
        seated = rated[ledger.coassociation.is_tracked(rated)]
        seated = seated[np.argsort(ledger.services.category[seated], kind="stable")]
        codes, firsts = np.unique(ledger.services.category[seated], return_index=True)
        tracked = {
            code: Tracked(services, ledger.coassociation.counts(services))
            for code, services in zip(codes.tolist(), np.split(seated, firsts)[1:], strict=True)
        }
        return lambda: self._refresh(frozen, categories, tracked, training, set(keep))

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
        self._profiler.learned |= refresh.training.learned
        self.backlog.add_refresh(refresh.graded, refresh.touches, list(refresh.fits))

    def prepare_rescore(self) -> Callable[[], Grades] | None:
        """None when nothing is due. Finish it before the next `adopt`."""
        ready = list(self.fits)
        if without_fit := self._profiler.learned.keys() - self.fits.keys():
            unfitted = self.unfitted()
            ready += [code for code in without_fit if not unfitted[code]]
        if not (turn := self.backlog.next_turn(ready)):
            return None
        self._grow()
        frozen = self._ledger.freeze(turn.to_rescore)
        return lambda: self.backlog.finish(turn, self._rescore(frozen))

    def unfitted(self) -> Flags:
        """Which categories have had their first ratings since their last refresh."""
        unfitted = np.zeros(len(self._ledger.category_names), np.bool_)
        unfitted[self._ledger.services.category[self._ledger.standing > 0]] = True
        unfitted[list(self.fits)] = False
        return unfitted

    def _grow(self) -> None:
        self._users.grow_to(len(self._ledger.users))
        self._services.grow_to(len(self._ledger.services))

    def _refresh(
        self,
        frozen: Snapshot,
        categories: Collection[int],
        tracked: dict[int, Tracked],
        training: Training,
        keep: set[int],
    ) -> Refresh:
        records = RecordBuilder(frozen, self._settings.method, self._explain)
        fits, failures, rated = {}, {}, {}
        for view in frozen.canonical_views(self._settings):
            ratings = view.ratings
            slots, counts = tracked[view.category].in_order_of(view)
            try:
                whole = len(slots) == ratings.services
                model, scores = methods.fit(
                    ratings, self._settings.method, counts if whole else None
                )
                records.add(view, scores)
                if records.explainer:
                    records.explainer.add_lists(view, scores, slots, counts)
            except Exception as error:  # One category's failure must not cost the others theirs.
                failures[view.category] = error
                continue
            if view.category in frozen.profiled or view.category in keep:
                rated[view.category] = Rated(view, scores)
            fits[view.category] = CategoryModel(
                model, view.user_codes, view.services, scores.borders
            )
        graded = records.build(frozen.asked).without(failures, frozen.services.category)
        graded = self._profiler.complete(graded, frozen, rated, training)
        fits = {category: fit for category, fit in fits.items() if category not in graded.failures}
        touches = frozen.touches[np.searchsorted(frozen.asked, graded.asked)]
        kept = {category: rated[category] for category in keep.intersection(fits)}
        return Refresh(categories, fits, graded, touches, training, kept)

    def _rescore(self, frozen: Snapshot) -> Grades:
        records = RecordBuilder(frozen, self._settings.method, self._explain)
        users, rated, failures = np.zeros(len(frozen.category_names), np.int64), {}, {}
        users[list(self.fits)] = [len(fit.users) for fit in self.fits.values()]
        for view in frozen.views(self._settings, self._users["slot"], users):
            slots = self._services["slot"][view.services]
            try:
                scores = self.fits[view.category].model.score(view.ratings, slots)
                records.add(view, scores)
                rated[view.category] = Rated(view, scores)
            except Exception as error:  # As in a refresh.
                failures[view.category] = error
        graded = records.build(frozen.asked).without(failures, frozen.services.category)
        return self._profiler.complete(graded, frozen, rated, Training())
