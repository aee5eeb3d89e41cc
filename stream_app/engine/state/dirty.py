"""Record what has changed, so that the jobs and the publishers know what to do again."""

from collections.abc import Iterable
from enum import IntEnum, auto

import numpy as np

from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Flags, Ints

# A ruling counts as so many changes that even the largest service is rescored at once.
RULING_TOUCHES = 1 << 24
OUTDATED, CHANGED, URGENT = 1, 2, 3
"""How soon what is published of a user must be made again."""


class Ruling(IntEnum):
    """These are the kinds of decision that have a service rescored at once."""

    ON_RATING = auto()
    ON_ACCOUNT = auto()
    VERDICT = auto()
    RULE = auto()
    MERGE = auto()


class Dirty:
    """This is the one record of what is out of date.

    The ledger marks things here, and whoever brings them up to date takes the marks away. Services
    and categories have counts that only rise, so that each job can remember how far it has got.
    """

    def __init__(self, categories: Ids, services: Ids, users: Ids) -> None:
        self._categories = categories
        self._services = services
        self._users = users
        self._per_category = Columns(
            changes=(np.int64, 0), refresh=(np.bool_, False), training=(np.bool_, False)
        )
        self._per_service = Columns(touches=(np.int64, 0), ruling=(np.int8, Ruling.ON_RATING))
        self._per_user = Columns(urgency=(np.int8, 0))
        self._descriptions: set[int] = set()
        self._attributes: set[tuple[int, str]] = set()

    @property
    def touches(self) -> Ints:
        """How many changes each service has had."""
        self._per_service.grow_to(len(self._services))
        return self._per_service["touches"]

    @property
    def changes(self) -> Ints:
        """How many changes each category has had."""
        return self._of_categories("changes")

    @property
    def needs_refresh(self) -> Flags:
        """Which categories must not wait for their next regular refresh."""
        return self._of_categories("refresh")

    @property
    def needs_training(self) -> Flags:
        """Which categories must not wait for their next regular retraining."""
        return self._of_categories("training")

    @property
    def urgency(self) -> Ints:
        """How soon each user must be published again, or 0."""
        self._per_user.grow_to(len(self._users))
        return self._per_user["urgency"]

    def touch(self, services: Ints, times: int = 1) -> None:
        np.add.at(self.touches, services, times)
        self.change(self._services.category[services])

    def rule(self, services: Ints, ruling: Ruling) -> None:
        self.touch(services, RULING_TOUCHES)
        self._per_service["ruling"][services] = ruling

    def last_ruling(self, service: int) -> Ruling:
        return Ruling(self._per_service["ruling"][service])

    def change(self, categories: Ints) -> None:
        np.add.at(self.changes, categories, 1)

    def request_training(self, categories: Ints) -> None:
        self.needs_training[categories] = True

    def request_refresh(self, categories: Ints) -> None:
        self.changes[categories] += 1
        self.needs_refresh[categories] = True

    def outdate(self, categories: Ints) -> None:
        """What their last refresh and retraining show must not be shown any longer."""
        self.request_refresh(categories)
        self.request_training(categories)

    def clear_categories(self, refreshed: list[int], trained: list[int]) -> None:
        self.needs_refresh[refreshed] = False
        self.needs_training[trained] = False

    def mark_users(self, users: Ints, urgency: int) -> None:
        self.urgency[users] = np.maximum(self.urgency[users], urgency)

    def clear_users(self, users: Ints) -> None:
        self.urgency[users] = 0

    def mark_descriptions(self, services: Iterable[int]) -> None:
        self._descriptions.update(services)

    def take_descriptions(self, categories: Flags, most: int) -> Ints:
        """Return services of these categories whose descriptions changed, and clear them."""
        marked = np.fromiter(self._descriptions, np.int64)
        taken: Ints = marked[categories[self._services.category[marked]]][:most]
        self._descriptions.difference_update(taken.tolist())
        return taken

    def mark_attributes(self, attributes: Iterable[tuple[int, str]]) -> None:
        """Each attribute comes with its category."""
        self._attributes.update(attributes)

    def take_attributes(self, categories: Flags) -> list[tuple[int, str]]:
        taken = [(code, name) for code, name in self._attributes if categories[code]]
        self._attributes.difference_update(taken)
        return taken

    def _of_categories(self, name: str) -> Ints:
        self._per_category.grow_to(len(self._categories))
        return self._per_category[name]
