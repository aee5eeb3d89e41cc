"""Scores as the records that users see."""

from dataclasses import fields

import numpy as np
import polars as pl

from reputed.results import Grade
from stream_app.engine.frozen import Frozen, View
from workers.arrays import Ints
from workers.grading.model import Scores

RECORD_FIELDS = tuple(Grade.model_fields)
# Far finer than any interval, and coarse enough that a refresh need not rewrite every record.
DECIMALS = 4


class RecordBuilder:
    """Gathers the scores of many categories into one frame, with a row a service."""

    def __init__(self, frozen: Frozen, source: str) -> None:
        self._frozen, self._source = frozen, source
        self._parts: list[dict[str, Ints]] = []

    def add(self, view: View, scores: Scores) -> None:
        part = {field.name: getattr(scores, field.name) for field in fields(scores)}
        newest = np.maximum.reduceat(view.time, view.ratings.starts[:-1])
        self._parts.append(
            part | {"service": view.services, "ratings": view.ratings.counts, "as_of": newest}
        )

    def build(self) -> pl.DataFrame:
        """Columns: `code` and `category`, `service` and `service_id`, then the record's fields."""
        names = [*(field.name for field in fields(Scores)), "service", "ratings", "as_of"]
        parts = self._parts or [dict.fromkeys(names, np.empty(0, np.int64))]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
        ids, services = self._frozen.services, columns["service"]
        codes = ids.category[services]
        return pl.DataFrame(columns).select(
            pl.Series("code", codes),
            pl.Series("category", self._frozen.category_names[:]).gather(codes),
            pl.col("service").cast(pl.Int32),
            ids.names(services).alias("service_id"),
            pl.col("grade").cast(pl.Int64),
            pl.col("score", "low", "high").cast(pl.Float64).round(DECIMALS),
            pl.col("ratings", "discounted").cast(pl.Int64),
            pl.col("provisional").cast(pl.Boolean),
            source=pl.repeat(self._source, pl.len()),
            as_of=iso_time(pl.col("as_of")),
        )


def iso_time(micros: pl.Expr) -> pl.Expr:
    return pl.when(micros > 0).then(micros.cast(pl.Datetime("us")).dt.strftime("%FT%T%.fZ"))
