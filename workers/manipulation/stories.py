"""Compute the log odds of each story, or hypothesis, about a service against "all is honest".

One kind of story is that some cohort planted ratings in some period. The other is that the service
changed. The arrays `counts`, `odds` and `planted` are by period, then by cohort.
"""

import math

import numpy as np

from workers.arrays import Floats, kernel, ramp
from workers.manipulation.cohorts import COHORTS, EVERYONE, NEWCOMERS, UNVERIFIED, Usual
from workers.manipulation.evidence import (
    change_evidence,
    planting_evidence,
    volume_evidence,
    volume_fit,
)
from workers.manipulation.score_model import DIRECTIONS, LEVELS, PLANTED_SHARES, ScoreModel

EVER, BURST, CAMPAIGN, LATELY = range(4)
PERIODS = 4
BURST_DAYS = 3
CAMPAIGN_DAYS = 21
LEAST_RATINGS = 2.5

# Log prior odds, set for few false alarms on real ratings.
_PLANTING_ODDS = -5.0
# New and unverified accounts are the cheapest to attack with.
_CHEAP_ODDS = 3.8
_CHANGE_ODDS = -4.0
_RUSH_ODDS = -3.0
# The further unverified raters are below this share, the less likely is an honest rush of them.
_COMMON = 0.3
_RARE_RUSH_ODDS = 5.0
# That an honest service has, by itself, each planted share of extreme scores. A few do split their
# raters, and more are condemned or praised by nearly all.
_ODD_SHAPE_ODDS = np.where(PLANTED_SHARES < 0.75, -14.0, -1.0)
# Over these usual shares of one-time raters, an odd shape ceases to suggest bribery.
_ONE_TIME_RATERS = (0.2, 0.5)
# Bribes swell no cohort, so shape must tell which side of a split vote was bought. The smaller
# side is cheaper, and so likelier. What nearly all raters say is believed.
_BRIBERY_ODDS = np.where(PLANTED_SHARES < 0.65, 2 - 8 * PLANTED_SHARES, -1e3)
# Honest ratings bunch in time far more than chance would have them.
_PACE_DISPERSION = 0.05
# Planting swells a cohort. Its story comes to count over these multiples of its usual size.
_SWOLLEN = (0.8, 1.1)
# A cohort that usually has nearly all of the ratings is no different from everyone.
_NEARLY_ALL = (0.92, 0.82)


@kernel
def planting_odds(
    counts: Floats,
    everything: Floats,
    lifetime: int,
    picked: float,
    usual: Usual,
    model: ScoreModel,
    planted: Floats,
    odds: Floats,
) -> None:
    """Fill in the odds by direction, with 0 for even or less, and the planted share of each level.

    `picked` is the log prior of a period that was picked for standing out.
    """
    volume = np.empty(len(PLANTED_SHARES))
    odds[:] = 0
    for period in range(PERIODS):
        in_period = counts[period, EVERYONE].sum()
        for cohort in range(COHORTS):
            inside = counts[period, cohort]
            outside = everything - counts[period, cohort]
            if period == EVER and cohort == EVERYONE:
                # Or new accounts could give a service a shape that puts its real raters in doubt.
                inside = inside - counts[EVER, NEWCOMERS]
            size = inside.sum()
            if size < LEAST_RATINGS:
                continue
            plausible = 1.0
            if cohort != EVERYONE:
                share = usual.share[cohort]
                dispersion = usual.dispersion[cohort]
                plausible = ramp(size / (share * in_period), *_SWOLLEN) * ramp(share, *_NEARLY_ALL)
                if not plausible:
                    continue
                rush = _RUSH_ODDS
                if cohort == UNVERIFIED:
                    rush += _RARE_RUSH_ODDS * min(math.log(share / _COMMON), 0.0)
                volume_evidence(size, in_period, share, dispersion, rush, volume)
            elif period == EVER:
                volume[:] = _BRIBERY_ODDS
            elif period == LATELY:
                # When everyone keeps it up, it is a change.
                continue
            else:
                days = BURST_DAYS if period == BURST else CAMPAIGN_DAYS
                share = days / (lifetime + days)
                volume_evidence(size, everything.sum(), share, _PACE_DISPERSION, _RUSH_ODDS, volume)
            prior_odds = _PLANTING_ODDS + (picked if period != EVER else 0)
            prior_odds += _CHEAP_ODDS if cohort in (UNVERIFIED, NEWCOMERS) else 0
            own = odds[period, cohort]
            neutral = inside / usual.leaning[cohort]
            neutral *= size / neutral.sum()
            planting_evidence(
                neutral, outside, volume, model, -prior_odds, planted[period, cohort], own
            )
            for direction in range(DIRECTIONS):
                own[direction] = plausible * max(own[direction] + prior_odds, 0.0)


@kernel
def allow_for_odd_shape(odds: Floats, everything: Floats, usual: Usual, model: ScoreModel) -> float:
    """Lower the odds by what an odd distribution of scores explains alone, and return that.

    Some honest services are loved and hated, or condemned by all, so a story must explain more.
    """
    nothing = np.zeros(LEVELS)
    unused = np.empty(LEVELS)
    odd = np.empty(DIRECTIONS)
    planting_evidence(everything, nothing, _ODD_SHAPE_ODDS.copy(), model, 0.0, unused, odd)
    allowance = float(max(odd.max(), 0.0))
    # Bribery shows in nothing but shape, which is telling only where most raters have a history.
    telling = 1 - ramp(usual.share[NEWCOMERS], *_ONE_TIME_RATERS)
    for period, cohort, direction in np.ndindex(odds.shape):
        if period == EVER and cohort == EVERYONE:
            odds[period, cohort, direction] *= telling
        else:
            odds[period, cohort, direction] = max(odds[period, cohort, direction] - allowance, 0.0)
    return allowance


@kernel
def change_odds(lately: Floats, everything: Floats, usual: Usual, model: ScoreModel) -> float:
    """Return the log odds of a change. `lately` has the counts since the turning point."""
    after = lately[EVERYONE]
    size = after.sum()
    if size < LEAST_RATINGS:
        return -np.inf
    odds = _CHANGE_ODDS + change_evidence(everything - after, after, model)
    # A real change is reported by the usual mix of raters, not by a flood of unproven ones.
    for cohort in (UNVERIFIED, NEWCOMERS):
        unproven = lately[cohort].sum()
        if unproven > usual.share[cohort] * size:
            odds += volume_fit(unproven, size, usual.share[cohort], usual.dispersion[cohort])
    return odds
