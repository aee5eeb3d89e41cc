"""Make what is published of a batch of users: their lists, segments and member records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stream_app.engine.recommendations.entries import FIELDS, SCHEMA, as_json, entries
from stream_app.engine.recommendations.fitting import CategoryRecommender
from stream_app.engine.tables.columns import group_rows
from stream_app.engine.tables.interning import IdTable
from stream_app.settings import Scale, Settings
from workers.arrays import Flags, Floats, Ints
from workers.recommendations.histories import Histories, Users

MEMBER_RATINGS = 1_000


@dataclass(frozen=True)
class UserLists:
    """This holds the lists of recommendations that were made for a batch of users."""

    users: Ints
    """Those who were given a list, be it empty."""
    services: Ints
    """A row a user: the ledger's codes, and -1 for an unused place."""
    segment: Ints
    entries: pl.DataFrame


@dataclass(frozen=True)
class Models:
    """This holds some fitted recommenders, with all that asking them takes. It never changes."""

    settings: Settings
    category_ids: IdTable
    ids: IdTable
    fitted: dict[int, CategoryRecommender | None]
    service_slot: Ints
    barred: Flags
    removed: Flags

    def scale(self, category: int) -> Scale:
        return self.settings.scale_of(self.category_ids.name(category))

    def fallback_lists(self, category: int) -> dict[str, str]:
        if not (fitted := self.fitted[category]):
            return {}
        lists = fitted.recommender.fallback_lists(self.barred[fitted.services], self.settings.top)
        rows = entries(lists.segment, lists, fitted, self.ids, self.scale(category), self.removed)
        encoded = as_json(rows, FIELDS[:-1]).iter_rows()
        return {"category" if segment < 0 else str(segment): value for segment, value in encoded}


@dataclass(frozen=True)
class UserBatch:
    """This is a copy of some users' ratings and preferences, with the models that list for them."""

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

    def lists(self) -> UserLists:
        models = self.models
        top = models.settings.top
        services = np.full((len(self.users), top), -1, np.int32)
        segment = np.full(len(self.users), -1)
        parts = [pl.DataFrame(schema=SCHEMA)]
        known = np.isin(self.users, [*self.preferences])
        known[self._place] = True
        rows_of = group_rows(self.category[self._place], models.service_slot[self.service] >= 0)
        for category, places in group_rows(self.category, known).items():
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
        return UserLists(self.users[told], services[told], segment[told], pl.concat(parts))

    def members(self) -> pl.DataFrame:
        """Return the newest scores and the preference of each who has any, as JSON by `owner`."""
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


def user_records(batch: UserBatch) -> tuple[UserLists, dict[str, pl.DataFrame]]:
    """Return the lists, and the new `value` of each `owner` in each hash. Null removes one."""
    lists = batch.lists()
    members = batch.members()
    # A user who has rated everything has an empty list, not the fallback.
    empty = members.select("owner", value=pl.lit("[]"))
    encoded = empty.update(as_json(lists.entries), "owner")
    segments = pl.DataFrame({"owner": lists.users.astype(np.int64), "value": lists.segment})
    return lists, {
        "recommendations": _for_each(lists.users, encoded),
        "segments": segments.with_columns(pl.col("value").replace(-1, None).cast(pl.String)),
        "members": _for_each(batch.users, members),
    }


def _for_each(users: Ints, records: pl.DataFrame) -> pl.DataFrame:
    owners = pl.DataFrame({"owner": users.astype(np.int64)})
    return owners.join(records, on="owner", how="left", maintain_order="left")
