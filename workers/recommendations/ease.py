"""EASE (Steck, 2019): one ridge regression from the services a user has rated to each other one.

It takes the cube of their number, so it covers only the most-rated. Here it predicts liking, not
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
    head: Ints
    """The services that it covers."""
    seat: Ints
    """Each service's place among them, or -1."""
    weights: Floats
    """From the seat of a service rated to that of one to recommend."""


def fit_ease(histories: Histories, most: int = MOST_SERVICES) -> Ease:
    head = np.argsort(-histories.raters, kind="stable")[:most]
    head = np.sort(head[histories.raters[head] > 1])
    seat = np.full(histories.services, -1, np.int32)
    seat[head] = np.arange(len(head))
    if not len(head):
        return Ease(head, seat, np.zeros((0, 0), np.float32))
    sums = _products(histories.starts, seat[histories.service], histories.liking, len(head))
    factor, _ = lapack.dpotrf(sums[..., 0] + _RIDGE * np.eye(len(head)))
    inverse, _ = lapack.dpotri(factor)
    inverse = (inverse + np.triu(inverse, 1).T).astype(np.float32)
    weights = inverse @ sums[..., 1].copy()
    # No service may predict itself.
    weights -= inverse * (np.diag(weights) / np.diag(inverse))
    return Ease(head, seat, np.ascontiguousarray(weights))


@kernel
def _products(starts: Ints, seat: Ints, liking: Floats, seats: int) -> Floats:
    """For each pair of seats: how many rated both, and how much they liked the second."""
    sums = np.zeros((seats, seats, 2), np.float32)
    theirs, liked = np.empty(seats, np.uint32), np.empty(seats, np.float32)
    for user in range(len(starts) - 1):
        count = 0
        for row in range(starts[user], starts[user + 1]):
            if seat[row] >= 0:
                theirs[count], liked[count] = seat[row], liking[row]
                count += 1
        for first in theirs[:count]:
            for i in range(count):
                sums[first, theirs[i], 0] += 1
                sums[first, theirs[i], 1] += liked[i]
    return sums
