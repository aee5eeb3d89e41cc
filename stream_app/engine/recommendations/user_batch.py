"""A copy of what stands of some users, and what is to be published of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stream_app.engine.recommendations.entries import FIELDS, SCHEMA, as_json, entries
from stream_app.engine.recommendations.fitting import CategoryRecommender
from stream_app.engine.tables.interning import Ids
from stream_app.settings import Scale, Settings
from workers.arrays import Flags, Floats, Ints
from workers.recommendations.histories import Histories, Users

MEMBER_RATINGS = 1_000


@dataclass(frozen=True)
class Advice:
    users: Ints
    """Those who were given a list, be it empty."""
    services: Ints
    """A row a user: the ledger's codes, and -1 for an unused place."""
    segment: Ints
    entries: pl.DataFrame


@dataclass(frozen=True)
class Models:
    """The fitted recommenders, with all that asking them takes. It is only ever read."""

    settings: Settings
    category_names: list[str]
    ids: Ids
    fitted: dict[int, CategoryRecommender | None]
    service_slot: Ints
    barred: Flags
    removed: Flags

    def scale(self, category: int) -> Scale:
        return self.settings.scale_of(self.category_names[category])

    def fallback_lists(self, category: int) -> dict[str, str]:
        if not (fitted := self.fitted[category]):
            return {}
        lists = fitted.recommender.fallback_lists(self.barred[fitted.services], self.settings.top)
        rows = entries(lists.segment, lists, fitted, self.ids, self.scale(category), self.removed)
        encoded = as_json(rows, FIELDS[:-1]).iter_rows()
        return {"category" if segment < 0 else str(segment): value for segment, value in encoded}


@dataclass(frozen=True)
class Turn:
    models: Models
    users: Ints
    """In order of their codes. The next two have an entry for each."""
    category: Ints
    slot: Ints
    user: Ints
    """This and the next three have an entry for each of their ratings."""
    service: Ints
    score: Floats
    time: Ints
    preferences: dict[int, str]
    interests: dict[int, Any]

    def advice(self) -> Advice:
        models, top = self.models, self.models.settings.top
        services = np.full((len(self.users), top), -1, np.int32)
        segment, parts = np.full(len(self.users), -1), [pl.DataFrame(schema=SCHEMA)]
        known = np.isin(self.users, [*self.preferences])
        known[self._place] = True
        rows_of = _groups(self.category[self._place], models.service_slot[self.service] >= 0)
        for category, places in _groups(self.category, known).items():
            if not (fitted := models.fitted.get(category)):
                continue
            scale = models.scale(category)
            askers = self._askers(places, rows_of.get(category, places[:0]), fitted, scale)
            lists = fitted.recommender.lists(askers, models.barred[fitted.services], top)
            services[places] = np.append(fitted.services, -1)[lists.picks.service]
            segment[places] = lists.segment
            parts.append(
                entries(self.users[places], lists, fitted, models.ids, scale, models.removed)
            )
        # A category that is not fitted yet keeps the lists that Redis has.
        told = ~known | np.isin(self.category, [*models.fitted])
        return Advice(self.users[told], services[told], segment[told], pl.concat(parts))

    def members(self) -> pl.DataFrame:
        """Columns `owner` and `value`: the newest scores and the preference of each who has any."""
        ratings = pl.DataFrame(
            {
                "owner": self.user.astype(np.int64),
                "services": self.models.ids.names(self.service),
                "scores": self.score,
                "time": -self.time,
            }
        )
        rated = (
            ratings.sort("owner", "time", "services")
            .group_by("owner")
            .agg(pl.col("services", "scores").head(MEMBER_RATINGS))
            .select("owner", rated=pl.struct("services", "scores").struct.json_encode())
        )
        declared = pl.DataFrame(
            {"owner": [*self.preferences], "declared": [*self.preferences.values()]},
            {"owner": pl.Int64, "declared": pl.String},
        )
        both = pl.col("rated").str.slice(1).str.head(-1), '"preference":' + pl.col("declared")
        return rated.join(declared, on="owner", how="full", coalesce=True).select(
            "owner", value="{" + pl.concat_str(both, separator=",", ignore_nulls=True) + "}"
        )

    @cached_property
    def _place(self) -> Ints:
        return np.searchsorted(self.users, self.user)

    def _askers(self, places: Ints, rows: Ints, fitted: CategoryRecommender, scale: Scale) -> Users:
        histories = Histories.of(
            np.searchsorted(places, self._place[rows]),
            len(places),
            self.models.service_slot[self.service[rows]],
            len(fitted.services),
            np.clip((self.score[rows] - scale.low) / (scale.high - scale.low), 0, 1),
            self.time[rows],
        )
        interests = fitted.traits.declared(self.users[places].tolist(), self.interests)
        return Users(histories, interests, self.slot[places].astype(np.int64))


def _groups(keys: Ints, wanted: Flags) -> dict[int, Ints]:
    places = np.flatnonzero(wanted)
    places = places[np.argsort(keys[places], kind="stable")]
    found, firsts = np.unique(keys[places], return_index=True)
    return dict(zip(found.tolist(), np.split(places, firsts)[1:], strict=True))
