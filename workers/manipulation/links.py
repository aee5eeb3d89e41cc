"""Link the raters who meet far more often than chance allows: co-association between raters.

Raters meet in a *group*, such as all who praised one service. Meeting in a large group is no
surprise, and meeting in a small one is a large one, so the test holds where nearly every score is
the top one.

To stay linear in the ratings, a rater is compared only with the next few of each group, in the
order of their ids. A ring of any size has the same neighbours in all its groups.
"""

import math
from typing import NamedTuple

import numpy as np

from workers.arrays import Flags, Floats, Ints, bare_kernel, group_starts, kernel, ramp, sort_by
from workers.manipulation.score_model import MIDDLE

COMPLAINT, DISSENT, PRAISE = range(3)
"""The side of a rating, or of a link. A middling score agrees with nobody."""

_NEIGHBOURS = 40
_LEAST_MEETINGS = 3
# A group that a rater is this likely to be in by chance, in nats, links nobody.
_LEAST_SURPRISE = 1.0
# A small category needs as much surprise as one with this many active raters.
_LEAST_TRIES = 1_000
# Each pair of numbers is where a ramp starts and ends.
# A link needs this surprise, in nats beyond what trying every other rater explains.
_NATS = (-4.0, 0.0)
# Its meetings must also make up this share of the shorter history.
_OVERLAP = (0.27, 0.45)
# Many meetings, each of them surprising, count as more links, so a few accounts can be a ring.
_MANY_MEETINGS = (5.0, 12.0)
_NATS_EACH = (1.0, 2.0)
_MORE_LINKS = 3.0
_MEETINGS, _SURPRISE, _BEST = range(3, 6)


class _Groups(NamedTuple):
    """This index lists the members of each group, and each rater's groups, smallest first."""

    rater: Ints
    side: Ints
    ends: Ints
    """Where each group's run of `rater` and `side` ends."""
    rarity: Floats
    starts: Ints
    """Where each rater's run of `own` and `place` starts."""
    own: Ints
    place: Ints
    """Where the rater stands in `rater`."""


def sides_of(level: Ints) -> Ints:
    sides: Ints = np.sign(level - np.int8(MIDDLE)) + np.int8(DISSENT)
    return sides


def count_links(user: Ints, group: Ints, side: Ints, wanted: Flags, history: Ints) -> Floats:
    """Each user's links through the `wanted` ratings, split by the side that both raters took."""
    size = np.bincount(group)
    is_active = history >= _LEAST_MEETINGS
    rows = np.flatnonzero(wanted & is_active[user] & (size > 1)[group]).astype(np.int32)
    rows = sort_by(group, len(size), sort_by(user, len(history), rows))
    user = user[rows]
    member_of = group[rows]
    place = sort_by(user, len(history), sort_by(size[member_of], int(size.max()) + 1))
    groups = _Groups(
        # An unsigned index needs no test for being negative.
        rater=user.astype(np.uint32),
        side=side[rows],
        ends=group_starts(member_of, len(size))[1:],
        rarity=np.log(len(group) / np.maximum(size, 1)),
        starts=group_starts(user, len(history)),
        own=member_of[place],
        place=place,
    )
    tries = math.log(max(int(is_active.sum()), _LEAST_TRIES))
    return _count(groups, history, np.log(np.maximum(history, 1)), tries)


@kernel
def _count(groups: _Groups, history: Ints, log_history: Floats, tries: float) -> Floats:
    users = len(history)
    log_factorial = np.zeros(history.max() + 1)
    log_factorial[1:] = np.cumsum(np.log(np.arange(1, len(log_factorial))))
    links = np.zeros((users, 3), np.float32)
    met = np.zeros(users, np.int32)
    # By other rater: the meetings on each side, then `_MEETINGS`, `_SURPRISE` and `_BEST`.
    pairs = np.zeros((users, 6), np.float32)
    for user in range(users):
        first, end = groups.starts[user], groups.starts[user + 1]
        least_rarity = log_history[user] + _LEAST_SURPRISE
        while end > first and groups.rarity[groups.own[end - 1]] < least_rarity:
            end -= 1
        if end - first < _LEAST_MEETINGS:
            continue
        # Each user's counts start above the last one's, so that `met` never needs clearing.
        often = (user + 1) * _LEAST_MEETINGS
        if not _meet(groups, first, end, met, often):
            continue
        _add_surprise(groups, first, end, met, often, log_history, log_factorial, pairs)
        for i in range(first, end):
            for other in groups.rater[_neighbours(groups, i)]:
                if met[other] == often:
                    meetings = pairs[other, _MEETINGS]
                    shorter = min(history[user], history[other])
                    link = _link(pairs[other, _BEST] - tries, meetings, shorter)
                    for side in range(3 if link else 0):
                        links[user, side] += link * pairs[other, side] / meetings
                        links[other, side] += link * pairs[other, side] / meetings
                    pairs[other] = met[other] = 0
    return links


@bare_kernel
def _neighbours(groups: _Groups, i: int) -> slice:
    after = groups.place[i] + 1
    return slice(after, min(after + _NEIGHBOURS, groups.ends[groups.own[i]]))


@bare_kernel
def _meet(groups: _Groups, first: int, end: int, met: Ints, often: int) -> bool:
    """Count meetings up to `often`, as many as a link needs. Most raters meet nobody so much."""
    most = 0
    never = often - _LEAST_MEETINGS
    for i in range(first, end):
        for other in groups.rater[_neighbours(groups, i)]:
            met[other] = min(max(met[other], never) + 1, often)
            most = max(most, met[other])
    return most == often


@bare_kernel
def _add_surprise(
    groups: _Groups,
    first: int,
    end: int,
    met: Ints,
    often: int,
    log_history: Floats,
    log_factorial: Floats,
    pairs: Floats,
) -> None:
    """Add up how surprising a rater's meetings are, going through their groups smallest first.

    When another rater with n ratings is in k of the first m groups, the surprise is the sum over
    those k of -log(n * the group's share of all ratings), less the log of the ways to choose k of
    m. So an ordinary history does not dilute the rare meetings.
    """
    for i in range(first, end):
        own_side = groups.side[groups.place[i]]
        m = i - first + 1
        neighbours = _neighbours(groups, i)
        others = groups.rater[neighbours]
        sides = groups.side[neighbours]
        rarity = groups.rarity[groups.own[i]]
        for j, other in enumerate(others):
            if met[other] < often:
                continue
            pairs[other, own_side if sides[j] == own_side else DISSENT] += 1
            pairs[other, _MEETINGS] += 1
            pairs[other, _SURPRISE] += rarity - log_history[other]
            k = int(pairs[other, _MEETINGS])
            if k >= _LEAST_MEETINGS:
                ways = log_factorial[m] - log_factorial[k] - log_factorial[m - k]
                pairs[other, _BEST] = max(pairs[other, _BEST], pairs[other, _SURPRISE] - ways)


@bare_kernel
def _link(nats: float, meetings: float, shorter_history: int) -> float:
    more = _MORE_LINKS * ramp(meetings, *_MANY_MEETINGS) * ramp(nats / meetings, *_NATS_EACH)
    return float(ramp(nats, *_NATS) * ramp(meetings / shorter_history, *_OVERLAP) + more)
