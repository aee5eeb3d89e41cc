"""Log and count the jobs that fail, and remember each failure until it has been made up for."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping

from stream_app.processes.errors import JobError, kind_of
from stream_app.service.counters import Counters
from workers.grading.model import TooLargeError

log = logging.getLogger(__name__)


class Failures:
    """This knows, for each job, the categories in which its last run failed."""

    def __init__(self, category_names: list[str], counters: Counters) -> None:
        self._names = category_names
        self._counters = counters
        self._causes: dict[str, dict[int, str]] = defaultdict(dict)

    def note(self, job: str, failures: Mapping[int, Exception]) -> None:
        names = defaultdict(list)
        for category, error in failures.items():
            names[error].append(self._names[category])
            # Other messages may quote a user, and these go to Redis.
            cause = str(error) if isinstance(error, TooLargeError) else f"{job}: {kind_of(error)}"
            self._causes[job][category] = cause
        for error, some in names.items():
            self._counters.failures[job] += 1
            trace = None if isinstance(error, TooLargeError | JobError) else error
            log.error("The job %s failed in %r: %s", job, some[:10], error, exc_info=trace)

    def clear(self, job: str, categories: Collection[int]) -> None:
        for category in categories:
            self._causes[job].pop(category, None)

    def problems(self) -> list[str]:
        return [
            f"category {self._names[category]}: {cause}"
            for causes in self._causes.values()
            for category, cause in causes.items()
        ]
