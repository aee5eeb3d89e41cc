"""Recommend and choose from a set of events at once, by the same path as the stream."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from reputed.reads import Read
from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.offline import grade_all, refresh_all
from stream_app.engine.recommendations.catalog_records import attribute_record, service_record
from stream_app.engine.recommendations.entries import SCHEMA
from stream_app.engine.recommendations.recommenders import Recommenders
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from workers.arrays import Ints, group_starts, on_all_cores, sort_by

_TURN_USERS = 5_000


def fitted_advisor(ledger: Ledger, settings: Settings) -> Recommenders:
    refresh, advisor = (
        refresh_all(ledger, settings, keep=ledger.categories),
        Recommenders(ledger, settings),
    )
    advisor.note(refresh.graded)
    for category in ledger.categories:
        fit = advisor.prepare_fit(category, refresh.rated.get(category))
        advisor.adopt(category, fit() if fit else None)
    advisor.bar()
    return advisor


def recommend(
    ledger: Ledger, advisor: Recommenders, users: Ints, advance: Callable[[int], object] = int
) -> pl.DataFrame:
    """The entries of these users' lists, with each user's code as `owner` and their `segment`."""

    def advise(some: tuple[Ints, Ints]) -> pl.DataFrame:
        advice = advisor.turn(*some).advice()
        segment = advice.segment[np.searchsorted(advice.users, advice.entries["owner"])]
        advance(len(advice.users))
        return advice.entries.with_columns(segment=pl.Series(segment).replace(-1, None))

    parts = on_all_cores(advise, list(_slices(ledger, np.sort(users), _TURN_USERS)))
    return pl.concat([pl.DataFrame(schema={**SCHEMA, "segment": pl.Int64}), *parts])


def _slices(ledger: Ledger, users: Ints, size: int) -> Iterator[tuple[Ints, Ints]]:
    rows = ledger.ratings_of(users)
    part = np.searchsorted(users[::size], ledger.tables[RATINGS]["user_id"][rows], "right") - 1
    parts = len(users[::size])
    starts, rows = group_starts(part, parts), rows[sort_by(part, parts)]
    for i in range(parts):
        yield users[i * size : (i + 1) * size], rows[starts[i] : starts[i + 1]]


class Unpublished:
    """Answers a group choice's reads as Redis would, had a worker published this category."""

    def __init__(self, ledger: Ledger, settings: Settings, category: int) -> None:
        self._ledger, self._settings, self._category = ledger, settings, category
        self._records = grade_all(ledger, settings).records.filter(pl.col("code") == category)

    def ask(self, reads: list[Read]) -> list[Any]:
        return [self._answer(read) for read in reads]

    def _answer(self, read: Read) -> Sequence[str | None]:
        if read.part == "top":
            best = self._records.drop_nulls("low").sort("low", "service_id", descending=True)
            return best["service_id"].head(read.arguments[1] + 1).to_list()
        content = self._hash(read.part, read.arguments)
        if read.command == "HKEYS":
            return [name for name, value in content.items() if value]
        return [content.get(name) for name in read.arguments]

    def _hash(self, part: str, names: Sequence[str]) -> dict[str, Any]:
        ledger, category = self._ledger, self._category
        if part == "meta":
            return {"scale": str(self._settings.scale_of(ledger.category_names[category]))}
        if part == "attributes":
            return {name: attribute_record(ledger, category, name) for name in names}
        if part == "grades":
            record = pl.struct("score", "low").struct.json_encode()
            return dict(self._records.select("service_id", record).iter_rows())
        if part == "services":
            codes = np.flatnonzero(ledger.services.category == category)
            records = (service_record(ledger, code) for code in codes.tolist())
            return dict(zip(ledger.services.names(codes), records, strict=True))
        users = ledger.users.find(np.full(len(names), category), pl.Series(names, dtype=pl.String))
        members = Recommenders(ledger, self._settings).turn(np.unique(users[users >= 0])).members()
        return dict(
            zip(ledger.users.names(members["owner"].to_numpy()), members["value"], strict=True)
        )
