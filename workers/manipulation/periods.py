"""The stretches of a service's history whose scores stand out most from the rest.

Rows are in order of day, with the undated first. Each function returns row numbers.
"""

from workers.arrays import Floats, Ints, bare_kernel, kernel


@kernel
def _contrast(inside: float, inside_sum: float, total: float, total_sum: float) -> float:
    """How much of the variance it explains to give the inside a mean of its own."""
    if inside < 1e-9 or total - inside < 1e-9:
        return 0.0
    return (inside_sum - inside * total_sum / total) ** 2 / (inside * (1 - inside / total))


@bare_kernel
def _totals(level: Ints, weight: Floats, first: int, end: int) -> tuple[float, float]:
    total = total_sum = 0.0
    for i in range(first, end):
        total += weight[i]
        total_sum += weight[i] * level[i]
    return total, total_sum


@bare_kernel
def oddest_window(
    day: Ints, level: Ints, weight: Floats, first: int, end: int, days: int
) -> tuple[int, int]:
    total, total_sum = _totals(level, weight, first, end)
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
def turning_point(day: Ints, level: Ints, weight: Floats, first: int, end: int) -> int:
    total, total_sum = _totals(level, weight, first, end)
    best, found = 0.0, end
    before = before_sum = 0.0
    for i in range(first + 1, end):
        before += weight[i - 1]
        before_sum += weight[i - 1] * level[i - 1]
        if day[i] != day[i - 1]:
            contrast = _contrast(before, before_sum, total, total_sum)
            if contrast > best:
                best, found = contrast, i
    return found


@kernel
def middle_half_days(day: Ints, weight: Floats, first: int, end: int) -> int:
    """The days over which the middle half of the ratings came."""
    total, so_far, opened = weight[first:end].sum(), 0.0, 0
    for i in range(first, end):
        so_far += weight[i]
        if not opened and so_far > total / 4:
            opened = day[i]
        if opened and so_far >= 3 * total / 4:
            return int(day[i] - opened)
    return 0
