"""What the catalog says that services offer and users prefer."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from reputed.preferences import Offer, offer_of
from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints

_TYPES = '"type":"(service|preference)"'


@dataclass
class CategoryDescriptions:
    """One category's."""

    names: dict[int, str | None] = field(default_factory=dict)
    offers: dict[int, Offer] = field(default_factory=dict)
    values: dict[str, Counter[str]] = field(default_factory=dict)
    """By attribute, how many services have each value."""
    interests: dict[int, Any] = field(default_factory=dict)

    def describe(self, service: int, body: dict[str, Any] | None) -> set[str]:
        """Return the attributes that have gained or lost a value."""
        old, new = self.offers.pop(service, {}), offer_of(body.get("attributes") if body else None)
        self.names.pop(service, None)
        if body:
            self.names[service], self.offers[service] = body.get("name"), new
        changed = set()
        for offer, step in ((new, 1), (old, -1)):
            for attribute, values in offer.items():
                counts = self.values.setdefault(attribute, Counter())
                for value in values:
                    counts[value] += step
                    if counts[value] == (step > 0):
                        changed.add(attribute)
                    if not counts[value]:
                        del counts[value]
        return changed


class Descriptions:
    def __init__(self, users: Ids, services: Ids) -> None:
        self._users, self._services = users, services
        self.shops: dict[int, CategoryDescriptions] = {}
        self.preferences: dict[int, str] = {}
        """By user, as JSON."""
        self.changed_services: set[int] = set()
        self.changed_attributes: set[tuple[int, str]] = set()
        """Whoever publishes these two empties them."""

    def apply(self, events: pl.DataFrame, categories: Ints) -> tuple[Ints, Ints]:
        """Take in the catalog events that now stand. Return their categories, and their users."""
        events = events.with_columns(code=categories).filter(pl.col("key").str.contains(_TYPES))
        bodies, codes = [json.loads(body) for body in events["body"]], events["code"].to_numpy()
        users, services = (
            ids.intern(codes, pl.Series([b.get(name) for b in bodies], dtype=pl.String))
            for ids, name in ((self._users, "user_id"), (self._services, "service_id"))
        )
        rows = events["code", "retracted", "body"].iter_rows()
        for (code, retracted, text), body, user, service in zip(
            rows, bodies, users.tolist(), services.tolist(), strict=True
        ):
            shop = self.shops.setdefault(code, CategoryDescriptions())
            if service >= 0:
                changed = shop.describe(service, None if retracted else body)
                self.changed_attributes.update((code, attribute) for attribute in changed)
                self.changed_services.add(service)
                continue
            self.forget(user)
            if not retracted:
                self.preferences[user] = text
            if body.get("interests"):
                shop.interests[user] = body["interests"]
        return codes, users[users >= 0]

    def forget(self, user: int) -> None:
        if self.preferences.pop(user, None):
            self.shops[int(self._users.category[user])].interests.pop(user, None)
