"""Bring transactions, labels and review texts into the grades of the categories that have any."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from stream_app.engine.grading.explanations import with_explanations
from stream_app.engine.grading.records import Grades, identities, iso_time
from stream_app.engine.profiles.final_grade import headlines
from stream_app.engine.profiles.measures import Rated, measure
from stream_app.engine.profiles.reviews import ReviewExamples
from stream_app.engine.profiles.training import ProfileModels, learn
from stream_app.engine.state.snapshot import Snapshot
from stream_app.settings import Settings


@dataclass
class Training:
    """What a refresh is to retrain, and what came of it."""

    categories: Collection[int] = ()
    learned: dict[int, ProfileModels] = field(default_factory=dict)
    failures: dict[int, Exception] = field(default_factory=dict)


class Profiler:
    def __init__(self, settings: Settings, shelf: ReviewExamples, explain: bool) -> None:
        self._settings, self._shelf, self._explain = settings, shelf, explain
        self.learned: dict[int, ProfileModels] = {}

    def complete(
        self, graded: Grades, frozen: Snapshot, rated: dict[int, Rated], training: Training
    ) -> Grades:
        categories = np.unique(frozen.services.category[graded.asked]).tolist()
        parts, failures = [], {}
        # The largest go first, so that the smaller ones find their examples on the shelf.
        for category in sorted(
            frozen.profiled.intersection(categories),
            key=lambda c: -len(rated[c].view.ratings) if c in rated else 0,
        ):
            try:
                parts.append(self._headlines(frozen, category, rated.get(category), training))
            except Exception as error:  # One category's failure must not cost the others theirs.
                failures[category] = error
        graded = graded.without(failures, frozen.services.category)
        records = graded.records
        if parts:
            records = self._merged(records, pl.concat(parts), frozen)
        return replace(graded, records=with_explanations(records) if self._explain else records)

    def _headlines(
        self, frozen: Snapshot, category: int, rated: Rated | None, training: Training
    ) -> pl.DataFrame:
        table, learned = (
            measure(frozen, category, rated),
            self.learned.get(category, ProfileModels()),
        )
        if category in training.categories:
            try:
                learned = learn(frozen, category, rated, table, self._shelf, self._settings)
                training.learned[category] = learned
            except Exception as error:  # The last models stand, and grading goes on.
                training.failures[category] = error
        return headlines(table, rated, learned, self._explain)

    def _merged(
        self, records: pl.DataFrame, chosen: pl.DataFrame, frozen: Snapshot
    ) -> pl.DataFrame:
        unrated = np.setdiff1d(chosen["service"].to_numpy(), records["service"].to_numpy())
        if len(unrated):
            blank = pl.DataFrame(identities(frozen, unrated)).with_columns(
                ratings=0, discounted=0, provisional=True, contested=False, newest=0
            )
            both = pl.concat([records, blank], how="diagonal_relaxed")
            records = both.select(records.columns).cast(records.schema)
        newest = pl.max_horizontal("newest", "newest_sale")
        merged = records.join(chosen, on="service", how="left").with_columns(
            grade=pl.coalesce("headline", "grade"),
            source=pl.coalesce("by", "source"),
            capped_by=pl.when(pl.col("by").ne_missing("profile")).then("capped_by"),
            newest=newest,
            as_of=iso_time(newest),
        )
        return merged.select(*records.columns, *(["more"] if self._explain else []))
