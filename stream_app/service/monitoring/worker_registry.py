"""List a namespace's workers in Redis, and turn away one that disagrees with the others."""

import asyncio
import contextlib
import time
import uuid

from redis.asyncio import Redis

from reputed.connections import REDIS_ERRORS
from reputed.errors import ReputedError
from reputed.names import Names
from reputed.results import WorkerStatus

REPORT_SECONDS = 2
# A worker whose entry has not moved for this long has gone.
_GONE_SECONDS = 12


class WorkerRegistry:
    """This writes a worker's own entry, and watches the entries of the others."""

    def __init__(self, redis: Redis, names: Names) -> None:
        self._redis = redis
        self._key = names.workers
        self._id = uuid.uuid4().hex[:12]
        # By our own clock, so that the workers' need not agree.
        self._seen: dict[str, tuple[float, float]] = {}

    async def join(self, ours: WorkerStatus) -> None:
        """Wait to learn whether those who disagree with us are alive, or were just killed."""
        while await self.report(ours):
            await asyncio.sleep(REPORT_SECONDS)

    async def report(self, ours: WorkerStatus) -> bool:
        """Raise if an older worker that disagrees is alive, and say whether one may be."""
        entry = ours.model_copy(update={"heartbeat": time.time()}).model_dump_json()
        await self._redis.hset(self._key, self._id, entry)
        entries = await self._redis.hgetall(self._key)
        seen, self._seen = self._seen, {}
        in_doubt = False
        for worker, stored in entries.items():
            name = str(worker)
            theirs = WorkerStatus.model_validate_json(stored)
            heartbeat, at = seen.get(name, (theirs.heartbeat, time.monotonic()))
            is_alive = heartbeat != theirs.heartbeat
            self._seen[name] = theirs.heartbeat, time.monotonic() if is_alive else at
            if not is_alive and time.monotonic() - at > _GONE_SECONDS:
                await self._redis.hdel(self._key, name)
            elif theirs.started < ours.started and (objection := _objection(ours, theirs)):
                if is_alive:
                    raise ReputedError(objection)
                in_doubt = True
        return in_doubt

    async def leave(self) -> None:
        with contextlib.suppress(*REDIS_ERRORS, TimeoutError):
            await asyncio.wait_for(self._redis.hdel(self._key, self._id), 1)


def _objection(ours: WorkerStatus, theirs: WorkerStatus) -> str | None:
    if ours.state != theirs.state:
        return (
            f"The worker on {theirs.host} keeps its checkpoints elsewhere, so neither could take "
            "over from the other. Give all workers the same --state, on storage that they share."
        )
    if ours.settings != theirs.settings:
        return (
            f"The worker on {theirs.host} has other grading settings: method, scale, models, "
            "recommender or top. To change them, stop all workers and then start them anew."
        )
    return None
