"""Write a partition's claimed categories to Redis, and keep their heartbeats going."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection

import numpy as np

from stream_app.engine.state.ledger import Ledger
from stream_app.service.clock import NEVER
from stream_app.service.context import Context
from stream_app.service.publishing.claims import Claims
from stream_app.service.publishing.diff import Write
from stream_app.service.publishing.fence import Fence
from workers.arrays import Ints

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
_BEATS = 200
# Lookups and grades pass between the round trips of a long scan or write.
_SCANS_PER_TRIP = 500
_FIELDS_PER_TRIP = 2_000


def next_heartbeat(now: float) -> float:
    """All partitions beat at the same moments, so that an idle worker seldom wakes."""
    return (now // HEARTBEAT_SECONDS + 1) * HEARTBEAT_SECONDS


class Writer:
    """This is the only writer of a partition's categories. It drops writes to unclaimed ones."""

    def __init__(self, context: Context, ledger: Ledger, claims: Claims, fence: Fence) -> None:
        self._context = context
        self._ledger = ledger
        self._claims = claims
        self._fence = fence
        # A category's writes are numbered, so they must reach Redis one after another.
        self._writing = asyncio.Lock()
        self._next_heartbeat = -NEVER
        self._awaiting_beat: list[int] = []
        self._was_refused = False

    @property
    def beat_at(self) -> float:
        """After a refusal all categories beat without a pause, as Redis may have lost them all."""
        if not self._claims.held:
            return NEVER
        return -NEVER if self._was_refused else self._next_heartbeat

    async def write(self, writes: list[Write], offsets: dict[str, int]) -> None:
        """Write in one round trip, and give up the categories that Redis refuses."""
        if not writes:
            return
        async with self._writing:
            held = self._claims.held
            claims = {code: held[code] for code, _ in writes if code in held}
            fenced = [(claims[code], commands) for code, commands in writes if code in claims]
            refused = await self._fence.write(fenced, offsets)
            if refused:
                some = sorted(refused)[:5]
                log.warning("Redis was emptied or written by another worker: %r", some)
                self._claims.give_up(
                    [c for c, claim in claims.items() if claim.category in refused]
                )
                self._was_refused = True

    async def write_in_trips(self, writes: list[Write], offsets: dict[str, int]) -> None:
        with self._claims.given_up_on_error([code for code, _ in writes]):
            trip = []
            size = 0
            for write in writes:
                trip.append(write)
                size += sum(len(command.arguments) for command in write[1])
                if size >= _FIELDS_PER_TRIP or write is writes[-1]:
                    await self.write(trip, offsets)
                    trip = []
                    size = 0

    async def test_fence(self, categories: Collection[int]) -> None:
        """Write only the heartbeat, which finds out whether they are still ours."""
        await self.write([(code, []) for code in categories], {})

    async def beat(self, stuck: Ints) -> None:
        """Of very many categories, the busiest beat every time and the others take turns."""
        self._next_heartbeat = next_heartbeat(self._context.clock())
        claimed = np.fromiter(self._claims.held, np.int64)
        by_size = claimed[np.argsort(-self._ledger.dirty.changes[claimed])].tolist()
        others = self._awaiting_beat or by_size[_BEATS:]
        self._awaiting_beat = others[_BEATS:]
        self._was_refused &= bool(self._awaiting_beat)
        await self.test_fence({*by_size[:_BEATS], *others[:_BEATS]} - {*stuck.tolist()})

    async def scan(
        self, categories: list[int], parts: Collection[str]
    ) -> AsyncIterator[tuple[int, str, dict[str, str]]]:
        """Yield what these hashes have in Redis, some at a time, with their category and part."""
        names = self._context.settings.names
        cursors = [(code, part, 0) for code in categories for part in parts]
        while asked := cursors[-_SCANS_PER_TRIP:]:
            del cursors[-_SCANS_PER_TRIP:]
            pipeline = self._context.redis.pipeline(transaction=False)
            for code, part, cursor in asked:
                key = names.key(self._ledger.category_names[code], part)
                pipeline.hscan(key, cursor, count=_FIELDS_PER_TRIP)
            replies = await pipeline.execute()
            for (code, part, _), (cursor, found) in zip(asked, replies, strict=True):
                if cursor:
                    cursors.append((code, part, cursor))
                if found:
                    yield code, part, found
