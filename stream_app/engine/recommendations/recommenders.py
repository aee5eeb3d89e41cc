"""The two speeds again: fit a category's recommender now and then, and list for any users at once.

Each is prepared on the thread that owns the ledger, which only copies, and may be run on any other.
"""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from stream_app.codec.layouts import RATINGS
from stream_app.engine.catalog.descriptions import CategoryDescriptions
from stream_app.engine.grading.records import Grades
from stream_app.engine.profiles.measures import Rated
from stream_app.engine.recommendations.fitting import (
    CategoryRecommender,
    TrainingSet,
    fit,
    lesson_of,
)
from stream_app.engine.recommendations.user_batch import Models, Turn
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.settings import Settings
from workers.arrays import Flags, Ints

WORST_GRADE = 1
_UNSEEN = -1


class Recommenders:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self.fitted: dict[int, CategoryRecommender | None] = {}
        """None where there is nothing to choose between."""
        self._users = Columns(slot=(np.int32, _UNSEEN))
        self._services = Columns(
            slot=(np.int32, _UNSEEN), worst=(np.bool_, False), barred=(np.bool_, False)
        )

    def note(self, graded: Grades) -> None:
        """Learn which services have the worst grade now."""
        self._grow()
        self._services["worst"][graded.asked] = False
        service, grade = (graded.records[name].to_numpy() for name in ("service", "grade"))
        self._services["worst"][service] = grade == WORST_GRADE

    def prepare_lesson(self, category: int, rated: Rated | None) -> Callable[[], TrainingSet]:
        shop = self._ledger.listings.shops.get(category, CategoryDescriptions())
        offers = {s: offer for s, offer in shop.offers.items() if s not in self._ledger.removed}
        return partial(lesson_of, rated, offers, dict(shop.interests), self._ledger.services)

    def prepare_fit(
        self, category: int, rated: Rated | None
    ) -> Callable[[], CategoryRecommender] | None:
        """None for a category of one service, as a mistyped one is."""
        offered = self._ledger.listings.shops.get(category, CategoryDescriptions()).offers.keys()
        if len({*(rated.view.services[:2] if rated else ()), *offered - self._ledger.removed}) < 2:
            return None
        lesson = self.prepare_lesson(category, rated)
        return lambda: fit(lesson(), self._settings.recommender)

    def adopt(self, category: int, fitted: CategoryRecommender | None) -> None:
        self._grow()
        if old := self.fitted.get(category):
            self._users["slot"][old.users] = self._services["slot"][old.services] = _UNSEEN
        self.fitted[category] = fitted
        if not fitted:
            return
        self._users["slot"][fitted.users] = np.arange(len(fitted.users))
        self._services["slot"][fitted.services] = np.arange(len(fitted.services))
        self._services["barred"][fitted.services] = False

    def bar(self) -> Ints:
        """Keep the removed and the worst-graded services off lists, and return those newly barred.

        A bar lasts until the next fit, so that a grade that wavers does not remake every list.
        """
        self._grow()
        newly = (self._services["worst"] | self._removed()) & ~self._services["barred"]
        self._services["barred"][newly] = True
        return np.flatnonzero(newly)

    def models(self, categories: Collection[int]) -> Models:
        self._grow()
        return Models(
            self._settings,
            self._ledger.category_names,
            self._ledger.services,
            {code: self.fitted[code] for code in categories if code in self.fitted},
            self._services["slot"].copy(),
            self._services["barred"].copy(),
            self._removed(),
        )

    def turn(self, users: Ints, rows: Ints | None = None) -> Turn:
        """`users` are in order of their codes. `rows` are their standing ratings, if at hand."""
        ledger, table = self._ledger, self._ledger.tables[RATINGS]
        rows = ledger.ratings_of(users) if rows is None else rows
        category, listings = ledger.users.category[users], ledger.listings
        models = self.models(np.unique(category).tolist())
        declared = [user for user in users.tolist() if user in listings.preferences]
        shops = (listings.shops[code] for code in ledger.users.category[declared].tolist())
        return Turn(
            models,
            users,
            category,
            self._users["slot"][users],
            user=table["user_id"][rows],
            service=table["service_id"][rows],
            score=table["score"][rows],
            time=table["time"][rows],
            preferences={user: listings.preferences[user] for user in declared},
            interests={u: shop.interests.get(u) for u, shop in zip(declared, shops, strict=True)},
        )

    def _removed(self) -> Flags:
        removed = np.zeros(len(self._ledger.services), np.bool_)
        removed[list(self._ledger.removed)] = True
        return removed

    def _grow(self) -> None:
        self._users.grow_to(len(self._ledger.users))
        self._services.grow_to(len(self._ledger.services))
