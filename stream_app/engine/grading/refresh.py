"""Refresh whole categories: fit their parameters anew, and grade all of their services.

A refresh has two steps, `fit_categories` and `complete`. Only the first says which review texts the
second will read, so a worker need not send the others to another process.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from stream_app.engine.caps.capping import Standards
from stream_app.engine.grading.completion import Completed, Draft, complete
from stream_app.engine.grading.records import Grades, RecordBuilder
from stream_app.engine.grading.service_lists import ServiceLists
from stream_app.engine.grading.verdicts import with_found_verdicts
from stream_app.engine.profiles.profiler import ProfileRequest, Training
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.training import ProfileModels
from stream_app.engine.state.coassociation import TrackedCounts
from stream_app.engine.state.copying import copy_coassociation, copy_ratings
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.snapshot import Scope, Snapshot
from stream_app.engine.state.views import BelievedRatings, canonical_views
from stream_app.settings import Settings
from workers.arrays import Floats, Ints
from workers.grading import methods
from workers.grading.model import Model


@dataclass(frozen=True)
class RefreshRequest:
    """This holds all that the first step of a refresh needs."""

    snapshot: Snapshot
    settings: Settings
    tracked: dict[int, TrackedCounts]
    refit: frozenset[int]
    """The categories whose recommenders will be fitted to the result."""
    explain: bool

    def trimmed(self) -> RefreshRequest:
        return replace(self, snapshot=self.snapshot.trimmed())


@dataclass(frozen=True)
class CategoryModel:
    """This holds a category's parameters, and says which users and services they are of."""

    model: Model
    users: Ints
    """The ledger's codes, in the model's order."""
    services: Ints
    borders: Floats | None


@dataclass(frozen=True)
class Parameters:
    """This holds what the first step of a refresh yields besides grades, by category."""

    models: dict[int, CategoryModel] = field(default_factory=dict)
    believed: dict[int, BelievedRatings] = field(default_factory=dict)


@dataclass(frozen=True)
class Refresh:
    """This is the result of a refresh. A category that failed is only in `grades.failures`."""

    scope: Scope
    grades: Grades
    training: Training
    standards: Standards
    models: dict[int, CategoryModel]
    believed: dict[int, BelievedRatings]

    @classmethod
    def of(cls, draft: Draft, found: Parameters, done: Completed) -> Refresh:
        models = {c: model for c, model in found.models.items() if c not in done.grades.failures}
        believed = {c: ratings for c, ratings in found.believed.items() if c in models}
        return cls(draft.scope, *done, models, believed)


def request_refresh(
    ledger: Ledger,
    categories: Collection[int],
    last_models: Mapping[int, ProfileModels],
    retrain: Collection[int],
    refit: Collection[int] = (),
    explain: bool = True,
) -> tuple[RefreshRequest, ProfileRequest | None]:
    """Copy what the two steps need. This must run on the thread that applies events."""
    services = np.isin(ledger.services.category, list(categories))
    snapshot = copy_ratings(ledger, services, for_training=bool(retrain))
    tracked = copy_coassociation(ledger, snapshot)
    request = RefreshRequest(snapshot, ledger.settings, tracked, frozenset(refit), explain)
    return request, ProfileRequest.of(ledger, snapshot, last_models, retrain)


def refresh(request: RefreshRequest, profiles: ProfileRequest | None = None) -> Refresh:
    """Take both steps at once."""
    draft, parameters = fit_categories(request)
    return Refresh.of(draft, parameters, complete(draft, profiles))


def fit_categories(request: RefreshRequest) -> tuple[Draft, Parameters]:
    snapshot = request.snapshot
    method = request.settings.method
    records = RecordBuilder(snapshot, method, request.explain)
    lists = ServiceLists(snapshot.scope.service_ids)
    parameters = Parameters()
    rated = {}
    failures = {}
    for view in canonical_views(snapshot, request.settings):
        category = view.category
        try:
            tracked, counts = request.tracked[category].in_order_of(view.services)
            is_whole = len(tracked) == view.ratings.services and not snapshot.may_repeat
            model, scores = methods.fit(view.ratings, method, counts if is_whole else None)
            if ruled := with_found_verdicts(view, snapshot, scores):
                view = ruled
                model, scores = methods.fit(view.ratings, method)
            records.add(view, scores)
            if request.explain:
                lists.add(view, scores, tracked, counts)
            if category in snapshot.profiled:
                rated[category] = RatedServices.of(view, scores, snapshot)
            if category in request.refit:
                parameters.believed[category] = view.believed(scores.suspect(view.ratings))
            parameters.models[category] = CategoryModel(
                model, view.user_codes, view.services, scores.borders
            )
        except Exception as error:  # One category's failure must not cost the others theirs.
            failures[category] = error
    grades = replace(records.build(), lists=lists.build())
    grades = grades.without(failures, snapshot.scope.service_ids)
    return Draft(grades, snapshot.scope, rated, request.explain), parameters
