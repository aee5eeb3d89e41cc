"""Fit a category's recommender to the ratings that a refresh believed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from reputed.preferences import Offer
from stream_app.engine.recommendations.traits import Traits
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.views import BelievedRatings
from stream_app.settings import Settings
from workers.arrays import Ints
from workers.recommendations.histories import Histories, Users
from workers.recommendations.recommender import Recommender

_NONE: Ints = np.empty(0, np.int32)
_NO_RATINGS = BelievedRatings(_NONE, _NONE, _NONE, _NONE, _NONE, _NONE)


@dataclass(frozen=True)
class FitRequest:
    """This holds all that fitting one category's recommender needs."""

    settings: Settings
    ratings: BelievedRatings
    services: Ints
    """The rated services, and then those that are only described."""
    offers: dict[int, Offer]
    interests: dict[int, Any]

    @classmethod
    def of(cls, ledger: Ledger, category: int, ratings: BelievedRatings | None) -> Self:
        """This must run on the thread that applies events."""
        ratings = ratings or _NO_RATINGS
        described = ledger.descriptions.of(category)
        hidden = ledger.hidden
        offers = {code: offer for code, offer in described.offers.items() if code not in hidden}
        unrated = np.setdiff1d(np.fromiter(offers, np.int32), ratings.services)
        services = np.concatenate([ratings.services, ledger.services.table().in_order(unrated)])
        return cls(ledger.settings, ratings, services, offers, dict(described.interests))

    @property
    def has_choice(self) -> bool:
        """A category of one service, as a mistyped one is, needs no recommender."""
        return len(self.services) > 1


@dataclass(frozen=True)
class TrainingSet:
    """This holds what a recommender learns from."""

    traits: Traits
    population: Users

    @classmethod
    def of(cls, request: FitRequest) -> Self:
        ratings = request.ratings
        users = ratings.users.tolist()
        services = request.services.tolist()
        histories = Histories.of(
            ratings.user, len(users), ratings.service, len(services), ratings.unit, ratings.time
        )
        traits = Traits([request.offers.get(service, {}) for service in services])
        return cls(traits, Users.of(histories, interests=traits.declared(users, request.interests)))


@dataclass(frozen=True)
class CategoryRecommender:
    """This holds a category's recommender, and says which users and services it is of."""

    users: Ints
    """The ledger's codes, in the recommender's order."""
    services: Ints
    traits: Traits
    recommender: Recommender


def fit_recommender(request: FitRequest) -> CategoryRecommender:
    training = TrainingSet.of(request)
    method = request.settings.recommender
    recommender = Recommender.fit(training.population, training.traits.of_services, method)
    return CategoryRecommender(
        request.ratings.users, request.services, training.traits, recommender
    )
