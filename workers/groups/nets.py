"""Order candidates by a CP-net, which ranks each attribute's values given those of its parents.

With parents first, comparing two candidates by the rank of each value in its row never contradicts
an improving flip, so no outcomes are enumerated.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, kernel

# A value's mean is shrunk as if by so many ratings that agree with everyone else's.
_SHRINKAGE = 2.0
# An attribute, or a parent, must cut the squared error by this share.
_GAIN = 0.2
# With fewer ratings than this, no attribute gets a parent.
_PARENT_RATINGS = 10

Offer = Mapping[str, Sequence[str]]
"""A candidate's values of each attribute."""


class Table(NamedTuple):
    """A table ranks the values of one attribute of a CP-net, given the values of its parents."""

    attribute: str
    parents: Sequence[str]
    rows: Mapping[tuple[str, ...], Sequence[str]]
    """The values, best first, under each case of the parents. The row under () is the default."""


def net_keys(net: Sequence[Table], offers: Sequence[Offer]) -> Ints:
    """Return sort keys, attributes by candidates, lower being better. `net` has parents first.

    A candidate with several values counts with its best. One with none that the row names comes
    after those that have one.
    """
    keys = np.zeros((len(net), len(offers)), np.int64)
    chosen: dict[str, list[str]] = {}
    for number, (attribute, parents, rows) in enumerate(net):
        ranks = {given: {v: i for i, v in enumerate(row)} for given, row in rows.items()}
        # Where a parent's value is not one that the net names, the first row is the best guess.
        otherwise = ranks.get((), next(iter(ranks.values())))
        givens = zip(*(chosen[p] for p in parents), strict=True) if parents else [()] * len(offers)
        best = []
        for offer, given in zip(offers, givens, strict=True):
            row = ranks.get(given, otherwise)
            named = [(row[value], value) for value in offer.get(attribute, ()) if value in row]
            best.append(min(named, default=(len(row), "")))
        keys[number] = [rank for rank, _ in best]
        chosen[attribute] = [value for _, value in best]
    return keys


def learned_keys(rated: Ints, scores: Floats, candidates: Ints, usual: Floats) -> Floats:
    """The keys of the net that a member's centred scores suggest, as from `net_keys`.

    `rated` and `candidates` are services by attributes, with each value as its number. `usual` is
    each value's centred score from everyone. The attributes that explain the scores go by how far
    apart the member puts their values, and each may take one that goes before it as its parent.
    """
    return _learn(rated, scores.astype(np.float64), candidates, usual)


@kernel
def _learn(rated: Ints, scores: Floats, candidates: Ints, usual: Floats) -> Floats:
    attributes = rated.shape[1]
    sums = _SHRINKAGE * usual
    counts = np.full(len(usual), _SHRINKAGE)
    for row in range(len(rated)):
        for value in rated[row]:
            sums[value] += scores[row]
            counts[value] += 1
    means = sums / counts
    spread = np.zeros(attributes)
    for attribute in range(attributes):
        # Each rating is predicted from the others, or any attribute would seem to help.
        own = rated[:, attribute]
        error = ((scores - (sums[own] - scores) / (counts[own] - 1)) ** 2).sum()
        if error < (1 - _GAIN) * (scores**2).sum():
            spread[attribute] = means[candidates[:, attribute]].std()
    order = np.argsort(-spread, kind="mergesort")[: (spread > 0).sum()]
    keys = np.empty((len(order), len(candidates)))
    for place, attribute in enumerate(order):
        errors = scores - means[rated[:, attribute]]
        least = (1 - _GAIN) * (errors**2).sum()
        parent = -1
        for other in order[: place * (len(rated) >= _PARENT_RATINGS)]:
            error = 0.0
            for row in range(len(rated)):
                shift = _shift(rated, errors, rated[row], attribute, other, row)
                error += (errors[row] - shift) ** 2
            if error < least:
                least, parent = error, other
        for i, values in enumerate(candidates):
            shift = _shift(rated, errors, values, attribute, parent, -1) if parent >= 0 else 0.0
            keys[place, i] = -means[values[attribute]] - shift
    return keys


@kernel
def _shift(rated: Ints, errors: Floats, values: Ints, first: int, second: int, skip: int) -> float:
    """The shrunk mean error of the ratings that share these two values."""
    total = 0.0
    count = _SHRINKAGE
    for row in range(len(rated)):
        same = (rated[row, first] == values[first]) & (rated[row, second] == values[second])
        same &= row != skip
        total += same * errors[row]
        count += same
    return total / count
