"""Label a category's reviews: sentiment, learned from the stars, and topics, from examples."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import expit, logit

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
# The log odds against its stars from which a text contradicts them.
_CONTRADICTION_MARGIN = 1.5
# Where complaints are rare, one under good stars must be clearer, by at most this much.
_MOST_DOUBT = 1.0
# The paper's SVM is not calibrated. This is about what its margin of 1 is worth.
_PAPER_LOG_ODDS = 5.0
# A topic's share is estimated from the reviews, but such estimates are too low for rare topics.
_LEAST_TOPIC_SHARE = 0.1
_LEAST_FOR_SHARE = 8
_SHARE_ROUNDS = 20
# However common a label is, a text that says nothing about it does not count towards it.
_MOST_SHARE = 0.45
# A topic is rare if a first classifier finds it in at most this share of the reviews.
_RARE_UP_TO = 0.3
# It is unclear if that classifier expects more than this many errors for each review that it finds.
_UNCLEAR_FROM = 0.1
# Such a topic takes this many reviews for each of its examples as further examples of no.
_OTHERS_PER_EXAMPLE = 10
_MOST_OTHERS = 200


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
    """Each label's log odds for each review. Above 0 means yes."""
    negative_prior: float = 0.0
    """The part of each margin for `negative` that only says how rare such reviews are."""
    borrowed: list[str] = field(default_factory=list)
    """The labels that were learned with another category's examples."""
    established: Source = field(default_factory=dict)
    """Only these labels are sure to come from the category's own data alone."""

    def contradictions(self, unit: Floats) -> Flags:
        margin = self.margins.get(NEGATIVE, np.zeros(len(unit)))
        stars = sentiment_of(unit)
        # That complaints are rare must not make one look like praise.
        evidence = margin - self.negative_prior
        doubt = max(self.negative_prior, -_MOST_DOUBT)
        against = np.where(stars == 1, -evidence, evidence + doubt)
        wrong: Flags = (stars >= 0) & (against > _CONTRADICTION_MARGIN)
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
    reader = _Reader(np.array(texts, object), sources, make)
    if len(texts) < _LEAST_TEXTS:
        return reader.signals
    reader.read_sentiment(sentiment_of(unit))
    examples = np.array(sorted(topics), object)[spread(np.arange(len(topics)), _MOST_EXAMPLES)]
    counts = Counter(sorted(label for text in examples for label in set(topics[text]) - {NEGATIVE}))
    for label, _ in counts.most_common(MOST_TOPICS):
        answers = np.array([label in topics[text] for text in examples], np.int64)
        reader.read_topic(label, examples, answers)
    return reader.signals


@dataclass
class _Reader:
    """This fits a classifier for one label at a time, and collects what it finds."""

    reviews: Ints
    sources: Callable[[], list[Source]]
    make: Callable[[], ReviewClassifier]
    signals: Signals = field(default_factory=Signals)

    def read_sentiment(self, stars: Ints) -> None:
        is_clear = stars >= 0
        self._note(NEGATIVE, self.reviews[is_clear], stars[is_clear], _ESTABLISHED_SENTIMENT)

        def learn_from(half: Flags) -> ReviewClassifier | None:
            rows = spread(np.flatnonzero(half & is_clear), _MOST_EXAMPLES)
            pool = spread(self.reviews, _MOST_UNLABELLED)
            return self._fit(NEGATIVE, self.reviews[rows], stars[rows], pool)

        halves = _halves(np.argsort(stars, kind="stable"))
        models = [model for half in halves if (model := learn_from(~half))]
        if len(models) == len(halves):
            prior = _prior(models[0], (np.sum(stars == 1) + 1) / (is_clear.sum() + 2))
            self.signals.negative_prior = prior
            self.signals.margins[NEGATIVE] = self._read_by_halves(halves, models) + prior

    def read_topic(self, label: str, given: Ints, answers: Ints) -> None:
        count = int(answers.sum())
        if answers.all():
            # Only examples of it were given. Most reviews are about something else.
            given, answers = _with_others(given, answers, self.reviews, 2 * count)
        self._note(label, given, answers, _ESTABLISHED_TOPIC)
        # Examples are picked, so they say nothing of the balance that self-training would need.
        model = self._fit(label, given, answers, pool=given[:0])
        if not model:
            return
        evidence = _evidence(model, self.reviews)
        wanted = min(_OTHERS_PER_EXAMPLE * count, _MOST_OTHERS) - int(np.sum(answers == 0))

        # A few examples of no miss most of what else is said, which would be taken for the topic.
        def learn_from(half: Flags) -> ReviewClassifier:
            return self.make().fit(*_with_others(given, answers, self.reviews[half], wanted))

        is_own = not model.used_source_.any()
        if model.gives_log_odds and is_own and wanted > 0 and _is_rare_and_unclear(evidence):
            halves = _halves(np.arange(len(evidence)))
            second = self._read_by_halves(halves, [learn_from(~half) for half in halves])
            # Alone, the second opinion could mistake the examples' style of writing for the topic.
            evidence = (evidence + second) / 2
        self.signals.margins[label] = evidence + _prior(model, _share(evidence, answers))

    def _read_by_halves(self, halves: list[Flags], models: list[ReviewClassifier]) -> Floats:
        """Read each half with a model of the other, since a model repeats what it was shown."""
        evidence = np.empty(len(self.reviews))
        for half, model in zip(halves, models, strict=True):
            evidence[half] = _evidence(model, self.reviews[half])
        return evidence

    def _note(self, label: str, given: Ints, answers: Ints, least: int) -> None:
        if np.bincount(answers, minlength=2).min() >= least:
            self.signals.established[label] = Examples.of(given, answers)

    def _fit(self, label: str, given: Ints, answers: Ints, pool: Ints) -> ReviewClassifier | None:
        lenders = [] if label in self.signals.established or not len(given) else self.sources()
        for lent in (source[label] for source in lenders if label in source):
            known = [*answers, *[-1] * len(pool)]
            model = self.make().fit([*given, *pool], known, lent.texts, lent.answers)
            if model.used_source_.all():
                self.signals.borrowed = sorted({*self.signals.borrowed, label})
                return model
        return self.make().fit(given, answers) if len(np.unique(answers)) == 2 else None


def _halves(order: Ints) -> list[Flags]:
    is_odd = np.argsort(order) % 2 == 1
    return [~is_odd, is_odd]


def _prior(model: ReviewClassifier, share: float) -> float:
    """Return what to add to log odds that treat yes and no as equally common."""
    return float(logit(min(share, _MOST_SHARE))) if model.gives_log_odds else 0.0


def _is_rare_and_unclear(evidence: Floats) -> bool:
    log_odds = evidence + logit(_LEAST_TOPIC_SHARE)
    expected_errors = expit(-np.abs(log_odds)).sum()
    found = np.sum(log_odds > 0)
    return bool(found <= _RARE_UP_TO * len(log_odds) and expected_errors > _UNCLEAR_FROM * found)


def _with_others(given: Ints, answers: Ints, reviews: Ints, most: int) -> tuple[Ints, Ints]:
    """Add some of the reviews as examples of no."""
    others = spread(reviews, most)
    return np.append(given, others), np.append(answers, np.zeros(len(others), np.int64))


def _evidence(model: ReviewClassifier, texts: Ints) -> Floats:
    """Return the log odds for yes that each text gives."""
    return model.decision_function(texts) * (1.0 if model.gives_log_odds else _PAPER_LOG_ODDS)


def _share(evidence: Floats, answers: Ints) -> float:
    """Estimate the share of the texts that have a label, by expectation-maximisation."""
    share = _LEAST_TOPIC_SHARE
    if np.bincount(answers, minlength=2).min() < _LEAST_FOR_SHARE:
        # The estimate would mostly be the classifier's errors.
        return share
    for _ in range(_SHARE_ROUNDS):
        share = (expit(evidence + logit(share)).sum() + _LEAST_TOPIC_SHARE) / (len(evidence) + 1)
    # The estimate is believed only halfway, since too high a share would wrong the sellers.
    return float(np.sqrt(max(share, _LEAST_TOPIC_SHARE) * _LEAST_TOPIC_SHARE))
