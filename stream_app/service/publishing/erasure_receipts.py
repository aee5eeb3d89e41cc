"""Confirm in Redis, for `reputed erase`, the erasures of which nothing is left in a partition."""

from itertools import islice, takewhile

from stream_app.engine.state.erasures import Erasure
from stream_app.service.clock import NEVER
from stream_app.service.context import Context
from stream_app.service.jobs.schedule import Schedule
from stream_app.service.lifecycle import Lifecycle
from stream_app.service.partition import Partition
from stream_app.service.publishing.claims import Claims
from stream_app.service.publishing.recommendations import ListPublisher

_CHECK_SECONDS = 5
_HASHES_PER_WRITE = 5_000


class ErasureReceipts:
    """This decides when an erasure is complete, and then adds its user's hash to a set in Redis."""

    def __init__(
        self,
        context: Context,
        partition: Partition,
        lifecycle: Lifecycle,
        claims: Claims,
        schedule: Schedule,
        lists: ListPublisher,
    ) -> None:
        self._context = context
        self._partition = partition
        self._erasures = partition.ledger.erasures
        self._lifecycle = lifecycle
        self._claims = claims
        self._schedule = schedule
        self._lists = lists
        self._key = context.settings.names.erased(partition.number)
        self._issued = 0
        self._next_check = -NEVER

    async def update(self) -> None:
        """Call this between two turns of the lists."""
        # Until we have rewritten a category, Redis may have anything that another worker wrote.
        if not self._erasures.hashes or not self._lifecycle.all_live or self._claims.fresh:
            return
        for erasure in list(takewhile(self._is_complete, self._erasures.unfinished)):
            await self._write(self._issued, erasure.count)
            self._issued = erasure.count
            self._erasures.finish(erasure)
        if self._issued and self._context.clock() >= self._next_check:
            self._next_check = self._context.clock() + _CHECK_SECONDS
            # Redis may have been emptied.
            if await self._context.redis.scard(self._key) < self._issued:
                await self._write(0, self._issued)

    def _is_complete(self, erasure: Erasure) -> bool:
        return (
            erasure.count <= self._partition.checkpoints.erasures
            and self._partition.review_examples.is_synced
            and self._lists.has_published(erasure.users)
            and all(self._schedule.has_shown(*pair) for pair in erasure.changes.items())
        )

    async def _write(self, start: int, end: int) -> None:
        hashes = list(islice(self._erasures.hashes, start, end))
        for first in range(0, len(hashes), _HASHES_PER_WRITE):
            await self._context.redis.sadd(self._key, *hashes[first : first + _HASHES_PER_WRITE])
