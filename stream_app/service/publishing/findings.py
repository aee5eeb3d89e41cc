"""Remember what was found when each service was last graded: its alerts and its doubts."""

from typing import NamedTuple

import numpy as np

from stream_app.engine.grading.doubts import Doubts
from stream_app.engine.grading.findings import AlertCandidate
from stream_app.engine.grading.records import Grades
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Flags, Ints


class OpenAlert(NamedTuple):
    """This is a finding that no verdict has settled, with the id of its alert."""

    id: str
    found: AlertCandidate
    holds_grade: bool


class Findings:
    """This holds the latest findings of one partition's services."""

    def __init__(self, services: Ids) -> None:
        self._services = services
        self._examined = Columns(touches=(np.int64, 0), times=(np.int32, 0))
        self.alerts: dict[int, list[OpenAlert]] = {}
        self.doubts: dict[int, Doubts] = {}

    def version(self, service: int) -> int:
        """This rises whenever the service is graded."""
        self._examined.grow_to(len(self._services))
        return int(self._examined["times"][service])

    def update(
        self, grades: Grades, alerts: list[OpenAlert], left_alone: Flags | None = None
    ) -> None:
        """Replace what is known of these services, except the alerts of categories `left_alone`."""
        is_newer = self._newer(grades)
        for service in _among(self.doubts, is_newer).tolist():
            del self.doubts[service]
        self.doubts |= {some.service: some for some in grades.doubts if is_newer[some.service]}
        if left_alone is not None:
            is_newer &= ~left_alone[self._services.category]
        for service in _among(self.alerts, is_newer).tolist():
            del self.alerts[service]
        for alert in alerts:
            if is_newer[alert.found.service]:
                self.alerts.setdefault(alert.found.service, []).append(alert)

    def _newer(self, grades: Grades) -> Flags:
        """A service may have been rescored since a refresh took its snapshot."""
        self._examined.grow_to(len(self._services))
        services, touches = (grades.records[name].to_numpy() for name in ("service", "touches"))
        is_newer = np.zeros(len(self._services), np.bool_)
        is_newer[grades.asked] = True
        is_newer[services] = touches >= self._examined["touches"][services]
        np.maximum.at(self._examined["touches"], services, touches)
        self._examined["times"][grades.asked] += 1
        return is_newer


def _among(by_service: dict[int, list[OpenAlert]] | dict[int, Doubts], wanted: Flags) -> Ints:
    services = np.fromiter(by_service, np.int64, len(by_service))
    return services[wanted[services]]
