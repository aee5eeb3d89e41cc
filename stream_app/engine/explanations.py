"""Each service's explanation, trend and "rated alike" list, as the JSON that Redis holds."""

import numpy as np
import polars as pl
from pydantic_core import to_json

from stream_app.engine.findings import Found, describe
from stream_app.engine.frozen import Frozen, View
from workers.arrays import Floats, Ints
from workers.grading.alike import NEIGHBOURS, rated_alike
from workers.grading.model import Scores
from workers.grading.trends import trends
from workers.manipulation.inquiry import NOTHING
from workers.manipulation.shapes import LEVELS

_NO_DETAILS = '"findings":[],"discounted_ratings":[]}'
UNRATED = (
    f'{{"average":null,"to_next_grade":null,"distribution":{[0] * LEVELS},'
    f'"discounted_distribution":{[0] * LEVELS},{_NO_DETAILS}'
)


class Explainer:
    """Gathers many categories, in the same order as their records."""

    def __init__(self, frozen: Frozen) -> None:
        self._frozen = frozen
        self._numbers: list[Floats] = [np.empty((0, 2 + 2 * LEVELS))]
        self._details: list[str] = []
        self._alike: list[Ints] = []
        self._trends: list[tuple[Ints, ...]] = []
        self.found: list[Found] = []

    def add(self, view: View, scores: Scores) -> None:
        ratings, weighed = view.ratings, scores.weighed
        suspect, notable = scores.suspect(ratings), scores.discounted > 0
        if weighed:
            notable |= weighed.verdicts.findings["cohort"][:, 0] != NOTHING
        cell = ratings.service * LEVELS + ratings.levels(LEVELS)
        histograms = [
            np.bincount(cells, minlength=ratings.services * LEVELS).reshape(-1, LEVELS)
            for cells in (cell, cell[suspect])
        ]
        average = ratings.sum_by_service(ratings.score) / ratings.counts
        distance = scores.next_grade_at - scores.score

        details, today = [_NO_DETAILS] * ratings.services, int(ratings.day.max())
        for slot in np.flatnonzero(notable).tolist():
            found, listed = describe(view, weighed, suspect, slot, self._frozen.users, today)
            both = {"findings": [entry.finding for entry in found], "discounted_ratings": listed}
            details[slot] = to_json(both).decode()[1:]
            self.found += found
        self._numbers.append(np.column_stack([average, distance, *histograms]))
        self._details += details

    def add_lists(self, view: View, scores: Scores, tracked: Ints, counts: Ints) -> None:
        slots, *points = trends(view.ratings, scores)
        self._trends.append((view.services[slots], *points))
        others, votes = rated_alike(view.ratings, tracked, counts)
        self._alike.append(np.column_stack([view.services, view.services[others], votes]))

    def explanations(self) -> pl.Series:
        numbers = np.concatenate(self._numbers)
        counts = numbers[:, 2:].astype(np.int64)
        table = pl.DataFrame(
            {
                "average": numbers[:, 0].round(4),
                "to_next_grade": pl.Series(np.ceil(numbers[:, 1] * 100) / 100, nan_to_null=True),
                "distribution": counts[:, :LEVELS],
                "discounted_distribution": counts[:, LEVELS:],
            }
        )
        opening = table.to_struct().struct.json_encode().str.head(-1)
        return opening + "," + pl.Series(self._details, dtype=pl.String)

    def lists(self) -> pl.DataFrame | None:
        """Columns `service`, `alike` and `trends`."""
        if not self._alike:
            return None
        table = np.concatenate(self._alike)
        entries = []
        for place in range(1, 1 + NEIGHBOURS):
            votes = pl.Series("votes", table[:, place + NEIGHBOURS])
            entry = pl.struct(
                self._frozen.services.names(table[:, place]).alias("service_id"), votes
            )
            entries.append(pl.when(votes > 0).then(entry.struct.json_encode()))
        listed = pl.concat_str(entries, separator=",", ignore_nulls=True)
        alike = pl.select(service=pl.Series(table[:, 0]), alike="[" + listed + "]")
        return alike.join(self._encoded_trends(), on="service", how="left").fill_null("null")

    def _encoded_trends(self) -> pl.DataFrame:
        columns = map(np.concatenate, zip(*self._trends, strict=True))
        points = pl.DataFrame(list(columns), ["service", "days", "averages", "scores"])
        points = points.cast({"service": pl.Int64, "days": pl.Date}).with_columns(
            pl.col("averages", "scores").round(2).fill_nan(None)
        )
        encoded = pl.struct(pl.exclude("service")).struct.json_encode()
        return points.group_by("service").agg(pl.all()).select("service", trends=encoded)
