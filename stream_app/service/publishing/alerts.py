"""Raise a partition's alerts on Kafka, and list them in Redis.

A finding is an alert that was raised before if the two have most of their raters in common. It is
then announced again, with the same id, as it grows.
"""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from reputed.events import CONTESTED
from reputed.results import Alert
from stream_app.engine.catalog.alert_ids import AlertId, service_digest
from stream_app.engine.grading.findings import AlertCandidate
from stream_app.engine.grading.records import Grades
from stream_app.engine.state.dirty import RULING_TOUCHES
from stream_app.engine.state.ledger import Ledger
from stream_app.service.backfill import Backfill
from stream_app.service.context import Context
from stream_app.service.publishing.findings import Findings, OpenAlert
from workers.arrays import Ints

_LISTED = 1_000
# Of what is found in loaded history, or was there before a restart, only this much is news.
NEWS_DAYS = 90
# How much an attack must have grown to be announced again between refreshes. A change in a service
# grows with every honest rating, and so must always have doubled.
_ATTACK_GROWTH = 1.5
_CHANGE_GROWTH = 2


@dataclass(eq=False)
class _Raised:
    """This is an alert as it was last announced, or as it was found if it was too old for that."""

    alert: Alert
    raters: Ints | None
    """None for one that was taken over from Redis and has not been found since."""
    listed_as: str | None = None
    announced_at: float = 0


class News(NamedTuple):
    """This is an alert to announce, for the first time or in a new form."""

    category: int
    raised: _Raised
    alert: Alert


class Alerts:
    """This decides which findings are news, announces them, and keeps the list in Redis.

    Kafka has each alert before Redis lists it, so a crash repeats one rather than losing it.
    """

    def __init__(
        self, context: Context, ledger: Ledger, backfill: Backfill, findings: Findings
    ) -> None:
        self._redis = context.redis
        self._outputs = context.outputs
        self._key = context.settings.names.alerts
        self._ledger = ledger
        self._backfill = backfill
        self._findings = findings
        self._raised: dict[int, list[_Raised]] = defaultdict(list)
        self._hidden: set[int] = set()
        self._length = 0
        # Mending must not take an alert that is about to be listed for a lost one.
        self._listing = asyncio.Lock()

    def news_of_rescoring(self, grades: Grades) -> list[News]:
        """While history loads, the last refresh's parameters are too stale to raise an alarm."""
        loading = self._backfill.is_loading
        found = [f for f in grades.found if not loading[self._ledger.services.category[f.service]]]
        news, alerts = self._news(grades.records, found, _ATTACK_GROWTH, taken_over=set())
        self._findings.update(grades, alerts, left_alone=loading)
        return news

    def news_of_refresh(
        self, grades: Grades, loaded: Collection[int], taken_over: Collection[int]
    ) -> list[News]:
        """This refresh ends the loading of those `loaded`, and claims those `taken_over`."""
        # Partway through history the newest rating is not the present, so old findings wait.
        partway = self._backfill.is_loading.copy()
        partway[list(loaded)] = False
        category = self._ledger.services.category
        found = [f for f in grades.found if _is_recent(f) or not partway[category[f.service]]]
        news, alerts = self._news(grades.records, found, 1, set(taken_over))
        self._findings.update(grades, alerts)
        return news

    def _news(
        self,
        records: pl.DataFrame,
        candidates: list[AlertCandidate],
        attack_growth: float,
        taken_over: set[int],
    ) -> tuple[list[News], list[OpenAlert]]:
        if not candidates:
            return [], []
        notable = records.filter(pl.col("service").is_in([c.service for c in candidates]))
        rows = notable.rows_by_key("service", named=True, unique=True)
        matched: set[_Raised] = set()
        news = []
        alerts = []
        for candidate in candidates:
            if not (row := rows.get(candidate.service)) or self._may_be_settled(candidate, row):
                continue
            code = row["code"]
            alert = _alert(candidate, row)
            raised = self._match(alert, candidate, matched, code in taken_over)
            matched.add(raised)
            raised.raters = candidate.raters
            alert = alert.model_copy(update={"id": raised.alert.id})
            is_complaint = (alert.kind, alert.direction) == ("attack", "down")
            alerts.append(
                OpenAlert(alert.id, candidate, is_complaint and row["capped_by"] == CONTESTED)
            )
            growth = _CHANGE_GROWTH if alert.kind == "change" else attack_growth
            is_catching_up = self._backfill.is_loading[code] or code in taken_over
            if candidate.age > NEWS_DAYS and (is_catching_up or raised.alert.ratings):
                raised.alert = raised.alert if raised.listed_as else alert
            elif alert.ratings > growth * raised.alert.ratings:
                news.append(News(code, raised, alert))
        return news, alerts

    def _may_be_settled(self, found: AlertCandidate, row: dict[str, Any]) -> bool:
        """A verdict that came after the snapshot is about to have its service rescored."""
        touches = self._ledger.dirty.touches[found.service] - row["touches"]
        return touches >= RULING_TOUCHES and found.service in self._ledger.resolutions.by_service

    def _match(
        self, alert: Alert, found: AlertCandidate, matched: set[_Raised], is_taken_over: bool
    ) -> _Raised:
        """Return the alert that was raised for this finding before, or a new one of no ratings."""
        known = self._raised[found.service]
        resolved = self._ledger.resolutions.by_id
        for raised in known:
            is_free = raised not in matched and raised.alert.id not in resolved
            if is_free and _is_same(raised, alert, found, is_taken_over):
                return raised
        name = _alert_id(found, alert.category, alert.service_id)
        while str(name) in resolved or any(other.alert.id == str(name) for other in known):
            name = name._replace(serial=name.serial + 1)
        known.append(_Raised(alert.model_copy(update={"id": str(name), "ratings": 0}), None))
        return known[-1]

    async def announce(self, news: list[News]) -> None:
        entries = [item.alert.model_dump_json() for item in news]
        await self._outputs.send("alerts", 0, [entry.encode() for entry in entries])
        await self._outputs.confirm()
        async with self._listing:
            outdated = [item.raised.listed_as for item in news if item.raised.listed_as]
            for item, entry in zip(news, entries, strict=True):
                item.raised.alert = item.alert
                item.raised.listed_as = entry
                item.raised.announced_at = time.time()
            # A service may have been removed, and the list mended, since these were found.
            self._hidden = set()
            await self._edit(outdated, entries)

    async def check(self) -> None:
        """Mend the list if a service has been removed or is back, or Redis has lost entries."""
        has_lost = self._raised and await self._redis.llen(self._key) < self._length
        if has_lost or self._hidden != self._ledger.hidden:
            await self.mend()

    async def mend(self) -> None:
        """Take over the listed alerts of our services, and list those of ours that are missing."""
        async with self._listing:
            await self._mend()

    async def _mend(self) -> None:
        hidden = self._ledger.hidden
        entries = await self._redis.lrange(self._key, 0, -1)
        listed = {entry: Alert.model_validate_json(entry) for entry in map(str, entries)}
        outdated = []
        for (entry, alert), service in zip(listed.items(), self._services(listed), strict=True):
            if service >= 0 and all(r.alert.id != alert.id for r in self._raised[service]):
                self._raised[service].append(_Raised(alert, None, entry))
            if service in hidden:
                outdated.append(entry)
        ids = {alert.id for alert in listed.values()}
        missing = [
            raised
            for service in self._raised.keys() - hidden
            for raised in self._raised[service]
            if raised.listed_as and raised.alert.id not in ids
        ]
        missing.sort(key=lambda r: (r.announced_at, r.alert.last_day or date.max), reverse=True)
        # In a full list, those that are missing have made way for newer ones.
        back = [raised.listed_as or "" for raised in missing[: max(_LISTED - len(entries), 0)]]
        await self._edit(outdated, back[::-1])
        self._hidden = hidden

    def _services(self, listed: dict[str, Alert]) -> list[int]:
        """Return the ledger's codes, and -1 for the services of other partitions."""
        categories = pl.Series([alert.category for alert in listed.values()], dtype=pl.String)
        names = pl.Series([alert.service_id for alert in listed.values()], dtype=pl.String)
        codes = self._ledger.category_ids.find(np.zeros(len(categories), np.int32), categories)
        return list(np.where(codes > 0, self._ledger.services.find(codes, names), -1).tolist())

    async def _edit(self, outdated: list[str], new: list[str]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        if new:
            pipeline.lpush(self._key, *new[-_LISTED:])
        for entry in outdated:
            pipeline.lrem(self._key, 0, entry)
        pipeline.ltrim(self._key, 0, _LISTED - 1)
        pipeline.llen(self._key)
        self._length = (await pipeline.execute())[-1]


def _is_recent(found: AlertCandidate) -> bool:
    """This goes by today's date. What is undated may be recent."""
    day = found.finding.last_day
    return day is None or (datetime.now(UTC).date() - day).days <= NEWS_DAYS


def _alert(found: AlertCandidate, row: dict[str, Any]) -> Alert:
    average = json.loads(row["explanation"])["average"]
    name = str(_alert_id(found, row["category"], row["service_id"]))
    return Alert.model_validate(row | dict(found.finding) | {"id": name, "average": average})


def _alert_id(found: AlertCandidate, category: str, service: str) -> AlertId:
    finding = found.finding
    upward = finding.direction == "up"
    return AlertId(service_digest(category, service), finding.kind, upward, *found.mark)


def _is_same(raised: _Raised, alert: Alert, found: AlertCandidate, is_taken_over: bool) -> bool:
    old = raised.alert
    # The start of an id stands for the service. No resolution could refer to one that does not.
    if (old.kind, old.direction, old.id[:16]) != (alert.kind, alert.direction, alert.id[:16]):
        return False
    if raised.raters is not None:
        common = len(np.intersect1d(raised.raters, found.raters))
        return 2 * common >= min(len(raised.raters), len(found.raters))
    firsts = (one.first_day or date.min for one in (old, alert))
    overlap = max(firsts) <= min(one.last_day or date.min for one in (old, alert))
    return old.id == alert.id or (is_taken_over and overlap)
