"""Find the Redis commands that bring a category from what was published to what is true now."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from reputed.names import GRADE_PARTS
from stream_app.engine.grading.records import RECORD_FIELDS, Grades
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from stream_app.service.publishing.fence import Command
from workers.arrays import Flags, Ints

Write = tuple[int, list[Command]]
"""A category's code, and commands that are applied together."""

# One script holds Redis for a few milliseconds, so lookups go on between them.
_SERVICES_PER_WRITE = 500
# Real digests are odd. What is unknown is written, or else removed, when its turn comes.
ABSENT = 0
UNKNOWN = 2
_LISTS = ("alike", "trends")
_DIGESTS = ("record", "detail", "lists")


class Diff:
    """This keeps a digest of what was last written of each service, to skip what is the same."""

    def __init__(self, services: Ids) -> None:
        self._services = services
        self._digests = Columns(**dict.fromkeys(_DIGESTS, (np.uint64, ABSENT)))

    def forget(self, categories: list[int]) -> None:
        self._digests.grow_to(len(self._services))
        unknown = np.isin(self._services.category, categories)
        for name in _DIGESTS:
            self._digests[name][unknown] = UNKNOWN

    def since_last(self, grades: Grades) -> Iterator[Write]:
        self._digests.grow_to(len(self._services))
        yield from self._removals(grades)
        yield from self._records(grades.records)
        if grades.lists is not None:
            yield from self._lists(grades.lists, grades.records)

    def _removals(self, grades: Grades) -> Iterator[Write]:
        ids = self._services
        shown = grades.asked[self._digests["record"][grades.asked] != ABSENT]
        gone = np.setdiff1d(shown, grades.records["service"].to_numpy())
        for name in _DIGESTS:
            self._digests[name][gone] = ABSENT
        for code in np.unique(ids.category[gone]).tolist():
            yield from removals(code, ids.names(gone[ids.category[gone] == code]).to_list())

    def _records(self, records: pl.DataFrame) -> Iterator[Write]:
        services = records["service"].to_numpy()
        digest = records.select(*RECORD_FIELDS, "explanation").hash_rows()
        changed = records.filter(self._differs("record", services, digest)).sort("code")
        # Under load most changes are to the count alone.
        detail = changed.select("low", "explanation").hash_rows()
        changed = changed.with_columns(
            record=pl.struct(RECORD_FIELDS).struct.json_encode(),
            is_rated=pl.col("ratings") > 0,
            is_rescored=self._differs("detail", changed["service"].to_numpy(), detail),
        )
        for (is_rated, is_rescored), rows in changed.group_by("is_rated", "is_rescored"):
            names = rows["service_id"]
            parts = {("HSET", "grades"): [names, rows["record"]]}
            if is_rescored:
                parts["HSET", "explanations"] = [names, rows["explanation"]]
            if not is_rated:
                parts |= {("ZREM", "top"): [names], **{("HDEL", p): [names] for p in _LISTS}}
                self._digests["lists"][rows["service"].to_numpy()] = ABSENT
            elif is_rescored:
                parts["ZADD", "top"] = [rows["low"].cast(pl.String), names]
            yield from _writes(rows["code"], parts)

    def _lists(self, lists: pl.DataFrame, records: pl.DataFrame) -> Iterator[Write]:
        rated = records.filter(pl.col("ratings") > 0).select("service", "code", "service_id")
        rows = lists.join(rated, on="service").sort("code")
        digest = rows.select(_LISTS).hash_rows()
        rows = rows.filter(self._differs("lists", rows["service"].to_numpy(), digest))
        parts = {("HSET", part): [rows["service_id"], rows[part]] for part in _LISTS}
        yield from _writes(rows["code"], parts)

    def _differs(self, what: str, services: Ints, hashes: pl.Series) -> Flags:
        digest = hashes.to_numpy() | np.uint64(1)
        differs: Flags = digest != self._digests[what][services]
        self._digests[what][services] = digest
        return differs


def removals(code: int, services: list[str]) -> Iterator[Write]:
    for start in range(0, len(services), _SERVICES_PER_WRITE):
        some = services[start : start + _SERVICES_PER_WRITE]
        yield (
            code,
            [Command("ZREM" if part == "top" else "HDEL", part, some) for part in GRADE_PARTS],
        )


def assignments(part: str, codes: Ints, names: pl.Series, values: pl.Series) -> Iterator[Write]:
    """Set fields of a hash, each in its own category. A null value removes the field."""
    rows = pl.DataFrame({"code": codes, "name": names, "value": values}).sort("code")
    for (is_gone,), some in rows.group_by(pl.col("value").is_null()):
        columns = [some["name"]] if is_gone else [some["name"], some["value"]]
        yield from _writes(some["code"], {("HDEL" if is_gone else "HSET", part): columns})


def _writes(codes: pl.Series, parts: dict[tuple[str, str], list[pl.Series]]) -> Iterator[Write]:
    """The rows are in order of category. Each command and key takes its columns, row by row."""
    arguments = {command: [b""] * (len(columns) * len(codes)) for command, columns in parts.items()}
    for command, columns in parts.items():
        for i, column in enumerate(columns):
            arguments[command][i :: len(columns)] = column.cast(pl.Binary).to_list()
    runs = np.unique(codes.to_numpy(), return_index=True, return_counts=True)
    for code, first, count in zip(*(values.tolist() for values in runs), strict=True):
        for start in range(first, first + count, _SERVICES_PER_WRITE):
            end = min(start + _SERVICES_PER_WRITE, first + count)
            yield (
                code,
                [
                    Command(*command, arguments[command][len(columns) * start : len(columns) * end])
                    for command, columns in parts.items()
                ],
            )
