"""Find the services whose recent orders went wrong far more often than is usual in their category.

The unit is the buyer, not the order. Each buyer counts once for a service, with the share of their
orders that went wrong. A service fails when that rate is above a limit, beyond chance.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

# SciPy is slow to import, and ratings alone do not need it.
lazy from scipy.special import betainc

from workers.arrays import Flags, Floats, Ints

AT_MOST = 2
"""The best grade for a service that fails."""
QUARTER, YEAR = 90, 365
"""A service is judged on its last quarter and, if that had few buyers, on its last year too."""
FEW_BUYERS = 30
LEAST_BUYERS = 5
"""With fewer buyers let down than this, no service fails."""
# The limit has this many times the usual odds of a bad order, and is never lower than this rate.
_ODDS = 2
_LOWEST_LIMIT = 0.02
# A service that is just at the limit fails this often.
_CHANCE = 0.05
# The usual rate starts from so many buyers at the lowest limit. No service counts for more in it.
_PRIOR_BUYERS = 50
_MOST_BUYERS = 200
# An honest buyer tries again, so the first so many bad orders from a service are one complaint.
_TRIES = 3
# Multiples of this add up exactly, in any order.
_GRAIN = 2.0**-20


class Orders(NamedTuple):
    """These columns hold orders of one category, one to a row."""

    service: Ints
    """From 0 up to the number of services."""
    pair: Ints
    """The number of its service and buyer together, from `pairs_of`."""
    age: Ints
    """In days before the category's present."""
    is_bad: Flags
    weight: Floats
    """What its buyer counts for, from `buyer_weight`."""

    def only(self, rows: Flags | Ints) -> Orders:
        return Orders(*(column[rows] for column in self))


def pairs_of(service: Ints, user: Ints) -> Ints:
    """Number the pairs of a service and a buyer from 0."""
    pair: Ints = np.unique(service.astype(np.int64) << 32 | user, return_inverse=True)[1]
    return pair


def buyer_weight(pair: Ints, is_bad: Flags, good: Ints, bad: Ints) -> Floats:
    """Weigh the buyer of each order, who has so many `good` and `bad` orders in the category.

    A buyer has one complaint to spend, and one more for each order that went well. So accounts
    that only order to send back count for little, however many orders they place.
    """
    bad_here = np.bincount(pair, is_bad)[pair]
    complaints = bad - bad_here + np.maximum(bad_here - _TRIES + 1, 1)
    weight: Floats = np.minimum((1 + good) / complaints, 1)
    return weight


@dataclass(frozen=True)
class Tally:
    """A tally has each service's figures over one number of days."""

    orders: Ints
    bad_orders: Ints
    buyers: Floats
    let_down: Floats
    """How many of the buyers had a bad order."""
    bad: Floats
    """The sum, over the buyers, of the share of their orders that were bad."""
    youngest: Ints
    """The age of the latest bad order."""

    @classmethod
    def of(cls, orders: Orders, services: int, days: int) -> Self:
        orders = orders.only(orders.age < days)
        pair = orders.pair
        count = np.bincount(pair)
        share = np.bincount(pair, orders.is_bad)[count > 0] / count[count > 0]
        # Any one of a pair's orders gives its service and its weight.
        one = np.empty(len(count), np.int64)
        one[pair] = np.arange(len(pair))
        buyers = orders.only(one[count > 0])

        def total(values: Floats) -> Floats:
            rounded = np.rint(values * buyers.weight / _GRAIN) * _GRAIN
            return np.bincount(buyers.service, rounded, services)

        bad = orders.only(orders.is_bad)
        youngest = np.full(services, days)
        np.minimum.at(youngest, bad.service, bad.age)
        return cls(
            orders=np.bincount(orders.service, minlength=services),
            bad_orders=np.bincount(bad.service, minlength=services),
            buyers=total(np.ones(len(share))),
            let_down=total(share > 0),
            bad=total(share),
            youngest=youngest,
        )

    def usual(self) -> Floats:
        """Return the rate among all others for each service, and last for any other service."""
        say = _MOST_BUYERS / np.maximum(self.buyers, _MOST_BUYERS)
        bad, buyers = (
            np.append(np.rint(say * column / _GRAIN) * _GRAIN, 0)
            for column in (self.bad, self.buyers)
        )
        others_bad = bad.sum() - bad + _LOWEST_LIMIT * _PRIOR_BUYERS
        usual: Floats = others_bad / (buyers.sum() - buyers + _PRIOR_BUYERS)
        return usual

    def fails(self, usual: Floats, more_buyers: Floats | int = 0) -> Flags:
        """Say which services fail, or would with `more_buyers` whose orders went well."""
        good = self.buyers + more_buyers - self.bad
        limits = limit(usual)
        fails: Flags = self.let_down.round() >= LEAST_BUYERS
        # The test is slow, and no rate within the limit can fail it.
        fails &= self.bad > limits * (self.bad + good)
        fails[fails] = betainc(self.bad[fails], good[fails] + 1, limits[fails]) < _CHANCE
        return fails


def limit(usual: Floats) -> Floats:
    highest: Floats = np.maximum(_ODDS * usual / (1 + (_ODDS - 1) * usual), _LOWEST_LIMIT)
    return highest


@dataclass(frozen=True)
class Judgement:
    """This holds each service's tallies and usual rates, by their number of days."""

    tallies: dict[int, Tally]
    usual: dict[int, Floats]

    @classmethod
    def of(cls, orders: Orders, services: int, usual: dict[int, Floats] | None = None) -> Self:
        """Without `usual` rates for the services, these must be all of the category's orders."""
        tallies = {days: Tally.of(orders, services, days) for days in (QUARTER, YEAR)}
        return cls(tallies, usual or {days: tally.usual() for days, tally in tallies.items()})

    def failed_days(self, more_buyers: Floats | int = 0) -> Ints:
        """Return the number of days over which each service fails, or 0."""
        quarter, year = (
            tally.fails(self.usual[days][: len(tally.bad)], more_buyers)
            for days, tally in self.tallies.items()
        )
        has_few = self.tallies[QUARTER].buyers + more_buyers < FEW_BUYERS
        return np.select([quarter, year & has_few], [QUARTER, YEAR], 0)

    def buyers_to_pass(self) -> Ints:
        """Return how many more buyers with good orders each service needs so as not to fail."""
        too_few = np.full(len(self.tallies[QUARTER].bad), -1)
        enough = np.ceil(self.tallies[YEAR].bad / _LOWEST_LIMIT).astype(np.int64)
        while (enough - too_few > 1).any():
            middle = (too_few + enough + 1) // 2
            fails = self.failed_days(middle) > 0
            too_few = np.where(fails, middle, too_few)
            enough = np.where(fails, enough, middle)
        return enough
