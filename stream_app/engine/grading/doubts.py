"""Record the few ratings whose weight does not follow from their rater alone.

With these a worker can say what any rating counts for, without weighing its service again.
"""

from typing import NamedTuple

import numpy as np

from stream_app.engine.state.views import View
from workers.arrays import Flags, Floats, Ints
from workers.manipulation.detection import NO_STORY
from workers.manipulation.weights import Weights


class Doubts(NamedTuple):
    """These columns hold one service's suspect and ruled ratings, in the order of their raters."""

    service: int
    raters: Ints
    """The ledger's codes."""
    weight: Floats
    is_suspect: Flags
    reason: Ints
    ruling: Ints
    covered: dict[str, Ints]
    """By the id of each resolved alert, the raters that its verdict covers."""


def doubts_of(view: View, weights: Weights, users: Ints) -> list[Doubts]:
    """`users` are those of the view's snapshot."""
    ratings = view.ratings
    rows = np.flatnonzero(
        (weights.honest < 1) | (weights.reason != NO_STORY) | (ratings.ruling != 0)
    )
    services = view.services[ratings.service[rows]]
    order = np.lexsort((view.users[rows], services))
    rows = rows[order]
    services = services[order]
    columns = (
        view.users[rows],
        weights.weight[rows].astype(np.float32),
        weights.suspect[rows],
        weights.reason[rows],
        ratings.ruling[rows],
    )
    covered: dict[int, dict[str, Ints]] = {service: {} for service in np.unique(services).tolist()}
    for verdict in view.verdicts:
        if verdict.rows is not None:
            covered.setdefault(verdict.service, {})[str(verdict.alert)] = users[verdict.rows]
    firsts = np.searchsorted(services, list(covered))
    ends = np.searchsorted(services, list(covered), "right")
    # Copies, or one service would keep the arrays of a whole refresh.
    return [
        Doubts._make((service, *(column[first:end].copy() for column in columns), by_id))
        for (service, by_id), first, end in zip(covered.items(), firsts, ends, strict=True)
    ]
