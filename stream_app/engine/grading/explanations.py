"""Each service's explanation, trend and "rated alike" list, as the JSON that Redis holds."""

import numpy as np
import polars as pl
from pydantic_core import to_json

from stream_app.engine.grading.findings import AlertCandidate, describe, list_discounted
from stream_app.engine.grading.sentences import BORDERS, STEPS, summary
from stream_app.engine.state.snapshot import Snapshot, View
from workers.arrays import Floats, Ints
from workers.grading.alike import NEIGHBOURS, rated_alike
from workers.grading.model import DECIMALS, Scores
from workers.grading.trends import trends
from workers.manipulation.detection import NO_STORY
from workers.manipulation.score_model import LEVELS

_NO_DETAILS = '"findings":[],"discounted_ratings":[]'
_ALL, _DISCOUNTED = ([f"{name}_{i}" for i in range(LEVELS)] for name in ("all", "discounted"))
_ACCOUNT = ("tier", "ratings_to_next_grade", "contested_score", *STEPS, *BORDERS)
_FIGURES = ("average", "to_next_grade", *_ALL, *_DISCOUNTED, *_ACCOUNT)
_WHOLE = ("tier", "ratings_to_next_grade", *_ALL, *_DISCOUNTED)


def with_explanations(records: pl.DataFrame) -> pl.DataFrame:
    """Turn the columns of `Explainer.figures`, and a profile's `more`, into `explanation`."""
    more = pl.col("more").fill_null("") if "more" in records else pl.lit("")
    done = records.lazy().with_columns(explanation=_OPENING + "," + _DETAILS + more + "}")
    return done.drop(*_FIGURES, "details", "more", strict=False).collect()


def _opening() -> pl.Expr:
    is_tiered, is_by_score = pl.col("tier").is_not_null(), pl.col("source") != "profile"
    return (
        pl.struct(
            summary().alias("summary"),
            "average",
            pl.when(is_tiered).then(pl.struct(STEPS)).alias("steps"),
            pl.when(is_tiered).then(pl.concat_list(BORDERS)).alias("borders"),
            "tier",
            "contested_score",
            "to_next_grade",
            pl.when(is_by_score).then("ratings_to_next_grade"),
            pl.concat_list(pl.col(_ALL).fill_null(0)).alias("distribution"),
            pl.concat_list(pl.col(_DISCOUNTED).fill_null(0)).alias("discounted_distribution"),
        )
        .struct.json_encode()
        .str.head(-1)
    )


_OPENING, _DETAILS = _opening(), pl.col("details").fill_null(_NO_DETAILS)


class Explainer:
    """Gathers what explains the grades of many categories, in the same order as their records."""

    def __init__(self, frozen: Snapshot) -> None:
        self._frozen = frozen
        self._figures: list[Floats] = [np.empty((len(_FIGURES), 0))]
        self._details: list[str | None] = []
        self._alike: list[Ints] = []
        self._trends: list[tuple[Ints, ...]] = []
        self.found: list[AlertCandidate] = []

    def add(self, view: View, scores: Scores) -> None:
        ratings, suspect = view.ratings, scores.suspect(view.ratings)
        cell = ratings.service * LEVELS + ratings.levels(LEVELS)
        histograms = [
            np.bincount(cells, minlength=ratings.services * LEVELS).reshape(-1, LEVELS).T
            for cells in (cell, cell[suspect])
        ]
        average = (ratings.sum_by_service(ratings.score) / ratings.counts).round(DECIMALS)
        distance = np.ceil((scores.next_grade_at - scores.score).round(DECIMALS) * 100 - 1e-6) / 100
        figures = np.vstack([average, distance, *histograms, *_account(scores)])
        self._add_details(view, scores)
        self._figures.append(figures)

    def _add_details(self, view: View, scores: Scores) -> None:
        ratings, weighed = view.ratings, scores.weighed
        suspect, notable = scores.suspect(ratings), scores.discounted > 0
        if weighed:
            notable |= weighed.turn >= 0
            notable[ratings.service[weighed.reason != NO_STORY]] = True
        details: list[str | None] = [None] * ratings.services
        listed = list_discounted(view, weighed, suspect, self._frozen.users)
        today = int(ratings.day.max())
        for slot in np.flatnonzero(notable).tolist():
            findings, found = (
                describe(view, weighed, slot, scores.contested[slot], today)
                if weighed
                else ([], [])
            )
            both = {"findings": findings, "discounted_ratings": listed.get(slot, [])}
            details[slot] = to_json(both).decode()[1:-1]
            self.found += found
        self._details += details

    def add_lists(self, view: View, scores: Scores, tracked: Ints, counts: Ints) -> None:
        slots, *points = trends(view.ratings, scores)
        self._trends.append((view.services[slots], *points))
        others, votes = rated_alike(view.ratings, tracked, counts)
        self._alike.append(np.column_stack([view.services, view.services[others], votes]))

    def figures(self) -> pl.DataFrame:
        """A row a service, for `with_explanations`."""
        self._figures = [np.hstack(self._figures)]
        columns = zip(_FIGURES, self._figures[0], strict=True)
        figures = [pl.Series(name, values, nan_to_null=True) for name, values in columns]
        details = pl.Series("details", self._details, pl.String)
        return pl.DataFrame([*figures, details]).cast(dict.fromkeys(_WHOLE, pl.Int64))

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


def _account(scores: Scores) -> list[Floats]:
    """The columns `_ACCOUNT`, which only `consensus` has."""
    if scores.account is None or scores.borders is None:
        return [np.full(len(scores.grade), np.nan)] * len(_ACCOUNT)
    account = scores.account()
    return [
        account.tier,
        account.top_marks_needed,
        np.where(scores.contested, account.contested_score, np.nan),
        *(account.steps[name] + 0.0 for name in STEPS),  # Adding 0 turns -0 into 0.
        *(np.broadcast_to(border, len(scores.grade)) for border in scores.borders),
    ]
