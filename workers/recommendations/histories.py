"""Hold what a recommender knows: users' histories and declared interests, and services' traits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from workers.arrays import Flags, Floats, Ints, group_starts, kernel, sort_by

Sparse = Any
"""A SciPy CSR array."""

# How much of a vote for the service each score is, from the lowest to the highest.
_LIKING = (0, 0.1, 0.4, 1, 1.2)
LIKED = 0.75
"""Four stars of five."""


@dataclass(frozen=True)
class Histories:
    """These columns hold ratings, one to a row, by user and newest first. A user may have none."""

    starts: Ints
    service: Ints
    unit: Floats
    """The score, from 0 to 1."""
    time: Ints
    services: int

    @classmethod
    def of(
        cls, user: Ints, users: int, service: Ints, services: int, unit: Floats, time: Ints
    ) -> Self:
        """Build from unsorted columns. Ratings of equal time go in the order of their services."""
        starts = group_starts(user, users)
        order = sort_by(user, users, sort_by(service, services))
        time = time.astype(np.int64, copy=False)
        _sort_newest_first(order, starts, time)
        service = service[order].astype(np.int32)
        unit = unit[order].astype(np.float32)
        return cls(starts, service, unit, time[order], services)

    def __len__(self) -> int:
        return len(self.service)

    @property
    def users(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def user(self) -> Ints:
        return np.repeat(np.arange(self.users, dtype=np.int32), self.counts)

    @cached_property
    def raters(self) -> Ints:
        """How many raters each service has."""
        return np.bincount(self.service, minlength=self.services)

    @cached_property
    def liking(self) -> Floats:
        return np.interp(self.unit, np.linspace(0, 1, len(_LIKING)), _LIKING).astype(np.float32)

    @cached_property
    def ago(self) -> Floats:
        """How many ratings the user has given since. Those of equal time share their middle."""
        return _ago(self.starts, self.time)

    def matrix(self, values: Floats | None = None) -> Sparse:
        """Return a users by services matrix. It shares our arrays, so never sort it in place."""
        values = np.ones(len(self), np.float32) if values is None else values
        return sparse.csr_array((values, self.service, self.starts), (self.users, self.services))

    def sum_by_user(self, values: Floats) -> Floats:
        # With no ratings at all, NumPy would give whole numbers.
        return np.bincount(self.user, values, self.users).astype(np.float64, copy=False)

    def only(self, rows: Flags) -> Histories:
        starts = group_starts(self.user[rows], self.users)
        return Histories(
            starts, self.service[rows], self.unit[rows], self.time[rows], self.services
        )

    def of_users(self, users: Ints) -> Histories:
        counts = self.counts[users]
        starts = np.append(0, np.cumsum(counts))
        rows = np.arange(starts[-1]) + np.repeat(self.starts[users] - starts[:-1], counts)
        return Histories(
            starts, self.service[rows], self.unit[rows], self.time[rows], self.services
        )


@dataclass(frozen=True)
class Users:
    """This is a batch of users, each with their history and their declared interests."""

    histories: Histories
    interests: Sparse
    """Users by traits: the weights that they have declared."""
    slot: Ints
    """Each user's number among those that the recommender was fitted on, or -1."""

    @classmethod
    def of(cls, histories: Histories, traits: int = 0, interests: Sparse = None) -> Self:
        if interests is None:
            interests = sparse.csr_array((histories.users, traits), dtype=np.float32)
        return cls(histories, interests, np.arange(histories.users))

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, users: Ints) -> Users:
        return Users(self.histories.of_users(users), self.interests[users], self.slot[users])


def common_traits(traits: Sparse, most: int) -> Ints:
    """The traits that split the services most evenly."""
    have = np.bincount(traits.indices, minlength=traits.shape[1])
    evenness = np.minimum(have - 1, traits.shape[0] - have)
    best = np.argsort(-evenness, kind="stable")[:most]
    common: Ints = np.sort(best[evenness[best] > 0])
    return common


def unit_rows(rows: Floats) -> Floats:
    units: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return units


@kernel
def _sort_newest_first(order: Ints, starts: Ints, time: Ints) -> None:
    for user in range(len(starts) - 1):
        rows = order[starts[user] : starts[user + 1]]
        if len(rows) > 1:
            rows[:] = rows[np.argsort(-time[rows], kind="mergesort")]


@kernel
def _ago(starts: Ints, time: Ints) -> Floats:
    ago = np.empty(len(time), np.float32)
    for user in range(len(starts) - 1):
        first = starts[user]
        for row in range(first, starts[user + 1]):
            if row + 1 == starts[user + 1] or time[row + 1] != time[first]:
                ago[first : row + 1] = (first + row) / 2 - starts[user]
                first = row + 1
    return ago
