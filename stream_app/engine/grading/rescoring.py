"""Rescore the services that have changed, with the parameters of their category's last refresh."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from stream_app.engine.caps.norms import Norm
from stream_app.engine.grading.completion import Draft, complete
from stream_app.engine.grading.records import Grades, RecordBuilder
from stream_app.engine.grading.refresh import CategoryModel, Refresh
from stream_app.engine.grading.verdicts import with_found_verdicts
from stream_app.engine.profiles.profiler import ProfileRequest
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.state.copying import copy_ratings
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.state.views import View, views
from stream_app.engine.tables.columns import Columns
from stream_app.settings import Settings
from workers.arrays import Flags, Ints
from workers.grading.model import Model

_UNSEEN = -1


@dataclass(frozen=True)
class RescoreRequest:
    """This holds all that a rescoring needs. It is valid until the next refresh is adopted."""

    snapshot: Snapshot
    profiles: ProfileRequest | None
    settings: Settings
    models: dict[int, CategoryModel]
    norms: dict[int, Norm]
    population: Ints
    """By category, how many users its model has."""
    user_slots: Ints
    """By code, each user's number in their category's model, or -1. Likewise for services."""
    service_slots: Ints

    def detached(self) -> RescoreRequest:
        """Return a copy that stays valid after the next refresh."""
        return replace(
            self,
            models=dict(self.models),
            norms=dict(self.norms),
            population=self.population.copy(),
            user_slots=self.user_slots.copy(),
            service_slots=self.service_slots.copy(),
        )


class CurrentModels:
    """This keeps the parameters and the profile models from each category's last refresh."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._models: dict[int, CategoryModel] = {}
        self._norms: dict[int, Norm] = {}
        self.profiles: dict[int, ProfileModels] = {}
        self._categories = Columns(population=(np.int64, 0), has_profiles=(np.bool_, False))
        self._users = Columns(slot=(np.int32, _UNSEEN))
        self._services = Columns(slot=(np.int32, _UNSEEN))

    def adopt(self, categories: Collection[int], refresh: Refresh) -> None:
        """Take the models of a refresh of these categories. One that failed keeps its last."""
        self._grow()
        for category in categories:
            if category in refresh.grades.failures:
                continue
            if old := self._models.pop(category, None):
                self._categories["population"][category] = 0
                self._users["slot"][old.users] = _UNSEEN
                self._services["slot"][old.services] = _UNSEEN
            if new := refresh.models.get(category):
                self._models[category] = new
                self._categories["population"][category] = len(new.users)
                self._users["slot"][new.users] = np.arange(len(new.users))
                self._services["slot"][new.services] = np.arange(len(new.services))
        self._norms |= refresh.standards.norms
        self.profiles |= refresh.training.models
        self._categories["has_profiles"][list(refresh.training.models)] = True

    def unfitted(self) -> Flags:
        """Say which categories have had their first ratings since their last refresh."""
        self._grow()
        has_ratings = self._ledger.totals.category_ratings > 0
        unfitted: Flags = has_ratings & (self._categories["population"] == 0)
        return unfitted

    def can_rescore(self) -> Flags:
        """A category needs parameters for that, unless it has profiles and no ratings."""
        unfitted = self.unfitted()
        has_any = self._categories["has_profiles"] | (self._categories["population"] > 0)
        ready: Flags = has_any & ~unfitted
        return ready

    def request_rescoring(self, services: Flags) -> RescoreRequest:
        return self.request_for(copy_ratings(self._ledger, services))

    def views_of(self, snapshot: Snapshot) -> list[tuple[View, Model | None]]:
        """Return each category's view of a snapshot, with its model if it has one."""
        self._grow()
        places = self._users["slot"], self._categories["population"]
        return [
            (view, found.model if (found := self._models.get(view.category)) else None)
            for view in views(snapshot, self._ledger.settings, *places)
        ]

    def request_for(self, snapshot: Snapshot) -> RescoreRequest:
        self._grow()
        return RescoreRequest(
            snapshot=snapshot,
            profiles=ProfileRequest.of(self._ledger, snapshot, self.profiles, is_whole=False),
            settings=self._ledger.settings,
            models=self._models,
            norms=self._norms,
            population=self._categories["population"],
            user_slots=self._users["slot"],
            service_slots=self._services["slot"],
        )

    def _grow(self) -> None:
        self._categories.grow_to(len(self._ledger.category_names))
        self._users.grow_to(len(self._ledger.users))
        self._services.grow_to(len(self._ledger.services))


def rescore(request: RescoreRequest) -> Grades:
    snapshot = request.snapshot
    records = RecordBuilder(snapshot, request.settings.method, explain=True)
    rated = {}
    failures = {}
    for view in views(snapshot, request.settings, request.user_slots, request.population):
        try:
            model = request.models[view.category].model
            slots = request.service_slots[view.services]
            scores = model.score(view.ratings, slots)
            if ruled := with_found_verdicts(view, snapshot, scores):
                view = ruled
                scores = model.score(view.ratings, slots)
            records.add(view, scores)
            if view.category in snapshot.profiled:
                rated[view.category] = RatedServices.of(view, scores, snapshot)
        except Exception as error:  # One category's failure must not cost the others theirs.
            failures[view.category] = error
    grades = records.build().without(failures, snapshot.scope.service_ids)
    draft = Draft(grades, snapshot.scope, rated, explain=True)
    return complete(draft, request.profiles, request.norms).grades
