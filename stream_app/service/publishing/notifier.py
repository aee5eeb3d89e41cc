"""Announce each grade change at least once, and only if it was to be published.

Each is first noted in its category's `meta`, through the fence, then sent to Kafka, and then shown
with its grade. A new owner announces what it finds noted, under the same ids. So a worker that was
frozen at any step can only repeat a change.
"""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from reputed.results import GradeChange
from reputed.times import SECOND
from stream_app.engine.grading.records import Grades
from stream_app.engine.state.dirty import RULING_TOUCHES
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.service.context import Context
from stream_app.service.publishing.diff import Write, assignments
from stream_app.service.publishing.fence import ANNOUNCING, Command
from stream_app.service.publishing.reasons import Reasons
from workers.arrays import Flags

HISTORY_LENGTH = 20
_UNGRADED = 0
_SETTINGS_CHANGED = -1
_SHOWN = pl.Struct(
    {
        "grade": pl.Int8,
        "score": pl.Float64,
        "ratings": pl.Int64,
        "discounted": pl.Int64,
        "capped_by": pl.String,
    }
)
_CHANGES = TypeAdapter(list[GradeChange])


class Change(NamedTuple):
    """This is a grade change, with the history that Redis had of its service before it."""

    change: GradeChange
    history: list[dict[str, object]]

    def new_history(self) -> str:
        earlier = [entry for entry in self.history if entry["id"] != self.change.id]
        return json.dumps([self.change.model_dump(mode="json"), *earlier][:HISTORY_LENGTH])


Changes = dict[int, list[Change]]
"""By category."""


class Notifier:
    """This knows the grade that was last published for each service, and so what has changed."""

    def __init__(self, context: Context, ledger: Ledger) -> None:
        self._context = context
        self._ledger = ledger
        self._published = Columns(grade=(np.int8, _UNGRADED), touches=(np.int64, 0))
        self.reasons = Reasons(ledger)

    def resume(
        self, records: pl.DataFrame, shown: pl.Series, same_settings: bool, shown_at: float
    ) -> None:
        """Carry on from the JSON that Redis shows in place of each of one category's records."""
        self._published.grow_to(len(self._ledger.services))
        old = shown.str.json_decode(_SHOWN)
        services = records["service"].to_numpy()
        self.reasons.note(services, old.struct.unnest(), int(shown_at * SECOND))
        rated_since = old.struct["ratings"].ne_missing(records["ratings"]).to_numpy()
        self._published["grade"][services] = old.struct["grade"].fill_null(_UNGRADED).to_numpy()
        self._published["touches"][services] = (
            records["touches"].to_numpy() - rated_since if same_settings else _SETTINGS_CHANGED
        )

    async def resume_noted(self, code: int, noted: str) -> list[Change]:
        """After `resume`, count the changes that the last owner noted as published."""
        changes = _CHANGES.validate_json(noted)
        names = pl.Series([change.service_id for change in changes], dtype=pl.String)
        services = self._ledger.services.find(np.full(len(names), code), names)
        self._published.grow_to(len(self._ledger.services))
        grades = np.array([change.grade for change in changes])
        self._published["grade"][services[services >= 0]] = grades[services >= 0]
        histories = await self._histories([(c.category, c.service_id) for c in changes])
        return list(map(Change, changes, histories, strict=True))

    async def changes(self, grades: Grades, quiet: Flags) -> Changes:
        """A category that is `quiet` has none."""
        self._published.grow_to(len(self._ledger.services))
        changed = self._changed(grades, quiet)
        histories = await self._histories(changed["category", "service_id"].rows())
        changes = defaultdict(list)
        for row, history in zip(changed.iter_rows(named=True), histories, strict=True):
            # The entry before is part of the id, so the same change made twice has two.
            which = [row[name] for name in ("category", "service_id", "previous", "grade", "as_of")]
            name = announcement_id(*which, *(entry["id"] for entry in history[:1]))
            change = GradeChange.model_validate(row | {"id": name, "time": datetime.now(UTC)})
            changes[row["code"]].append(Change(change, history))
        return changes

    def notes(self, changes: Changes) -> list[Write]:
        notes = {
            code: _CHANGES.dump_json([c.change for c in some]) for code, some in changes.items()
        }
        return [
            (code, [Command("HSET", "meta", [ANNOUNCING, note])]) for code, note in notes.items()
        ]

    async def announce(self, changes: Changes) -> list[Write]:
        """Send changes that are noted.

        Return the writes that put them in the histories and take the notes away. Those must not go
        before the grades.
        """
        flat = [one for some in changes.values() for one in some]
        if not flat:
            return []
        outputs = self._context.outputs
        await outputs.send("grade-changes", 0, [c.change.model_dump_json().encode() for c in flat])
        await outputs.confirm()
        codes = np.repeat(list(changes), [len(some) for some in changes.values()])
        names = pl.Series([one.change.service_id for one in flat])
        histories = pl.Series([one.new_history() for one in flat])
        done = [(code, [Command("HDEL", "meta", [ANNOUNCING])]) for code in changes]
        return [*assignments("history", codes, names, histories), *done]

    async def _histories(self, services: list[tuple[str, str]]) -> list[list[dict[str, object]]]:
        pipeline = self._context.redis.pipeline(transaction=False)
        for category, service in services:
            pipeline.hget(self._context.settings.names.key(category, "history"), service)
        return [json.loads(stored or "[]") for stored in await pipeline.execute()]

    def _changed(self, grades: Grades, quiet: Flags) -> pl.DataFrame:
        """Take the grades as published, and return those that moved with a change's fields."""
        records = grades.records
        services, grade, touches = (records[n].to_numpy() for n in ("service", "grade", "touches"))
        previous = self._published["grade"][services]
        touches_before = self._published["touches"][services]
        self._published["grade"][grades.asked] = _UNGRADED
        self._published["grade"][services] = grade
        self._published["touches"][services] = touches

        is_quiet = quiet[records["code"].to_numpy()]
        moved = (previous != grade) & (previous != _UNGRADED) & ~is_quiet
        since = (touches - touches_before)[moved]
        cause = np.select(
            [touches_before[moved] == _SETTINGS_CHANGED, since >= RULING_TOUCHES, since > 0],
            ["settings", "moderation", "ratings"],
            "borders",
        )
        changed = records.filter(moved).with_columns(previous=previous[moved], cause=cause)
        if len(changed):
            instant = pl.Datetime("us", "UTC")
            changed = changed.with_columns(
                reason=pl.Series(self.reasons.of(changed)),
                since=pl.Series(self.reasons.since(services[moved])).cast(instant),
                until=pl.lit(self._ledger.last_sent).cast(instant),
            )
        if (is_new := (previous != grade) | is_quiet).any():
            self.reasons.note(services[is_new], records.filter(is_new), self._ledger.last_sent)
        return changed


def announcement_id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
