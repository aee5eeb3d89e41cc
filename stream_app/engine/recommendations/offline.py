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
from stream_app.engine.recommendations.fitting import FitRequest, fit_recommender
from stream_app.engine.recommendations.recommenders import Recommenders
from stream_app.engine.state.ledger import Ledger
from workers.arrays import Ints, group_starts, on_all_cores, sort_by

_BATCH_USERS = 5_000


def fit_all(ledger: Ledger) -> Recommenders:
    refresh = refresh_all(ledger, refit=ledger.categories)
    recommenders = Recommenders(ledger)
    recommenders.note(refresh.grades)
    for category in ledger.categories:
        request = FitRequest.of(ledger, category, refresh.believed.pop(category, None))
        recommenders.adopt(category, fit_recommender(request) if request.has_choice else None)
    recommenders.bar()
    return recommenders


def recommend(
    ledger: Ledger, recommenders: Recommenders, users: Ints, advance: Callable[[int], object] = int
) -> pl.DataFrame:
    """Return the entries of these users' lists, with their code as `owner` and their `segment`."""

    def entries(batch: tuple[Ints, Ints]) -> pl.DataFrame:
        lists = recommenders.batch(*batch).lists()
        segment = lists.segment[np.searchsorted(lists.users, lists.entries["owner"])]
        advance(len(lists.users))
        return lists.entries.with_columns(segment=pl.Series(segment).replace(-1, None))

    users = np.sort(users[~ledger.guests.flags[users]])
    parts = on_all_cores(entries, list(_batches(ledger, users)))
    return pl.concat([pl.DataFrame(schema={**SCHEMA, "segment": pl.Int64}), *parts])


def _batches(ledger: Ledger, users: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield some of the users at a time, with the rows of their ratings."""
    rows = ledger.ratings_of(users)
    firsts = users[::_BATCH_USERS]
    batch = np.searchsorted(firsts, ledger.tables[RATINGS]["user_id"][rows], "right") - 1
    starts = group_starts(batch, len(firsts))
    rows = rows[sort_by(batch, len(firsts))]
    for i in range(len(firsts)):
        yield users[i * _BATCH_USERS : (i + 1) * _BATCH_USERS], rows[starts[i] : starts[i + 1]]


class Unpublished:
    """This answers a group choice's reads as Redis would, had a worker published the category."""

    def __init__(self, ledger: Ledger, category: int) -> None:
        self._ledger = ledger
        self._category = category
        self._records = grade_all(ledger).records.filter(pl.col("code") == category)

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
        ledger = self._ledger
        category = self._category
        if part == "meta":
            return {"scale": str(ledger.settings.scale_of(ledger.category_names[category]))}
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
        members = Recommenders(ledger).batch(np.unique(users[users >= 0])).members()
        return dict(
            zip(ledger.users.names(members["owner"].to_numpy()), members["value"], strict=True)
        )
