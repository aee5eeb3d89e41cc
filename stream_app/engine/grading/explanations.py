"""Build each service's explanation as typed columns, and write it as the JSON that Redis holds."""

import numpy as np
import polars as pl

from reputed.results import DiscountedRating, Explanation, Finding
from stream_app.engine.grading.discounted import list_discounted
from stream_app.engine.grading.findings import AlertCandidate, describe
from stream_app.engine.grading.sentences import BORDERS, IS_AT_CAP, STEPS, summary
from stream_app.engine.result_columns import column, typed
from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Floats
from workers.grading.model import DECIMALS, Scores
from workers.manipulation.detection import NO_STORY
from workers.manipulation.score_model import LEVELS
from workers.ratings import Ratings

_ALL = [f"all_{level}" for level in range(LEVELS)]
_DISCOUNTED = [f"discounted_{level}" for level in range(LEVELS)]
_ACCOUNT = ("tier", "ratings_to_next_grade", "contested_score", *STEPS, *BORDERS)
_FIGURES = ("average", "to_next_grade", *_ALL, *_DISCOUNTED, *_ACCOUNT)
_WHOLE = ("tier", "ratings_to_next_grade", *_ALL, *_DISCOUNTED)
_LISTS = ("findings", "discounted_ratings")
# An explanation leaves these out where they are null.
_OPTIONAL = ("profile", "reviews", "caps")

_IS_TIERED = pl.col("tier").is_not_null()
# Every other field of an `Explanation` is the column of the same name.
_DERIVED = {
    "summary": summary(),
    "steps": pl.when(_IS_TIERED).then(pl.struct(STEPS)),
    "borders": pl.when(_IS_TIERED).then(pl.concat_list(BORDERS)),
    "ratings_to_next_grade": pl.when((pl.col("source") != "profile") & ~IS_AT_CAP).then(
        "ratings_to_next_grade"
    ),
    "to_next_grade": pl.when(~IS_AT_CAP).then("to_next_grade"),
    "distribution": pl.concat_list(pl.col(_ALL).fill_null(0)),
    "discounted_distribution": pl.concat_list(pl.col(_DISCOUNTED).fill_null(0)),
    **{name: typed(name, Explanation).fill_null([]) for name in _LISTS},
    **{name: typed(name, Explanation) for name in _OPTIONAL},
}


def with_explanations(records: pl.DataFrame) -> pl.DataFrame:
    """Turn the columns of `Explainer.figures`, of profiles and of caps into `explanation`."""
    if "cap_reasons" not in records:
        records = records.with_columns(cap_reasons=pl.lit(None, pl.String))
    optional = [name for name in _OPTIONAL if name in records]
    if not optional or records.is_empty():
        return _encoded(records)
    alike = records.group_by(pl.col(optional).is_null().name.prefix("no_"), maintain_order=True)
    return pl.concat(_encoded(rows) for _, rows in alike)


def _encoded(records: pl.DataFrame) -> pl.DataFrame:
    absent = [name for name in _OPTIONAL if name not in records or records[name].has_nulls()]
    fields = [name for name in Explanation.model_fields if name not in absent]
    explanation = pl.struct(_DERIVED.get(name, pl.col(name)).alias(name) for name in fields)
    encoded = records.lazy().with_columns(explanation=explanation.struct.json_encode())
    return encoded.drop(*_FIGURES, *_LISTS, *_OPTIONAL, "cap_reasons", strict=False).collect()


class Explainer:
    """This gathers what explains the grades of many categories, in the order of their records."""

    def __init__(self, user_ids: IdTable) -> None:
        self._user_ids = user_ids
        self._figures: list[Floats] = [np.empty((len(_FIGURES), 0))]
        self._findings: list[list[Finding] | None] = []
        self._discounted: list[list[DiscountedRating] | None] = []
        self.found: list[AlertCandidate] = []

    def add(self, view: View, scores: Scores) -> None:
        """If this fails, nothing has been added."""
        figures = _figures(view, scores)
        findings, found = _findings(view, scores)
        discounted = list_discounted(view, scores.weighed, view.discounted(scores), self._user_ids)
        slots = range(view.ratings.services)
        self._figures.append(figures)
        self._findings += map(findings.get, slots)
        self._discounted += map(discounted.get, slots)
        self.found += found

    def figures(self) -> pl.DataFrame:
        """Return a row for each service, for `with_explanations`."""
        self._figures = [np.hstack(self._figures)]  # This frees the parts.
        figures = zip(_FIGURES, self._figures[0], strict=True)
        columns = [
            *(pl.Series(name, values, nan_to_null=True) for name, values in figures),
            column("findings", self._findings),
            column("discounted_ratings", self._discounted),
        ]
        return pl.DataFrame(columns).cast(dict.fromkeys(_WHOLE, pl.Int64))


def _figures(view: View, scores: Scores) -> Floats:
    """Return a row for each of `_FIGURES`, and a column for each service."""
    ratings = view.given
    cell = ratings.service * LEVELS + ratings.levels(LEVELS)
    histograms = [
        np.bincount(cells, minlength=ratings.services * LEVELS).reshape(-1, LEVELS).T
        for cells in (cell, cell[view.discounted(scores)])
    ]
    average = _average(ratings)
    repeat_raters = (_average(view.ratings) - average).round(DECIMALS) if view.repeats else 0
    distance = (scores.next_grade_at - scores.score).round(DECIMALS)
    rounded_up = np.ceil(distance * 100 - 1e-6) / 100
    return np.vstack([average, rounded_up, *histograms, *_account(scores, repeat_raters)])


def _average(ratings: Ratings) -> Floats:
    average: Floats = (ratings.sum_by_service(ratings.score) / ratings.counts).round(DECIMALS)
    return average


def _account(scores: Scores, repeat_raters: Floats | int) -> list[Floats]:
    """Return the rows `_ACCOUNT`, which only `consensus` has."""
    if scores.account is None or scores.borders is None:
        return [np.full(len(scores.grade), np.nan)] * len(_ACCOUNT)
    account = scores.account()
    steps = account.steps | {"repeat_raters": np.broadcast_to(repeat_raters, len(scores.grade))}
    return [
        account.tier,
        account.top_marks_needed,
        np.where(scores.contested, account.contested_score, np.nan),
        *(steps[name] + 0.0 for name in STEPS),  # Adding 0 turns -0 into 0.
        *(np.broadcast_to(border, len(scores.grade)) for border in scores.borders),
    ]


def _findings(view: View, scores: Scores) -> tuple[dict[int, list[Finding]], list[AlertCandidate]]:
    """Return the findings by service slot, and those of them that deserve an alert."""
    weights = scores.weighed
    if not weights:
        return {}, []
    notable = (scores.discounted > 0) | (weights.turn >= 0)
    notable[view.ratings.service[weights.reason != NO_STORY]] = True
    today = int(view.ratings.day.max())
    findings = {}
    candidates = []
    for slot in np.flatnonzero(notable).tolist():
        findings[slot], found = describe(view, weights, slot, scores.contested[slot], today)
        candidates += found
    return findings, candidates
