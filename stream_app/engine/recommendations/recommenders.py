"""Keep each category's fitted recommender, and prepare batches of users for it to list."""

from collections.abc import Collection

import numpy as np
import polars as pl

from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.records import Grades
from stream_app.engine.recommendations.fitting import CategoryRecommender
from stream_app.engine.recommendations.user_batch import Models, UserBatch
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints

WORST_GRADE = 1
_UNSEEN = -1


class Recommenders:
    """This holds the recommenders of a ledger, and knows which services no list may have."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.fitted: dict[int, CategoryRecommender | None] = {}
        """None where there is nothing to choose between."""
        self._users = Columns(slot=(np.int32, _UNSEEN))
        self._services = Columns(
            slot=(np.int32, _UNSEEN), worst=(np.bool_, False), barred=(np.bool_, False)
        )

    def note(self, grades: Grades) -> None:
        """Learn which services have the worst grade now."""
        self._grow()
        self._services["worst"][grades.asked] = False
        service, grade = (grades.records[name].to_numpy() for name in ("service", "grade"))
        self._services["worst"][service] = grade == WORST_GRADE

    def adopt(self, category: int, fitted: CategoryRecommender | None) -> None:
        self._grow()
        if old := self.fitted.get(category):
            self._users["slot"][old.users] = _UNSEEN
            self._services["slot"][old.services] = _UNSEEN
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
            self._ledger.settings,
            self._ledger.category_ids.table(),
            self._ledger.services.table(),
            {code: self.fitted[code] for code in categories if code in self.fitted},
            self._services["slot"].copy(),
            self._services["barred"].copy(),
            self._removed(),
        )

    def batch(self, users: Ints, rows: Ints | None = None) -> UserBatch:
        """`users` are in order of their codes. `rows` are their standing ratings, if at hand."""
        ledger = self._ledger
        rows = ledger.ratings_of(users) if rows is None else rows
        category = ledger.users.category[users]
        models = self.models(np.unique(category).tolist())
        preferences = ledger.descriptions.preferences
        declared = [user for user in users.tolist() if user in preferences]
        rater, service, score, time = self._votes(rows)
        return UserBatch(
            models,
            users,
            category,
            self._users["slot"][users],
            user=rater,
            service=service,
            score=score,
            time=time,
            preferences={user: preferences[user] for user in declared},
            interests={
                user: ledger.descriptions.of(int(ledger.users.category[user])).interests.get(user)
                for user in declared
            },
        )

    def _votes(self, rows: Ints) -> list[Ints]:
        """Return a user, a service, a score and a time for each pair that has any of these rows."""
        table = self._ledger.tables[RATINGS]
        columns = {name: table[name][rows] for name in ("user_id", "service_id", "score", "time")}
        if not self._ledger.votes.may_repeat:
            return list(columns.values())
        columns["service_id"] = self._ledger.merges.target(columns["service_id"])
        pairs = pl.DataFrame(columns).group_by("user_id", "service_id")
        votes = pairs.agg(pl.col("score").sort().mean(), pl.col("time").max())
        return [column.to_numpy(writable=True) for column in votes]

    def _removed(self) -> Flags:
        removed = np.zeros(len(self._ledger.services), np.bool_)
        removed[list(self._ledger.hidden)] = True
        return removed

    def _grow(self) -> None:
        self._users.grow_to(len(self._ledger.users))
        self._services.grow_to(len(self._ledger.services))
