"""Turn the odds of the stories behind each service's ratings into doubt on single ratings.

Belief grows with the evidence, and the further it would move the score the more slowly it grows.
So no single rating tips a service from one story to another. Where an attack and a real change fit
alike, neither is acted on in full. Once a story is certain, what is left is examined again.
"""

from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, kernel, on_all_cores, ramp
from workers.manipulation.cohorts import COHORTS, Members, Usual
from workers.manipulation.evidence import say_of
from workers.manipulation.periods import busiest_share
from workers.manipulation.score_model import DIRECTIONS, LEVELS, MIDDLE, Shapes
from workers.manipulation.stories import (
    LATELY,
    LEAST_RATINGS,
    PERIODS,
)
from workers.manipulation.suspects import find_odds, find_suspects

NO_STORY = -1

# One rating is worth a few nats, and may move a score by a tenth of the scale. So doubt moves it
# by at most this much a nat, and no story is certain with fewer nats than this.
_SHIFT_PER_NAT, _LEAST_NATS = 0.017, 3.0
# However telling they are, the first ratings of a story prove nothing, and later ones this much.
_FREE_RATINGS, _NATS_PER_RATING = 1.0, 3.0
# Less doubt than this is none, so that no rating loses weight without a finding that says why.
_SLIGHT_DOUBT = 0.1
# What the ratings from before a certain change still count for.
_PAST_WEIGHT = 0.2
# A change comes to count as the share of its ratings outside their busiest fortnight rises.
_FORTNIGHT, _SUSTAINED = 14, (0.05, 0.55)
# About how many ratings a score is shrunk by, at the least.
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
    planted, odds = np.empty((PERIODS, COHORTS, LEVELS)), np.empty((PERIODS, COHORTS, DIRECTIONS))
    # A round has only the nats that the one before had to spare, so it too comes in gradually.
    spare, first_changed = np.inf, 0
    for _ in range(_ROUNDS):
        change, turn = find_odds(members, honest, usual, shapes, inside, planted, odds)
        attack = odds[:, :, 0].max(), odds[:, :, 1].max()
        if not (change or max(attack)):
            break

        sustained = left_over = 0.0
        if change:
            sudden = busiest_share(day, honest * inside[LATELY], _FORTNIGHT)
            sustained = ramp(1 - sudden, *_SUSTAINED)
            fading = (1 - _PAST_WEIGHT) * (1 - inside[LATELY])
            belief, _ = _belief(min(change - max(attack), spare), level, honest, fading)
            changed = sustained * ramp(belief, _SLIGHT_DOUBT, 1.0)
            if changed:
                first_changed = turn
                current *= 1 - changed * fading

        doubt, told, leads = find_suspects(members, honest, usual, shapes, inside, planted, odds)
        weight = honest.copy()
        for side in range(DIRECTIONS):
            # A change is a rival only as far as it has lasted.
            belief, nats = 0.0, min(leads[side], spare)
            for share, lead in ((1 - sustained, nats), (sustained, attack[side] - change)):
                own, surplus = _belief(min(nats, lead), level, weight, doubt[side])
                belief += share * own
                left_over += share * surplus
            for i in range(len(day)):
                lost = ramp(belief * doubt[side, i], _SLIGHT_DOUBT, 1.0)
                if lost:
                    honest[i] *= 1 - lost
                    story[i] = told[side] if story[i] == NO_STORY else story[i]
        spare = left_over
        if not spare:
            break
    return first_changed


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
