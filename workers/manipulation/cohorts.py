"""Sort raters into the cohorts that an attack may come from, and measure their usual sizes."""

from typing import NamedTuple

import numpy as np

from workers.arrays import Flags, Floats, Ints, bare_kernel, kernel
from workers.manipulation.score_model import LEVELS
from workers.ratings import Ratings

EVERYONE, UNVERIFIED, NEWCOMERS = range(3)
# From NEWCOMERS on, a cohort is the users with 1, 2-3, 4-7, ... ratings: accounts made together
# are alike.
_BANDS = 9
COHORTS = NEWCOMERS + _BANDS

# How much a cohort's share differs between honest services beyond chance, at least and at most.
_DISPERSION_RANGE = (0.002, 0.2)
_MEDIAN_CHI_SQUARE = 0.455
# A service with this many ratings has half the influence of a large one on what is usual.
_HALF_INFLUENCE = 10
# A cohort starts from this many services with no leaning, so that one attack shifts it little.
_NEUTRAL_SERVICES = 5.0


class Members(NamedTuple):
    """These columns give each rating's score level and day, and what puts its rater in a cohort."""

    level: Ints
    day: Ints
    band: Ints
    """The rater's cohort by length of history."""
    verified: Flags
    trusted: Flags


class Usual(NamedTuple):
    """These arrays describe how each cohort usually rates the services of a category."""

    share: Floats
    """The cohort's share of a typical service's ratings."""
    dispersion: Floats
    """How much that share differs between services, beyond chance."""
    leaning: Floats
    """By level: how much likelier the cohort is to give it than other raters of the same service.
    Many people open an account only to complain."""


def band_of(history: Ints) -> Ints:
    bands: Ints = NEWCOMERS + np.minimum(np.log2(np.maximum(history, 1)), _BANDS - 1)
    return bands.astype(np.int8)


def history_of(cohort: int) -> tuple[int, int | None]:
    """The fewest and most ratings of a band's users."""
    fewest = 1 << cohort - NEWCOMERS
    return fewest, None if cohort == COHORTS - 1 else 2 * fewest - 1


@bare_kernel
def belongs(members: Members, i: int, cohort: int) -> bool:
    if members.trusted[i]:
        return False
    if cohort == UNVERIFIED:
        return not members.verified[i]
    return cohort in (EVERYONE, np.int64(members.band[i]))


@bare_kernel
def tally(members: Members, weight: Floats, inside: Floats, first: int, counts: Floats) -> None:
    """Fill `counts`, cohorts by levels, from the rows from `first` as far as they are `inside`.

    A rating that an operator trusts is in no cohort.
    """
    counts[:] = 0
    for i in range(first, first + len(inside)):
        share = weight[i] * inside[i - first]
        if share > 0 and not members.trusted[i]:
            level = members.level[i]
            counts[EVERYONE, level] += share
            counts[members.band[i], level] += share
            counts[UNVERIFIED, level] += share * (not members.verified[i])


def census(ratings: Ratings, members: Members, weight: Floats) -> tuple[Floats, Usual]:
    """Each service's ratings by level, and the cohorts' usual shares.

    Every service counts about the same, so that flooding a few does not change what is usual.
    """
    levels, sizes, seen, expected = _census(ratings.starts, members, weight)
    own = (seen + _NEUTRAL_SERVICES) / (expected + _NEUTRAL_SERVICES)
    rest = seen[EVERYONE] + _NEUTRAL_SERVICES
    leaning = own * (rest - expected) / (rest - seen)
    total = sizes[:, EVERYONE]
    if not total.any():
        return levels, Usual(np.full(COHORTS, 0.5), np.full(COHORTS, _DISPERSION_RANGE[1]), leaning)
    sizes = sizes[total > 0]
    total = total[total > 0]
    shares = sizes / total[:, None]
    influence = total / (total + _HALF_INFLUENCE)
    share = np.clip(np.average(shares, axis=0, weights=influence), 0.002, 0.998)
    large = total >= np.quantile(total, 0.75)
    surprise = np.median((shares[large] - share) ** 2, axis=0) / (share * (1 - share))
    dispersion = surprise / _MEDIAN_CHI_SQUARE - np.median(1 / total[large])
    return levels, Usual(share, np.clip(dispersion, *_DISPERSION_RANGE), leaning)


@kernel
def _census(starts: Ints, members: Members, weight: Floats) -> tuple[Floats, ...]:
    """By service, its levels and its cohorts' sizes. By cohort, its levels seen and expected."""
    levels = np.empty((len(starts) - 1, LEVELS))
    sizes = np.zeros((len(starts) - 1, COHORTS))
    counts = np.empty((COHORTS, LEVELS))
    whole = np.ones(np.diff(starts).max())
    seen = np.zeros((COHORTS, LEVELS))
    expected = np.zeros((COHORTS, LEVELS))
    for service in range(len(levels)):
        first, end = starts[service], starts[service + 1]
        tally(members, weight, whole[: end - first], first, counts)
        for level in range(LEVELS):
            levels[service, level] = counts[EVERYONE, level]
            for cohort in range(COHORTS):
                sizes[service, cohort] += counts[cohort, level]
        total = sizes[service, EVERYONE]
        influence = 1 / (total + _HALF_INFLUENCE)
        for cohort in range(COHORTS):
            for level in range(LEVELS if sizes[service, cohort] else 0):
                seen[cohort, level] += influence * counts[cohort, level]
                share = counts[EVERYONE, level] / total
                expected[cohort, level] += influence * sizes[service, cohort] * share
    return levels, sizes, seen, expected
