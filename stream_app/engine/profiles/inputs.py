"""Turn measures into the profile model's inputs, so that a bad outcome can only lower a grade."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from stream_app.engine.profiles.measures import LEAST_TRANSACTIONS, Measures
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.state.profile_counts import COMPLETED, OUTCOMES
from workers.arrays import Floats, Ints
from workers.grading.model import GRADES

_RATES = {f"{name}_rate": number for number, name in enumerate(OUTCOMES) if number != COMPLETED}
# The first repeats other measures, and a bad order can raise the others.
_ONLY_SHOWN = ("defect_rate", "repeat_buyer_rate", "transactions")
# Each service's outcomes are pooled with this many usual ones, so that two in sixteen say little.
_USUAL_ORDERS = 20


@dataclass(frozen=True)
class Inputs:
    """This names the measures that a category's models take, and scales its rates of outcomes."""

    names: list[str] = field(default_factory=list)
    odds: list[float] = field(default_factory=list)
    """For each outcome, how many the category has for each completed order."""

    @classmethod
    def of(cls, names: list[str], table: Measures) -> Self:
        totals = table.outcomes.sum(axis=0)
        odds = totals / max(totals[COMPLETED], 1)
        return cls([name for name in names if name not in _ONLY_SHOWN], odds.tolist())

    @property
    def directions(self) -> Ints:
        return np.array(list(map(_direction, self.names)), np.int64)

    def matrix(self, table: Measures, shown: Floats) -> Floats:
        """`shown` has the services' measures of these names.

        Outcomes are counted against the completed orders alone, so no kind dilutes another.
        """
        inputs = shown.copy()
        completed = table.outcomes[:, COMPLETED]
        for column, name in enumerate(self.names):
            if name in _RATES:
                count = table.outcomes[:, _RATES[name]] + _USUAL_ORDERS * self.odds[_RATES[name]]
                inputs[:, column] = count / (completed + _USUAL_ORDERS)
        return inputs


def _direction(name: str) -> int:
    if name in _RATES or name == "reviews.negative":
        return -1
    return int(name == "score" or name.startswith("aspects."))


def grade_range(table: Measures, rated: RatedServices) -> tuple[Ints, Ints]:
    """Return the lowest and the highest grade to which a model may move each service."""
    grade = rated.grade[table.slot].astype(np.int64)
    is_firm = ~rated.provisional[table.slot]
    may_fall = is_firm | (table.transactions >= LEAST_TRANSACTIONS)
    may_rise = is_firm | (table.outcomes[:, COMPLETED] >= LEAST_TRANSACTIONS)
    may_rise &= ~rated.is_poor[table.slot]
    return np.where(may_fall, 1, grade), np.where(may_rise, GRADES, grade)
