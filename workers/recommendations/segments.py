"""Group users into segments by Mean Shift on the directions of their histories."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints, spread
from workers.recommendations.histories import Histories, unit_rows
from workers.segments import modes

_RANK = 8
_SPARE_RANK = 8
_POWER_STEPS = 4
_QUANTILE = 0.05
# The directions and the modes come from even samples. Everyone then joins the nearest mode.
_USERS_FOR_DIRECTIONS = 20_000
_USERS_FOR_MODES = 2_000
_LEAST_USERS = 20
_MOST_SEGMENTS = 50
# Equal histories must share a segment even where they are most of the users.
_LEAST_BANDWIDTH = 0.2


@dataclass(frozen=True)
class Segments:
    """This model projects a history onto a few directions, and assigns it to the nearest mode."""

    directions: Floats
    """Services by the leading singular vectors of the histories."""
    modes: Floats

    @classmethod
    def fit(cls, histories: Histories) -> Self:
        raters = spread(np.flatnonzero(histories.counts), _USERS_FOR_DIRECTIONS)
        if len(raters) < _LEAST_USERS:
            return cls(np.zeros((histories.services, 0)), np.zeros((0, 0)))
        matrix = histories.of_users(raters).matrix().astype(np.float64)
        basis = np.random.default_rng(0).normal(size=(histories.services, _RANK + _SPARE_RANK))
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
        projected = matrix @ basis
        directions = basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :_RANK]
        points = unit_rows(matrix[spread(np.arange(len(raters)), _USERS_FOR_MODES)] @ directions)
        quantile = max(_QUANTILE, _LEAST_USERS / 2 / len(raters))
        bandwidth = max(modes.estimate_bandwidth(points, quantile), _LEAST_BANDWIDTH)
        found, _ = modes.find_modes(points, bandwidth)
        sizes = np.bincount(modes.nearest(points, found), minlength=len(found))
        # A list made from a handful of users is worse than the category's, and gives them away.
        large = sizes * len(raters) >= _LEAST_USERS / 2 * len(points)
        return cls(directions, found[large][:_MOST_SEGMENTS])

    def segment_of(self, histories: Histories) -> Ints:
        """Return each user's segment, or -1 if they have no history or there are no segments."""
        if not len(self.modes):
            return np.full(histories.users, -1)
        points = unit_rows(histories.matrix() @ self.directions)
        return np.where(histories.counts > 0, modes.nearest(points, self.modes), -1)
