"""Find the users whose histories overlap most with a user's, and whose scores agree with theirs.

Only the raters of the user's own services are looked at, and a bounded number of each, so no
users-by-users matrix is ever made.
"""

from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, group_starts, kernel, sort_by
from workers.recommendations.histories import Histories

NEIGHBOURS = 100
# So many of a user's newest services are followed, each to so many of its raters.
_SERVICES_FOLLOWED = 100
_RATERS_FOLLOWED = 200
# The grey coefficient (min + rho * max) / (difference + rho * max), with differences from 0 to 1.
RHO = 0.5
# The grey degree starts from this many services of the user's usual agreement.
_PRIOR_SERVICES = 5


class Raters(NamedTuple):
    """This index lists a bounded sample of each service's raters, with their residual scores."""

    starts: Ints
    user: Ints
    residual: Floats
    history: Floats
    """Each user's number of ratings."""


class Neighbours(NamedTuple):
    """These tables hold a row of similar users for each user. Unused places have no weight."""

    user: Ints
    weight: Floats


def index_raters(histories: Histories, residuals: Floats) -> Raters:
    """Sample each service's raters. All prefer the same users, so that overlaps stay whole."""
    priority = np.random.default_rng(0).permutation(histories.users)[histories.user]
    rows = np.flatnonzero(histories.counts[histories.user] > 1).astype(np.int32)
    rows = sort_by(histories.service, histories.services, sort_by(priority, histories.users, rows))
    service = histories.service[rows]
    place = np.arange(len(rows)) - group_starts(service, histories.services)[service]
    rows = rows[place < _RATERS_FOLLOWED]
    starts = group_starts(histories.service[rows], histories.services)
    user = histories.user[rows].astype(np.uint32)
    return Raters(starts, user, residuals[rows], histories.counts.astype(np.float32))


def find_neighbours(
    raters: Raters, own: Histories, slot: Ints, emphasis: Floats, residuals: Floats, grey: bool
) -> Neighbours:
    """Weigh neighbours by overlap^2 x grey degree^10. The overlap is a cosine under `emphasis`."""
    found = Neighbours(
        np.zeros((own.users, NEIGHBOURS), np.int32), np.zeros((own.users, NEIGHBOURS), np.float32)
    )
    _find(raters, own.starts, own.service, emphasis, residuals, slot, grey, found)
    return found


@kernel
def _find(
    raters: Raters,
    starts: Ints,
    service: Ints,
    emphasis: Floats,
    residuals: Floats,
    slot: Ints,
    grey: bool,
    found: Neighbours,
) -> None:
    room = _SERVICES_FOLLOWED * _RATERS_FOLLOWED + 1
    # Those met are packed together, so that only one small table is read at random.
    place_of = np.zeros(len(raters.history), np.uint16)
    met = np.zeros(room + 1, np.uint32)
    sums = np.zeros((room + 1, 3), np.float32)
    weight = np.zeros(room, np.float32)
    rho = np.float32(RHO)
    one = np.float32(1)
    for user in range(len(slot)):
        count = 0
        for row in range(starts[user], min(starts[user + 1], starts[user] + _SERVICES_FOLLOWED)):
            first, end = raters.starts[service[row]], raters.starts[service[row] + 1]
            others = raters.user[first:end]
            theirs = raters.residual[first:end]
            own_emphasis = emphasis[row]
            mine = residuals[row]
            for i in range(len(others)):
                place = place_of[others[i]]
                count += place == 0
                place = np.uint16(count) if place == 0 else place
                place_of[others[i]] = place
                met[place] = others[i]
                sums[place, 0] += own_emphasis
                sums[place, 1] += one
                sums[place, 2] += rho / (rho + abs(mine - theirs[i]))
        if slot[user] >= 0:
            sums[place_of[slot[user]]] = 0
        shared = agreed = np.float32(1e-9)
        for place in range(1, count + 1):
            shared += sums[place, 1]
            agreed += sums[place, 2]
        per_usual = shared / agreed
        prior = np.float32(_PRIOR_SERVICES)
        for place in range(1, count + 1):
            degree = (sums[place, 2] * per_usual + prior) / (sums[place, 1] + prior)
            fifth = degree * degree * degree * degree * degree if grey else one
            weight[place - 1] = (sums[place, 0] * fifth) ** 2 / raters.history[met[place]]
            place_of[met[place]] = 0
        sums[: count + 1] = 0
        for i, place in enumerate(greatest(weight[:count], NEIGHBOURS)):
            found.user[user, i] = met[place + 1]
            found.weight[user, i] = weight[place]


@kernel
def greatest(values: Floats, most: int) -> Ints:
    """The places of the greatest positive values, greatest first and then in their own order."""
    best = np.empty(most, np.int64)
    count = 0
    least = 0.0
    if len(values) >= 4 * most:
        # The least of so many slices' greatest values is a bar that enough of them reach.
        width = len(values) // most
        least = np.inf
        for start in range(0, most * width, width):
            peak = values[start]
            for place in range(start, start + width):
                peak = max(peak, values[place])
            least = min(least, peak)
        least = max(least * 0.999, 0.0)
    for place in range(len(values)):
        if values[place] > least:
            at = min(count, most - 1)
            while at and values[best[at - 1]] < values[place]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = place
            count = min(count + 1, most)
            if count == most:
                least = values[best[-1]]
    return best[:count]
