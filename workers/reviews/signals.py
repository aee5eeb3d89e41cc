"""Label a category's reviews: sentiment, learned from the stars, and topics, from examples."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, spread
from workers.reviews.classifier import ReviewClassifier

NEGATIVE = "negative"
MOST_TOPICS = 20
# On a scale from 0 to 1: up to two stars of five, and from four.
_NEGATIVE_UP_TO = 0.3
_POSITIVE_FROM = 0.7
# With this many examples of yes and of no, a label needs no other category's help.
_ESTABLISHED_SENTIMENT = 50
_ESTABLISHED_TOPIC = 15
_LEAST_TEXTS = 4
_MOST_EXAMPLES = 4_000
_MOST_UNLABELLED = 1_000
_MOST_LENT = 1_000
# How far on the wrong side of the SVM's border a text must be to contradict its stars.
_CONTRADICTION_MARGIN = 0.3


@dataclass(frozen=True)
class Examples:
    """These are labelled texts for one yes-or-no label, which another category may borrow."""

    texts: list[str]
    answers: list[int]
    """1 for yes and 0 for no."""

    @classmethod
    def of(cls, texts: Ints, answers: Ints) -> Self:
        lent = spread(np.arange(len(texts)), _MOST_LENT)
        return cls(texts[lent].tolist(), answers[lent].tolist())


Source = dict[str, Examples]
"""What an established category lends, by label."""


@dataclass
class Signals:
    """Signals hold what the classifiers found in a category's reviews, label by label."""

    margins: dict[str, Floats] = field(default_factory=dict)
    """Each label's margin for each review. Above 0 means yes."""
    borrowed: list[str] = field(default_factory=list)
    """The labels that were learned with another category's examples."""
    established: Source = field(default_factory=dict)
    """Only these labels are sure to come from the category's own data alone."""

    def contradictions(self, unit: Floats) -> Flags:
        margin = self.margins.get(NEGATIVE, np.zeros(len(unit)))
        stars = sentiment_of(unit)
        wrong: Flags = (stars >= 0) & ((1 - 2 * stars) * margin > _CONTRADICTION_MARGIN)
        return wrong


def sentiment_of(unit: Floats) -> Ints:
    """1 for negative, 0 for positive, and -1 in between."""
    return np.select([unit <= _NEGATIVE_UP_TO, unit >= _POSITIVE_FROM], [1, 0], -1)


def read_reviews(
    texts: Sequence[str],
    unit: Floats,
    topics: Mapping[str, Sequence[str]],
    sources: Callable[[], list[Source]],
    make: Callable[[], ReviewClassifier],
) -> Signals:
    """Label the reviews. `unit` is their scores from 0 to 1, and `topics` labels example texts."""
    signals = Signals()
    reviews = np.array(texts, object)
    if len(reviews) < _LEAST_TEXTS:
        return signals
    pool = reviews[spread(np.arange(len(reviews)), _MOST_UNLABELLED)].tolist()

    def note_if_established(label: str, given: Ints, answers: Ints, least: int) -> None:
        if np.bincount(answers, minlength=2).min() >= least:
            signals.established[label] = Examples.of(given, answers)

    def fit(label: str, given: Ints, answers: Ints) -> ReviewClassifier | None:
        lenders = [] if label in signals.established or not len(given) else sources()
        for lent in (source[label] for source in lenders if label in source):
            unlabelled = [-1] * len(pool)
            model = make().fit([*given, *pool], [*answers, *unlabelled], lent.texts, lent.answers)
            if model.used_source_.all():
                signals.borrowed = sorted({*signals.borrowed, label})
                return model
        return make().fit(given, answers) if len(np.unique(answers)) == 2 else None

    stars = sentiment_of(unit)
    note_if_established(NEGATIVE, reviews[stars >= 0], stars[stars >= 0], _ESTABLISHED_SENTIMENT)
    # Each half is read by a model of the other, since a model repeats the stars it was shown.
    half = np.argsort(np.argsort(stars, kind="stable")) % 2
    taught = [spread(np.flatnonzero((half != h) & (stars >= 0)), _MOST_EXAMPLES) for h in (0, 1)]
    models = [fit(NEGATIVE, reviews[rows], stars[rows]) for rows in taught]
    if models[0] and models[1]:
        signals.margins[NEGATIVE] = np.empty(len(reviews))
        for h, model in enumerate((models[0], models[1])):
            signals.margins[NEGATIVE][half == h] = model.decision_function(reviews[half == h])

    examples = np.array(sorted(topics), object)[spread(np.arange(len(topics)), _MOST_EXAMPLES)]
    counts = Counter(sorted(label for text in examples for label in set(topics[text]) - {NEGATIVE}))
    for label, count in counts.most_common(MOST_TOPICS):
        given = examples
        answers = np.array([label in topics[text] for text in examples], np.int64)
        if count == len(examples):
            # Only examples of it were given. Most reviews are about something else.
            others = reviews[spread(np.arange(len(reviews)), 2 * count)]
            given = np.append(given, others)
            answers = np.append(answers, [0] * len(others))
        note_if_established(label, given, answers, _ESTABLISHED_TOPIC)
        if topic := fit(label, given, answers):
            signals.margins[label] = topic.decision_function(reviews)
    return signals
