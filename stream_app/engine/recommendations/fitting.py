"""Fit a category's recommender to the ratings that a refresh believed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reputed.preferences import Offer
from stream_app.engine.profiles.measures import Rated
from stream_app.engine.recommendations.traits import Traits
from stream_app.engine.state.snapshot import in_id_order
from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints
from workers.recommendations.histories import Histories, Users
from workers.recommendations.recommender import Name, Recommender


@dataclass(frozen=True)
class TrainingSet:
    """What there is to learn from."""

    users: Ints
    """The ledger's codes, in the recommender's order."""
    services: Ints
    traits: Traits
    population: Users


@dataclass(frozen=True)
class CategoryRecommender:
    users: Ints
    services: Ints
    traits: Traits
    recommender: Recommender


def lesson_of(
    rated: Rated | None, offers: dict[int, Offer], interests: dict[int, Any], ids: Ids
) -> TrainingSet:
    """Services that are only described come after those that are rated."""
    nothing = np.empty(0, np.int32)
    services = rated.view.services if rated else nothing
    unrated = np.setdiff1d(np.fromiter(offers, np.int32), services)
    services = np.concatenate([services, in_id_order(ids, unrated)])
    users, histories = nothing, Histories.of(nothing, 0, nothing, len(services), nothing, nothing)
    if rated:
        view, ratings, believed = rated.view, rated.view.ratings, ~rated.suspect
        users = view.user_codes
        user, service, unit, time = (
            column[believed] for column in (ratings.user, ratings.service, ratings.unit, view.time)
        )
        histories = Histories.of(user, len(users), service, len(services), unit, time)
    traits = Traits([offers.get(service, {}) for service in services.tolist()])
    population = Users.of(histories, interests=traits.declared(users.tolist(), interests))
    return TrainingSet(users, services, traits, population)


def fit(lesson: TrainingSet, method: Name) -> CategoryRecommender:
    recommender = Recommender.fit(lesson.population, lesson.traits.of_services, method)
    return CategoryRecommender(lesson.users, lesson.services, lesson.traits, recommender)
