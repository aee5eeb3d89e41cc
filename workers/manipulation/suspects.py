"""Find which of one service's ratings the stories of an attack point at, and on what evidence."""

import math

import numpy as np

from workers.arrays import Floats, Ints, bare_kernel, kernel, ramp
from workers.manipulation.cohorts import COHORTS, Members, Usual, belongs, tally
from workers.manipulation.periods import active_days, oddest_window, turning_point
from workers.manipulation.score_model import DIRECTIONS, LEVELS, MIDDLE, ScoreModel
from workers.manipulation.stories import (
    BURST,
    BURST_DAYS,
    CAMPAIGN,
    CAMPAIGN_DAYS,
    EVER,
    LATELY,
    PERIODS,
    allow_for_odd_shape,
    change_odds,
    planting_odds,
)

# Rival stories of an attack share the doubt as if their evidence were this many times weaker.
_TEMPERATURE = 2.0
# A short period that holds most of the suspects is preferred by this much. Otherwise a flood would
# drown the same scores from earlier, honest raters.
_NARROW_NATS = 20.0
_MOST_OF_IT = (0.4, 0.75)
# More doubt than this is certainty, or what a flood of ratings keeps would add up.
_FULL_DOUBT = 0.95


@kernel
def find_odds(
    members: Members,
    weight: Floats,
    usual: Usual,
    model: ScoreModel,
    inside: Floats,
    planted: Floats,
    odds: Floats,
) -> tuple[float, int]:
    """Fill in how far each rating is in each period, and the odds of each story of an attack.

    Return the odds of a change, or 0 for even or less, and its turning point.
    """
    day = members.day
    level = members.level
    inside[:] = 0
    inside[EVER] = 1
    for period, length in ((BURST, BURST_DAYS), (CAMPAIGN, CAMPAIGN_DAYS)):
        first, end = oddest_window(day, level, weight, length)
        inside[period, first:end] = 1
    turn = turning_point(day, level, weight, inside[LATELY])
    counts = np.empty((PERIODS, COHORTS, LEVELS))
    everything = np.zeros(LEVELS)
    for period in range(PERIODS):
        tally(members, weight, inside[period], 0, counts[period])
    for i in range(len(day)):
        everything[level[i]] += weight[i]

    days, lifetime = active_days(day)
    picked = -math.log(days)
    planting_odds(counts, everything, lifetime, picked, usual, model, planted, odds)
    change = picked + change_odds(counts[LATELY], everything, usual, model)
    if max(odds.max(), change) > 0:
        change -= allow_for_odd_shape(odds, everything, usual, model)
    return max(change, 0.0), turn


@kernel
def find_suspects(
    members: Members,
    weight: Floats,
    usual: Usual,
    model: ScoreModel,
    inside: Floats,
    planted: Floats,
    odds: Floats,
) -> tuple[Floats, Ints, Floats]:
    """Return, by direction, each rating's chance of being planted, the story, and its lead in nats.

    Attacks in the two directions are rivals only as far as they explain the same thing. So each is
    also judged without the other's suspects. That overwrites what `find_odds` filled in.
    """
    doubt = np.zeros((DIRECTIONS, len(weight)))
    told = np.zeros(DIRECTIONS, np.int8)
    attack = np.zeros(DIRECTIONS)
    leads = np.zeros(DIRECTIONS)
    for side in range(DIRECTIONS):
        attack[side] = odds[:, :, side].max()
        if attack[side]:
            told[side] = _share_doubt(members, weight, inside, odds, planted, side, doubt[side])
    at_first = doubt.copy()
    alone = np.empty(len(weight))
    for side in range(DIRECTIONS):
        leads[side] = lead = max(attack[side] - attack[1 - side], 0.0)
        if not attack.min():
            continue
        without = weight * (1 - at_first[1 - side])
        find_odds(members, without, usual, model, inside, planted, odds)
        nats = min(odds[:, :, side].max(), attack[side])
        if nats:
            story = _share_doubt(members, without, inside, odds, planted, side, alone)
            for i in range(len(weight)):
                doubt[side, i] += (alone[i] - doubt[side, i]) * nats / (nats + lead)
            if nats > lead:
                told[side] = story
                leads[side] = nats
    return doubt, told, leads


@kernel
def _share_doubt(
    members: Members,
    weight: Floats,
    inside: Floats,
    all_odds: Floats,
    planted: Floats,
    side: int,
    doubt: Floats,
) -> int:
    """Fill in each rating's chance of being planted on one side. Return the likeliest story."""
    odds = all_odds[:, :, side].copy()
    upward = side > 0
    top = odds.max()
    fit = odds.copy()
    mass = np.zeros(odds.shape)
    for period, cohort in np.ndindex(odds.shape):
        if odds[period, cohort]:
            doubt[:] = 0
            _add_doubt(members, inside[period], cohort, planted[period, cohort], upward, 1.0, doubt)
            for i in range(len(doubt)):
                mass[period, cohort] += weight[i] * doubt[i]
    # A cohort's size can favour a story in a direction in which it gave no scores.
    widest = max(mass.flat[odds.argmax()], 1e-9)
    for period, cohort in np.ndindex(odds.shape):
        if period in (BURST, CAMPAIGN):
            fit[period, cohort] += _NARROW_NATS * ramp(mass[period, cohort] / widest, *_MOST_OF_IT)

    doubt[:] = total = 0.0
    for period, cohort in np.ndindex(odds.shape):
        # A story that only just passes even odds has no influence yet.
        influence = math.exp((fit[period, cohort] - top) / _TEMPERATURE)
        influence *= ramp(odds[period, cohort], 0.0, 1.0)
        if influence:
            _add_doubt(
                members, inside[period], cohort, planted[period, cohort], upward, influence, doubt
            )
            total += influence
    for i in range(len(doubt)):
        doubt[i] = min(doubt[i] / total / _FULL_DOUBT, 1.0)
    return int(fit.argmax())


@bare_kernel
def _add_doubt(
    members: Members,
    inside: Floats,
    cohort: int,
    planted: Floats,
    upward: bool,
    influence: float,
    doubt: Floats,
) -> None:
    for i in range(len(doubt)):
        level = members.level[i]
        if (level > MIDDLE) == upward and belongs(members, i, cohort):
            doubt[i] += influence * inside[i] * planted[level]
