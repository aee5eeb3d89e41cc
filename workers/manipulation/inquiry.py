"""Turn the odds of the stories behind each service's ratings into doubt on single ratings.

Belief grows with the evidence, and the further it would move the score the more slowly it grows.
So no single rating tips a service from one story to another. Where an attack and a real change fit
alike, neither is acted on in full. Once a story is certain, what is left is examined again.
"""

import math
from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, bare_kernel, kernel, on_all_cores, ramp
from workers.manipulation.cohorts import COHORTS, Members, Usual, belongs, tally
from workers.manipulation.evidence import say_of
from workers.manipulation.periods import active_days, busiest_share, oddest_window, turning_point
from workers.manipulation.shapes import DIRECTIONS, LEVELS, MIDDLE, Shapes
from workers.manipulation.stories import (
    BURST,
    BURST_DAYS,
    CAMPAIGN,
    CAMPAIGN_DAYS,
    EVER,
    LATELY,
    LEAST_RATINGS,
    PERIODS,
    allow_for_odd_shape,
    change_odds,
    planting_odds,
)

NO_STORY = -1

# One rating is worth a few nats, and may move a score by a tenth of the scale. So doubt moves it
# by at most this much a nat, and no story is certain with fewer nats than this.
_SHIFT_PER_NAT, _LEAST_NATS = 0.018, 3.0
# However telling they are, the first ratings of a story prove nothing, and later ones this much.
_FREE_RATINGS, _NATS_PER_RATING = 1.0, 3.0
# Rival stories of an attack share the doubt as if their evidence were this many times weaker.
_TEMPERATURE = 2.0
# Less doubt than this is none, so that no rating loses weight without a finding that says why.
_SLIGHT_DOUBT = 0.1
# What the ratings from before a certain change still count for.
_PAST_WEIGHT = 0.2
# A change comes to count as the share of its ratings outside their busiest fortnight rises.
_FORTNIGHT, _SUSTAINED = 14, (0.05, 0.55)
_SHRINKAGE = 2.0
_ROUNDS = 3
_SERVICES_AT_ONCE = 1_000


class Verdicts(NamedTuple):
    """What the inquiry makes of each rating, and of each service in `turn`."""

    honest: Floats
    """The chance that it is honest."""
    story: Ints
    """Why it is in doubt: period * `COHORTS` + cohort, or `NO_STORY`."""
    current: Floats
    """What it still counts for after a change in the service."""
    turn: Ints
    """The likeliest first row of that change, or -1."""


def inquire(
    starts: Ints, services: Ints, members: Members, weight: Floats, usual: Usual, shapes: Shapes
) -> Verdicts:
    """Examine some of the services. `weight` is each rating's chance of being honest so far."""
    verdicts = Verdicts(
        honest=weight.copy(),
        story=np.full(len(weight), NO_STORY, np.int8),
        current=np.ones(len(weight), np.float32),
        turn=np.full(len(starts) - 1, -1),
    )

    def examine(first: int) -> None:
        some = services[first : first + _SERVICES_AT_ONCE]
        _inquire(starts, some, members, usual, shapes, verdicts)

    on_all_cores(examine, range(0, len(services), _SERVICES_AT_ONCE))
    return verdicts


@kernel
def _inquire(
    starts: Ints, services: Ints, members: Members, usual: Usual, shapes: Shapes, verdicts: Verdicts
) -> None:
    for service in services:
        first, end = starts[service], starts[service + 1]
        if end - first > LEAST_RATINGS:
            rows = slice(first, end)
            own = Members(
                members.level[rows],
                members.day[rows],
                members.band[rows],
                members.verified[rows],
                members.trusted[rows],
            )
            honest, story = verdicts.honest[rows], verdicts.story[rows]
            turn = _examine(own, usual, shapes, honest, story, verdicts.current[rows])
            verdicts.turn[service] = first + turn if turn else -1


@kernel
def _examine(
    members: Members, usual: Usual, shapes: Shapes, honest: Floats, story: Ints, current: Floats
) -> int:
    """Fill in the verdicts on one service's ratings. Return the first row of any change, or 0."""
    level, day = members.level, members.day
    inside = np.empty((PERIODS, len(day)))
    counts, planted = np.empty((PERIODS, COHORTS, LEVELS)), np.empty((PERIODS, COHORTS, LEVELS))
    odds = np.empty((PERIODS, COHORTS, DIRECTIONS))
    days, lifetime = active_days(day)
    picked = -math.log(days)
    # A round has only the nats that the one before had to spare, so it too comes in gradually.
    spare, first_changed = np.inf, 0
    for _ in range(_ROUNDS):
        turn = _find_periods(members, honest, inside, counts)
        everything = np.zeros(LEVELS)
        for i in range(len(day)):
            everything[level[i]] += honest[i]
        planting_odds(counts, everything, lifetime, picked, usual, shapes, planted, odds)
        change = picked + change_odds(counts[LATELY], everything, usual, shapes)
        if max(odds.max(), change) <= 0:
            break
        change = max(change - allow_for_odd_shape(odds, everything, usual, shapes), 0.0)
        down, up = odds[:, :, 0].max(), odds[:, :, 1].max()

        sustained = left_over = 0.0
        if change:
            sudden = busiest_share(day, honest * inside[LATELY], _FORTNIGHT)
            sustained = ramp(1 - sudden, *_SUSTAINED)
            fading = (1 - _PAST_WEIGHT) * (1 - inside[LATELY])
            belief, _ = _belief(min(change - max(down, up), spare), level, honest, fading)
            changed = sustained * ramp(belief, _SLIGHT_DOUBT, 1.0)
            if changed:
                first_changed = turn
                current *= 1 - changed * fading
        if up != down:
            stories, rival = odds[:, :, int(up > down)], min(up, down)
            doubt, belief = _share_doubt(members, inside, stories, planted, up > down), 0.0
            # A change is a rival only as far as it has lasted.
            for share, against in ((1 - sustained, rival), (sustained, max(rival, change))):
                own, surplus = _belief(min(max(down, up) - against, spare), level, honest, doubt)
                belief += share * own
                left_over += share * surplus
            for i in range(len(day)):
                lost = ramp(belief * doubt[i], _SLIGHT_DOUBT, 1.0)
                if lost:
                    honest[i] *= 1 - lost
                    story[i] = stories.argmax() if story[i] == NO_STORY else story[i]
        spare = left_over
        if not spare:
            break
    return first_changed


@bare_kernel
def _find_periods(members: Members, weight: Floats, inside: Floats, counts: Floats) -> int:
    """Fill in how far each rating is in each period, and the counts. Return the turning point."""
    day, level = members.day, members.level
    inside[:] = 0
    inside[EVER] = 1
    for period, days in ((BURST, BURST_DAYS), (CAMPAIGN, CAMPAIGN_DAYS)):
        first, end = oddest_window(day, level, weight, days)
        inside[period, first:end] = 1
    turn = turning_point(day, level, weight, inside[LATELY])
    for period in range(PERIODS):
        tally(members, weight, inside[period], 0, counts[period])
    return turn


@kernel
def _share_doubt(
    members: Members, inside: Floats, odds: Floats, planted: Floats, upward: bool
) -> Floats:
    """Each rating's chance of being planted, given an attack in one direction."""
    # A story that only just passes even odds has no say yet.
    say = np.exp((odds - odds.max()) / _TEMPERATURE) * np.minimum(odds, 1.0)
    say /= say.sum()
    doubt = np.zeros(len(members.level))
    for period, cohort in np.ndindex(say.shape):
        for i in range(len(doubt) if say[period, cohort] > 1e-4 else 0):
            level = members.level[i]
            if (level > MIDDLE) == upward and belongs(members, i, cohort):
                doubt[i] += say[period, cohort] * inside[period, i] * planted[period, cohort, level]
    return doubt


@kernel
def _belief(nats: float, level: Ints, weight: Floats, lost: Floats) -> tuple[float, float]:
    """How far to believe a story in which the ratings lose these shares of their weight, so that
    the score moves evenly with the evidence. Also the nats to spare."""
    total = total_sum = kept = kept_sum = 0.0
    for i in range(len(level)):
        total += weight[i]
        total_sum += weight[i] * level[i]
        kept += weight[i] * (1 - lost[i])
        kept_sum += weight[i] * (1 - lost[i]) * level[i]
    gone = total - kept
    # What little is kept would be shrunk towards the middle.
    kept, kept_sum = kept + _SHRINKAGE, kept_sum + _SHRINKAGE * MIDDLE
    shift = abs(kept_sum / kept - total_sum / total) / (LEVELS - 1)
    needed = max(shift / _SHIFT_PER_NAT * say_of(gone), _LEAST_NATS)
    nats = min(nats, _NATS_PER_RATING * (gone - _FREE_RATINGS))
    moved = ramp(nats, 0.0, needed)
    return moved * (kept + gone) / (kept + moved * gone), max(nats - needed, 0.0)
