"""Say whether a worker is doing its job, and if not, why."""

from dataclasses import dataclass, field

import psutil

from reputed.results import WorkerStatus
from stream_app.service.context import Context
from stream_app.service.dead_letters import DeadLetters
from stream_app.service.jobs.executor import Executor
from stream_app.service.partition_manager import PartitionManager
from stream_app.service.pipeline import Pipeline

_STALL_SECONDS = 60
_HELD_BACK_SECONDS = 15
# This allows for compiling on a busy machine.
_TURN_SECONDS = 900
_LISTED = 20


@dataclass
class Health:
    """This gathers the problems of a worker's parts. The worker's loops tell it of their own."""

    context: Context
    manager: PartitionManager
    dead_letters: DeadLetters
    executor: Executor
    identity: WorkerStatus
    redis_error: str | None = None
    kafka_is_silent: bool = False
    list_error: str | None = None
    turns: dict[str, float] = field(default_factory=dict)
    """When each of the worker's loops last came round."""

    def note_turn(self, loop: str) -> None:
        self.turns[loop] = self.context.clock()

    def hangs(self) -> list[str]:
        """Return the problems that a restart may mend."""
        now = self.context.clock()
        partitions = self.manager.partitions
        turns = dict(self.turns)
        if "checkpointing" in turns:
            # Over a slow link a checkpoint may take hours, and a restart would only begin it anew.
            parts = (partition.checkpoints.wrote_at for partition in partitions)
            turns["checkpointing"] = max([turns["checkpointing"], *parts])
        hangs = [f"{loop} hangs" for loop, at in turns.items() if now - at > _TURN_SECONDS]
        return hangs + [
            f"partition {partition.number} has events waiting, but has applied none for a minute"
            for partition in partitions
            if now - partition.lag.moved_at > _STALL_SECONDS and not self.kafka_is_silent
        ]

    def problems(self) -> list[str]:
        """Return the reasons why results are not flowing, or are not safe."""
        problems = [
            self.redis_error and f"Redis: {self.redis_error}",
            "Kafka is not answering" if self.kafka_is_silent else None,
            None if self.manager.is_loaded else "starting",
            self.manager.save_error,
            self.list_error and f"lists: {self.list_error}",
            *self.hangs(),
        ]
        for pipeline in self.manager.pipelines:
            problems += self._problems_of(pipeline)
        return list(filter(None, problems))[:_LISTED]

    def checkpoint_age(self) -> float:
        unsaved = [
            p for p in self.manager.partitions if p.offsets != p.checkpoints.manifest.offsets
        ]
        return max((self.context.clock() - partition.saved_at for partition in unsaved), default=0)

    def status(self) -> WorkerStatus:
        counters = self.context.counters
        partitions = self.manager.partitions
        refused, applied = self.dead_letters.recent()
        now = {
            "partitions": sorted(partition.number for partition in partitions),
            "lag": sum(partition.lag.total for partition in partitions),
            "events": counters.applied.total(),
            "dead_letters": counters.dead_letters.total(),
            "outdated": counters.outdated.total(),
            "recent_dead_letters": refused,
            "recent_events": applied,
            "last_refusal": self.dead_letters.last_reason if refused else None,
            "checkpoint_age": round(self.checkpoint_age(), 1),
            "memory": psutil.Process().memory_info().rss + self.executor.memory,
            "problems": self.problems(),
        }
        return self.identity.model_copy(update=now)

    def _problems_of(self, pipeline: Pipeline) -> list[str]:
        number = pipeline.partition.number
        lag = pipeline.partition.lag
        problems = pipeline.failures.problems()
        for kind in lag.held_up():
            problems.append(
                f"a producer's open transaction holds up partition {number} of the {kind}"
            )
        since = pipeline.claims.held_back_since
        if since and not lag.total and self.context.clock() - since > _HELD_BACK_SECONDS:
            problems.append(
                f"Redis shows events of partition {number} that Kafka does not have. "
                "Delete this namespace's keys, and they will be written again"
            )
        return problems
