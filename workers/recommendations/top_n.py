"""Lists of services, and filling them from the votes of a user's neighbours and from EASE."""

from typing import NamedTuple

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel, vector_kernel
from workers.recommendations.ease import Ease
from workers.recommendations.neighbours import Neighbours, greatest

RATED, NEIGHBOURS, INTEREST, SEGMENT, CATEGORY = range(5)
"""Why a service is on a list."""

# A neighbour votes for their newest ratings only.
_VOTES = 300
# What the neighbours have of the blend where EASE covers a service, and where it does not.
_NEIGHBOURS_SHARE, _TAIL_SHARE = 0.3, 0.6
# The neighbours' residuals are shrunk as if by this share of their weight.
_LIFT_SHRINKAGE = 0.05


class Picks(NamedTuple):
    """A row a user, best first. Unused places have the service -1."""

    service: Ints
    score: Floats
    lift: Floats
    """What the neighbours add to the score that is expected of the user."""
    reason: Ints
    because: Ints
    """By reason: the service rated, how many neighbours rated this one, or the trait."""


class Voters(NamedTuple):
    """The histories that were learned from."""

    starts: Ints
    service: Ints
    liking: Floats
    residual: Floats


class Ranking(NamedTuple):
    ease: Ease
    damping: Floats
    """What each service's votes are multiplied by."""
    by_lift: bool
    """Rank by the neighbours' scores, however few of them gave one, as the paper does."""


def no_picks(users: int, top: int) -> Picks:
    shape = users, top
    numbers = (np.zeros(shape, dtype) for dtype in (np.float32, np.float32, np.int8, np.int32))
    return Picks(np.full(shape, -1, np.int32), *numbers)


@kernel
def pick(
    picks: Picks,
    room: Ints,
    starts: Ints,
    rated: Ints,
    emphasis: Floats,
    neighbours: Neighbours,
    voters: Voters,
    ranking: Ranking,
    barred: Flags,
) -> None:
    """Fill up to `room` places of each list. `emphasis` is that of each rating in EASE."""
    ease, services = ranking.ease, len(barred)
    place_of, met = np.zeros(services, np.uint32), np.zeros(services + 2, np.uint32)
    votes, shut = np.zeros((services + 2, 4), np.float32), barred.copy()
    value, linear = np.zeros(services, np.float32), np.zeros(len(ease.head), np.float32)
    # The services that EASE covers keep the first places, so that its scores line up with them.
    seats = len(ease.head)
    for seat in range(seats):
        place_of[ease.head[seat]], met[seat + 1] = seat + 1, ease.head[seat]
    for user in range(len(room)):
        own = rated[starts[user] : starts[user + 1]]
        stress = emphasis[starts[user] : starts[user + 1]]
        if not len(own) or not room[user]:
            continue
        count = _vote(neighbours, user, voters, place_of, met, seats, votes)
        _regress(ease, own, stress, linear)
        for service in own:
            shut[service] = True
        most_votes = most_linear = np.float32(1e-9)
        for i in range(count):
            service = met[i + 1]
            value[i] = votes[i + 1, 0] * ranking.damping[service] * (not shut[service])
            if ranking.by_lift and votes[i + 1, 1] and not shut[service]:
                value[i] = 1 + votes[i + 1, 2] / votes[i + 1, 1]
            most_votes = max(most_votes, value[i])
            if i < seats:
                linear[i] *= not shut[service]
                most_linear = max(most_linear, linear[i])
        has_linear = most_linear > 1e-9
        value[seats:count] *= np.float32((_TAIL_SHARE if has_linear else 1) / most_votes)
        for i in range(seats):
            value[i] *= np.float32((_NEIGHBOURS_SHARE if has_linear else 1) / most_votes)
            value[i] += linear[i] * np.float32((1 - _NEIGHBOURS_SHARE) / most_linear) * has_linear
        for at, i in enumerate(greatest(value[:count], room[user])):
            picks.service[user, at], picks.score[user, at] = met[i + 1], value[i]
            picks.lift[user, at] = _lift(votes[i + 1, 2], votes[i + 1, 1], ranking.by_lift)
            cause = _cause(ease, own, stress, i) if i < seats else -1
            picks.reason[user, at] = NEIGHBOURS if cause < 0 else RATED
            picks.because[user, at] = votes[i + 1, 3] if cause < 0 else cause
        for service in own:
            shut[service] = barred[service]
        for service in met[seats + 1 : count + 1]:
            place_of[service] = 0
        votes[: count + 1] = 0


@kernel
def lifts(
    neighbours: Neighbours, voters: Voters, by_lift: bool, starts: Ints, asked: Ints, services: int
) -> Floats:
    """The lift of any services. User `u` asks about `asked[starts[u] : starts[u + 1]]`."""
    place_of, met = np.zeros(services, np.uint32), np.zeros(services + 2, np.uint32)
    votes, found = np.zeros((services + 2, 4), np.float32), np.zeros(len(asked))
    for user in range(len(starts) - 1):
        count = _vote(neighbours, user, voters, place_of, met, 0, votes)
        for row in range(starts[user], starts[user + 1]):
            place = place_of[asked[row]]
            found[row] = _lift(votes[place, 2], votes[place, 1], by_lift)
        for service in met[1 : count + 1]:
            place_of[service] = 0
        votes[: count + 1] = 0
    return found


@kernel
def _lift(residuals: float, weight: float, unshrunk: bool) -> float:
    return residuals / (weight + (1e-9 if unshrunk else _LIFT_SHRINKAGE))


@kernel
def _vote(
    neighbours: Neighbours,
    user: int,
    voters: Voters,
    place_of: Ints,
    met: Ints,
    count: int,
    votes: Floats,
) -> int:
    """Sum by service the liking, the weight, the residuals and the number of the neighbours. A
    service gets the next place from 1 when first met. Return how many have one."""
    total = neighbours.weight[user].sum()
    for i in range(neighbours.user.shape[1]):
        if neighbours.weight[user, i] <= 0:
            continue
        weight, other = neighbours.weight[user, i] / total, neighbours.user[user, i]
        rows = slice(
            voters.starts[other], min(voters.starts[other + 1], voters.starts[other] + _VOTES)
        )
        services, liking, residual = (
            voters.service[rows],
            voters.liking[rows],
            voters.residual[rows],
        )
        for j in range(len(services)):
            service = np.uint32(services[j])
            place = place_of[service]
            count += place == 0
            place = np.uint32(count) if place == 0 else place
            place_of[service], met[place] = place, service
            votes[place, 0] += weight * liking[j]
            votes[place, 1] += weight
            votes[place, 2] += weight * residual[j]
            votes[place, 3] += np.float32(1)
    return count


@vector_kernel
def _regress(ease: Ease, own: Ints, emphasis: Floats, scores: Floats) -> None:
    scores[:] = 0
    for row in range(len(own)):
        if ease.seat[own[row]] >= 0:
            weights, stress = ease.weights[ease.seat[own[row]]], emphasis[row]
            for seat in range(len(scores)):
                scores[seat] += stress * weights[seat]


@kernel
def _cause(ease: Ease, own: Ints, emphasis: Floats, seat: int) -> int:
    """The rated service that adds the most to this one's score, or -1."""
    cause, most = -1, 0.0
    for row in range(len(own)):
        if ease.seat[own[row]] >= 0:
            share = emphasis[row] * ease.weights[ease.seat[own[row]], seat]
            if share > most:
                cause, most = own[row], share
    return cause
