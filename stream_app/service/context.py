"""Gather what all of a worker's partitions share."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from redis.asyncio import Redis

from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import Extents, Topology
from stream_app.service.clock import Clock, Wakeups
from stream_app.service.counters import Counters
from stream_app.settings import Settings


@dataclass(frozen=True)
class Context:
    """This holds a worker's settings, its connections, its counters and its clock."""

    settings: Settings
    topology: Topology
    redis: Redis
    outputs: Outbox
    """It sends to the output topics: grade changes, alerts and dead letters."""
    extents: Callable[[list[int]], Extents]
    """It asks Kafka what it has of some partitions, and blocks."""
    clock: Clock = time.monotonic
    counters: Counters = field(default_factory=Counters)
    wakeups: Wakeups = field(default_factory=Wakeups)
