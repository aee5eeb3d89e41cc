"""Write each service's trend, and its list of services that are rated alike, as JSON."""

import numpy as np
import polars as pl

from reputed.results import Trend
from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Ints
from workers.grading.alike import NEIGHBOURS, rated_alike
from workers.grading.model import Scores
from workers.grading.trends import trends


class ServiceLists:
    """This gathers the trends and the "rated alike" lists of many categories."""

    def __init__(self, service_ids: IdTable) -> None:
        self._service_ids = service_ids
        self._alike: list[tuple[Ints, ...]] = []
        self._trends: list[tuple[Ints, ...]] = []

    def add(self, view: View, scores: Scores, tracked: Ints, counts: Ints) -> None:
        """`counts` are the co-association counts among the `tracked` slots."""
        slots, *points = trends(view.ratings, scores)
        others, votes = rated_alike(view.ratings, tracked, counts)
        self._trends.append((view.services[slots], *points))
        self._alike.append((view.services, view.services[others], votes))

    def build(self) -> pl.DataFrame | None:
        """Return the columns `service`, `alike` and `trends`."""
        if not self._alike:
            return None
        both = self._encoded_alike().join(self._encoded_trends(), on="service", how="left")
        return both.fill_null("null")

    def _encoded_alike(self) -> pl.DataFrame:
        services, others, votes = map(np.concatenate, zip(*self._alike, strict=True))
        entries = []
        for place in range(NEIGHBOURS):
            count = pl.Series(votes[:, place])
            entry = pl.struct(service_id=self._service_ids.names(others[:, place]), votes=count)
            entries.append(pl.when(count > 0).then(entry.struct.json_encode()))
        listed = pl.concat_str(entries, separator=",", ignore_nulls=True)
        service = pl.Series(services, dtype=pl.Int64)
        return pl.select(service=service, alike=pl.format("[{}]", listed))

    def _encoded_trends(self) -> pl.DataFrame:
        columns = map(np.concatenate, zip(*self._trends, strict=True))
        points = pl.DataFrame(list(columns), ["service", *Trend.model_fields])
        points = points.cast({"service": pl.Int64, "days": pl.Date}).with_columns(
            pl.col("averages", "scores").round(2).fill_nan(None)
        )
        encoded = pl.struct(pl.exclude("service")).struct.json_encode()
        return points.group_by("service").agg(pl.all()).select("service", trends=encoded)
