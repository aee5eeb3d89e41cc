"""Judge the health of the pipeline from what the workers report about themselves."""

import time
from collections.abc import Iterable

from pydantic import computed_field

from reputed.results import Result, WorkerStatus

SILENT_SECONDS = 15
"""A worker reports every second. One that has not for this long is taken to be gone."""
# A lag of this many events is several seconds' work for a worker.
_MOST_LAG = 1_000_000
# Dead letters are a problem once there are this many, and they are this share of all messages.
_MANY_REFUSED = 10
_REFUSED_SHARE = 0.1


class Pipeline(Result):
    """The pipeline's status lists the live workers, and any reasons why results may be stale."""

    workers: list[WorkerStatus]
    """The workers that have reported lately."""

    @classmethod
    def of(cls, entries: Iterable[str]) -> Pipeline:
        reports = sorted(map(WorkerStatus.model_validate_json, entries), key=lambda w: w.started)
        return cls(workers=[w for w in reports if time.time() - w.heartbeat < SILENT_SECONDS])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def problems(self) -> list[str]:
        """Why results are stale or incomplete, if they are."""
        if not self.workers:
            return [f"No worker has reported in the last {SILENT_SECONDS} s."]
        problems = [f"{worker.host}: {why}" for worker in self.workers for why in worker.problems]
        for worker in self.workers:
            refused = worker.recent_dead_letters
            received = refused + worker.recent_events
            if refused >= _MANY_REFUSED and refused >= _REFUSED_SHARE * received:
                problems.append(
                    f"{worker.host}: {refused:,} dead letters in five minutes. "
                    f"The last: {worker.last_refusal}"
                )
        held = {number for worker in self.workers for number in worker.partitions}
        if orphans := sorted(set(range(self.workers[0].homes)) - held):
            problems.append(f"No worker has the partitions {orphans}.")
        lag = max(worker.lag for worker in self.workers)
        if lag > _MOST_LAG:
            problems.append(f"A worker is {lag:,} events behind.")
        return problems
