"""Order candidates by Ranked Pairs (Tideman, 1987): keep the strongest acyclic majorities."""

import numpy as np
from numpy.typing import ArrayLike

from workers.arrays import Floats, Ints, kernel


def ranked_pairs(ranks: ArrayLike) -> Ints:
    """The candidates' indices, best first, from a members by candidates array.

    Lower ranks are better, equal ones tie, and NaN comes after all others. It takes members x
    candidates^2 steps to count, and candidates^3 / 64 at most to lock.

    >>> ranked_pairs([[1, 2, 3], [2, 3, 1], [2, 3, 1]]).tolist()
    [2, 0, 1]
    """
    return order_of(tally(ranks))


def tally(ranks: ArrayLike) -> Ints:
    """Count, at [a, b], the members who prefer candidate a to candidate b."""
    table = np.asarray(ranks, np.float64)
    if table.ndim != 2:
        raise ValueError(f"ranks should be members by candidates, got the shape {table.shape}")
    if not len(table):
        raise ValueError("ranks has no members: the group is empty")
    return _tally(np.ascontiguousarray(np.where(np.isnan(table), np.inf, table)))


def order_of(tallies: Ints) -> Ints:
    """Return the Ranked Pairs order of the candidates, best first.

    Majorities go by their size, then by the smaller minority. Equal ones, and after them the
    pairs that have no majority, go by their candidates' indices. A tie-break that depended on the
    ballots, such as Borda scores, would let a vote for the winner make it lose.
    """
    winner, loser = np.nonzero((tallies > tallies.T) | np.triu(tallies == tallies.T, 1))
    most = int(tallies.max(initial=0))
    pro = tallies[winner, loser]
    con = tallies[loser, winner]
    weakness = (most - np.where(pro > con, pro, 0)) * (most + 1) + np.where(pro > con, con, 0)
    strongest_first = np.argsort(
        weakness.astype(np.min_scalar_type((most + 1) ** 2)), kind="stable"
    )
    reached = np.bitwise_count(
        _lock(winner[strongest_first], loser[strongest_first], len(tallies))
    ).sum(axis=1)
    return np.argsort(-reached.astype(np.int64))


def overruled(tallies: Ints, order: Ints) -> tuple[Ints, Ints]:
    """The winners and losers of the majorities that an order goes against, strongest first."""
    place = np.argsort(order)
    winner, loser = np.nonzero((tallies > tallies.T) & (place[:, None] > place))
    strongest_first = np.lexsort((tallies[loser, winner], -tallies[winner, loser]))
    return winner[strongest_first], loser[strongest_first]


def respected(tallies: Ints, order: Ints) -> float:
    """The share of the majorities that an order keeps to."""
    return 1 - len(overruled(tallies, order)[0]) / max(int((tallies > tallies.T).sum()), 1)


@kernel
def _tally(ranks: Floats) -> Ints:
    tallies = np.zeros((ranks.shape[1], ranks.shape[1]), np.int64)
    for a in range(ranks.shape[1]):
        for member in range(len(ranks)):
            for b in range(ranks.shape[1]):
                tallies[a, b] += ranks[member, a] < ranks[member, b]
    return tallies


@kernel
def _lock(winners: Ints, losers: Ints, candidates: int) -> Ints:
    """For each candidate, the bits of those that it reaches by locked pairs, itself included."""
    words = (candidates + 63) // 64
    one = np.uint64(1)
    below = np.zeros((candidates, words), np.uint64)
    for candidate in range(candidates):
        below[candidate, candidate >> 6] = one << np.uint64(candidate & 63)
    above = below.copy()
    newly = np.empty((2, words), np.uint64)
    for pair in range(len(winners)):
        a, b = winners[pair], losers[pair]
        if (below[b, a >> 6] >> np.uint64(a & 63) | below[a, b >> 6] >> np.uint64(b & 63)) & one:
            continue
        for word in range(words):
            newly[0, word] = above[a, word] & ~above[b, word]
            newly[1, word] = below[b, word] & ~below[a, word]
        _extend(below, newly[0], b)
        _extend(above, newly[1], a)
    return below


@kernel
def _extend(reach: Ints, whose: Ints, like: int) -> None:
    """Add the row `like` to each row whose bit is set in `whose`."""
    for word in range(len(whose)):
        bits = whose[word]
        row = 64 * word
        while bits:
            if bits & np.uint64(1):
                for other in range(len(whose)):
                    reach[row, other] |= reach[like, other]
            bits = bits >> np.uint64(1)
            row += 1
