"""Scores as the records that users see."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from reputed.results import Grade
from stream_app.engine.grading.explanations import Explainer
from stream_app.engine.grading.findings import AlertCandidate
from stream_app.engine.state.snapshot import Snapshot, View
from workers.arrays import Ints
from workers.grading.model import DECIMALS, Scores

RECORD_FIELDS = tuple(Grade.model_fields)
_SCORED_FIELDS = (
    "grade",
    "score",
    "low",
    "high",
    "discounted",
    "provisional",
    "contested",
    "capped",
)


@dataclass(frozen=True)
class Grades:
    asked: Ints
    """The services that were graded. Those with no record have nothing left to show."""
    records: pl.DataFrame
    """Columns: `code` and `category`, `service`, `touches` and `service_id`, the record's fields,
    `as_of` in microseconds as `newest`, and the JSON of the `explanation` where one was wanted."""
    found: Sequence[AlertCandidate] = ()
    lists: pl.DataFrame | None = None
    """Columns `service`, `alike` and `trends`. Only a refresh has them."""
    failures: dict[int, Exception] = field(default_factory=dict)
    """The categories that could not be graded. None of their services is in `asked`."""

    def without(self, failures: dict[int, Exception], categories: Ints) -> "Grades":
        """Leave out some categories, given each service's."""
        if not failures:
            return self
        kept = self.only(self.asked[~np.isin(categories[self.asked], list(failures))])
        found = [one for one in self.found if categories[one.service] not in failures]
        return replace(kept, found=found, failures=self.failures | failures)

    def only(self, services: Ints) -> "Grades":
        """Without what was found, which is news only once."""
        records = self.records.filter(np.isin(self.records["service"].to_numpy(), services))
        return Grades(services, records, lists=self.lists if len(services) else None)

    def then(self, later: "Grades") -> "Grades":
        """What a later rescoring says of a service replaces what was said before."""
        current = ~np.isin(self.records["service"].to_numpy(), later.asked)
        records = pl.concat([self.records.filter(current), later.records])
        found, failures = [*self.found, *later.found], self.failures | later.failures
        return Grades(np.union1d(self.asked, later.asked), records, found, self.lists, failures)


class RecordBuilder:
    """Gathers the scores of many categories into one frame, with a row a service."""

    def __init__(self, frozen: Snapshot, source: str, explain: bool) -> None:
        self._frozen, self._source = frozen, source
        self._parts: list[dict[str, Ints]] = []
        self.explainer = Explainer(frozen) if explain else None

    def add(self, view: View, scores: Scores) -> None:
        """If this fails, nothing has been added."""
        part = {name: getattr(scores, name) for name in _SCORED_FIELDS}
        ratings, counted = view.ratings, ~scores.suspect(view.ratings)
        count = ratings.counts - scores.discounted
        stars = ratings.sum_by_service(ratings.score * counted) / np.where(count, count, np.nan)
        newest = np.maximum.reduceat(view.time, ratings.starts[:-1])
        own = {
            "service": view.services,
            "ratings": ratings.counts,
            "newest": newest,
            "stars": stars,
        }
        if self.explainer:
            self.explainer.add(view, scores)
        self._parts.append(part | own)

    def build(self, asked: Ints) -> Grades:
        names = [*_SCORED_FIELDS, "service", "ratings", "newest", "stars"]
        parts = self._parts or [dict.fromkeys(names, np.empty(0, np.int64))]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
        records = pl.DataFrame(columns).select(
            *identities(self._frozen, columns["service"]),
            pl.col("grade").cast(pl.Int64),
            pl.col("score", "low", "high", "stars").cast(pl.Float64).round(DECIMALS).fill_nan(None),
            pl.col("ratings", "discounted", "newest").cast(pl.Int64),
            pl.col("provisional", "contested").cast(pl.Boolean),
            capped_by=pl.when(pl.col("capped").cast(pl.Boolean)).then(pl.lit("contested")),
            source=pl.repeat(self._source, pl.len()),
            as_of=iso_time(pl.col("newest")),
        )
        if not (explainer := self.explainer):
            return Grades(asked, records)
        records = records.hstack(explainer.figures())
        return Grades(asked, records, explainer.found, explainer.lists())


def identities(frozen: Snapshot, services: Ints) -> list[pl.Series]:
    codes = frozen.services.category[services]
    return [
        pl.Series("code", codes),
        pl.Series("category", frozen.category_names[:]).gather(codes),
        pl.Series("service", services, pl.Int32),
        pl.Series("touches", frozen.touches[np.searchsorted(frozen.asked, services)]),
        frozen.services.names(services).alias("service_id"),
    ]


def iso_time(micros: pl.Expr) -> pl.Expr:
    return pl.when(micros > 0).then(micros.cast(pl.Datetime("us")).dt.strftime("%FT%T%.fZ"))
