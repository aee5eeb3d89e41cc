"""Publish what concerns single users: their lists, their segments and their member records."""

import asyncio
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from reputed.names import USER_PARTS
from stream_app.engine.recommendations.fitting import CategoryRecommender
from stream_app.engine.recommendations.recommenders import Recommenders
from stream_app.engine.recommendations.user_batch import Models, user_records
from stream_app.engine.recommendations.user_queue import UserQueue
from stream_app.engine.state.dirty import CHANGED
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import IdTable
from stream_app.service.jobs.executor import NICENESS
from stream_app.service.lifecycle import Lifecycle
from stream_app.service.publishing.diff import ABSENT, UNKNOWN, Write, assignments
from stream_app.service.publishing.fence import Command
from stream_app.service.publishing.writer import Writer
from workers.arrays import Ints

_CATEGORIES_PER_TURN = 200
# Lists give way to ingest and rescoring. Only on Linux is niceness a property of the thread.
_NICENESS = NICENESS["fit"] if sys.platform == "linux" else 0
_LIST_THREAD = ThreadPoolExecutor(1, initializer=os.nice, initargs=(_NICENESS,))


class ListPublisher:
    """This keeps the recommendations of one partition's users current in Redis."""

    def __init__(self, ledger: Ledger, lifecycle: Lifecycle, writer: Writer) -> None:
        self._ledger = ledger
        self._recommends = ledger.settings.top > 0
        self._lifecycle = lifecycle
        self._writer = writer
        self.recommenders = Recommenders(ledger)
        self._queue = UserQueue(ledger)
        self._digests = Columns(**dict.fromkeys(USER_PARTS, (np.uint64, ABSENT)))
        self._old_fallbacks: set[int] = set()
        self.relisting: set[int] = set()
        """The categories in which some lists still come from an earlier recommender."""

    def has_published(self, users: Ints) -> bool:
        """Say whether Redis has what stands of these users. Ask only between turns."""
        waiting = users[self._ledger.dirty.urgency[users] > 0]
        # Users who belong to no one category have no records.
        return not (self._recommends and self._ledger.users.category[waiting].any())

    def adopt(self, fitted: dict[int, CategoryRecommender | None]) -> None:
        for category, recommender in fitted.items():
            self.recommenders.adopt(category, recommender)
        if fitted:
            self._outdate(list(fitted))

    async def start_over(self, categories: list[int], offsets: dict[str, int]) -> None:
        """Redis may hold anything of these. Remove what we do not have, and write all the rest."""
        ids = self._ledger.users
        self._digests.grow_to(len(ids))
        for part in USER_PARTS:
            self._digests[part][np.isin(ids.category, categories)] = UNKNOWN
        self._outdate(categories)
        parts = USER_PARTS if self._recommends else (*USER_PARTS, "fallbacks")
        async for code, part, fields in self._writer.scan(categories, parts):
            strangers = pl.Series(list(fields))
            if self._recommends:
                users = ids.find(np.full(len(strangers), code), strangers)
                strangers = strangers.filter((users < 0) | self._ledger.erasures.covers(users))
            if len(strangers):
                removal = Command("HDEL", part, strangers.to_list())
                await self._writer.write([(code, [removal])], offsets)

    async def publish(self, offsets: dict[str, int], only_urgent: bool) -> bool:
        """Take one turn, and say whether there was work."""
        barred = self.recommenders.bar()
        if len(barred):
            self._queue.take_off(barred)
            self._old_fallbacks.update(self._ledger.services.category[barred].tolist())
        had_fallbacks = await self._publish_fallbacks(offsets)
        if not self._recommends:
            return had_fallbacks
        users = self._queue.next_users(self._lifecycle.ours, only_urgent)
        if len(users):
            await self._publish_users(users, offsets)
        if self.relisting:
            self.relisting = set(self._queue.outdated_categories().tolist())
        return had_fallbacks or len(users) > 0

    def _outdate(self, categories: list[int]) -> None:
        self._queue.outdate(categories)
        self._old_fallbacks.update(categories)
        self.relisting.update(categories)

    async def _publish_fallbacks(self, offsets: dict[str, int]) -> bool:
        ours = self._lifecycle.ours
        self._old_fallbacks.intersection_update(self.recommenders.fitted)
        codes = [code for code in self._old_fallbacks if ours[code]][:_CATEGORIES_PER_TURN]
        if codes:
            writes = await asyncio.to_thread(_fallback_writes, self.recommenders.models(codes))
            self._old_fallbacks.difference_update(codes)
            await self._writer.write_in_trips(writes, offsets)
        return bool(codes)

    async def _publish_users(self, users: Ints, offsets: dict[str, int]) -> None:
        loop = asyncio.get_running_loop()
        self._digests.grow_to(len(self._ledger.users))
        try:
            batch = self.recommenders.batch(users)
            lists, records = await loop.run_in_executor(_LIST_THREAD, user_records, batch)
            changed = self._changed(records, self._ledger.users.table())
            writes = await asyncio.to_thread(list, changed)
        except Exception:
            for part in USER_PARTS:
                self._digests[part][users] = UNKNOWN
            self._ledger.dirty.mark_users(users, CHANGED)
            raise
        self._queue.record(lists)
        await self._writer.write_in_trips(writes, offsets)

    def _changed(self, records: dict[str, pl.DataFrame], ids: IdTable) -> Iterator[Write]:
        for part, rows in records.items():
            users = rows["owner"].to_numpy()
            values = rows["value"]
            digests = np.where(values.is_null(), ABSENT, values.hash().to_numpy() | np.uint64(1))
            differs = digests != self._digests[part][users]
            self._digests[part][users] = digests
            users = users[differs]
            names = ids.names(users)
            yield from assignments(part, ids.categories(users), names, values.filter(differs))


def _fallback_writes(models: Models) -> list[Write]:
    writes = []
    for code in models.fitted:
        commands = [Command("DEL", "fallbacks", ())]
        if pairs := [item for pair in models.fallback_lists(code).items() for item in pair]:
            commands.append(Command("HSET", "fallbacks", pairs))
        writes.append((code, commands))
    return writes
