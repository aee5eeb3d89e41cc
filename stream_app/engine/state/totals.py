"""Keep running totals for each service and each category."""

import numpy as np

from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Flags, Ints


class Totals:
    """This says how large services and categories are, without a pass over the ratings."""

    def __init__(self, categories: Ids, services: Ids) -> None:
        self._categories = categories
        self._services = services
        self._per_service = Columns(ratings=(np.int64, 0), newest=(np.int64, 0))
        self._per_category = Columns(
            ratings=(np.int64, 0),
            texts=(np.int64, 0),
            services=(np.int64, 0),
            profiled=(np.bool_, False),
        )
        self._services_counted = 0

    @property
    def ratings(self) -> Ints:
        """How many ratings each service has."""
        return self._of_services("ratings")

    @property
    def newest(self) -> Ints:
        """The latest time of any event that each service has had."""
        return self._of_services("newest")

    @property
    def category_ratings(self) -> Ints:
        return self._of_categories("ratings")

    @property
    def category_texts(self) -> Ints:
        return self._of_categories("texts")

    @property
    def category_services(self) -> Ints:
        counts = self._of_categories("services")
        np.add.at(counts, self._services.category[self._services_counted :], 1)
        self._services_counted = len(self._services)
        return counts

    @property
    def profiled(self) -> Flags:
        """Which categories have had a transaction, a label or a text."""
        return self._of_categories("profiled")

    def note_times(self, services: Ints, times: Ints) -> None:
        np.maximum.at(self.newest, services, times)

    def count_ratings(self, services: Ints, sign: int) -> None:
        np.add.at(self.ratings, services, sign)
        np.add.at(self.category_ratings, self._services.category[services], sign)

    def count_texts(self, categories: Ints, sign: int) -> None:
        np.add.at(self.category_texts, categories, sign)

    def _of_services(self, name: str) -> Ints:
        self._per_service.grow_to(len(self._services))
        return self._per_service[name]

    def _of_categories(self, name: str) -> Ints:
        self._per_category.grow_to(len(self._categories))
        return self._per_category[name]
