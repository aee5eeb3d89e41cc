"""Hold a category's ratings as the read-only columns that every grading method takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from workers.arrays import Flags, Floats, Ints, group_starts, kernel, sort_by

BLOCKED, TRUSTED = -1, 1


@dataclass(frozen=True)
class Ratings:
    """These columns hold one category's ratings, one to a row, ordered by service and then by day.

    Every service has at least one rating.
    """

    starts: Ints
    """Service `s` has the rows from `starts[s]` up to `starts[s + 1]`."""
    user: Ints
    users: int
    score: Floats
    day: Ints
    """Days since 1970, and 0 where unknown."""
    verified: Flags
    bad_order: Flags
    """Whether the user has a failed, refunded or disputed order with the service."""
    ruling: Ints
    """A moderator's ruling on the rating: `BLOCKED`, `TRUSTED`, or 0 for none."""
    scale: tuple[float, float]

    @classmethod
    def of(
        cls,
        users: ArrayLike,
        services: ArrayLike,
        scores: ArrayLike,
        days: ArrayLike = 0,
        verified: ArrayLike = False,
        ruling: ArrayLike = 0,
        scale: tuple[float, float] = (1, 5),
        bad_order: ArrayLike = False,
    ) -> Self:
        """Build from unsorted columns. Users and services are numbered in order of their ids."""
        user_ids, user = np.unique(users, return_inverse=True)
        service_ids, service = np.unique(services, return_inverse=True)
        day = np.broadcast_to(np.asarray(days, np.int32), user.shape)
        order = by_service_and_day(service, len(service_ids), day, sort_by(user, len(user_ids)))
        return cls(
            starts=group_starts(service, len(service_ids)),
            user=user[order].astype(np.int32),
            users=len(user_ids),
            score=np.asarray(scores, np.float64)[order],
            day=day[order],
            verified=np.broadcast_to(np.asarray(verified, np.bool_), user.shape)[order],
            bad_order=np.broadcast_to(np.asarray(bad_order, np.bool_), user.shape)[order],
            ruling=np.broadcast_to(np.asarray(ruling, np.int8), user.shape)[order],
            scale=scale,
        )

    def __len__(self) -> int:
        return len(self.user)

    @property
    def services(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def service(self) -> Ints:
        return np.repeat(np.arange(self.services, dtype=np.int32), self.counts)

    @cached_property
    def unit(self) -> Floats:
        """The scores mapped to 0..1, so that no constant depends on the scale."""
        low, high = self.scale
        unit: Floats = self.score - low
        unit /= high - low
        return np.clip(unit, 0, 1, out=unit)

    @cached_property
    def allowed(self) -> Flags:
        return np.not_equal(self.ruling, BLOCKED)

    @cached_property
    def by_user(self) -> tuple[Ints, Ints]:
        """Where each user's run starts, and the rows in order of user."""
        return group_starts(self.user, self.users), sort_by(self.user, self.users)

    def on_scale(self, unit: Floats) -> Floats:
        low, high = self.scale
        scores: Floats = low + np.clip(unit, 0, 1) * (high - low)
        return scores

    def levels(self, count: int) -> Ints:
        """Each score as the nearest of `count` even steps over the scale."""
        return _levels(self.unit, count)

    def sum_by_service(self, values: Floats | Flags | Ints) -> Floats:
        sums: Floats = np.add.reduceat(values, self.starts[:-1], dtype=np.float64)
        return sums

    def sums_before(self, values: Floats, ends: Ints) -> Floats:
        """Sum each service's values up to each row that `ends` lists for that service."""
        return _sums_before(values, self.starts, ends)


def by_service_and_day(service: Ints, services: int, day: Ints, order: Ints | None = None) -> Ints:
    return sort_by(service, services, sort_by(day, int(day.max(initial=0)) + 1, order))


@kernel
def _levels(unit: Floats, count: int) -> Ints:
    levels = np.empty(len(unit), np.int8)
    for i in range(len(unit)):
        levels[i] = int(unit[i] * (count - 1) + 0.5)
    return levels


@kernel
def _sums_before(values: Floats, starts: Ints, ends: Ints) -> Floats:
    sums = np.empty(ends.shape)
    for service in range(len(ends)):
        total = 0.0
        row = starts[service]
        for point in range(ends.shape[1]):
            while row < ends[service, point]:
                total += values[row]
                row += 1
            sums[service, point] = total
    return sums
