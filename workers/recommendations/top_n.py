"""Rank each user's top services from the votes of their neighbours and from EASE."""

from typing import NamedTuple

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel, vector_kernel
from workers.recommendations.ease import Ease
from workers.recommendations.neighbours import Neighbours, greatest

RATED, NEIGHBOURS, INTEREST, SEGMENT, CATEGORY = range(5)
"""Why a service is on a list."""

# A neighbour votes for their newest ratings only.
_VOTES = 300
# The neighbours' share of the ranking score where EASE covers a service, and where it does not.
_NEIGHBOURS_SHARE = 0.3
_TAIL_SHARE = 0.6
# The neighbours' residuals are shrunk as if by this share of their weight.
_LIFT_SHRINKAGE = 0.05


class TopN(NamedTuple):
    """These tables hold each user's list in a row, best first. Unused places have service -1."""

    service: Ints
    score: Floats
    lift: Floats
    """What the neighbours add to the score that is expected of the user."""
    reason: Ints
    because: Ints
    """By reason: the service rated, how many neighbours rated this one, or the trait."""


class Voters(NamedTuple):
    """These columns hold the histories that were fitted on, from which neighbours cast votes."""

    starts: Ints
    service: Ints
    liking: Floats
    residual: Floats


class Ranking(NamedTuple):
    """A ranking holds the parameters that turn neighbours' votes into an order of services."""

    ease: Ease
    damping: Floats
    """What each service's votes are multiplied by."""
    by_lift: bool
    """Rank by the neighbours' scores, however few of them gave one, as the paper does."""


def empty_top_n(users: int, top: int) -> TopN:
    shape = users, top
    return TopN(
        service=np.full(shape, -1, np.int32),
        score=np.zeros(shape, np.float32),
        lift=np.zeros(shape, np.float32),
        reason=np.zeros(shape, np.int8),
        because=np.zeros(shape, np.int32),
    )


@kernel
def fill_top_n(
    top_n: TopN,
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
    ease = ranking.ease
    services = len(barred)
    place_of = np.zeros(services, np.uint32)
    met = np.zeros(services + 2, np.uint32)
    votes = np.zeros((services + 2, 4), np.float32)
    excluded = barred.copy()
    value = np.zeros(services, np.float32)
    linear = np.zeros(len(ease.head), np.float32)
    # The services that EASE covers keep the first places, so that its scores line up with them.
    covered = len(ease.head)
    for index in range(covered):
        place_of[ease.head[index]] = index + 1
        met[index + 1] = ease.head[index]
    for user in range(len(room)):
        own = rated[starts[user] : starts[user + 1]]
        own_emphasis = emphasis[starts[user] : starts[user + 1]]
        if not len(own) or not room[user]:
            continue
        count = _vote(neighbours, user, voters, place_of, met, covered, votes)
        _regress(ease, own, own_emphasis, linear)
        for service in own:
            excluded[service] = True
        most_votes = most_linear = np.float32(1e-9)
        for i in range(count):
            service = met[i + 1]
            value[i] = votes[i + 1, 0] * ranking.damping[service] * (not excluded[service])
            if ranking.by_lift and votes[i + 1, 1] and not excluded[service]:
                value[i] = 1 + votes[i + 1, 2] / votes[i + 1, 1]
            most_votes = max(most_votes, value[i])
            if i < covered:
                linear[i] *= not excluded[service]
                most_linear = max(most_linear, linear[i])
        has_linear = most_linear > 1e-9
        value[covered:count] *= np.float32((_TAIL_SHARE if has_linear else 1) / most_votes)
        for i in range(covered):
            value[i] *= np.float32((_NEIGHBOURS_SHARE if has_linear else 1) / most_votes)
            value[i] += linear[i] * np.float32((1 - _NEIGHBOURS_SHARE) / most_linear) * has_linear
        for at, i in enumerate(greatest(value[:count], room[user])):
            top_n.service[user, at] = met[i + 1]
            top_n.score[user, at] = value[i]
            top_n.lift[user, at] = _lift(votes[i + 1, 2], votes[i + 1, 1], ranking.by_lift)
            cause = _cause(ease, own, own_emphasis, i) if i < covered else -1
            top_n.reason[user, at] = NEIGHBOURS if cause < 0 else RATED
            top_n.because[user, at] = votes[i + 1, 3] if cause < 0 else cause
        for service in own:
            excluded[service] = barred[service]
        for service in met[covered + 1 : count + 1]:
            place_of[service] = 0
        votes[: count + 1] = 0


@kernel
def lifts(
    neighbours: Neighbours, voters: Voters, by_lift: bool, starts: Ints, asked: Ints, services: int
) -> Floats:
    """The lift of any services. User `u` asks about `asked[starts[u] : starts[u + 1]]`."""
    place_of = np.zeros(services, np.uint32)
    met = np.zeros(services + 2, np.uint32)
    votes = np.zeros((services + 2, 4), np.float32)
    found = np.zeros(len(asked))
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
    """Sum the neighbours' liking, weight, residuals and number by service, into `votes`.

    A service gets the next place from 1 when first met. Return how many services have a place.
    """
    total = neighbours.weight[user].sum()
    for i in range(neighbours.user.shape[1]):
        if neighbours.weight[user, i] <= 0:
            continue
        weight = neighbours.weight[user, i] / total
        other = neighbours.user[user, i]
        first = voters.starts[other]
        rows = slice(first, min(voters.starts[other + 1], first + _VOTES))
        services = voters.service[rows]
        liking = voters.liking[rows]
        residual = voters.residual[rows]
        for j in range(len(services)):
            service = np.uint32(services[j])
            place = place_of[service]
            count += place == 0
            place = np.uint32(count) if place == 0 else place
            place_of[service] = place
            met[place] = service
            votes[place, 0] += weight * liking[j]
            votes[place, 1] += weight
            votes[place, 2] += weight * residual[j]
            votes[place, 3] += np.float32(1)
    return count


@vector_kernel
def _regress(ease: Ease, own: Ints, emphasis: Floats, scores: Floats) -> None:
    scores[:] = 0
    for row in range(len(own)):
        if ease.head_index[own[row]] >= 0:
            weights = ease.weights[ease.head_index[own[row]]]
            own_emphasis = emphasis[row]
            for index in range(len(scores)):
                scores[index] += own_emphasis * weights[index]


@kernel
def _cause(ease: Ease, own: Ints, emphasis: Floats, index: int) -> int:
    """The rated service that adds the most to this one's score, or -1."""
    cause, most = -1, 0.0
    for row in range(len(own)):
        if ease.head_index[own[row]] >= 0:
            share = emphasis[row] * ease.weights[ease.head_index[own[row]], index]
            if share > most:
                cause, most = own[row], share
    return cause
