"""Find the stretches of a service's history whose scores stand out most from the rest.

Rows are in order of day, with the undated first. A period is a range of rows.
"""

import math

from workers.arrays import Floats, Ints, bare_kernel, kernel

# A longer silence adds no more to a service's lifetime, so one late rating cannot stretch it.
_LONGEST_SILENCE = 60
# Twice the usual variance of a rating's level.
_CONTRAST_PER_NAT = 3.0
_NEGLIGIBLE = -8.0


@kernel
def _contrast(inside: float, inside_sum: float, total: float, total_sum: float) -> float:
    """How much of the variance it explains to give the inside a mean of its own."""
    if inside < 1e-9 or total - inside < 1e-9:
        return 0.0
    return (inside_sum - inside * total_sum / total) ** 2 / (inside * (1 - inside / total))


@bare_kernel
def _totals(level: Ints, weight: Floats) -> tuple[float, float]:
    total = total_sum = 0.0
    for i in range(len(level)):
        total += weight[i]
        total_sum += weight[i] * level[i]
    return total, total_sum


@bare_kernel
def oddest_window(day: Ints, level: Ints, weight: Floats, days: int) -> tuple[int, int]:
    """Return the range of rows, at most `days` long, whose scores differ most from the rest."""
    total, total_sum = _totals(level, weight)
    first, end = 0, len(day)
    while first < end and not day[first]:
        first += 1
    best, found = 0.0, (end, end)
    inside = inside_sum = 0.0
    for last in range(first, end):
        inside += weight[last]
        inside_sum += weight[last] * level[last]
        if last + 1 < end and day[last + 1] == day[last]:
            continue
        while day[first] <= day[last] - days:
            inside -= weight[first]
            inside_sum -= weight[first] * level[first]
            first += 1
        contrast = _contrast(inside, inside_sum, total, total_sum)
        if contrast > best:
            best, found = contrast, (first, last + 1)
    return found


@bare_kernel
def turning_point(day: Ints, level: Ints, weight: Floats, since: Floats) -> int:
    """The likeliest first row of a change. Fills in each row's chance of coming after the change.

    Two turning points far apart can fit alike, and a choice between them would flip at any rating.
    """
    total, total_sum = _totals(level, weight)
    best, found = 0.0, len(day)
    before = before_sum = since[0] = 0.0
    for i in range(1, len(day)):
        before += weight[i - 1]
        before_sum += weight[i - 1] * level[i - 1]
        since[i] = _contrast(before, before_sum, total, total_sum) if day[i] != day[i - 1] else 0.0
        if since[i] > best:
            best, found = since[i], i
    so_far = 0.0
    for i in range(len(day)):
        nats = (since[i] - best) / _CONTRAST_PER_NAT
        so_far += math.exp(nats) if since[i] and nats > _NEGLIGIBLE else 0.0
        since[i] = so_far
    for i in range(len(day) if so_far else 0):
        since[i] /= so_far
    return found


@bare_kernel
def busiest_share(day: Ints, weight: Floats, days: int) -> float:
    """The largest share of the weight that came within so many days."""
    total = inside = most = 0.0
    first = 0
    for last in range(len(day)):
        total += weight[last]
        inside += weight[last]
        while day[first] <= day[last] - days:
            inside -= weight[first]
            first += 1
        most = max(most, inside)
    return most / total


@bare_kernel
def active_days(day: Ints) -> tuple[int, int]:
    """On how many days ratings came, and how many days they span, long silences left out."""
    days = span = 1
    for i in range(1, len(day)):
        if day[i - 1] and day[i] != day[i - 1]:
            days += 1
            span += min(day[i] - day[i - 1], _LONGEST_SILENCE)
    return days, span
