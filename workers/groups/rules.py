"""The rules by name. The three beside Ranked Pairs are there for comparison."""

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
    """`satisfaction` is members by candidates, from 0 to 1. Ties go by the average."""
    if rule == "ranked-pairs":
        return order_of(tallies)
    return np.lexsort((-satisfaction.mean(axis=0), -_SUMMARIES[rule](satisfaction, axis=0)))
