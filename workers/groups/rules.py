"""Order candidates by a named rule. The three beside Ranked Pairs are there for comparison."""

from collections.abc import Callable

import numpy as np

from workers.arrays import Floats, Ints
from workers.groups.pairs import order_of

_SUMMARIES: dict[str, Callable[..., Floats]] = {
    "average": np.mean,
    "least-misery": np.min,
    "most-pleasure": np.max,
}
RULES = ("ranked-pairs", *_SUMMARIES)


def order_by(rule: str, tallies: Ints, satisfaction: Floats) -> Ints:
    """Order the candidates, best first. `satisfaction` is members by candidates, from 0 to 1."""
    if rule == "ranked-pairs":
        return order_of(tallies)
    summary = _SUMMARIES[rule](satisfaction, axis=0)
    tie_break = satisfaction.mean(axis=0)
    return np.lexsort((-tie_break, -summary))
