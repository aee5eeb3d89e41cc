"""Judge grades, and the cap for defects, by the orders of the quarter after them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workers.arrays import Flags, Floats, Ints
from workers.evaluation.experiments import LATER_ORDERS, Measure
from workers.evaluation.sample import Sample
from workers.grading.defects import AT_MOST, QUARTER, Judgement, Orders, buyer_weight, pairs_of
from workers.grading.methods import grade

_MOST_QUARTERS = 8
# Each capped service is compared with so many others, those whose scores are nearest to its own.
_PEERS = 20
CAPPED, PEERS = "capped for defects", "not capped, same score"


@dataclass(frozen=True)
class Sales:
    """These columns hold a category's dated orders. Services are numbered as in its ratings."""

    service: Ints
    user: Ints
    day: Ints
    is_bad: Flags

    def judged_on(self, today: int, services: int) -> Judgement:
        past = self.day <= today
        user = self.user[past]
        is_bad = self.is_bad[past]
        good, bad = (np.bincount(user, rows)[user] for rows in (~is_bad, is_bad))
        pair = pairs_of(self.service[past], user)
        weight = buyer_weight(pair, is_bad, good, bad)
        orders = Orders(self.service[past], pair, today - self.day[past], is_bad, weight)
        return Judgement.of(orders, services)


@dataclass(frozen=True)
class Quarter:
    """This holds the services that were rated by some day, and what their next orders showed."""

    services: Ints
    score: Floats
    grade: Ints
    is_firm: Flags
    is_capped: Flags
    orders: Floats
    bad: Floats

    @classmethod
    def after(cls, today: int, sample: Sample, sales: Sales) -> Quarter:
        past = sample[sample.day <= today]
        scores = grade(past.ratings)
        count = int(max(sales.service.max(), sample.service.max())) + 1
        is_capped = sales.judged_on(today, count).failed_days()[past.services] > 0
        later = (sales.day > today) & (sales.day <= today + QUARTER)
        orders, bad = (
            np.bincount(sales.service, rows, count)[past.services]
            for rows in (later, later & sales.is_bad)
        )
        grades = np.where(is_capped, np.minimum(scores.grade, AT_MOST), scores.grade)
        return cls(past.services, scores.score, grades, ~scores.provisional, is_capped, orders, bad)

    def peer_rates(self) -> Floats:
        """For each capped service, the share of bad orders among others with the nearest scores."""
        others = np.flatnonzero(~self.is_capped & (self.orders > 0))
        rates = []
        for score in self.score[self.is_capped]:
            peers = others[np.argsort(np.abs(self.score[others] - score), kind="stable")[:_PEERS]]
            rates.append(self.bad[peers].sum() / self.orders[peers].sum() if len(peers) else np.nan)
        return np.array(rates)


def quarters(sample: Sample, sales: Sales) -> list[Quarter]:
    """Go back from the newest order a quarter at a time, while there are earlier events."""
    if not len(sales.day):
        return []
    days = int(sales.day.max()) - QUARTER * np.arange(1, _MOST_QUARTERS + 1)
    first = max(sales.day.min(), sample.day.min())
    return [Quarter.after(int(today), sample, sales) for today in days if today >= first]


def later_orders(sample: Sample, sales: Sales) -> Iterator[Measure]:
    found = quarters(sample, sales)
    if not found:
        return
    grades, capped, orders, bad = (
        np.concatenate([getattr(quarter, name) for quarter in found])
        for name in ("grade", "is_capped", "orders", "bad")
    )
    groups = {f"grade {number}": grades == number for number in np.unique(grades)} | {
        CAPPED: capped
    }
    for name, group in groups.items():
        if total := orders[group].sum():
            yield Measure(LATER_ORDERS, name, "orders", float(total))
            yield Measure(LATER_ORDERS, name, "share bad", float(bad[group].sum() / total))
    if orders[capped].sum():
        rates = np.concatenate([quarter.peer_rates() for quarter in found])
        yield Measure(
            LATER_ORDERS, PEERS, "share bad", float(np.average(rates, weights=orders[capped]))
        )
