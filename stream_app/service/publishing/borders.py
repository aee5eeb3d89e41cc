"""Move a category's borders in Redis together with the grades that they change.

A refresh is published in parts, while services are rescored with its borders at once. Were a
service left with its old grade meanwhile, a lower score could outrank it. So the services whose
published score is in another tier under the new borders go first, in one write with the borders.
"""

import json

import numpy as np
import polars as pl

from stream_app.engine.grading.records import RECORD_FIELDS, Grades
from stream_app.engine.grading.refresh import Refresh
from stream_app.engine.tables.columns import Columns, group_rows
from stream_app.engine.tables.interning import Ids
from stream_app.service.publishing.diff import Write, assignments
from stream_app.service.publishing.fence import Command
from workers.arrays import Floats, Ints
from workers.grading.tiers import tier_of

# Redis answers no lookup during a write, and this many records take it about 30 ms.
_MOST_AT_ONCE = 20_000
_SHOWN = pl.Struct(
    {
        "grade": pl.Int8,
        "score": pl.Float64,
        "provisional": pl.Boolean,
        "source": pl.String,
        "capped_by": pl.String,
    }
)


class Borders:
    """This knows the published score and grade of each service whose grade is its score's tier."""

    def __init__(self, services: Ids) -> None:
        self._services = services
        self._published = Columns(score=(np.float64, np.nan), grade=(np.int8, 0))
        self._moving: dict[int, Floats | None] = {}
        self._misplaced: Ints = np.empty(0, np.int64)

    def resume(self, services: Ints, shown: pl.Series) -> None:
        """Carry on from the records that Redis shows."""
        self._note(services, shown.str.json_decode(_SHOWN).struct.unnest())

    def move(self, refresh: Refresh, categories: list[int]) -> Ints:
        """Return the services that the next publication must hold."""
        self._published.grow_to(len(self._services))
        for code in categories:
            self._moving[code] = refresh.models[code].borders if code in refresh.models else None
        score = self._published["score"]
        grade = self._published["grade"]
        category = self._services.category
        # Services that are newer than the refresh count too.
        known = ~np.isnan(score) & np.isin(category, categories)
        found = [self._misplaced[:0]]
        for code, own in group_rows(category, known).items():
            if (borders := self._moving[code]) is not None:
                found.append(own[tier_of(score[own], borders) != grade[own]])
        misplaced = np.concatenate(found)[:_MOST_AT_ONCE]
        self._misplaced = np.concatenate([self._misplaced, misplaced])
        return misplaced

    def writes(self, grades: Grades, categories: Ints) -> list[Write]:
        """Return what must be written before the rest of a publication for these categories."""
        records = grades.records
        services = records["service"].to_numpy()
        self._note(services, records)
        if not self._moving:
            return []
        commands = {
            code: [Command("HSET", "meta", ["borders", _encoded(self._moving.pop(code))])]
            for code in self._moving.keys() & categories.tolist()
        }
        is_ours = np.isin(self._services.category[self._misplaced], categories)
        misplaced = self._misplaced[is_ours]
        self._misplaced = self._misplaced[~is_ours]
        rows = records.filter(np.isin(services, misplaced))
        encoded = rows.select(RECORD_FIELDS).to_struct().struct.json_encode()
        codes = rows["code"].to_numpy()
        for code, some in assignments("grades", codes, rows["service_id"], encoded):
            commands[code] += some
        return list(commands.items())

    def _note(self, services: Ints, records: pl.DataFrame) -> None:
        self._published.grow_to(len(self._services))
        is_tier = (pl.col("source") == "consensus") & ~pl.col("provisional")
        score = pl.when(is_tier & pl.col("capped_by").is_null()).then("score")
        self._published["score"][services] = records.select(score).to_series().to_numpy()
        self._published["grade"][services] = records["grade"].fill_null(0).to_numpy()


def _encoded(borders: Floats | None) -> str:
    return json.dumps(None if borders is None else borders.tolist())
