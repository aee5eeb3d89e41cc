"""Grade changes and alerts. Kafka has each before Redis shows it, so a crash repeats one rather
than losing it."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl
from redis.asyncio import Redis

from reputed.results import Alert, GradeChange
from stream_app.engine.columns import Columns
from stream_app.engine.findings import Found
from stream_app.engine.ledger import RULING_TOUCHES, Ledger
from stream_app.engine.records import Graded
from stream_app.kafka.outbox import Outbox
from stream_app.settings import Settings
from workers.arrays import Flags

HISTORY_LENGTH = 20
_LISTED_ALERTS = 1_000
# Of what is found in loaded history, or was there before a restart, only this much is news.
_NEWS_DAYS = 90
_UNGRADED = 0
_SETTINGS_CHANGED = -1


class Announcer:
    def __init__(self, redis: Redis, outputs: Outbox, settings: Settings, ledger: Ledger) -> None:
        self._redis, self._outputs, self._names, self._ledger = (
            redis,
            outputs,
            settings.names,
            ledger,
        )
        self._published = Columns(grade=(np.int8, _UNGRADED), touches=(np.int64, 0))
        self._alerted: set[str] = set()

    def resume(self, records: pl.DataFrame, shown: pl.Series, same_settings: bool) -> None:
        """Carry on from the JSON that Redis shows in place of each of one category's records."""
        self._published.grow_to(len(self._ledger.services))
        old = shown.str.json_decode(pl.Struct({"grade": pl.Int8, "ratings": pl.Int64}))
        services = records["service"].to_numpy()
        rated_since = old.struct["ratings"].ne_missing(records["ratings"]).to_numpy()
        self._published["grade"][services] = old.struct["grade"].fill_null(_UNGRADED).to_numpy()
        self._published["touches"][services] = (
            records["touches"].to_numpy() - rated_since if same_settings else _SETTINGS_CHANGED
        )

    async def alert(self, graded: Graded, catching_up: Flags) -> None:
        """A category that is `catching_up` announces no old finding."""
        if graded.found and (alerts := list(self._alerts(graded, catching_up))):
            await self._send("alerts", alerts)
            await self._redis.lpush(self._names.alerts, *alerts[-_LISTED_ALERTS:])
            await self._redis.ltrim(self._names.alerts, 0, _LISTED_ALERTS - 1)

    async def announce_changes(self, graded: Graded, quiet: Flags) -> list[tuple[int, str, str]]:
        """Return the histories to store, each with its category's code and its service's id.

        A category that is `quiet` announces none.
        """
        self._published.grow_to(len(self._ledger.services))
        changed = self._changed(graded)
        changed = changed.filter(~quiet[changed["code"].to_numpy()])
        pipeline = self._redis.pipeline(transaction=False)
        for category, service in changed["category", "service_id"].iter_rows():
            pipeline.hget(self._names.key(category, "history"), service)
        changes, histories = [], []
        for row, stored in zip(
            changed.iter_rows(named=True), await pipeline.execute(), strict=True
        ):
            history = json.loads(stored or "[]")
            # The entry before is part of the id, so the same change made twice has two.
            which = [row[name] for name in ("category", "service_id", "previous", "grade", "as_of")]
            name = _id(*which, *(entry["id"] for entry in history[:1]))
            change = GradeChange.model_validate(row | {"id": name, "time": datetime.now(UTC)})
            changes.append(change.model_dump_json().encode())
            history = [change.model_dump(mode="json"), *history][:HISTORY_LENGTH]
            histories.append((row["code"], row["service_id"], json.dumps(history)))
        await self._send("grade-changes", changes)
        return histories

    async def _send(self, kind: str, messages: list[bytes]) -> None:
        if messages:
            await self._outputs.send(kind, 0, messages)
            await self._outputs.confirm()

    def _changed(self, graded: Graded) -> pl.DataFrame:
        records, published = graded.records, self._published
        services, grade = records["service"].to_numpy(), records["grade"].to_numpy()
        previous, touched = published["grade"][services], published["touches"][services]
        touches = records["touches"].to_numpy()
        published["grade"][graded.asked] = _UNGRADED
        published["grade"][services], published["touches"][services] = grade, touches
        moved = (previous != grade) & (previous != _UNGRADED)
        touched, since = touched[moved], (touches - touched)[moved]
        cause = np.select(
            [touched == _SETTINGS_CHANGED, since >= RULING_TOUCHES, since > 0],
            ["settings", "moderation", "ratings"],
            "borders",
        )
        return records.filter(moved).with_columns(previous=previous[moved], cause=cause)

    def _alerts(self, graded: Graded, catching_up: Flags) -> Iterator[bytes]:
        notable = graded.records.filter(pl.col("service").is_in([f.service for f in graded.found]))
        rows = notable.rows_by_key("service", named=True, unique=True)
        for service, finding, month, age in graded.found:
            if not (row := rows.get(service)):
                continue
            name = _id(row["category"], row["service_id"], finding.kind, finding.direction, month)
            if name not in self._alerted and not (catching_up[row["code"]] and age > _NEWS_DAYS):
                average = json.loads(row["explanation"])["average"]
                alert = Alert.model_validate(row | dict(finding) | {"id": name, "average": average})
                yield alert.model_dump_json().encode()
            self._alerted.add(name)


def is_recent(found: Found) -> bool:
    """By the clock. What is undated may be."""
    day = found.finding.last_day
    return day is None or (datetime.now(UTC).date() - day).days <= _NEWS_DAYS


def _id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
