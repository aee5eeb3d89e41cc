"""Let a service's later ratings count for more than its earlier ones.

A rating fades with the weight `x` of the service's ratings that came after it, not with the clock:

    floor + (1 - floor) / (1 + rate * x)²

So silence launders nothing, one wrong date ages nothing, and discounted ratings push out no others.
The ratings of one day share their places equally.
"""

from typing import Any

import numpy as np

from workers.arrays import Floats, Ints, formula, kernel

# However many ratings follow, one keeps this much. Otherwise a few could buy a long record.
_FLOOR = 0.1


@formula
def fading(later: Any, rate: float) -> Any:
    """What a rating still counts for, once so much weight has come after it."""
    return _FLOOR + (1 - _FLOOR) / (1 + rate * later) ** 2


@formula
def faded_total(weight: Any, rate: float) -> Any:
    """What the newest ratings, of so much weight, count for after fading."""
    return weight * (_FLOOR + (1 - _FLOOR) / (1 + rate * weight))


@kernel
def faded_sums(
    starts: Ints, ends: Ints, day: Ints, weight: Floats, value: Floats, rate: float
) -> Floats:
    """For the ratings of each service before its `ends`, sum four things as the rows of the result:
    the weights, the faded weights times the values and their squares, and the weights times the
    squares of what fading leaves of them."""
    sums = np.empty((4, len(ends)))
    for service in range(len(ends)):
        later = first = second = squares = 0.0
        row, nearness = ends[service] - 1, 1.0
        while row >= starts[service]:
            today, total, total_first, total_second = day[row], 0.0, 0.0, 0.0
            while row >= starts[service] and day[row] == today:
                total += weight[row]
                total_first += weight[row] * value[row]
                total_second += weight[row] * value[row] * value[row]
                row -= 1
            later += total
            farness = 1 / (1 + rate * later)
            left = _FLOOR + (1 - _FLOOR) * nearness * farness
            nearness = farness
            first += left * total_first
            second += left * total_second
            squares += left * left * total
        sums[0, service], sums[1, service] = later, first
        sums[2, service], sums[3, service] = second, squares
    return sums
