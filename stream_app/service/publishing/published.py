"""Remember enough of what has been published to sort a partition's services by it."""

import numpy as np

from reputed.results import CategoryStatus
from stream_app.engine.grading.records import Grades
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Floats

_FIGURES = ("grade", "score", "low", "ratings", "discounted")


class Published:
    """This holds some fields of each service's record, NaN where it has none, and each status."""

    def __init__(self, services: Ids) -> None:
        self._services = services
        self._figures = Columns(**dict.fromkeys(_FIGURES, (np.float32, np.nan)))
        self.statuses: dict[int, CategoryStatus] = {}

    def __getitem__(self, name: str) -> Floats:
        self._figures.grow_to(len(self._services))
        return self._figures[name]

    def note(self, grades: Grades) -> None:
        self["grade"][grades.asked] = np.nan
        services = grades.records["service"].to_numpy()
        for name in _FIGURES:
            self[name][services] = grades.records[name].to_numpy()
