"""The only writer of a partition's categories in Redis.

A category is claimed once we have reached the offsets that Redis reflects, by a write of everything
from a full refresh. Later writes carry only changes. A write that is refused, or whose fate is
unknown, gives the claim up, and the same path then refills an emptied or rolled-back Redis.
"""

import logging
import time
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl
from redis.asyncio import Redis

from stream_app.engine.columns import Columns
from stream_app.engine.grader import Graded
from stream_app.engine.ledger import Ledger
from stream_app.engine.records import RECORD_FIELDS
from stream_app.service.fence import Claim, Command, Fence
from stream_app.settings import Settings
from workers.arrays import Ints

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
# One script holds Redis for a few milliseconds, so lookups go on between them.
_SERVICES_PER_WRITE = 500
_ABSENT = 0


class Publisher:
    def __init__(
        self, redis: Redis, settings: Settings, topic_ids: dict[str, str], ledger: Ledger
    ) -> None:
        self._redis, self._names, self._ledger = redis, settings.names, ledger
        self._fence = Fence(redis, settings, topic_ids)
        self.claims: dict[int, Claim] = {}
        self._published = Columns(digest=(np.uint64, _ABSENT))
        self._next_heartbeat = 0.0

    async def claimable(
        self, categories: Collection[int], offsets: dict[str, int]
    ) -> dict[int, Claim]:
        """Those of the categories in which Redis is not ahead of `offsets`."""
        claims = await self._fence.read([self._ledger.category_names[c] for c in categories])
        return {
            category: claim
            for category, claim in zip(categories, claims, strict=True)
            if all(offsets[kind] >= offset for kind, offset in claim.offsets.items())
        }

    async def publish(
        self, graded: Graded, complete: Collection[int], offsets: dict[str, int]
    ) -> None:
        """`graded` has every service of the `complete` categories, so those can be claimed."""
        self._published.grow_to(len(self._ledger.services))
        category = self._ledger.services.category[graded.asked]
        try:
            unclaimed = [code for code in complete if code not in self.claims]
            writes = await self._claim(unclaimed, graded, offsets) if unclaimed else []
            asked = graded.asked[np.isin(category, list(self.claims))]
            writes += self._changes(asked, graded.records)
            await self._write(writes, offsets)
        except BaseException:
            for code in {*np.unique(category).tolist(), *complete}:
                self.claims.pop(code, None)
            raise

    async def beat(self) -> None:
        if self.claims and time.monotonic() >= self._next_heartbeat:
            started = time.monotonic()
            await self._write([(claim, []) for claim in self.claims.values()], {})
            # Very many categories slow the heartbeat down, not the grades.
            self._next_heartbeat = started + max(
                HEARTBEAT_SECONDS, 20 * (time.monotonic() - started)
            )

    async def _write(
        self, writes: list[tuple[Claim, list[Command]]], offsets: dict[str, int]
    ) -> None:
        if refused := await self._fence.write(writes, offsets):
            log.warning("Redis was emptied or written by another worker: %r", sorted(refused)[:5])
            self.claims = {
                c: claim for c, claim in self.claims.items() if claim.category not in refused
            }

    async def _claim(
        self, categories: list[int], graded: Graded, offsets: dict[str, int]
    ) -> list[tuple[Claim, list[Command]]]:
        """Return the writes that install our tokens and remove services we do not have."""
        claims = await self.claimable(categories, offsets)
        pipeline = self._redis.pipeline(transaction=False)
        for claim in claims.values():
            pipeline.sadd(self._names.categories, claim.category)
            pipeline.hkeys(self._names.key(claim.category, "grades"))
        present = (await pipeline.execute())[1::2]
        ours = set(graded.records.select("code", "service_id").iter_rows()) if any(present) else ()
        writes: list[tuple[Claim, list[Command]]] = []
        for (code, claim), services in zip(claims.items(), present, strict=True):
            writes.append((claim, []))
            writes += _removals(claim, [name for name in services if (code, name) not in ours])
        self.claims |= claims
        category = self._ledger.services.category[: len(self._published)]
        self._published["digest"][np.isin(category, list(claims))] = _ABSENT
        return writes

    def _changes(self, asked: Ints, records: pl.DataFrame) -> Iterator[tuple[Claim, list[Command]]]:
        records = records.filter(pl.Series(np.isin(records["service"].to_numpy(), asked)))
        service, digests = records["service"].to_numpy(), self._published["digest"]
        digest = records.select(RECORD_FIELDS).hash_rows().to_numpy() | np.uint64(1)
        changed = records.filter(pl.Series(digest != digests[service])).sort("code")
        gone = np.setdiff1d(asked[digests[asked] != _ABSENT], service)
        digests[service], digests[gone] = digest, _ABSENT

        ids = self._ledger.services
        for code in np.unique(ids.category[gone]).tolist():
            names = ids.names(gone[ids.category[gone] == code])
            yield from _removals(self.claims[code], names.to_list())

        record = changed.select(pl.struct(RECORD_FIELDS).struct.json_encode()).to_series()
        grades = _interleave(changed["service_id"], record)
        top = _interleave(changed["low"].cast(pl.String), changed["service_id"])
        for code, rows in _runs(changed["code"].to_numpy()):
            pairs = slice(2 * rows.start, 2 * rows.stop)
            commands = [
                Command("HSET", "grades", grades[pairs]),
                Command("ZADD", "top", top[pairs]),
            ]
            yield self.claims[code], commands


def _runs(codes: Ints) -> Iterator[tuple[int, range]]:
    distinct, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    for code, first, count in zip(distinct.tolist(), firsts.tolist(), counts.tolist(), strict=True):
        for start in range(first, first + count, _SERVICES_PER_WRITE):
            yield code, range(start, min(start + _SERVICES_PER_WRITE, first + count))


def _interleave(first: pl.Series, second: pl.Series) -> list[str]:
    items = [""] * (2 * len(first))
    items[::2], items[1::2] = first.to_list(), second.to_list()
    return items


def _removals(claim: Claim, services: list[str]) -> Iterator[tuple[Claim, list[Command]]]:
    for start in range(0, len(services), _SERVICES_PER_WRITE):
        some = services[start : start + _SERVICES_PER_WRITE]
        yield claim, [Command("HDEL", "grades", some), Command("ZREM", "top", some)]
