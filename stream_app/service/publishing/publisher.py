"""Publish grades: claim their categories, announce what is news, and write what has changed."""

import json
import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from stream_app.engine.grading.records import Grades
from stream_app.engine.grading.refresh import Refresh
from stream_app.engine.grading.rescoring import CurrentModels
from stream_app.engine.grading.status import statuses
from stream_app.engine.grading.summaries import summaries
from stream_app.engine.tables.columns import group_rows
from stream_app.service.context import Context
from stream_app.service.lifecycle import Lifecycle
from stream_app.service.partition import Partition
from stream_app.service.publishing.alerts import Alerts, News
from stream_app.service.publishing.borders import Borders
from stream_app.service.publishing.claims import Claims
from stream_app.service.publishing.diff import Diff, Write, removals
from stream_app.service.publishing.fence import Claim, Command
from stream_app.service.publishing.findings import Findings
from stream_app.service.publishing.notifier import Changes, Notifier
from stream_app.service.publishing.published import Published
from stream_app.service.publishing.service_index import ServiceIndex
from stream_app.service.publishing.writer import Writer
from workers.arrays import Ints

log = logging.getLogger(__name__)


class Publisher:
    """This publishes one partition's grades, with their explanations, changes and alerts."""

    def __init__(
        self,
        context: Context,
        partition: Partition,
        lifecycle: Lifecycle,
        claims: Claims,
        writer: Writer,
        models: CurrentModels,
    ) -> None:
        self._models = models
        self._context = context
        self._ledger = partition.ledger
        self._backfill = partition.backfill
        self._lifecycle = lifecycle
        self._claims = claims
        self._writer = writer
        self._notifier = Notifier(context, self._ledger)
        self.findings = Findings(self._ledger.services)
        self.published = Published(self._ledger.services)
        self._alerts = Alerts(context, self._ledger, self._backfill, self.findings)
        self._index = ServiceIndex(context, self._ledger, partition.number)
        self._diff = Diff(self._ledger.services)
        self._borders = Borders(self._ledger.services)

    async def begin(
        self,
        refresh: Refresh,
        categories: Collection[int],
        loaded: Collection[int],
        offsets: dict[str, int],
    ) -> Ints:
        """Claim the refreshed categories that are not ours yet, and announce what was found.

        All of the refresh's results must then go through `publish`, and the services that this
        returns must come first. `loaded` are the categories whose loading this refresh ends.
        """
        refreshed = [code for code in categories if code not in refresh.grades.failures]
        unclaimed = [code for code in refreshed if code not in self._claims.held]
        with self._claims.given_up_on_error(refreshed):
            if unclaimed:
                await self._claim(unclaimed, refresh.grades, offsets)
            await self._summarise(refresh, refreshed, offsets)
            news = self._alerts.news_of_refresh(self._ours(refresh.grades), loaded, unclaimed)
            await self._alert(news)
        for code in refreshed:
            model = refresh.models.get(code)
            self._notifier.reasons.move_borders(code, model.borders if model else None)
        return self._borders.move(refresh, refreshed)

    async def publish(
        self, grades: Grades, rescored: Grades, turn: Ints, offsets: dict[str, int]
    ) -> None:
        """Publish grades of the categories in a `turn`, with any new borders of those.

        `rescored` is the part of them that has just been examined.
        """
        grades = self._ours(grades)
        categories = np.unique(self._ledger.services.category[grades.asked]).tolist()
        with self._claims.given_up_on_error(categories):
            await self._index.add(grades.records["service"].to_numpy())
            await self._alert(self._alerts.news_of_rescoring(self._ours(rescored)))
            changes = await self._notifier.changes(grades, quiet=self._backfill.is_loading)
            await self._writer.write(self._notifier.notes(changes), offsets)
            histories = await self._notifier.announce(self._still_ours(changes))
            borders = self._borders.writes(grades, turn)
            await self._writer.write(
                [*borders, *self._diff.since_last(grades), *histories], offsets
            )
            self.published.note(grades)

    async def beat(self, stuck: Ints) -> None:
        if self._writer.beat_at <= self._context.clock():
            await self._writer.beat(stuck)
            if self._claims.held:
                await self._alerts.check()
                await self._index.check()

    async def _summarise(self, refresh: Refresh, codes: list[int], offsets: dict[str, int]) -> None:
        found = summaries(refresh.grades.records).rows_by_key("code", unique=True)
        writes = []
        sizes = {}
        ours = self._claims.held.keys() & codes
        for code, status in statuses(self._ledger, refresh, ours, self._models.profiles).items():
            sizes[self._ledger.category_names[code]], summary = found.get(code, (0, "{}"))
            fields = ["summary", summary, "status", status.model_dump_json()]
            self._log_new_problems(code, status.problems)
            self.published.statuses[code] = status
            if models := refresh.training.models.get(code):
                fields += "to_label", json.dumps(models.to_label)
            writes.append((code, [Command("HSET", "meta", fields)]))
        if writes:
            await self._writer.write(writes, offsets)
            await self._context.redis.zadd(self._context.settings.names.sizes, sizes)

    def _log_new_problems(self, code: int, problems: list[str]) -> None:
        before = self.published.statuses.get(code)
        for problem in problems:
            if not before or problem not in before.problems:
                log.warning("In category %r: %r", self._ledger.category_names[code], problem)

    async def _alert(self, news: list[News]) -> None:
        if news:
            # So that a worker that was frozen raises none.
            await self._writer.test_fence({item.category for item in news})
            await self._alerts.announce([i for i in news if i.category in self._claims.held])

    def _still_ours(self, changes: Changes) -> Changes:
        return {code: some for code, some in changes.items() if code in self._claims.held}

    def _ours(self, grades: Grades) -> Grades:
        ours = self._lifecycle.ours
        asked = grades.asked[ours[self._ledger.services.category[grades.asked]]]
        records = grades.records.filter(ours[grades.records["code"].to_numpy()])
        return replace(grades, asked=asked, records=records)

    async def _claim(self, categories: list[int], grades: Grades, offsets: dict[str, int]) -> None:
        """Install our tokens, remove services that we do not have, and finish any announcing."""
        claims = await self._claims.claimable(categories, offsets)
        if not claims:
            return
        names = (claim.category for claim in claims.values())
        await self._context.redis.sadd(self._context.settings.names.categories, *names)
        shown: dict[int, dict[str, str]] = defaultdict(dict)
        async for code, _, some in self._writer.scan(list(claims), ["grades"]):
            shown[code] |= some
        writes: list[Write] = [(code, []) for code in claims]
        if shown:
            writes += self._resume(claims, shown, grades)
        noted = {
            code: await self._notifier.resume_noted(code, claim.announcing)
            for code, claim in claims.items()
            if claim.announcing
        }
        self._claims.take(claims)
        self._diff.forget(list(claims))
        self._index.forget(list(claims))
        await self._writer.write(writes, offsets)
        await self._writer.write(await self._notifier.announce(self._still_ours(noted)), offsets)
        await self._alerts.mend()

    def _resume(
        self, claims: dict[int, Claim], shown: dict[int, dict[str, str]], grades: Grades
    ) -> list[Write]:
        """Carry on from the grades that Redis shows, and return the removals of all others."""
        ids = self._ledger.services
        # Services that came after the snapshot are about to be rescored, so they stay.
        is_newer = (self._ledger.totals.ratings > 0) & np.isin(ids.category, list(shown))
        is_newer[grades.asked] = False
        newer = group_rows(ids.category, is_newer)
        by_category = grades.records.partition_by("code", as_dict=True)
        writes: list[Write] = []
        for code, theirs in shown.items():
            claim = claims[code]
            records = by_category.get((code,), grades.records.clear())
            before = pl.Series([theirs.get(s) for s in records["service_id"]], dtype=pl.String)
            same_settings = claim.settings == self._context.settings.fingerprint(claim.category)
            self._notifier.resume(records, before, same_settings, claim.heartbeat)
            self._borders.resume(records["service"].to_numpy(), before)
            ours = {*records["service_id"], *(ids.names(newer[code]) if code in newer else ())}
            writes += removals(code, list(theirs.keys() - ours))
        return writes
