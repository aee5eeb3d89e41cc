"""Fit EASE (Steck, 2019), a ridge regression from the services a user rated to each other one.

Its time is cubic in the services, so it covers only the most rated. Here it predicts liking, not
mere rating.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from workers.arrays import Floats, Ints, kernel
from workers.recommendations.histories import Histories

MOST_SERVICES = 1_200
# The usual choice on MovieLens. With few ratings it leaves plain counts of co-occurrence.
_RIDGE = 400


class Ease(NamedTuple):
    """This model says how much having rated one popular service predicts liking another."""

    head: Ints
    """The services that it covers."""
    head_index: Ints
    """Each service's index in `head`, or -1."""
    weights: Floats
    """The weight from a rated service to one to recommend, both by their index in `head`."""


def fit_ease(histories: Histories, most: int = MOST_SERVICES) -> Ease:
    head = np.argsort(-histories.raters, kind="stable")[:most]
    head = np.sort(head[histories.raters[head] > 1])
    head_index = np.full(histories.services, -1, np.int32)
    head_index[head] = np.arange(len(head))
    if not len(head):
        return Ease(head, head_index, np.zeros((0, 0), np.float32))
    sums = _products(histories.starts, head_index[histories.service], histories.liking, len(head))
    factor, _ = lapack.dpotrf(sums[..., 0] + _RIDGE * np.eye(len(head)))
    inverse, _ = lapack.dpotri(factor)
    inverse = (inverse + np.triu(inverse, 1).T).astype(np.float32)
    weights = inverse @ sums[..., 1].copy()
    # No service may predict itself.
    weights -= inverse * (np.diag(weights) / np.diag(inverse))
    return Ease(head, head_index, np.ascontiguousarray(weights))


@kernel
def _products(starts: Ints, head_index: Ints, liking: Floats, covered: int) -> Floats:
    """For each pair of covered services, sum who rated both and how much they liked the second."""
    sums = np.zeros((covered, covered, 2), np.float32)
    theirs = np.empty(covered, np.uint32)
    liked = np.empty(covered, np.float32)
    for user in range(len(starts) - 1):
        count = 0
        for row in range(starts[user], starts[user + 1]):
            if head_index[row] >= 0:
                theirs[count] = head_index[row]
                liked[count] = liking[row]
                count += 1
        for first in theirs[:count]:
            for i in range(count):
                sums[first, theirs[i], 0] += 1
                sums[first, theirs[i], 1] += liked[i]
    return sums
