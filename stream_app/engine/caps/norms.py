"""Hold what a refresh finds of a whole category, by which single services are judged after it."""

from dataclasses import dataclass

import numpy as np

from workers.arrays import Floats, Ints


@dataclass(frozen=True)
class Present:
    """The present is the day of a category's newest rating or order, and never the clock's."""

    rating_day: int = 0
    """This and `order_day` are 0 where none has a known time."""
    order_day: int = 0

    @property
    def day(self) -> int:
        return max(self.rating_day, self.order_day)

    def later(self, other: Present) -> Present:
        return Present(max(self.rating_day, other.rating_day), max(self.order_day, other.order_day))

    def ages(self, days: Ints, of_orders: bool) -> Ints:
        """An undated event is old, unless none of its kind has a date."""
        is_dated = self.order_day if of_orders else self.rating_day
        return self.day - days if is_dated else np.zeros_like(days)


@dataclass(frozen=True)
class Norm:
    """A norm holds a category's present, its rings, and its usual rates of bad orders."""

    present: Present
    ring_users: Ints
    services: Ints
    """Those that had orders, in order of their codes."""
    usual: dict[int, Floats]
    """By number of days, the rate that each of them is compared with, and last any other's."""

    def usual_for(self, services: Ints) -> dict[int, Floats]:
        slots = np.searchsorted(self.services, services)
        slots[~np.isin(services, self.services)] = -1
        return {days: rates[slots] for days, rates in self.usual.items()}
