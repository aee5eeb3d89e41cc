"""Reduce a category's graded ratings to the little that its profiles need of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Flags, Floats, Ints, group_starts
from workers.grading.model import TYPICAL_GRADE, Scores

# A retraining reads at most this many texts of a category: the newest of each service.
MOST_TEXTS = 20_000
_NONE: Ints = np.empty(0, np.int64)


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
    capped: Flags
    ratings: int = 0
    scale: tuple[float, float] = (0, 1)
    suspect_aspects: tuple[Ints, Ints] = (_NONE, _NONE)
    """For each discounted rating with aspects: its service, and the number of their string."""
    reviews: ReviewSample | None = None

    @classmethod
    def none(cls) -> Self:
        unrated = TYPICAL_GRADE, np.nan, np.inf, True, False
        return cls(_NONE, *(np.array([value]) for value in unrated))  # type: ignore[arg-type]

    @classmethod
    def of(cls, view: View, scores: Scores, user_ids: IdTable) -> Self:
        unrated = cls.none()
        suspect = scores.suspect(view.ratings)
        doubt = np.where(scores.provisional, np.inf, scores.high - scores.low)
        return cls(
            services=view.services,
            grade=np.append(scores.grade, unrated.grade),
            score=np.append(scores.score, unrated.score),
            doubt=np.append(doubt, unrated.doubt),
            provisional=np.append(scores.provisional, unrated.provisional),
            capped=np.append(scores.capped, unrated.capped),
            ratings=len(view.ratings),
            scale=view.ratings.scale,
            suspect_aspects=_suspect_aspects(view, suspect),
            reviews=_review_sample(view, suspect, user_ids),
        )


def _suspect_aspects(view: View, suspect: Flags) -> tuple[Ints, Ints]:
    if view.aspects is None:
        return _NONE, _NONE
    rows = np.flatnonzero(suspect & (view.aspects > 0))
    return view.services[view.ratings.service[rows]], view.aspects[rows]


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
