"""Read a category's review texts, and sum up what they say of each service."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np
import polars as pl

from reputed.results import Contradiction, Reviews
from stream_app.engine.profiles.measures import long_form
from stream_app.engine.profiles.rated import RatedServices, ReviewSample
from stream_app.engine.result_columns import column
from stream_app.engine.tables.texts import Texts
from stream_app.settings import Settings
from workers.arrays import Flags

# scikit-learn takes a second to import, and most files have no text.
lazy from workers.reviews import ReviewClassifier
lazy from workers.reviews.signals import Source, read_reviews

MOST_LENDERS = 3
_LISTED_CONTRADICTIONS = 5
_QUOTED_CHARACTERS = 200

ReviewExamples = dict[str, dict[str, list[str | int]]]
"""By label, the `texts` and the `answers` that an established category lends to new ones."""


@dataclass(frozen=True)
class ReviewFindings:
    """This holds what a category's reviews said at its last retraining."""

    summaries: pl.DataFrame | None = None
    """Columns `service` and `reviews`, which goes into its explanation."""
    values: pl.DataFrame | None = None
    """Measures, from the labels that can never have been borrowed."""
    examples: ReviewExamples = field(default_factory=dict)
    labels: frozenset[str] = frozenset()
    """The labels that were learned."""


def read(
    rated: RatedServices,
    strings: Texts,
    topics: Mapping[str, Sequence[str]],
    lenders: list[ReviewExamples],
    settings: Settings,
) -> ReviewFindings:
    sample = rated.reviews
    if sample is None:
        return ReviewFindings()
    texts = strings.get(sample.text)
    make = partial(ReviewClassifier, settings.text_method, embeddings=settings.embeddings)
    sources = partial(msgspec.convert, lenders, list[Source])
    signals = read_reviews(texts.to_list(), sample.unit, topics, sources, make)
    examples = msgspec.to_builtins(signals.established)
    if not signals.margins:
        return ReviewFindings(examples=examples)

    slots, group, counts = np.unique(sample.slot, return_inverse=True, return_counts=True)
    shares = {name: np.bincount(group, m > 0) / counts for name, m in signals.margins.items()}
    contradicting = _contradicting(sample, texts, signals.contradictions(sample.unit))
    summaries = [
        Reviews(
            texts=int(counts[i]),
            shares={name: round(float(share[i]), 3) for name, share in shares.items()},
            borrowed=signals.borrowed,
            contradictions=len(contradicting[slot]),
            contradicting=contradicting[slot][:_LISTED_CONTRADICTIONS],
        )
        for i, slot in enumerate(slots.tolist())
    ]
    services = rated.services[slots]
    columns = pl.Series("service", services, pl.Int32), column("reviews", summaries)
    own = {f"reviews.{name}": shares[name] for name in signals.established if name in shares}
    return ReviewFindings(
        pl.DataFrame(columns),
        long_form(services, own) if own else None,
        examples,
        frozenset(shares),
    )


def _contradicting(
    sample: ReviewSample, texts: pl.Series, contradicts: Flags
) -> dict[int, list[Contradiction]]:
    """Return the reviews that contradict their stars by service slot, the newest first."""
    rows = np.flatnonzero(contradicts)[::-1]
    quotes = texts.gather(rows).str.head(_QUOTED_CHARACTERS)
    found = defaultdict(list)
    for row, user, quote in zip(rows, sample.user.gather(rows), quotes, strict=True):
        review = Contradiction(user_id=user, score=sample.score[row], text=quote)
        found[int(sample.slot[row])].append(review)
    return found
