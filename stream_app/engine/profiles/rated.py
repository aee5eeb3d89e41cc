"""Reduce a category's graded ratings to the little that its profiles need of them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from reputed.times import DAY
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Flags, Floats, Ints, group_starts
from workers.grading.model import TYPICAL_GRADE, Scores
from workers.manipulation.weights import RING
from workers.ratings import Ratings

# A retraining reads at most this many texts of a category: the newest of each service.
MOST_TEXTS = 20_000
_NONE: Ints = np.empty(0, np.int64)
_BELIEVED = pl.Schema(
    {
        "service": pl.Int32,
        "rater": pl.Int64,
        "day": pl.Int32,
        "score": pl.Float64,
        "aspects": pl.Int64,
    }
)


@dataclass(frozen=True)
class ReviewSample:
    """These are the reviews that a retraining reads, by service and then by day."""

    slot: Ints
    """The place of each one's service among the rated services."""
    user: pl.Series
    score: Floats
    unit: Floats
    text: Ints
    """The number of each one's text."""


@dataclass(frozen=True)
class RatedServices:
    """This holds what the ratings say of each rated service in a category.

    The arrays after `services` have one more entry, so that the slot -1 stands for any service
    with no ratings.
    """

    services: Ints
    grade: Ints
    score: Floats
    doubt: Floats
    """The width of the score's interval, and infinity while it is provisional."""
    provisional: Flags
    is_poor: Flags
    """Whether its ratings are worse than typical, or complaints cap its grade."""
    ratings: int = 0
    scale: tuple[float, float] = (0, 1)
    suspect_aspects: tuple[Ints, Ints] = (_NONE, _NONE)
    """For each rating whose aspects do not count: its service, and the number of their string."""
    reviews: ReviewSample | None = None
    newest_day: int = 0
    ring_users: Ints = field(default_factory=lambda: _NONE)
    """The users who have a rating discounted as a ring's."""
    believed: pl.DataFrame = field(default_factory=_BELIEVED.to_frame)
    """The ratings that are not discounted, where rules need them."""

    @classmethod
    def none(cls) -> Self:
        unrated = TYPICAL_GRADE, np.nan, np.inf, True, False
        return cls(_NONE, *(np.array([value]) for value in unrated))  # type: ignore[arg-type]

    @classmethod
    def of(cls, view: View, scores: Scores, snapshot: Snapshot) -> Self:
        unrated = cls.none()
        suspect = scores.suspect(view.ratings)
        doubt = np.where(scores.provisional, np.inf, scores.high - scores.low)
        in_ring = suspect & (scores.weighed.reason == RING if scores.weighed else False)
        has_rules = view.category in snapshot.with_rules
        return cls(
            services=view.services,
            grade=np.append(scores.grade, unrated.grade),
            score=np.append(scores.score, unrated.score),
            doubt=np.append(doubt, unrated.doubt),
            provisional=np.append(scores.provisional, unrated.provisional),
            is_poor=np.append(_is_poor(view.ratings, scores, suspect), unrated.is_poor),
            ratings=len(view.ratings),
            scale=view.ratings.scale,
            suspect_aspects=_suspect_aspects(view, suspect),
            reviews=_review_sample(view, suspect, snapshot.user_ids),
            newest_day=int(view.newest.max()) // DAY,
            ring_users=np.unique(view.users[in_ring]),
            believed=_believed(view, view.discounted(scores)) if has_rules else unrated.believed,
        )


def _is_poor(ratings: Ratings, scores: Scores, suspect: Flags) -> Flags:
    """A few ratings leave a score near the typical one, so their own average is judged too."""
    believed = ratings.sum_by_service(~suspect)
    average = ratings.sum_by_service(ratings.score * ~suspect) / np.where(
        believed, believed, np.nan
    )
    is_poor: Flags = scores.capped | (scores.grade < TYPICAL_GRADE)
    is_poor |= average < sum(ratings.scale) / 2
    if scores.borders is not None:
        is_poor |= scores.provisional & (average < scores.borders[1])
    return is_poor


def _believed(view: View, discounted: Flags) -> pl.DataFrame:
    ratings = view.given
    rater = view.repeats.place if view.repeats else np.arange(len(ratings))
    aspects = view.given_aspects if view.repeats else view.aspects
    aspects = np.full(len(ratings), -1) if aspects is None else aspects
    columns = view.services[ratings.service], rater, ratings.day, ratings.score, aspects
    return pl.DataFrame([column[~discounted] for column in columns], _BELIEVED, orient="col")


def _suspect_aspects(view: View, suspect: Flags) -> tuple[Ints, Ints]:
    if view.aspects is None:
        return _NONE, _NONE
    slots = view.ratings.service[suspect]
    numbers = view.aspects[suspect]
    if view.repeats and view.given_aspects is not None:
        slots = np.append(slots, np.delete(view.given.service, view.repeats.latest))
        numbers = np.append(numbers, np.delete(view.given_aspects, view.repeats.latest))
    return view.services[slots[numbers > 0]], numbers[numbers > 0]


def _review_sample(view: View, suspect: Flags, user_ids: IdTable) -> ReviewSample | None:
    rows = view.with_text
    rows = rows[~suspect[rows]]
    if view.text is None or not len(rows):
        return None
    ratings = view.ratings
    rows = _newest(rows, ratings.service)
    return ReviewSample(
        slot=ratings.service[rows],
        user=user_ids.names(view.users[rows]),
        score=ratings.score[rows],
        unit=ratings.unit[rows],
        text=view.text[rows],
    )


def _newest(rows: Ints, service: Ints) -> Ints:
    """Take each service's newest row, then its second newest, and so on while there is room."""
    owner = service[rows]
    ends = group_starts(owner, int(owner.max(initial=0)) + 1)[1:]
    rows_after = ends[owner] - np.arange(len(rows))
    return rows[np.sort(np.argsort(rows_after, kind="stable")[:MOST_TEXTS])]
