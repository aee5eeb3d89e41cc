"""Let a service's later ratings count for more than its earlier ones.

A rating fades with the weight `x` of the service's ratings that came after it, not with the clock:

    floor + (1 - floor) / (1 + rate * x)²

So waiting does not clear a bad record, one wrong date ages no other rating, and discounted ratings
push out no others. The ratings of one day share their places equally.
"""

from typing import Any

import numpy as np

from workers.arrays import Floats, Ints, bare_kernel, formula, vector_kernel

# However many ratings follow, one keeps this much. Otherwise a few could buy a long record.
_FLOOR = 0.1
_NO_WEIGHT = 1e-9


@formula
def fading(later: Any, through: Any, rate: Any) -> Any:
    """Return the mean fading factor of ratings followed by between `later` and `through` weight."""
    return _FLOOR + (1 - _FLOOR) / ((1 + rate * later) * (1 + rate * through))


@formula
def faded_total(weight: Any, rate: Any) -> Any:
    """What the newest ratings, of so much weight, count for after fading."""
    return weight * fading(0.0, weight, rate)


@vector_kernel
def faded_averages(
    starts: Ints,
    ends: Ints,
    day: Ints,
    weight: Floats,
    values: tuple[Floats, Floats],
    rates: Floats,
) -> Floats:
    """Take each service's ratings up to each of its `ends`, which lie between days, at each rate.

    The result is by figure, end, rate and service. The figures are the ratings' weight, the faded
    averages of both values, and how many unfaded ratings would be as precise.
    """
    figures = np.zeros((4, ends.shape[1], len(rates), len(ends)))
    # For each rating, the weight of its service's ratings before its day, and up to its day's end.
    longest = np.max(ends[:, -1] - starts[: len(ends)])
    before = np.empty(longest)
    through = np.empty(longest)
    for service in range(len(ends)):
        first, last = starts[service], ends[service, -1]
        own = weight[first:last]
        one = values[0][first:last]
        other = values[1][first:last]
        _places(day[first:last], own, before, through)
        for point in range(ends.shape[1]):
            count = ends[service, point] - first
            total = through[count - 1] if count else 0.0
            for place in range(len(rates) if total > _NO_WEIGHT else 0):
                rate = rates[place]
                one_sum = other_sum = squares = 0.0
                for i in range(count):
                    left = fading(total - through[i], total - before[i], rate)
                    one_sum += left * own[i] * one[i]
                    other_sum += left * own[i] * other[i]
                    squares += left * left * own[i]
                faded = faded_total(total, rate)
                figures[0, point, place, service] = total
                figures[1, point, place, service] = one_sum / faded
                figures[2, point, place, service] = other_sum / faded
                figures[3, point, place, service] = faded * faded / squares
    return figures


@bare_kernel
def _places(day: Ints, weight: Floats, before: Floats, through: Floats) -> None:
    """Fill in the weight that came before each rating's day, and up to the end of that day."""
    total = opening = 0.0
    for i in range(len(day)):
        opening = total if i and day[i] != day[i - 1] else opening
        total += weight[i]
        before[i] = opening
        through[i] = total
    for i in range(len(day) - 2, -1, -1):
        through[i] = through[i + 1] if day[i] == day[i + 1] else through[i]
