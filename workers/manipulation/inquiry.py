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
_SHIFT_PER_NAT, _LEAST_NATS = 0.02, 3.0
# However telling they are, the first ratings of a story prove nothing, and later ones this much.
_FREE_RATINGS, _NATS_PER_RATING = 1.0, 3.0
# Rival stories of an attack share the doubt as if their evidence were this many times weaker.
_TEMPERATURE = 2.0
# Less doubt than this is none, so that no rating loses weight without a finding that says why.
_SLIGHT_DOUBT = 0.1
# What the ratings from before a certain change still count for.
_PAST_WEIGHT = 0.25
# A change comes to count as the share of its ratings outside their busiest fortnight rises.
_FORTNIGHT, _SUSTAINED = 14, (0.05, 0.55)
# The variance of one rating's level, which turns a turning point's contrast into nats.
_LEVEL_VARIANCE = 1.5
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
    periods = np.empty((PERIODS, 2), np.int64)
    counts = np.empty((PERIODS, COHORTS, LEVELS))
    planted, odds = np.empty((PERIODS, COHORTS, LEVELS)), np.empty((PERIODS, COHORTS, DIRECTIONS))
    weight, day, level = verdicts.honest, members.day, members.level
    for service in services:
        first, end = starts[service], starts[service + 1]
        if end - first < LEAST_RATINGS:
            continue
        contrasts, doubt = np.empty(end - first), np.empty(end - first)
        days, lifetime = active_days(day, first, end)
        picked = -math.log(days)
        # How sure it is that the rounds so far have left nothing to explain the same ratings.
        opening = 1.0
        for _ in range(_ROUNDS):
            turn = turning_point(day, level, weight, first, end, contrasts)
            periods[EVER] = first, end
            periods[BURST] = oddest_window(day, level, weight, first, end, BURST_DAYS)
            periods[CAMPAIGN] = oddest_window(day, level, weight, first, end, CAMPAIGN_DAYS)
            periods[LATELY] = turn, end
            for period in range(PERIODS):
                tally(members, weight, periods[period, 0], periods[period, 1], counts[period])
            everything = np.zeros(LEVELS)
            for i in range(first, end):
                everything[level[i]] += weight[i]
            planting_odds(counts, everything, lifetime, picked, usual, shapes, planted, odds)
            change = picked + change_odds(counts[LATELY], everything, usual, shapes)
            if max(odds.max(), change) > 0:
                change -= allow_for_odd_shape(odds, everything, usual, shapes)
            down, up, change = odds[:, :, 0].max(), odds[:, :, 1].max(), max(change, 0.0)
            if not (down or up or change):
                break

            attack, own_level, own_weight = max(down, up), level[first:end], weight[first:end]
            sustained = changed = further = 0.0
            if change:
                fading = _fading(contrasts)
                since = own_weight * (1 - fading / (1 - _PAST_WEIGHT))
                sustained = ramp(1 - busiest_share(day[first:end], since, _FORTNIGHT), *_SUSTAINED)
                certainty = _certainty(change - attack, own_level, own_weight, fading)
                changed = opening * sustained * ramp(certainty, _SLIGHT_DOUBT, 1.0)
                if changed:
                    verdicts.turn[service] = turn
                    verdicts.current[first:end] *= 1 - changed * fading
            if up != down:
                stories, rival = odds[:, :, int(up > down)], min(up, down)
                _share_doubt(members, periods, stories, planted, up > down, doubt)
                # A change is a rival only as far as it has lasted.
                belief = 0.0
                for share, against in ((1 - sustained, rival), (sustained, max(rival, change))):
                    certainty = _certainty(attack - against, own_level, own_weight, doubt)
                    belief += opening * share * ramp(certainty, 0.0, 1.0)
                    further += opening * share * ramp(certainty, 1.0, 2.0)
                _discount(first, doubt, belief, int(stories.argmax()), verdicts)
            opening = further
            if not opening:
                break


@kernel
def _share_doubt(
    members: Members, periods: Ints, odds: Floats, planted: Floats, upward: bool, doubt: Floats
) -> None:
    """Fill in each rating's chance of being planted, given an attack in one direction."""
    # A story that only just passes even odds has no say yet.
    say = np.exp((odds - odds.max()) / _TEMPERATURE) * np.minimum(odds, 1.0)
    say /= say.sum()
    doubt[:] = 0
    first = periods[EVER, 0]
    for period in range(PERIODS):
        for cohort in range(COHORTS):
            if say[period, cohort] < 1e-4:
                continue
            for i in range(periods[period, 0], periods[period, 1]):
                level = members.level[i]
                if (level > MIDDLE) == upward and belongs(members, i, cohort):
                    doubt[i - first] += say[period, cohort] * planted[period, cohort, level]


@kernel
def _fading(contrasts: Floats) -> Floats:
    """The share of its weight that each rating loses, given a change, over all turning points."""
    fading, best, later = np.empty(len(contrasts)), contrasts.max(), 0.0
    for i in range(len(contrasts) - 1, -1, -1):
        fading[i] = later
        if contrasts[i]:
            later += math.exp((contrasts[i] - best) / (2 * _LEVEL_VARIANCE * _TEMPERATURE))
    fading *= (1 - _PAST_WEIGHT) / later
    return fading


@kernel
def _certainty(nats: float, level: Ints, weight: Floats, lost: Floats) -> float:
    """The evidence, as a multiple of that on which the ratings may lose these shares of weight."""
    total = total_sum = kept = kept_sum = 0.0
    for i in range(len(level)):
        total += weight[i]
        total_sum += weight[i] * level[i]
        kept += weight[i] * (1 - lost[i])
        kept_sum += weight[i] * (1 - lost[i]) * level[i]
    # What little is kept would be shrunk towards the middle.
    shift = abs((kept_sum + LEVELS - 1) / (kept + 2) - total_sum / total) / (LEVELS - 1)
    nats = min(nats, _NATS_PER_RATING * (total - kept - _FREE_RATINGS))
    return nats / max(shift / _SHIFT_PER_NAT, _LEAST_NATS)


@bare_kernel
def _discount(first: int, doubt: Floats, belief: float, story: int, verdicts: Verdicts) -> None:
    for i in range(first, first + len(doubt)):
        lost = ramp(belief * doubt[i - first], _SLIGHT_DOUBT, 1.0)
        if lost:
            verdicts.honest[i] *= 1 - lost
            if verdicts.story[i] == NO_STORY:
                verdicts.story[i] = story
