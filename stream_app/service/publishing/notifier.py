"""Grade changes, which are announced at least once, and only if they were to be published.

Each is first noted in its category's `meta`, through the fence, then sent to Kafka, and then shown
with its grade. A new owner announces what it finds noted, under the same ids. So a worker that was
frozen at any step can only repeat a change.
"""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime

import numpy as np
import polars as pl
from pydantic import TypeAdapter
from redis.asyncio import Redis

from reputed.names import Names
from reputed.results import GradeChange
from stream_app.engine.grading.records import Grades
from stream_app.engine.state.ledger import RULING_TOUCHES, Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.kafka.outbox import Outbox
from stream_app.service.publishing.diff import Write, assignments
from stream_app.service.publishing.fence import ANNOUNCING, Command
from workers.arrays import Flags

HISTORY_LENGTH = 20
_UNGRADED = 0
_SETTINGS_CHANGED = -1
_CHANGES = TypeAdapter(list[GradeChange])

ByCategory = dict[int, list[GradeChange]]


class Notifier:
    """Knows the grade that was last published for each service, and so what has changed."""

    def __init__(self, redis: Redis, outputs: Outbox, names: Names, ledger: Ledger) -> None:
        self._redis, self._outputs, self._names, self._ledger = redis, outputs, names, ledger
        self._published = Columns(grade=(np.int8, _UNGRADED), touches=(np.int64, 0))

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

    def resume_noted(self, code: int, noted: str) -> list[GradeChange]:
        """After `resume`: the changes that the last owner noted count as published."""
        changes = _CHANGES.validate_json(noted)
        names = pl.Series([change.service_id for change in changes], dtype=pl.String)
        services = self._ledger.services.find(np.full(len(names), code), names)
        self._published.grow_to(len(self._ledger.services))
        grades = np.array([change.grade for change in changes])
        self._published["grade"][services[services >= 0]] = grades[services >= 0]
        return changes

    async def changes(self, graded: Grades, quiet: Flags) -> ByCategory:
        """A category that is `quiet` has none."""
        self._published.grow_to(len(self._ledger.services))
        changed = self._changed(graded)
        changed = changed.filter(~quiet[changed["code"].to_numpy()])
        histories = await self._histories(changed["category", "service_id"].rows())
        changes = defaultdict(list)
        for row, history in zip(changed.iter_rows(named=True), histories, strict=True):
            # The entry before is part of the id, so the same change made twice has two.
            which = [row[name] for name in ("category", "service_id", "previous", "grade", "as_of")]
            name = announcement_id(*which, *(entry["id"] for entry in history[:1]))
            change = GradeChange.model_validate(row | {"id": name, "time": datetime.now(UTC)})
            changes[row["code"]].append(change)
        return changes

    def notes(self, changes: ByCategory) -> list[Write]:
        return [
            (code, [Command("HSET", "meta", [ANNOUNCING, _CHANGES.dump_json(some)])])
            for code, some in changes.items()
        ]

    async def announce(self, changes: ByCategory) -> list[Write]:
        """Send changes that are noted. Return the writes that put them in the histories and take
        the notes away, which must not go before the grades."""
        if not (flat := [change for some in changes.values() for change in some]):
            return []
        await self._outputs.send("grade-changes", 0, [c.model_dump_json().encode() for c in flat])
        await self._outputs.confirm()
        histories = await self._histories([(c.category, c.service_id) for c in flat])
        entries = [
            json.dumps(
                [change.model_dump(mode="json"), *(e for e in history if e["id"] != change.id)][
                    :HISTORY_LENGTH
                ]
            )
            for change, history in zip(flat, histories, strict=True)
        ]
        codes = np.repeat(list(changes), [len(some) for some in changes.values()])
        names = pl.Series([change.service_id for change in flat])
        done = [(code, [Command("HDEL", "meta", [ANNOUNCING])]) for code in changes]
        return [*assignments("history", codes, names, pl.Series(entries)), *done]

    async def _histories(self, services: list[tuple[str, str]]) -> list[list[dict[str, object]]]:
        pipeline = self._redis.pipeline(transaction=False)
        for category, service in services:
            pipeline.hget(self._names.key(category, "history"), service)
        return [json.loads(stored or "[]") for stored in await pipeline.execute()]

    def _changed(self, graded: Grades) -> pl.DataFrame:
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


def announcement_id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
