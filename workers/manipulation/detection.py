"""Detect attacks on services and real changes in them, and turn those into doubt on ratings.

A story is one hypothesis about a service's ratings: that some were planted, or that it changed.
Belief in it grows with the evidence, and more slowly the further it would move the score. So no
single rating tips a service from one story to another. Where an attack and a real change fit alike,
neither is acted on in full. Once a story is certain, what is left is examined again.
"""

from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, kernel, on_all_cores, ramp
from workers.manipulation.cohorts import COHORTS, Members, Usual
from workers.manipulation.evidence import evidence_weight
from workers.manipulation.periods import busiest_share
from workers.manipulation.score_model import DIRECTIONS, LEVELS, MIDDLE, ScoreModel
from workers.manipulation.stories import LATELY, LEAST_RATINGS, PERIODS
from workers.manipulation.suspects import find_odds, find_suspects

NO_STORY = -1

# One rating is worth a few nats, and may move a score by a tenth of the scale. So doubt moves it
# by at most this much a nat, and no story is certain with fewer nats than this.
_SHIFT_PER_NAT = 0.017
_LEAST_NATS = 3.0
# However telling they are, this many of a story's ratings prove nothing.
_FREE_RATINGS = 1.0
# Each further rating adds at most this much evidence.
_NATS_PER_RATING = 3.0
# Less doubt than this is none, so that no rating loses weight without a finding that says why.
_SLIGHT_DOUBT = 0.1
# What the ratings from before a certain change still count for.
_PAST_WEIGHT = 0.2
# A change comes to count as the share of its ratings outside their busiest fortnight rises.
_FORTNIGHT = 14
_SUSTAINED = (0.05, 0.55)
# About how many ratings a score is shrunk by, at the least.
_SHRINKAGE = 2.0
_ROUNDS = 3
_SERVICES_AT_ONCE = 1_000


class Detections(NamedTuple):
    """These arrays hold what detection concluded about each rating, and each service in `turn`."""

    honest: Floats
    """The chance that the rating is honest."""
    story: Ints
    """Why the rating is in doubt: period * `COHORTS` + cohort, or `NO_STORY`."""
    current: Floats
    """What the rating still counts for after a change in its service."""
    turn: Ints
    """The likeliest first row since the service changed, or -1."""


def detect(
    starts: Ints, services: Ints, members: Members, weight: Floats, usual: Usual, model: ScoreModel
) -> Detections:
    """Examine some of the services. `weight` is each rating's chance of being honest so far."""
    detections = Detections(
        honest=weight.copy(),
        story=np.full(len(weight), NO_STORY, np.int8),
        current=np.ones(len(weight), np.float32),
        turn=np.full(len(starts) - 1, -1),
    )

    def examine(first: int) -> None:
        some = services[first : first + _SERVICES_AT_ONCE]
        _detect(starts, some, members, usual, model, detections)

    on_all_cores(examine, range(0, len(services), _SERVICES_AT_ONCE))
    return detections


@kernel
def _detect(
    starts: Ints,
    services: Ints,
    members: Members,
    usual: Usual,
    model: ScoreModel,
    detections: Detections,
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
            honest = detections.honest[rows]
            story = detections.story[rows]
            turn = _examine(own, usual, model, honest, story, detections.current[rows])
            detections.turn[service] = first + turn if turn else -1


@kernel
def _examine(
    members: Members, usual: Usual, model: ScoreModel, honest: Floats, story: Ints, current: Floats
) -> int:
    """Fill in the results for one service's ratings. Return the first row of any change, or 0."""
    level = members.level
    day = members.day
    inside = np.empty((PERIODS, len(day)))
    planted = np.empty((PERIODS, COHORTS, LEVELS))
    odds = np.empty((PERIODS, COHORTS, DIRECTIONS))
    # A round has only the nats that the one before had to spare, so it too comes in gradually.
    spare = np.inf
    first_changed = 0
    for _ in range(_ROUNDS):
        change, turn = find_odds(members, honest, usual, model, inside, planted, odds)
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

        doubt, told, leads = find_suspects(members, honest, usual, model, inside, planted, odds)
        weight = honest.copy()
        for side in range(DIRECTIONS):
            # A change is a rival only as far as it has lasted.
            belief = 0.0
            nats = min(leads[side], spare)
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
    """Return how far to believe a story, and the nats of evidence that are left over.

    In the story, each rating loses the share `lost` of its weight. Belief is scaled so that the
    score moves evenly with the evidence.
    """
    total = total_sum = kept = kept_sum = 0.0
    for i in range(len(level)):
        total += weight[i]
        total_sum += weight[i] * level[i]
        kept += weight[i] * (1 - lost[i])
        kept_sum += weight[i] * (1 - lost[i]) * level[i]
    gone = total - kept
    # What little is kept would be shrunk towards the middle.
    kept += _SHRINKAGE
    kept_sum += _SHRINKAGE * MIDDLE
    shift = abs(kept_sum / kept - total_sum / total) / (LEVELS - 1)
    needed = max(shift / _SHIFT_PER_NAT * evidence_weight(gone), _LEAST_NATS)
    nats = min(nats, _NATS_PER_RATING * (gone - _FREE_RATINGS))
    moved = ramp(nats, 0.0, needed)
    return moved * (kept + gone) / (kept + moved * gone), max(nats - needed, 0.0)
