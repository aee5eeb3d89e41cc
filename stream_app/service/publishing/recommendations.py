"""A partition's recommenders, and publishing what concerns single users and the catalog."""

import asyncio
import logging
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from reputed.names import USER_PARTS
from stream_app.engine.grading.grader import Refresh
from stream_app.engine.recommendations.catalog_records import attribute_record, service_record
from stream_app.engine.recommendations.entries import as_json
from stream_app.engine.recommendations.fitting import CategoryRecommender
from stream_app.engine.recommendations.queue import Queue
from stream_app.engine.recommendations.recommenders import Recommenders
from stream_app.engine.recommendations.user_batch import Advice, Turn
from stream_app.engine.state.ledger import CHANGED, Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.service.jobs.executor import in_background
from stream_app.service.jobs.timers import Timer
from stream_app.service.publishing.diff import ABSENT, UNKNOWN, Write, assignments
from stream_app.service.publishing.fence import Command
from stream_app.service.publishing.publisher import Publisher
from stream_app.service.router import Router
from workers.arrays import Flags, Ints

log = logging.getLogger(__name__)

_SERVICES_PER_TURN = 5_000
_CATEGORIES_PER_TURN = 200


class Counsel:
    def __init__(self, ledger: Ledger, intake: Router, publisher: Publisher, timer: Timer) -> None:
        settings = intake.settings
        self._ledger, self._settings, self._publisher = ledger, settings, publisher
        self.advisor, self._queue = (
            Recommenders(ledger, settings),
            Queue(ledger, max(settings.top, 1)),
        )
        self._timer, self._meter = timer, intake.meter
        self._digests = Columns(**dict.fromkeys(USER_PARTS, (np.uint64, ABSENT)))
        self._to_fit: dict[int, Callable[[], CategoryRecommender]] = {}
        self._fitted: dict[int, CategoryRecommender | None] = {}
        self._old_fallbacks: set[int] = set()
        self.failures: dict[str, str] = {}

    def fitting(self) -> list[int]:
        """The categories whose last fit is not yet in every list."""
        return [*self._to_fit, *self._fitted, *self._queue.outdated_categories().tolist()]

    def has_published(self, users: Ints) -> bool:
        """Between turns: whether Redis has what stands of these users, and of no strangers."""
        waiting = self._ledger.users.category[users[self._ledger.due[users] > 0]].any()
        return not (self._publisher.has_fresh_claims or (self._settings.top and waiting))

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
                self._fitted[category] = await in_background(job)
                self.failures.pop(name, None)
            except Exception as error:  # The last recommender stands, and grading goes on.
                self.failures[name] = f"recommendations: {type(error).__name__}"
                self._meter.failures["resegment"] += 1
                self._timer.fail([category])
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
            self._timer.finish(list(self._fitted))
            self._queue.outdate(list(self._fitted))
            self._old_fallbacks.update(self._fitted)
            self._fitted = {}
        if len(barred := self.advisor.bar()):
            self._queue.take_off(barred)
            self._old_fallbacks.update(self._ledger.services.category[barred].tolist())
        writes = [*await self._fallbacks(), *self._catalog(self._publisher.ours())]
        await self._publisher.write(writes, offsets)
        ours = self._publisher.ours()
        if not (self._settings.top and len(users := self._queue.next_users(ours, behind))):
            return bool(writes)
        self._digests.grow_to(len(self._ledger.users))
        try:
            advice, writes = await in_background(self._personal, self.advisor.turn(users))
        except Exception:
            self._ledger.due[users] = np.maximum(self._ledger.due[users], CHANGED)
            raise
        self._queue.record(advice)
        await self._publisher.write(writes, offsets)
        return True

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
        async for code, part, fields in self._publisher.scan(categories, parts):
            names = list(fields)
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
            else:
                found[ledger.erasures.covers(found)] = -1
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

    async def _fallbacks(self) -> list[Write]:
        ours = self._publisher.ours()
        self._old_fallbacks.intersection_update(self.advisor.fitted)
        if not (codes := [c for c in self._old_fallbacks if ours[c]][:_CATEGORIES_PER_TURN]):
            return []
        models = self.advisor.models(codes)

        def replacement(code: int) -> Write:
            pairs = [item for pair in models.fallback_lists(code).items() for item in pair]
            commands = [Command("DEL", "fallbacks", ()), Command("HSET", "fallbacks", pairs)]
            return code, commands if pairs else commands[:1]

        writes = await asyncio.to_thread(lambda: list(map(replacement, codes)))
        self._old_fallbacks.difference_update(codes)
        return writes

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
