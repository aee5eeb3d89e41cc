"""A partition's recommenders, and publishing what concerns single users and the catalog."""

import asyncio
import logging
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from reputed.names import USER_PARTS
from stream_app.engine.advice.advisor import Advisor
from stream_app.engine.advice.descriptions import attribute_record, service_record
from stream_app.engine.advice.entries import as_json
from stream_app.engine.advice.fitting import Fitted
from stream_app.engine.advice.queue import Queue
from stream_app.engine.advice.turn import Advice, Turn
from stream_app.engine.columns import Columns
from stream_app.engine.grader import Refresh
from stream_app.engine.ledger import Ledger
from stream_app.service.changes import ABSENT, UNKNOWN, Write, assignments
from stream_app.service.fence import Command
from stream_app.service.publisher import Publisher
from stream_app.service.timers import Timer
from stream_app.settings import Settings
from workers.arrays import Flags, Ints

log = logging.getLogger(__name__)

_SERVICES_PER_TURN = 5_000
_CATEGORIES_PER_TURN = 200


class Counsel:
    def __init__(self, ledger: Ledger, settings: Settings, publisher: Publisher) -> None:
        self._ledger, self._settings, self._publisher = ledger, settings, publisher
        self.advisor, self._queue = Advisor(ledger, settings), Queue(ledger, max(settings.top, 1))
        self._timer = Timer(settings.resegment_seconds)
        self._digests = Columns(**dict.fromkeys(USER_PARTS, (np.uint64, ABSENT)))
        self._to_fit: dict[int, Callable[[], Fitted]] = {}
        self._fitted: dict[int, Fitted | None] = {}
        self._old_fallbacks: set[int] = set()
        self.failures: dict[str, str] = {}

    def due(self, hurry: Flags, behind: bool) -> Flags:
        """Which categories should be fitted after their next refresh."""
        due = self._timer.is_due(self._ledger.changes, hurry, behind) & (self._settings.top > 0)
        if due.any():
            due[[*self._to_fit, *self._fitted, *self._queue.outdated_categories()]] = False
        return due

    def expect(self, categories: list[int]) -> None:
        self._timer.restart(categories, self._ledger.changes)

    def learn_from(self, refresh: Refresh, categories: list[int]) -> None:
        for category in set(categories).difference(refresh.failures):
            if fit := self.advisor.prepare_fit(category, refresh.rated.pop(category, None)):
                self._to_fit[category] = fit
            else:
                self._fitted[category] = None

    async def fit(self) -> None:
        while self._to_fit:
            category, job = next(iter(self._to_fit.items()))
            name = self._ledger.category_names[category]
            try:
                self._fitted[category] = await asyncio.to_thread(job)
                self.failures.pop(name, None)
            except Exception as error:  # The last recommender stands, and grading goes on.
                self.failures[name] = f"recommendations: {error}"
                log.exception("Cannot fit the recommender of category %r", name)
            del self._to_fit[category]

    async def publish(self, offsets: dict[str, int], is_settled: bool, behind: bool) -> bool:
        """Take one turn, and say whether there was work. A new fit waits until the grades that it
        goes with `is_settled`."""
        if fresh := self._publisher.take_fresh_claims():
            await self._start_over(fresh, offsets)
        if self._fitted and is_settled:
            for category, fitted in self._fitted.items():
                self.advisor.adopt(category, fitted)
            self._queue.outdate(list(self._fitted))
            self._old_fallbacks.update(self._fitted)
            self._fitted = {}
        if len(barred := self.advisor.bar()):
            self._queue.take_off(barred)
            self._old_fallbacks.update(self._ledger.services.category[barred].tolist())
        ours = np.zeros(len(self._ledger.category_names), np.bool_)
        ours[list(self._publisher.claims)] = True
        writes = [*self._catalog(ours), *await self._fallbacks(ours)]
        if self._settings.top and len(users := self._queue.next_users(ours, behind)):
            self._digests.grow_to(len(self._ledger.users))
            advice, personal = await asyncio.to_thread(self._personal, self.advisor.turn(users))
            self._queue.record(advice)
            writes += personal
            await self._publisher.write(writes, offsets)
            return True
        await self._publisher.write(writes, offsets)
        return bool(writes)

    async def _start_over(self, categories: list[int], offsets: dict[str, int]) -> None:
        """Redis may hold anything of these. Remove what we do not have, and write all the rest."""
        ledger, listings = self._ledger, self._ledger.listings
        self._digests.grow_to(len(ledger.users))
        for part in USER_PARTS:
            self._digests[part][np.isin(ledger.users.category, categories)] = UNKNOWN
        self._queue.outdate(categories)
        self._old_fallbacks.update(categories)
        for code in set(categories).intersection(listings.shops):
            listings.changed_services.update(listings.shops[code].offers)
            listings.changed_attributes.update((code, name) for name in listings.shops[code].values)
        parts = *USER_PARTS, "services", "attributes", "fallbacks"
        async for code, part, names in self._publisher.scan(categories, parts):
            if part == "attributes":
                listings.changed_attributes.update((code, name) for name in names)
                continue
            ids = ledger.services if part == "services" else ledger.users
            found = ids.find(np.full(len(names), code), pl.Series(names))
            if part == "services":
                listings.changed_services.update(found[found >= 0].tolist())
            elif not self._settings.top:
                found[:] = -1
            elif part == "fallbacks":
                continue
            if strangers := [name for name, at in zip(names, found, strict=True) if at < 0]:
                await self._publisher.write([(code, [Command("HDEL", part, strangers)])], offsets)

    def _catalog(self, ours: Flags) -> Iterator[Write]:
        ledger, listings = self._ledger, self._ledger.listings
        services = np.fromiter(listings.changed_services, np.int64)
        services = services[ours[ledger.services.category[services]]][:_SERVICES_PER_TURN]
        if len(services):
            listings.changed_services.difference_update(services.tolist())
            records = [service_record(ledger, service) for service in services.tolist()]
            codes, names = ledger.services.category[services], ledger.services.names(services)
            yield from assignments("services", codes, names, pl.Series(records, dtype=pl.String))
        for code, name in [pair for pair in listings.changed_attributes if ours[pair[0]]]:
            listings.changed_attributes.remove((code, name))
            record = attribute_record(ledger, code, name)
            arguments = [name, record] if record else [name]
            yield code, [Command("HSET" if record else "HDEL", "attributes", arguments)]

    async def _fallbacks(self, ours: Flags) -> list[Write]:
        self._old_fallbacks.intersection_update(self.advisor.fitted)
        if not (codes := [c for c in self._old_fallbacks if ours[c]][:_CATEGORIES_PER_TURN]):
            return []
        self._old_fallbacks.difference_update(codes)
        models = self.advisor.models(codes)

        def replacement(code: int) -> Write:
            pairs = [item for pair in models.fallback_lists(code).items() for item in pair]
            commands = [Command("DEL", "fallbacks", ()), Command("HSET", "fallbacks", pairs)]
            return code, commands if pairs else commands[:1]

        return await asyncio.to_thread(lambda: list(map(replacement, codes)))

    def _personal(self, turn: Turn) -> tuple[Advice, list[Write]]:
        advice, members = turn.advice(), turn.members()
        # A user who has rated everything has an empty list, not the fallback.
        lists = members.select("owner", value=pl.lit("[]")).update(as_json(advice.entries), "owner")
        segments = pl.DataFrame({"owner": advice.users.astype(np.int64), "value": advice.segment})
        segments = segments.filter(pl.col("value") >= 0).cast({"value": pl.String})
        return advice, [
            *self._changed("recommendations", advice.users, lists),
            *self._changed("segments", advice.users, segments),
            *self._changed("members", turn.users, members),
        ]

    def _changed(self, part: str, users: Ints, records: pl.DataFrame) -> Iterator[Write]:
        owners = pl.DataFrame({"owner": users.astype(np.int64)})
        values = owners.join(records, on="owner", how="left", maintain_order="left")["value"]
        digests = np.where(values.is_null(), ABSENT, values.hash().to_numpy() | np.uint64(1))
        differs = digests != self._digests[part][users]
        self._digests[part][users], users, ids = digests, users[differs], self._ledger.users
        return assignments(part, ids.category[users], ids.names(users), values.filter(differs))
