"""Compare the profile methods, and the review methods, on one category's own data."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import balanced_accuracy_score, f1_score

from workers.arrays import Floats, Ints, spread
from workers.evaluation.experiments import PROFILES, REVIEWS, Measure
from workers.grading.model import TYPICAL_GRADE
from workers.profiles import grader
from workers.profiles.model import folds
from workers.profiles.pool import LEAST_LABELS, Pool
from workers.reviews import ReviewClassifier, classifier
from workers.reviews.signals import Examples, sentiment_of

_LABELLED_TEXTS = (10, 20, 50, 100, 1000)
_MOST_TEXTS = 3_000
_TRIALS = 3


def compare_profiles(pool: Pool) -> Iterator[Measure]:
    """Cross-validate against the labels or, without enough, the surest consensus grades."""
    rows, grade, columns = pool.training_set(pool.is_labelled)
    truth = grade[grade > 0]
    if len(truth) < LEAST_LABELS or not columns.any():
        return
    x = pool.measures[rows][:, columns]
    against = "labels" if pool.is_labelled else "consensus"
    guesses = {method: np.full(len(truth), TYPICAL_GRADE) for method in grader.METHODS}
    for hidden, seen in folds(pool.lot[rows], grade):
        for method, guess in guesses.items():
            guess[hidden] = grader.ProfileGrader(method).fit(x, seen).predict(x[grade > 0][hidden])
    if pool.is_labelled:
        guesses["consensus"] = pool.consensus[rows][grade > 0]
    for method, guess in guesses.items():
        f1 = f1_score(truth, guess, average="macro", zero_division=0)
        yield Measure(PROFILES, f"macro-F1 against {against}", method, float(f1))
        yield Measure(PROFILES, "mean error in grades", method, float(np.abs(guess - truth).mean()))


def compare_reviews(
    texts: Ints, unit: Floats, source: Examples | None, seed: int
) -> Iterator[Measure]:
    """Test sentiment against the stars of a random third, with ever more of the rest labelled."""
    stars = sentiment_of(unit)
    rows = spread(np.flatnonzero(stars >= 0), _MOST_TEXTS)
    if np.bincount(stars[rows], minlength=2).min() < _LABELLED_TEXTS[0]:
        return
    random = np.random.default_rng(seed)
    # Each third gets its share of both kinds, however rare one is.
    orders = [random.permutation(rows) for _ in range(_TRIALS)]
    tests = [order[np.argsort(stars[order], kind="stable")][::3] for order in orders]
    trains = [order[~np.isin(order, test)] for order, test in zip(orders, tests, strict=True)]
    sources = {"": ()} | ({", borrowing": (source.texts, source.answers)} if source else {})
    for count in sorted({min(count, len(trains[0])) for count in _LABELLED_TEXTS}):
        for method in classifier.METHODS:
            for suffix, lent in sources.items():
                scores = []
                for train, test in zip(trains, tests, strict=True):
                    known = np.where(np.arange(len(train)) < count, stars[train], -1)
                    model = ReviewClassifier(method).fit(texts[train], known, *lent)
                    scores.append(balanced_accuracy_score(stars[test], model.predict(texts[test])))
                yield Measure(REVIEWS, str(count), method + suffix, float(np.mean(scores)))
