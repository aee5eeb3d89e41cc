"""Measure how well grades and scores agree with the raters themselves."""

import numpy as np

from workers.arrays import Floats, Ints, kernel
from workers.ratings import Ratings


def ari_star(ratings: Ratings, grade: Ints) -> float:
    """The mean adjusted Rand index between the grades and each rater's own clusters.

    Raters for whom it is undefined, such as those with one rating, are left out.
    """
    level = np.unique(ratings.score, return_inverse=True)[1]
    given = grade[ratings.service]
    total = _pairs_per_user(ratings)
    by_score = _pairs_per_user(ratings, level)
    by_grade = _pairs_per_user(ratings, given)
    chance = by_score * by_grade / np.maximum(total, 1)
    room = (by_score + by_grade) / 2 - chance
    defined = room > 0
    above_chance = _pairs_per_user(ratings, level, given) - chance
    return float(np.mean(above_chance[defined] / room[defined])) if defined.any() else np.nan


def _pairs_per_user(ratings: Ratings, *labels: Ints) -> Floats:
    """How many pairs of each user's ratings agree on all the labels."""
    key = ratings.user.astype(np.int64)
    width = 1
    for label in labels:
        values = int(label.max()) + 1
        key = key * values + label
        width *= values
    cells, sizes = np.unique(key, return_counts=True)
    return np.bincount(cells // width, sizes * (sizes - 1) / 2, ratings.users)


def pair_accuracy(ratings: Ratings, score: Floats) -> float:
    """The share of a rater's unequal pairs that `score` orders as they did, over all raters.

    A tie in `score` counts half.
    """
    starts, rows = ratings.by_user
    accuracy = _pair_accuracy(starts, ratings.score[rows], score[ratings.service[rows]])
    defined = ~np.isnan(accuracy)
    return float(accuracy[defined].mean()) if defined.any() else np.nan


@kernel
def _pair_accuracy(starts: Ints, given: Floats, predicted: Floats) -> Floats:
    accuracy = np.empty(len(starts) - 1)
    for user in range(len(accuracy)):
        right = pairs = 0.0
        for i in range(starts[user], starts[user + 1]):
            for j in range(starts[user], i):
                if given[i] != given[j]:
                    pairs += 1
                    agreement = np.sign((given[i] - given[j]) * (predicted[i] - predicted[j]))
                    right += (1 + agreement) / 2
        accuracy[user] = right / pairs
    return accuracy
