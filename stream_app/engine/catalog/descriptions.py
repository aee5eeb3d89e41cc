"""Keep what the catalog says that services offer and that users prefer."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reputed.preferences import Offer, offer_of
from stream_app.engine.catalog.parser import Entry


@dataclass
class CategoryDescriptions:
    """This holds the descriptions of one category's services, and its users' interests."""

    names: dict[int, str | None] = field(default_factory=dict)
    offers: dict[int, Offer] = field(default_factory=dict)
    values: dict[str, Counter[str]] = field(default_factory=dict)
    """By attribute, how many services have each value."""
    interests: dict[int, Any] = field(default_factory=dict)

    def describe(self, entry: Entry) -> set[str]:
        """Replace a service's description. Return the attributes that gained or lost a value."""
        old = self.offers.pop(entry.service, {})
        new = offer_of(entry.fields.get("attributes"))
        self.names.pop(entry.service, None)
        if not entry.is_retracted:
            self.names[entry.service] = entry.fields.get("name")
            self.offers[entry.service] = new
        return self._count(new, 1) | self._count(old, -1)

    def _count(self, offer: Offer, step: int) -> set[str]:
        changed = set()
        for attribute, values in offer.items():
            counts = self.values.setdefault(attribute, Counter())
            for value in values:
                is_new = value not in counts
                counts[value] += step
                if not counts[value]:
                    del counts[value]
                if is_new or value not in counts:
                    changed.add(attribute)
        return changed


@dataclass
class DescriptionChanges:
    """This lists what some catalog entries have changed."""

    categories: list[int] = field(default_factory=list)
    services: list[int] = field(default_factory=list)
    users: list[int] = field(default_factory=list)
    attributes: list[tuple[int, str]] = field(default_factory=list)
    """Each with its category."""


class Descriptions:
    """This holds the descriptions and the preferences of every category."""

    def __init__(self) -> None:
        self._by_category: dict[int, CategoryDescriptions] = {}
        self.preferences: dict[int, str] = {}
        """By user, as JSON."""

    def of(self, category: int) -> CategoryDescriptions:
        return self._by_category.get(category) or CategoryDescriptions()

    def apply(self, entries: list[Entry]) -> DescriptionChanges:
        changes = DescriptionChanges()
        for entry in entries:
            if entry.type not in ("service", "preference"):
                continue
            own = self._by_category[entry.category] = self.of(entry.category)
            changes.categories.append(entry.category)
            if entry.type == "service":
                changes.services.append(entry.service)
                changes.attributes += [(entry.category, name) for name in own.describe(entry)]
                continue
            changes.users.append(entry.user)
            self.forget(entry.category, entry.user)
            if not entry.is_retracted:
                self.preferences[entry.user] = entry.encoded
            if entry.fields.get("interests"):
                own.interests[entry.user] = entry.fields["interests"]
        return changes

    def forget(self, category: int, user: int) -> None:
        if self.preferences.pop(user, None):
            self.of(category).interests.pop(user, None)
