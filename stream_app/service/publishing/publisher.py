"""The only writer of a partition's categories in Redis.

A category is claimed once we have reached the offsets that Redis reflects, and then everything is
written from a full refresh. Later writes carry only changes. A write that is refused, or whose fate
is unknown, gives the claim up, and the same path then refills an emptied or rolled-back Redis.
"""

import asyncio
import contextlib
import json
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from redis.asyncio import Redis

from stream_app.engine.grading.grader import Refresh
from stream_app.engine.grading.records import Grades
from stream_app.engine.grading.summaries import summaries
from stream_app.engine.state.ledger import Ledger
from stream_app.service.publishing.alerts import Alerts, is_recent
from stream_app.service.publishing.borders import Borders
from stream_app.service.publishing.diff import Diff, Write, removals
from stream_app.service.publishing.fence import Claim, Command, Fence
from stream_app.service.publishing.notifier import ByCategory, Notifier
from stream_app.service.router import Router
from workers.arrays import Flags, Ints

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
_BEATS = 200
# Grades may pass between the round trips of a long write of lists.
_WRITES_PER_TRIP, _FIELDS_PER_TRIP = 500, 2_000


class Publisher:
    def __init__(
        self,
        redis: Redis,
        intake: Router,
        ledger: Ledger,
        may_fill: Callable[[dict[str, int]], Awaitable[bool]],
    ) -> None:
        """`may_fill` says whether some offsets are new enough for a category that Redis lacks."""
        self._may_fill = may_fill
        self._redis, self._settings, self._ledger = redis, intake.settings, ledger
        self._fence = Fence(redis, intake.settings, intake.topology)
        self._announcer = Notifier(redis, intake.outputs, intake.settings.names, ledger)
        self._alerts = Alerts(redis, intake.outputs, intake.settings.names, ledger)
        self._changes = Diff(ledger.services)
        self._borders = Borders(ledger.services)
        self.claims: dict[int, Claim] = {}
        self._fresh_claims: set[int] = set()
        self._next_heartbeat = 0.0
        self._unchecked: list[int] = []
        self._suspicious = False
        # A category's writes are numbered, so they must reach Redis one after another.
        self._writing = asyncio.Lock()

    async def claimable(
        self, categories: Collection[int], offsets: dict[str, int]
    ) -> dict[int, Claim]:
        """Those of the categories in which Redis is not ahead of `offsets`."""
        claims = await self._fence.read([self._ledger.category_names[c] for c in categories])
        may_fill = not all(claim.offsets for claim in claims) and await self._may_fill(offsets)
        return {
            category: claim
            for category, claim in zip(categories, claims, strict=True)
            if (claim.offsets or may_fill)
            and all(offsets[kind] >= offset for kind, offset in claim.offsets.items())
        }

    def ours(self) -> Flags:
        ours = np.zeros(len(self._ledger.category_names), np.bool_)
        ours[np.fromiter(self.claims, np.int64)] = True
        return ours

    async def take_over(
        self,
        refresh: Refresh,
        offsets: dict[str, int],
        loading: Flags,
        loaded: Collection[int] = (),
    ) -> Ints:
        """Claim the refreshed categories that are not ours yet, and announce what was found.

        All of the refresh's results must then go through `publish`, and the services that this
        returns must come first. `loaded` are the categories whose loading this refresh ends.
        """
        refreshed = [code for code in refresh.categories if code not in refresh.failures]
        unclaimed = [code for code in refreshed if code not in self.claims]
        with self._or_give_up(refreshed):
            if unclaimed:
                await self._claim(unclaimed, refresh.graded, offsets)
            await self._summarise(refresh, [c for c in refreshed if c in self.claims], offsets)
        catching_up = loading.copy()
        catching_up[unclaimed] = True
        # Partway through history the newest rating is not the present, so old findings wait.
        partway, category = loading.copy(), self._ledger.services.category
        partway[list(loaded)] = False
        found = [
            f for f in refresh.graded.found if is_recent(f) or not partway[category[f.service]]
        ]
        with self._or_give_up(refreshed):
            ours = replace(self._ours(refresh.graded), found=found)
            await self._alert(ours, catching_up, True, set(unclaimed))
        return self._borders.move(refresh, refreshed)

    async def _summarise(self, refresh: Refresh, codes: list[int], offsets: dict[str, int]) -> None:
        found = summaries(refresh.graded.records).rows_by_key("code", unique=True)
        writes, sizes = [], {}
        for code in codes:
            sizes[self._ledger.category_names[code]], summary = found.get(code, (0, "{}"))
            fields = ["summary", summary]
            if learned := refresh.training.learned.get(code):
                fields += "to_label", json.dumps(learned.to_label)
            writes.append((code, [Command("HSET", "meta", fields)]))
        if writes:
            await self._write(writes, offsets)
            await self._redis.zadd(self._settings.names.sizes, sizes)

    async def publish(self, graded: Grades, offsets: dict[str, int], loading: Flags) -> None:
        graded, category = self._ours(graded), self._ledger.services.category
        # While history loads, the last refresh's parameters are too stale to raise an alarm.
        news = [found for found in graded.found if not loading[category[found.service]]]
        with self._or_give_up(np.unique(category[graded.asked]).tolist()):
            await self._alert(replace(graded, found=news), loading, False, set())
            changes = await self._announcer.changes(graded, loading)
            await self._write(self._announcer.notes(changes), offsets)
            histories = await self._announcer.announce(self._still_ours(changes))
            writes = [*self._borders.writes(graded), *self._changes.since_last(graded), *histories]
            await self._write(writes, offsets)

    async def _alert(
        self, graded: Grades, catching_up: Flags, is_refresh: bool, taken: set[int]
    ) -> None:
        if graded.found and (news := self._alerts.news(graded, catching_up, is_refresh, taken)):
            # This tests the fence, so that a worker that was frozen raises none.
            await self._write([(code, []) for code in {entry[0] for entry in news}], {})
            await self._alerts.announce([entry for entry in news if entry[0] in self.claims])

    def _still_ours(self, changes: ByCategory) -> ByCategory:
        return {code: some for code, some in changes.items() if code in self.claims}

    def _ours(self, graded: Grades) -> Grades:
        ours = self.ours()[self._ledger.services.category]
        records = graded.records.filter(ours[graded.records["service"].to_numpy()])
        return replace(graded, asked=graded.asked[ours[graded.asked]], records=records)

    @contextlib.contextmanager
    def _or_give_up(self, categories: list[int]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for code in categories:
                self.claims.pop(code, None)
            raise

    async def beat(self) -> None:
        """Of very many categories, the largest beat every time and the others take turns. After a
        refusal they do so without a pause, since Redis may have lost them all."""
        if not self.claims or (time.monotonic() < self._next_heartbeat and not self._suspicious):
            return
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        claimed = np.flatnonzero(self.ours())
        by_size = claimed[np.argsort(-self._ledger.changes[claimed])].tolist()
        waiting = self._unchecked or by_size[_BEATS:]
        self._unchecked = waiting[_BEATS:]
        self._suspicious &= bool(self._unchecked)
        await self._write([(code, []) for code in {*by_size[:_BEATS], *waiting[:_BEATS]}], {})
        if self.claims:
            await self._alerts.check()

    async def _write(self, writes: list[Write], offsets: dict[str, int]) -> None:
        if not writes:
            return
        async with self._writing:
            fenced = [(self.claims[code], some) for code, some in writes if code in self.claims]
            if refused := await self._fence.write(fenced, offsets):
                some = sorted(refused)[:5]
                log.warning("Redis was emptied or written by another worker: %r", some)
                self.claims = {c: v for c, v in self.claims.items() if v.category not in refused}
                self._suspicious = True

    async def write(self, writes: list[Write], offsets: dict[str, int]) -> None:
        """What is not grades. A write for a category that is no longer ours is dropped."""
        with self._or_give_up([code for code, _ in writes]):
            trip, size = [], 0
            for write in writes:
                trip.append(write)
                size += sum(len(command.arguments) for command in write[1])
                if size >= _FIELDS_PER_TRIP or write is writes[-1]:
                    await self._write(trip, offsets)
                    trip, size = [], 0

    @property
    def has_fresh_claims(self) -> bool:
        return bool(self._fresh_claims)

    def take_fresh_claims(self) -> list[int]:
        """The categories that have been claimed since the last call."""
        fresh, self._fresh_claims = self._fresh_claims, set()
        return sorted(fresh.intersection(self.claims))

    async def scan(
        self, categories: list[int], parts: Collection[str]
    ) -> AsyncIterator[tuple[int, str, dict[str, str]]]:
        """What these hashes have in Redis, some at a time, so that lookups go on between."""
        cursors = [(code, part, 0) for code in categories for part in parts]
        with self._or_give_up(categories):
            while asked := cursors[-_WRITES_PER_TRIP:]:
                del cursors[-_WRITES_PER_TRIP:]
                pipeline = self._redis.pipeline(transaction=False)
                for code, part, cursor in asked:
                    key = self._settings.names.key(self._ledger.category_names[code], part)
                    pipeline.hscan(key, cursor, count=_FIELDS_PER_TRIP)
                replies = await pipeline.execute()
                for (code, part, _), (cursor, found) in zip(asked, replies, strict=True):
                    if cursor:
                        cursors.append((code, part, cursor))
                    if found:
                        yield code, part, found

    async def _claim(self, categories: list[int], graded: Grades, offsets: dict[str, int]) -> None:
        """Install our tokens, remove services that we do not have, and finish any announcing."""
        if not (claims := await self.claimable(categories, offsets)):
            return
        names = (claim.category for claim in claims.values())
        await self._redis.sadd(self._settings.names.categories, *names)
        all_shown: dict[int, dict[str, str]] = defaultdict(dict)
        async for code, _, some in self.scan(list(claims), ["grades"]):
            all_shown[code] |= some
        by_category = graded.records.partition_by("code", as_dict=True) if all_shown else {}
        writes: list[Write] = [(code, []) for code in claims]
        for code, shown in all_shown.items():
            records = by_category.get((code,), graded.records.clear())
            writes += self._resume(code, claims[code], shown, records, graded.asked)
        noted = {
            code: self._announcer.resume_noted(code, claim.announcing)
            for code, claim in claims.items()
            if claim.announcing
        }
        self.claims |= claims
        self._fresh_claims.update(claims)
        self._changes.forget(list(claims))
        await self._write(writes, offsets)
        await self._write(await self._announcer.announce(self._still_ours(noted)), offsets)
        await self._alerts.mend()

    def _resume(
        self, code: int, claim: Claim, shown: dict[str, str], records: pl.DataFrame, asked: Ints
    ) -> Iterator[Write]:
        """Carry on from the grades that Redis shows, and return the removals of all others."""
        ids = self._ledger.services
        same_settings = claim.settings == self._settings.fingerprint(claim.category)
        before = pl.Series([shown.get(s) for s in records["service_id"]], dtype=pl.String)
        self._announcer.resume(records, before, same_settings)
        self._borders.resume(records["service"].to_numpy(), before)
        standing = (ids.category == code) & (self._ledger.standing > 0)
        # Those that came after the refresh froze are about to be rescored.
        standing[asked] = False
        ours = {*records["service_id"], *ids.names(np.flatnonzero(standing))}
        return removals(code, list(shown.keys() - ours))
