"""The hashes of the users whose erasure a partition has completed, kept in Redis for `erase`."""

import time
from itertools import islice

from redis.asyncio import Redis

from stream_app.engine.state.erasures import Erasure, Erasures

_CHECK_SECONDS = 5
_HASHES_PER_WRITE = 5_000


class ErasureReceipts:
    def __init__(self, erasures: Erasures, redis: Redis, key: str) -> None:
        self._erasures, self._redis, self._key = erasures, redis, key
        self._count = 0
        self._next_check = 0.0

    async def issue(self, erasure: Erasure) -> None:
        await self._write(self._count, erasure.count)
        self._count = erasure.count
        self._erasures.finish(erasure)

    async def restore(self) -> None:
        """Redis may have been emptied."""
        if self._count and time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            if await self._redis.scard(self._key) < self._count:
                await self._write(0, self._count)

    async def _write(self, start: int, end: int) -> None:
        hashes = list(islice(self._erasures.hashes, start, end))
        for first in range(0, len(hashes), _HASHES_PER_WRITE):
            await self._redis.sadd(self._key, *hashes[first : first + _HASHES_PER_WRITE])
