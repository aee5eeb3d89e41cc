"""What each service's reviews say, as of the last retraining."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from stream_app.engine.profiles.measures import Rated, long_form
from stream_app.engine.state.snapshot import Snapshot
from stream_app.settings import Settings
from workers.arrays import Ints, group_starts

if TYPE_CHECKING:
    from workers.reviews.signals import Source

# A retraining reads at most this many texts of a category: the newest of each service.
MOST_TEXTS = 20_000
_LISTED_CONTRADICTIONS = 5
_QUOTED_CHARACTERS = 200
MOST_SOURCES = 3


class ReviewExamples:
    """Where established categories leave examples for new ones to borrow."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def put(self, category: str, source: "Source") -> None:
        self._sources[category] = source

    def others(self, category: str) -> list["Source"]:
        return [s for name, s in self._sources.items() if s and name != category][:MOST_SOURCES]


@dataclass(frozen=True)
class Reviews:
    summaries: dict[int, dict[str, Any]]
    """By service: the `reviews` of its explanation."""
    values: pl.DataFrame | None
    """Measures, from the labels that can never have been borrowed."""


def read(
    frozen: Snapshot,
    rated: Rated,
    topics: Mapping[str, Sequence[str]],
    shelf: ReviewExamples,
    settings: Settings,
) -> Reviews:
    # scikit-learn takes a second to import, and most files have no text.
    from workers.reviews import ReviewClassifier
    from workers.reviews.signals import read_reviews

    view, ratings = rated.view, rated.view.ratings
    assert view.text is not None
    rows = _newest(
        np.setdiff1d(view.with_text, np.flatnonzero(rated.suspect), assume_unique=True),
        ratings.service,
    )
    category = frozen.category_names[view.category]
    make = partial(ReviewClassifier, settings.text_method, embeddings=settings.embeddings)
    sources = cache(partial(shelf.others, category))
    signals = read_reviews(view.text[rows].to_list(), ratings.unit[rows], topics, sources, make)
    shelf.put(category, signals.established)
    if not signals.margins:
        return Reviews({}, None)

    slots, group, texts = np.unique(ratings.service[rows], return_inverse=True, return_counts=True)
    shares = {name: np.bincount(group, m > 0) / texts for name, m in signals.margins.items()}
    wrong = signals.contradictions(ratings.unit[rows])
    contradictions = np.bincount(group, wrong)
    summaries: dict[int, dict[str, Any]] = {
        service: {
            "texts": int(texts[i]),
            "shares": {name: round(float(share[i]), 3) for name, share in shares.items()},
            "borrowed": signals.borrowed,
            "contradictions": int(contradictions[i]),
            "contradicting": [],
        }
        for i, service in enumerate(view.services[slots].tolist())
    }
    marked = rows[wrong][::-1]
    users, quoted = frozen.users.names(view.users[marked]), view.text[marked]
    for row, user, text in zip(marked, users, quoted.str.head(_QUOTED_CHARACTERS), strict=True):
        listed = summaries[view.services[ratings.service[row]]]["contradicting"]
        if len(listed) < _LISTED_CONTRADICTIONS:
            listed.append({"user_id": user, "score": float(ratings.score[row]), "text": text})
    own = {f"reviews.{name}": shares[name] for name in signals.established if name in shares}
    return Reviews(summaries, long_form(view.services[slots], own) if own else None)


def _newest(rows: Ints, service: Ints) -> Ints:
    """Each service's newest, then its second newest, and so on while there is room."""
    owner = service[rows]
    ends = group_starts(owner, int(owner.max(initial=0)) + 1)[1:]
    return rows[np.sort(np.argsort(ends[owner] - np.arange(len(rows)), kind="stable")[:MOST_TEXTS])]
