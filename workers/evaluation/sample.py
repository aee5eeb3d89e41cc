"""Hold ratings as plain columns that experiments can cut, extend and grade."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from workers.arrays import Flags, Floats, Ints
from workers.ratings import Ratings

_COLUMNS = ("user", "service", "score", "day", "verified")
_LEAST_HISTORY = 3
_LEAST_HISTORY_SHARE = 0.05


@dataclass(frozen=True)
class Sample:
    """A sample holds ratings in any order. Users and services keep their numbers in every cut."""

    user: Ints
    service: Ints
    score: Floats
    day: Ints
    verified: Flags
    scale: tuple[float, float] = (1, 5)

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Ints | Flags) -> Self:
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in _COLUMNS}
        return replace(self, **columns)

    def __add__(self, other: Self) -> Self:
        joined: dict[str, Any] = {
            n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in _COLUMNS
        }
        return replace(self, **joined)

    @cached_property
    def ratings(self) -> Ratings:
        return Ratings.of(
            self.user, self.service, self.score, self.day, self.verified, scale=self.scale
        )

    @cached_property
    def services(self) -> Ints:
        """The services' numbers, in the order that `ratings` has them."""
        return np.unique(self.service)

    @cached_property
    def has_histories(self) -> bool:
        """Whether enough users rate several services to compare one user's ratings."""
        history = np.bincount(self.user)
        return bool(np.mean(history[self.user] >= _LEAST_HISTORY) >= _LEAST_HISTORY_SHARE)

    def latest(self) -> Self:
        """Keep each user's last rating of each service."""
        key = self.user.astype(np.int64) << 32 | self.service
        last = len(key) - 1 - np.unique(key[::-1], return_index=True)[1]
        return self[np.sort(last)]
