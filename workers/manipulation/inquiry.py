"""Weigh the stories that could lie behind one service's ratings against each other.

The stories are: all is honest; some cohort planted ratings in some period; the service changed.
Each rating is then weighed by its chance of being honest, averaged over the stories by how likely
they are. So where two stories fit alike, neither is acted on in full, which keeps an attacker from
getting the wrong one picked. Once a story is believed, what is left is examined again.
"""

import math
from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, bare_kernel, kernel, on_all_cores
from workers.manipulation.cohorts import (
    COHORTS,
    EVERYONE,
    NEWCOMERS,
    RING,
    UNVERIFIED,
    Members,
    Usual,
    belongs,
    tally,
)
from workers.manipulation.evidence import (
    change_evidence,
    planting_evidence,
    volume_evidence,
    volume_fit,
)
from workers.manipulation.periods import middle_half_days, oddest_window, turning_point
from workers.manipulation.shapes import LEVELS, PLANTED_SHARES, Shapes

EVER, BURST, CAMPAIGN, LATELY = range(4)
_PERIODS = 4
_BURST_DAYS, _CAMPAIGN_DAYS = 3, 21
# A change counts once the middle half of its ratings spans this long: about three weeks in all.
_SUSTAINED_DAYS = 10
# What the ratings from before a change still count for.
_PAST_WEIGHT = 0.25

# Log prior odds, set for few false alarms on MovieLens and on simulated marketplaces.
_PLANTING_ODDS = -5.0
# New and unverified accounts are the cheapest to attack with.
_CHEAP_ODDS = 2.5
_CHANGE_ODDS = -4.0
_RUSH_ODDS = -3.0
# A ring has no innocent reason to crowd one service.
_RING_RUSH_ODDS = -14.0
# Bribes swell no cohort, so shape must tell which side of a split vote was bought. The smaller
# side is cheaper, and so likelier. When all were bought there is no other side to mistake.
_BRIBERY_ODDS = 2 - 8 * np.minimum(PLANTED_SHARES, 0.6) * (PLANTED_SHARES < 0.95)
# Honest ratings bunch in time far more than chance would have them.
_PACE_DISPERSION = 0.05
# Stories less likely than this are left out.
_WORTHWHILE_ODDS = -3.0
_LEAST_RATINGS = 2.5
# A cohort that usually has more of the ratings than this is no different from everyone.
_NEARLY_ALL = 0.9
ROUNDS = 3
_SERVICES_AT_ONCE = 1_000
# A rating is reported as discounted when an attack is this likely, and it is this unlikely to be
# honest. Short of that, doubt only lowers its weight.
_BELIEVED = 0.98
_SUSPECT_BELOW = 0.75

CHANGE, NOTHING = -1, -2
FINDING = np.dtype(
    [
        ("cohort", np.int8),
        ("period", np.int8),
        ("upward", np.bool_),
        ("first", np.int64),
        ("end", np.int64),
    ]
)
"""A story that was believed: a cohort or `CHANGE`, and the rows that it covers."""


class Verdicts(NamedTuple):
    honest: Floats
    """Each rating's chance of being honest."""
    current: Floats
    """What each rating still counts for, after any change."""
    finding: Ints
    """For each suspect rating, which of its service's findings is the reason. Otherwise -1."""
    findings: np.ndarray
    """Services by `ROUNDS`."""


def inquire(starts: Ints, members: Members, usual: Usual, shapes: Shapes) -> Verdicts:
    findings = np.zeros((len(starts) - 1, ROUNDS), FINDING)
    findings["cohort"] = NOTHING
    rows = len(members.level)
    honest = (members.ruling >= 0).astype(np.float64)
    verdicts = Verdicts(honest, np.ones(rows, np.float32), np.full(rows, -1, np.int8), findings)

    def examine(first: int) -> None:
        some = verdicts._replace(findings=findings[first : first + _SERVICES_AT_ONCE])
        _inquire(starts[first : first + _SERVICES_AT_ONCE + 1], members, usual, shapes, some)

    on_all_cores(examine, range(0, len(findings), _SERVICES_AT_ONCE))
    return verdicts


@kernel
def _inquire(
    starts: Ints, members: Members, usual: Usual, shapes: Shapes, verdicts: Verdicts
) -> None:
    periods = np.empty((_PERIODS, 2), np.int64)
    counts = np.empty((_PERIODS, COHORTS, LEVELS))
    planted, odds = np.empty((_PERIODS, COHORTS, LEVELS)), np.empty((_PERIODS, COHORTS))
    weight = verdicts.honest
    for service in range(len(starts) - 1):
        first, end = starts[service], starts[service + 1]
        # Verified buyers are believed however damning, or a real fraud would pass for a victim.
        mostly_verified = 2 * members.verified[first:end].sum() > end - first
        prior = shapes.tolerant_prior if mostly_verified else shapes.prior
        for attempt in range(ROUNDS if end - first > _LEAST_RATINGS else 0):
            _find_periods(members, weight, first, end, periods)
            for period in range(_PERIODS):
                tally(members, weight, periods[period, 0], periods[period, 1], counts[period])
            everything = np.zeros(LEVELS)
            for i in range(first, end):
                everything[members.level[i]] += weight[i]
            # The periods were picked for standing out, so they must stand out more.
            picked = -math.log(min(end - first, 1 + members.day[end - 1] - members.day[first]))
            _planting_odds(
                members, periods, counts, everything, picked, usual, prior, shapes, planted, odds
            )
            change = picked + _change_odds(
                members, weight, periods, counts, everything, usual, prior, shapes
            )
            finding = verdicts.findings[service, attempt]

            top = max(odds.max(), 0.0)
            if change > top:
                turn = periods[LATELY, 0]
                _note_change(finding, members, weight, first, turn, end)
                verdicts.current[starts[service] : turn] *= _PAST_WEIGHT
                first, prior = turn, shapes.open_prior
                continue
            if odds.max() < _WORTHWHILE_ODDS:
                break
            chance = np.exp(odds - top)
            chance /= chance.sum() + math.exp(-top) + math.exp(change - top)
            believed = chance.sum() > _BELIEVED
            suspects = _discount(
                members, periods, chance, planted, verdicts, attempt if believed else -1
            )
            if not suspects:
                break
            period, cohort = divmod(int(odds.argmax()), COHORTS)
            finding["cohort"], finding["period"] = cohort, period
            finding["first"], finding["end"] = periods[period]
            finding["upward"] = planted[period, cohort].argmax() > LEVELS // 2


@kernel
def _find_periods(members: Members, weight: Floats, first: int, end: int, periods: Ints) -> None:
    day, level = members.day, members.level
    periods[EVER] = first, end
    periods[BURST] = oddest_window(day, level, weight, first, end, _BURST_DAYS)
    periods[CAMPAIGN] = oddest_window(day, level, weight, first, end, _CAMPAIGN_DAYS)
    periods[LATELY] = turning_point(day, level, weight, first, end), end


@kernel
def _planting_odds(
    members: Members,
    periods: Ints,
    counts: Floats,
    everything: Floats,
    picked: float,
    usual: Usual,
    prior: Floats,
    shapes: Shapes,
    planted: Floats,
    odds: Floats,
) -> None:
    first, end = periods[EVER]
    while first < end - 1 and not members.day[first]:
        first += 1
    lifetime = 1 + members.day[end - 1] - members.day[first]
    volume = np.empty(len(PLANTED_SHARES))
    odds[:] = -np.inf
    for period in range(_PERIODS):
        in_period = counts[period, EVERYONE].sum()
        for cohort in range(COHORTS):
            inside = counts[period, cohort]
            size = inside.sum()
            if size < _LEAST_RATINGS:
                continue
            if cohort != EVERYONE:
                if size <= usual.share[cohort] * in_period or usual.share[cohort] > _NEARLY_ALL:
                    continue
                rush = _RING_RUSH_ODDS if cohort == RING else _RUSH_ODDS
                share, dispersion = usual.share[cohort], usual.dispersion[cohort]
                volume_evidence(size, in_period, share, dispersion, rush, volume)
            elif period == EVER:
                volume[:] = _BRIBERY_ODDS
            elif period == LATELY:
                # When everyone keeps it up, it is a change.
                continue
            else:
                days = _BURST_DAYS if period == BURST else _CAMPAIGN_DAYS
                share = days / (lifetime + days)
                volume_evidence(size, everything.sum(), share, _PACE_DISPERSION, _RUSH_ODDS, volume)
            prior_odds = _PLANTING_ODDS + (picked if period != EVER else 0)
            prior_odds += _CHEAP_ODDS if cohort in (UNVERIFIED, NEWCOMERS) else 0
            odds[period, cohort] = prior_odds + planting_evidence(
                inside,
                everything - inside,
                volume,
                prior,
                shapes,
                _WORTHWHILE_ODDS - prior_odds,
                planted[period, cohort],
            )


@kernel
def _change_odds(
    members: Members,
    weight: Floats,
    periods: Ints,
    counts: Floats,
    everything: Floats,
    usual: Usual,
    prior: Floats,
    shapes: Shapes,
) -> float:
    turn, end = periods[LATELY]
    after = counts[LATELY, EVERYONE]
    size = after.sum()
    if size < _LEAST_RATINGS or middle_half_days(members.day, weight, turn, end) < _SUSTAINED_DAYS:
        return -np.inf
    odds = _CHANGE_ODDS + change_evidence(everything - after, after, prior, shapes)
    # A real change is reported by the usual mix of raters, not by a flood of unproven ones.
    for cohort in (UNVERIFIED, RING, NEWCOMERS):
        unproven = counts[LATELY, cohort].sum()
        if unproven > usual.share[cohort] * size:
            odds += volume_fit(unproven, size, usual.share[cohort], usual.dispersion[cohort])
    return odds


@kernel
def _note_change(
    finding: np.ndarray, members: Members, weight: Floats, first: int, turn: int, end: int
) -> None:
    weighted = weight[first:end] * members.level[first:end]
    later = weighted[turn - first :].sum() / weight[turn:end].sum()
    finding["cohort"], finding["period"] = CHANGE, LATELY
    finding["first"], finding["end"] = turn, end
    finding["upward"] = later > weighted.sum() / weight[first:end].sum()


@bare_kernel
def _discount(
    members: Members,
    periods: Ints,
    chance: Floats,
    planted: Floats,
    verdicts: Verdicts,
    finding: int,
) -> int:
    """Lower each rating's chance of being honest, and count the newly suspect."""
    suspects = 0
    for i in range(periods[EVER, 0], periods[EVER, 1]):
        if members.ruling[i]:
            continue
        doubt, level = 0.0, members.level[i]
        for period in range(_PERIODS):
            if periods[period, 0] <= i < periods[period, 1]:
                for cohort in range(COHORTS):
                    if chance[period, cohort] and belongs(members, i, cohort):
                        doubt += chance[period, cohort] * planted[period, cohort, level]
        verdicts.honest[i] *= max(1 - doubt, 0.0)
        if finding >= 0 and verdicts.finding[i] < 0 and verdicts.honest[i] < _SUSPECT_BELOW:
            verdicts.finding[i] = finding
            suspects += 1
    return suspects
