"""Write to a category's Redis keys, on condition that nobody else has written since we did."""

import json
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from redis.asyncio import Redis

from reputed.names import PARTS
from stream_app.kafka.topics import Topology
from stream_app.settings import Settings

REDIS_FORMAT = 1
ANNOUNCING = "announcing"
"""The field of `meta` that has the grade changes on their way to Kafka."""

# KEYS: the category's keys, meta first. ARGV: the token and sequence expected, 1 if we wrote last,
# then commands, each as its name, its key's number, the count of its arguments, and those. Counting
# the keys shows when one has been deleted or evicted.
_SCRIPT = """
local held = redis.call('HMGET', KEYS[1], 'token', 'sequence', 'keys')
if (held[1] or '') ~= ARGV[1] or (held[2] or '0') ~= ARGV[2] then return 0 end
if ARGV[3] == '1' and tonumber(held[3]) ~= redis.call('EXISTS', unpack(KEYS)) then return 0 end
local at = 4
while at <= #ARGV do
  local last = at + 2 + ARGV[at + 2]
  redis.call(ARGV[at], KEYS[tonumber(ARGV[at + 1])], unpack(ARGV, at + 3, last))
  at = last + 1
end
redis.call('HSET', KEYS[1], 'keys', redis.call('EXISTS', unpack(KEYS)))
return 1
"""


class Command(NamedTuple):
    """This is a Redis command on one of a category's keys."""

    name: str
    part: str
    arguments: Sequence[Any]
    """Lua takes fewer than 8,000."""


@dataclass
class Claim:
    """A claim is what a category's `meta` holds, as we last read or wrote it."""

    category: str
    token: str
    sequence: int
    offsets: dict[str, int]
    settings: str
    announcing: str | None
    heartbeat: float
    """When it was last written before we read it, in epoch seconds."""
    ours: bool = False


class Fence:
    """This reads claims, and makes writes that Redis refuses unless the claim still holds."""

    def __init__(self, redis: Redis, settings: Settings, topology: Topology) -> None:
        self._redis = redis
        self._settings = settings
        self._topics = json.dumps([topology.partitions, topology.topic_ids], sort_keys=True)

    async def read(self, categories: Sequence[str]) -> list[Claim]:
        pipeline = self._redis.pipeline(transaction=False)
        for category in categories:
            pipeline.hgetall(self._settings.names.key(category, "meta"))
        return [
            Claim(
                category,
                meta.get("token", ""),
                int(meta.get("sequence", 0)),
                # Offsets in topics that no longer exist can never be reached, and say nothing.
                json.loads(meta["offsets"]) if meta.get("topics") == self._topics else {},
                meta.get("settings", ""),
                meta.get(ANNOUNCING),
                float(meta.get("heartbeat", 0)),
            )
            for category, meta in zip(categories, await pipeline.execute(), strict=True)
        ]

    async def write(
        self, writes: Iterable[tuple[Claim, list[Command]]], offsets: dict[str, int]
    ) -> set[str]:
        """Apply each list of commands atomically, and return the categories that were refused.

        A write with no commands is a heartbeat. After a refusal, the same claim's later writes
        are refused too.
        """
        pipeline = self._redis.pipeline(transaction=False)
        categories = []
        for claim, commands in writes:
            arguments: list[Any] = [claim.token, claim.sequence, int(claim.ours)]
            meta = {"heartbeat": f"{time.time():.3f}"}
            if commands or not claim.ours:
                claim.sequence += 1
                # Grades and lists are made apart, so the later write may be of the earlier state.
                claim.offsets = {k: max(at, claim.offsets.get(k, 0)) for k, at in offsets.items()}
                meta |= {"sequence": str(claim.sequence), "offsets": json.dumps(claim.offsets)}
            if not claim.ours:
                claim.token = uuid.uuid4().hex
                claim.ours = True
                meta |= {"token": claim.token, **self._description(claim.category)}
            pairs = [item for pair in meta.items() for item in pair]
            for command in (*commands, Command("HSET", "meta", pairs)):
                arguments += (command.name, PARTS.index(command.part) + 1, len(command.arguments))
                arguments += command.arguments
            keys = [self._settings.names.key(claim.category, part) for part in PARTS]
            # Not by its hash, which a node of a Cluster or a promoted replica may not know.
            pipeline.execute_command("EVAL", _SCRIPT, len(keys), *keys, *arguments)
            categories.append(claim.category)
        outcomes = await pipeline.execute()
        return {category for category, done in zip(categories, outcomes, strict=True) if not done}

    def _description(self, category: str) -> dict[str, str]:
        return {
            "format": str(REDIS_FORMAT),
            "scale": str(self._settings.scale_of(category)),
            "settings": self._settings.fingerprint(category),
            "topics": self._topics,
        }
