"""Find the raters who act with some known ones, by a random walk with restart.

The walk goes from a rater to an opinion that they gave, and on to anyone else who gave it. An
opinion is a service together with praise, complaint or neither. It takes linear time.
"""

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel

_STEPS = 10
_RESTART = 0.15
SIDES = 3
# Two raters may share an opinion by chance, so each is taken to have this many more holders.
_CHANCE_HOLDERS = 3
# Praise starts this far up the scale, and complaints as far down.
_PRAISE = 0.625


def opinions(service: Ints, score: Floats, scales: Floats) -> Ints:
    """Number the opinion of each rating. `scales` has each service's lowest and highest score."""
    low, high = scales.T
    praise, complaint = (low + (high - low) * share for share in (_PRAISE, 1 - _PRAISE))
    opinion: Ints = SIDES * service + (score >= praise[service]) + (score > complaint[service])
    return opinion


def closeness(rater: Ints, opinion: Ints, is_known: Flags) -> Floats:
    """Return how close each rater is to the known ones, and 0 where no walk leads."""
    given = np.maximum(np.bincount(rater, minlength=len(is_known)), 1)
    held = np.bincount(opinion) + _CHANCE_HOLDERS
    at = is_known.astype(np.float64)
    for _ in range(_STEPS):
        at_opinion = _passed_on(at / given, rater, opinion, len(held))
        at = _passed_on(at_opinion / held, opinion, rater, len(given))
        at = (1 - _RESTART) * at + _RESTART * is_known
    # Any walk often passes those who rate much.
    close: Floats = at / np.sqrt(given)
    return close


@kernel
def _passed_on(share: Floats, source: Ints, target: Ints, targets: int) -> Floats:
    received = np.zeros(targets)
    for i in range(len(source)):
        received[target[i]] += share[source[i]]
    return received
