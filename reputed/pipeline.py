"""What the workers have reported of themselves."""

import time
from collections.abc import Iterable

from pydantic import computed_field

from reputed.results import Result, WorkerStatus

SILENT_SECONDS = 15
"""A worker reports every second. One that has not for this long is taken to be gone."""
# Several seconds' work for a worker.
_MOST_LAG = 1_000_000
# So many dead letters, and this share of all messages, are no stray mistakes.
_RUN, _RUN_SHARE = 10, 0.1


class Pipeline(Result):
    workers: list[WorkerStatus]
    """Those that are alive."""

    @classmethod
    def of(cls, entries: Iterable[str]) -> "Pipeline":
        reports = sorted(map(WorkerStatus.model_validate_json, entries), key=lambda w: w.started)
        return cls(workers=[w for w in reports if time.time() - w.heartbeat < SILENT_SECONDS])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def problems(self) -> list[str]:
        """Why results are stale or incomplete, if they are."""
        if not self.workers:
            return [f"No worker has reported in the last {SILENT_SECONDS} s."]
        problems = [f"{worker.host}: {why}" for worker in self.workers for why in worker.problems]
        problems += [
            f"{w.host}: {refused:,} dead letters in five minutes. The last: {w.last_refusal}"
            for w in self.workers
            if (refused := w.recent_dead_letters) >= _RUN
            and refused >= _RUN_SHARE * (refused + w.recent_events)
        ]
        held = {number for worker in self.workers for number in worker.partitions}
        if orphans := sorted(set(range(self.workers[0].homes)) - held):
            problems.append(f"No worker has the partitions {orphans}.")
        if (lag := max(worker.lag for worker in self.workers)) > _MOST_LAG:
            problems.append(f"A worker is {lag:,} events behind.")
        return problems
