"""Measure how much better an attack or a change explains a service's ratings than honesty does.

Evidence is a log likelihood ratio in nats, with the service's unknown quality integrated out.
"""

import math

import numpy as np

from workers.arrays import Floats, bare_kernel, kernel
from workers.manipulation.score_model import DIRECTIONS, LEVELS, PLANTED, PLANTED_SHARES, ScoreModel

# No real service has quite the model's shape, so no number of ratings counts for more than this.
_MOST_RATINGS = 300.0
# Planted ratings are mostly at the very end of the scale. In the order of `PLANTED`.
_SHAPE_PRIOR = np.log(np.array([0.35, 0.1, 0.05, 0.35, 0.1, 0.05]) / len(PLANTED_SHARES))
# A term this many nats below the largest adds nothing to a sum.
_NEGLIGIBLE = 12.0


@bare_kernel
def _greatest(terms: Floats) -> float:
    """Return the maximum. Four running maxima are faster, since none waits for another."""
    a = b = c = d = terms[-1]
    for i in range(0, len(terms) - 3, 4):
        a, b = max(a, terms[i]), max(b, terms[i + 1])
        c, d = max(c, terms[i + 2]), max(d, terms[i + 3])
    for i in range(len(terms) & ~3, len(terms)):
        a = max(a, terms[i])
    return float(max(a, b, c, d))


@bare_kernel
def _log_sum(terms: Floats) -> float:
    top = _greatest(terms)
    total = 0.0
    for term in terms:
        if term > top - _NEGLIGIBLE:
            total += math.exp(term - top)
    return float(top + math.log(total))


@kernel
def evidence_weight(count: float) -> float:
    """What each of so many ratings counts for as evidence."""
    return 1 / (1 + count / _MOST_RATINGS)


@bare_kernel
def _add_fit(fit: Floats, counts: Floats, influence: float, table: Floats) -> None:
    for level in range(LEVELS):
        if counts[level] > 0:
            for tilt in range(len(fit)):
                fit[tilt] += influence * counts[level] * table[level, tilt]


@kernel
def _fit(prior: Floats, counts: Floats, model: ScoreModel) -> Floats:
    fit = prior.copy()
    _add_fit(fit, counts, evidence_weight(counts.sum()), model.honest)
    return fit


@kernel
def change_evidence(before: Floats, after: Floats, model: ScoreModel) -> float:
    """Return the evidence that the service had one quality before and another after."""
    past = _fit(model.prior, before, model)
    changed = _log_sum(past) + _log_sum(_fit(model.open_prior, after, model))
    return changed - _log_sum(_fit(past, after, model))


@kernel
def volume_fit(size: float, total: float, share: float, dispersion: float) -> float:
    """The log likelihood of a cohort's size given its share, against the share that fits best."""
    seen = min(max(size / total, 1e-9), 1 - 1e-9)
    divergence = seen * math.log(seen / share) + (1 - seen) * math.log((1 - seen) / (1 - share))
    return -divergence * total / (1 + total * dispersion)


@kernel
def volume_evidence(
    size: float, total: float, share: float, dispersion: float, rush: float, evidence: Floats
) -> None:
    """Fill in, for each planted share, the evidence from the cohort's size alone.

    Planted ratings come on top of the usual ones, so they swell their cohort. So does an honest
    rush, whose log prior is `rush`; hence size alone never proves an attack.
    """
    usual = volume_fit(size, total, share, dispersion)
    honest = np.logaddexp(usual, rush) if size > share * total else usual
    for i, planted in enumerate(PLANTED_SHARES):
        swollen = share / (1 - planted * (1 - share))
        fit = volume_fit(size, total, swollen, dispersion)
        # A cohort far larger than even this explains is still best explained by the largest share.
        if size > swollen * total:
            fit = np.logaddexp(fit, rush if planted < 0.95 else 0.0)
        evidence[i] = fit - honest


@kernel
def planting_evidence(
    inside: Floats,
    outside: Floats,
    volume: Floats,
    model: ScoreModel,
    worthwhile: float,
    planted: Floats,
    evidence: Floats,
) -> None:
    """Fill in the evidence that a share of the ratings `inside` was planted.

    `evidence` gets an entry for each direction, which is minus infinity where it cannot reach
    `worthwhile`. `planted` gets the chance that a rating at each level was planted, given an attack
    in that level's direction.
    """
    evidence[:] = -np.inf
    planted[:] = 0
    prior = model.prior
    rest = _fit(prior, outside, model)
    influence = evidence_weight(inside.sum())
    honest = _log_sum(_fit(rest, inside, model))
    best_possible = _log_sum(rest) + volume.max()
    size = inside.sum()
    for count in inside:
        if count > 0:
            best_possible += influence * count * math.log(count / size)
    if best_possible - honest < worthwhile:
        return

    fits = np.empty((len(PLANTED), len(PLANTED_SHARES), len(prior)))
    peaks = np.empty(fits.shape[:2])
    for shape in range(len(PLANTED)):
        for share in range(len(PLANTED_SHARES)):
            fit = fits[shape, share]
            for tilt in range(len(prior)):
                fit[tilt] = rest[tilt] + volume[share] + _SHAPE_PRIOR[shape]
            _add_fit(fit, inside, influence, model.mixed[shape, share])
            peaks[shape, share] = _greatest(fit)
    each = len(PLANTED) // DIRECTIONS
    for direction in range(DIRECTIONS):
        first, end = direction * each, (direction + 1) * each
        # The logarithms are the cost, and mostly this bound shows that they are not needed.
        if _log_sum(peaks[first:end].ravel()) + math.log(len(prior)) - honest < worthwhile:
            continue
        total = _log_sum(fits[first:end].ravel())
        if total - honest >= worthwhile:
            evidence[direction] = total - honest
            for shape in range(first, end):
                _add_planted(planted, fits[shape], total, PLANTED[shape], model.mixed[shape])


@bare_kernel
def _add_planted(planted: Floats, fits: Floats, total: float, shape: Floats, mixed: Floats) -> None:
    for share in range(len(PLANTED_SHARES)):
        for tilt in range(fits.shape[1]):
            odds = fits[share, tilt] - total
            for level in range(LEVELS if odds > -_NEGLIGIBLE else 0):
                if shape[level]:
                    chance = math.exp(odds - mixed[share, level, tilt])
                    planted[level] += chance * PLANTED_SHARES[share] * shape[level]
