"""Whether a worker is doing its job, and if not, why."""

import time
from dataclasses import dataclass, field

import psutil

from reputed.results import WorkerStatus
from stream_app.service.counters import Counters
from stream_app.service.dead_letters import DeadLetters
from stream_app.service.partition_manager import PartitionManager

_STALL_SECONDS, _HELD_BACK_SECONDS = 60, 15
# A refresh of the largest category that fits in a worker takes about a minute.
_JOB_SECONDS = 900
_LISTED = 20


@dataclass
class Health:
    holdings: PartitionManager
    meter: Counters
    dead_letters: DeadLetters
    identity: WorkerStatus
    redis_error: str | None = None
    kafka_is_silent: bool = False
    list_error: str | None = None
    turns: dict[str, float] = field(default_factory=dict)
    """When each of the worker's loops last came round."""

    def hangs(self) -> list[str]:
        """What a restart may mend."""
        now = time.monotonic()
        turns = dict(self.turns)
        if "checkpointing" in turns:
            # Over a slow link a checkpoint may take hours, and a restart would only begin it anew.
            parts = (partition.checkpoints.wrote_at for partition in self.holdings.partitions)
            turns["checkpointing"] = max([turns["checkpointing"], *parts])
        hangs = [f"{job} hangs" for job, at in turns.items() if now - at > _JOB_SECONDS]
        return hangs + [
            f"partition {number} has events waiting, but has applied none for a minute"
            for number, partition in self.holdings.by_number.items()
            if now - partition.moved_at > _STALL_SECONDS and not self.kafka_is_silent
        ]

    def problems(self) -> list[str]:
        """Why results are not flowing, or not safe."""
        problems = [
            self.redis_error and f"Redis: {self.redis_error}",
            "Kafka is not answering" if self.kafka_is_silent else None,
            None if self.holdings.is_loaded else "starting",
            self.holdings.save_error,
            self.list_error and f"lists: {self.list_error}",
            *self.hangs(),
        ]
        for number, partition in self.holdings.by_number.items():
            failures = partition.counsel.failures | partition.failures
            problems += [f"category {name}: {why}" for name, why in failures.items()]
            problems += [
                f"a producer's open transaction holds up partition {number} of the {kind}"
                for kind in partition.lag.held_up()
            ]
            since = partition.held_back_since
            if since and not partition.lag.total and time.monotonic() - since > _HELD_BACK_SECONDS:
                problems.append(
                    f"Redis shows events of partition {number} that Kafka does not have. "
                    "Delete this namespace's keys, and they will be written again"
                )
        return list(filter(None, problems))[:_LISTED]

    def checkpoint_age(self) -> float:
        now, partitions = time.monotonic(), self.holdings.partitions
        unsaved = [p for p in partitions if p.offsets != p.checkpoints.manifest.offsets]
        return max((now - partition.saved_at for partition in unsaved), default=0)

    def status(self) -> WorkerStatus:
        refused, applied = self.dead_letters.recent()
        now = {
            "partitions": sorted(self.holdings.by_number),
            "lag": sum(partition.lag.total for partition in self.holdings.partitions),
            "events": self.meter.applied.total(),
            "dead_letters": self.meter.dead_letters.total(),
            "outdated": self.meter.outdated.total(),
            "recent_dead_letters": refused,
            "recent_events": applied,
            "last_refusal": self.dead_letters.last_reason if refused else None,
            "checkpoint_age": round(self.checkpoint_age(), 1),
            "memory": psutil.Process().memory_info().rss,
            "problems": self.problems(),
        }
        return self.identity.model_copy(update=now)
