"""The groups of raters that an attack may come from, and how large each usually is."""

from typing import NamedTuple

import numpy as np

from workers.arrays import Flags, Floats, Ints, bare_kernel, kernel
from workers.manipulation.shapes import LEVELS
from workers.ratings import Ratings

EVERYONE, UNVERIFIED, RING, NEWCOMERS = range(4)
# From NEWCOMERS on, a cohort is the users with 1, 2-3, 4-7, ... ratings: accounts made together
# are alike.
_BANDS = 9
COHORTS = NEWCOMERS + _BANDS

# How much a cohort's share differs between honest services beyond chance, at least and at most.
_DISPERSION_RANGE = (0.002, 0.2)
_MEDIAN_CHI_SQUARE = 0.455


class Members(NamedTuple):
    """One entry a rating."""

    level: Ints
    day: Ints
    band: Ints
    verified: Flags
    in_ring: Flags
    ruling: Ints


class Usual(NamedTuple):
    """One entry a cohort."""

    share: Floats
    dispersion: Floats


def band_of(history: Ints) -> Ints:
    bands: Ints = NEWCOMERS + np.minimum(np.log2(np.maximum(history, 1)), _BANDS - 1)
    return bands.astype(np.int8)


def history_of(cohort: int) -> tuple[int, int | None]:
    """The fewest and most ratings of a band's users."""
    fewest = 1 << cohort - NEWCOMERS
    return fewest, None if cohort == COHORTS - 1 else 2 * fewest - 1


@bare_kernel
def belongs(members: Members, i: int, cohort: int) -> bool:
    if cohort == UNVERIFIED:
        return not members.verified[i]
    return bool(
        members.in_ring[i] if cohort == RING else cohort in (EVERYONE, np.int64(members.band[i]))
    )


@bare_kernel
def tally(members: Members, weight: Floats, first: int, end: int, counts: Floats) -> None:
    """Fill `counts`, cohorts by levels. A rating that an operator trusts is in no cohort."""
    counts[:] = 0
    for i in range(first, end):
        if members.ruling[i] == 0:
            level = members.level[i]
            counts[EVERYONE, level] += weight[i]
            counts[members.band[i], level] += weight[i]
            counts[UNVERIFIED, level] += weight[i] * (not members.verified[i])
            counts[RING, level] += weight[i] * members.in_ring[i]


def census(ratings: Ratings, members: Members) -> tuple[Floats, Usual]:
    """Each service's ratings by level, and the cohorts' usual shares.

    Every service counts about the same, so that flooding a few does not change what is usual.
    """
    levels, sizes = _census(ratings.starts, members, np.ones(len(ratings), np.int8))
    total = sizes[:, EVERYONE]
    if not total.any():
        return levels, Usual(np.full(COHORTS, 0.5), np.full(COHORTS, _DISPERSION_RANGE[1]))
    sizes, total = sizes[total > 0], total[total > 0]
    shares, say = sizes / total[:, None], total / (total + 10)
    share = np.clip(np.average(shares, axis=0, weights=say), 0.002, 0.998)
    large = total >= np.quantile(total, 0.75)
    surprise = np.median((shares[large] - share) ** 2, axis=0) / (share * (1 - share))
    dispersion = surprise / _MEDIAN_CHI_SQUARE - np.median(1 / total[large])
    return levels, Usual(share, np.clip(dispersion, *_DISPERSION_RANGE))


@kernel
def _census(starts: Ints, members: Members, weight: Floats) -> tuple[Floats, Floats]:
    levels, sizes = np.empty((len(starts) - 1, LEVELS)), np.zeros((len(starts) - 1, COHORTS))
    counts = np.empty((COHORTS, LEVELS))
    for service in range(len(levels)):
        tally(members, weight, starts[service], starts[service + 1], counts)
        for level in range(LEVELS):
            levels[service, level] = counts[EVERYONE, level]
            for cohort in range(COHORTS):
                sizes[service, cohort] += counts[cohort, level]
    return levels, sizes
