"""Turn scores into the records that users see."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from reputed.events import CONTESTED
from reputed.results import Grade
from stream_app.engine.grading.doubts import Doubts, doubts_of
from stream_app.engine.grading.explanations import Explainer
from stream_app.engine.grading.findings import AlertCandidate
from stream_app.engine.state.snapshot import Scope, Snapshot
from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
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
    """This holds the results for some services, of any number of categories."""

    asked: Ints
    """The services that were graded. Those with no record have nothing left to show."""
    records: pl.DataFrame
    """A row has the columns of `identities`, the record's fields, `as_of` in microseconds as
    `newest`, and the JSON of the `explanation` where one was wanted."""
    found: Sequence[AlertCandidate] = ()
    lists: pl.DataFrame | None = None
    """Columns `service`, `alike` and `trends`. Only a refresh has them."""
    failures: dict[int, Exception] = field(default_factory=dict)
    """The categories that could not be graded. None of their services is in `asked`."""
    doubts: Sequence[Doubts] = ()

    def without(self, failures: dict[int, Exception], ids: IdTable) -> Grades:
        """Leave out the categories that failed."""
        if not failures:
            return self
        kept = self.only(self.asked[~np.isin(ids.categories(self.asked), list(failures))])
        services = set(kept.asked.tolist())
        found = [candidate for candidate in self.found if candidate.service in services]
        doubts = [some for some in self.doubts if some.service in services]
        return replace(kept, found=found, doubts=doubts, failures=self.failures | failures)

    def only(self, services: Ints) -> Grades:
        """Keep just these services, and nothing of what was found, which is news only once."""
        lists = None if self.lists is None else _rows_of(self.lists, services)
        return Grades(services, _rows_of(self.records, services), lists=lists)

    def then(self, later: Grades) -> Grades:
        """Add later results. What they say of a service replaces what was said before."""
        current = ~np.isin(self.records["service"].to_numpy(), later.asked)
        lists = [some for some in (self.lists, later.lists) if some is not None]
        return Grades(
            asked=np.union1d(self.asked, later.asked),
            records=pl.concat([self.records.filter(current), later.records]),
            found=[*self.found, *later.found],
            lists=pl.concat(lists) if lists else None,
            failures=self.failures | later.failures,
            doubts=[*self.doubts, *later.doubts],
        )


class RecordBuilder:
    """This gathers the scores of many categories into one frame, with a row for each service."""

    def __init__(self, snapshot: Snapshot, source: str, explain: bool) -> None:
        self._scope = snapshot.scope
        self._users = snapshot.user
        self._doubts: list[Doubts] = []
        self._source = source
        self._parts: list[dict[str, Ints]] = []
        self._explainer = Explainer(snapshot.user_ids) if explain else None

    def add(self, view: View, scores: Scores) -> None:
        """If this fails, nothing has been added."""
        ratings = view.given
        is_discounted = view.discounted(scores)
        discounted = ratings.sum_by_service(is_discounted) if view.repeats else scores.discounted
        counted = ratings.counts - discounted
        total = ratings.sum_by_service(ratings.score * ~is_discounted)
        part = {name: getattr(scores, name) for name in _SCORED_FIELDS} | {
            "service": view.services,
            "ratings": ratings.counts,
            "discounted": discounted,
            "newest": view.newest,
            "stars": total / np.where(counted, counted, np.nan),
        }
        if self._explainer:
            doubts = doubts_of(view, scores.weighed, self._users) if scores.weighed else []
            self._explainer.add(view, scores)
            self._doubts += doubts
        self._parts.append(part)

    def build(self) -> Grades:
        names = [*_SCORED_FIELDS, "service", "ratings", "newest", "stars"]
        parts = self._parts or [dict.fromkeys(names, np.empty(0, np.int64))]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
        records = pl.DataFrame(columns).select(
            *identities(self._scope, columns["service"]),
            pl.col("grade").cast(pl.Int64),
            pl.col("score", "low", "high", "stars").cast(pl.Float64).round(DECIMALS).fill_nan(None),
            pl.col("ratings", "discounted", "newest").cast(pl.Int64),
            pl.col("provisional", "contested").cast(pl.Boolean),
            capped_by=pl.when(pl.col("capped").cast(pl.Boolean)).then(pl.lit(CONTESTED)),
            at_most=pl.repeat(None, pl.len(), dtype=pl.Int64),
            source=pl.repeat(self._source, pl.len()),
            as_of=iso_time(pl.col("newest")),
        )
        if not self._explainer:
            return Grades(self._scope.services, records)
        records = records.hstack(self._explainer.figures())
        return Grades(self._scope.services, records, self._explainer.found, doubts=self._doubts)


def identities(scope: Scope, services: Ints) -> list[pl.Series]:
    """Return the columns that say which services these are. `code` is that of the category."""
    codes = scope.service_ids.categories(services)
    return [
        pl.Series("code", codes),
        scope.category_ids.names(codes).alias("category"),
        pl.Series("service", services, pl.Int32),
        pl.Series("touches", scope.touches_of(services)),
        scope.service_ids.names(services).alias("service_id"),
    ]


def iso_time(micros: pl.Expr) -> pl.Expr:
    return pl.when(micros > 0).then(micros.cast(pl.Datetime("us")).dt.strftime("%FT%T%.fZ"))


def _rows_of(frame: pl.DataFrame, services: Ints) -> pl.DataFrame:
    return frame.filter(np.isin(frame["service"].to_numpy(), services))
