"""A partition's alerts: what is news for Kafka, and the list in Redis.

A finding is an alert that was raised before if the two have most of their raters in common. It is
then announced again, with the same id, as it grows.
"""

import json
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
from redis.asyncio import Redis

from reputed.names import Names
from reputed.results import Alert
from stream_app.engine.grading.findings import AlertCandidate
from stream_app.engine.grading.records import Grades
from stream_app.engine.state.ledger import Ledger
from stream_app.kafka.outbox import Outbox
from stream_app.service.publishing.notifier import announcement_id
from workers.arrays import Flags, Ints

_LISTED = 1_000
# Of what is found in loaded history, or was there before a restart, only this much is news.
_NEWS_DAYS = 90
# How much an attack must have grown to be announced again between refreshes. A change in a service
# grows with every honest rating, and so must always have doubled.
_ATTACK_GROWTH, _CHANGE_GROWTH = 1.5, 2


@dataclass(eq=False)
class _Raised:
    """An alert as it was last announced, or as it was found if it was too old for that."""

    alert: Alert
    raters: Ints | None
    """None for one that was taken over from Redis and has not been found since."""
    listed_as: str | None = None
    announced_at: float = 0


News = list[tuple[int, _Raised, Alert]]
"""Each category's code, the alert to announce again or for the first time, and its new form."""


class Alerts:
    """Kafka has each alert before Redis lists it, so a crash repeats one rather than losing it."""

    def __init__(self, redis: Redis, outputs: Outbox, names: Names, ledger: Ledger) -> None:
        self._redis, self._outputs, self._key, self._ledger = redis, outputs, names.alerts, ledger
        self._raised: dict[int, list[_Raised]] = defaultdict(list)
        self._hidden: set[int] = set()
        self._length = 0

    def news(self, graded: Grades, catching_up: Flags, is_refresh: bool, taken: set[int]) -> News:
        """A category that is `catching_up` announces no old finding. Those just `taken` over may
        have alerts that another worker raised."""
        notable = graded.records.filter(pl.col("service").is_in([f.service for f in graded.found]))
        rows, news = notable.rows_by_key("service", named=True, unique=True), News()
        matched: set[_Raised] = set()
        for found in graded.found:
            if not (row := rows.get(found.service)):
                continue
            alert, known = _alert(found, row), self._raised[found.service]
            is_taken = row["code"] in taken
            same = (r for r in known if r not in matched and _is_same(r, alert, found, is_taken))
            if not (raised := next(same, None)):
                while any(other.alert.id == alert.id for other in known):
                    alert = alert.model_copy(update={"id": announcement_id(alert.id)})
                known.append(raised := _Raised(alert.model_copy(update={"ratings": 0}), None))
            matched.add(raised)
            raised.raters, alert = found.raters, alert.model_copy(update={"id": raised.alert.id})
            growth = (
                _CHANGE_GROWTH if alert.kind == "change" else 1 if is_refresh else _ATTACK_GROWTH
            )
            if found.age > _NEWS_DAYS and (catching_up[row["code"]] or raised.alert.ratings):
                raised.alert = raised.alert if raised.listed_as else alert
            elif alert.ratings > growth * raised.alert.ratings:
                news.append((row["code"], raised, alert))
        return news

    async def announce(self, news: News) -> None:
        entries = [alert.model_dump_json() for _, _, alert in news]
        await self._outputs.send("alerts", 0, [entry.encode() for entry in entries])
        await self._outputs.confirm()
        outdated = [raised.listed_as for _, raised, _ in news if raised.listed_as]
        for (_, raised, alert), entry in zip(news, entries, strict=True):
            raised.alert, raised.listed_as, raised.announced_at = alert, entry, time.time()
        await self._edit(outdated, entries)

    async def check(self) -> None:
        """Mend the list if a service has been removed or is back, or Redis has lost entries."""
        has_lost = self._raised and await self._redis.llen(self._key) < self._length
        if has_lost or self._hidden != self._ledger.removed:
            await self.mend()

    async def mend(self) -> None:
        """Take over the listed alerts of our services, and list those of ours that are missing."""
        hidden, entries = set(self._ledger.removed), await self._redis.lrange(self._key, 0, -1)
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
        """The ledger's codes, and -1 for the services of other partitions."""
        categories = pl.Series([alert.category for alert in listed.values()], dtype=pl.String)
        names = pl.Series([alert.service_id for alert in listed.values()], dtype=pl.String)
        codes = self._ledger.find_categories(categories)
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


def is_recent(found: AlertCandidate) -> bool:
    """By the clock. What is undated may be."""
    day = found.finding.last_day
    return day is None or (datetime.now(UTC).date() - day).days <= _NEWS_DAYS


def _alert(found: AlertCandidate, row: dict[str, object]) -> Alert:
    finding, average = found.finding, json.loads(str(row["explanation"]))["average"]
    which = row["category"], row["service_id"], finding.kind, finding.direction, found.mark
    fields = row | dict(finding) | {"id": announcement_id(*which), "average": average}
    return Alert.model_validate(fields)


def _is_same(raised: _Raised, alert: Alert, found: AlertCandidate, is_taken_over: bool) -> bool:
    old = raised.alert
    if (old.kind, old.direction) != (alert.kind, alert.direction):
        return False
    if raised.raters is not None:
        common = len(np.intersect1d(raised.raters, found.raters))
        return 2 * common >= min(len(raised.raters), len(found.raters))
    firsts = (one.first_day or date.min for one in (old, alert))
    overlap = max(firsts) <= min(one.last_day or date.min for one in (old, alert))
    return old.id == alert.id or (is_taken_over and overlap)
