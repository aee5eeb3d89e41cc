"""Find modes by flat-kernel Mean Shift: move to the mean of the nearby points, until still."""

from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints, kernel, spread, vector_kernel

MAX_STEPS = 300
# A step shorter than this share of the bandwidth ends a climb, as in scikit-learn.
_STILL = 1e-3
# Small enough to be skipped often, large enough to fill the processor's vector units.
_BLOCK = 64
_BANDWIDTH_SAMPLE = 1_000


class _Blocks(NamedTuple):
    """Blocks group the points into boxes of near neighbours, so that a step can skip most."""

    points: Floats
    """The coordinates, by block, dimension and place. Unused places hold zeros."""
    used: Floats
    low: Floats
    high: Floats
    sums: Floats
    """For each block, the sum of its points and then their number."""


def estimate_bandwidth(points: Floats, quantile: float) -> float:
    """The mean distance to the neighbour at this quantile, on an even sample."""
    sample = points[spread(np.arange(len(points)), _BANDWIDTH_SAMPLE)]
    sample = sample - sample.mean(axis=0)
    lengths = (sample**2).sum(axis=1)
    squares = np.maximum(lengths[:, None] + lengths - 2 * sample @ sample.T, 0)
    place = max(int(len(sample) * quantile), 1) - 1
    return float(np.sqrt(np.partition(squares, place, axis=1)[:, place]).mean())


def find_modes(points: Floats, bandwidth: float, max_steps: int = MAX_STEPS) -> tuple[Floats, int]:
    """Climb from every point. Return the modes, the most crowded first, and the steps taken.

    Climbs that reach the same mean go on as one, which is where the time is saved.
    """
    blocks = _blocks(points)
    climbing = np.unique(points, axis=0)
    peaks: list[Floats] = []
    while len(climbing):
        moved = _step(climbing, blocks, bandwidth)
        still = np.linalg.norm(moved[:, :-1] - climbing, axis=1) <= _STILL * bandwidth
        still |= len(peaks) == max_steps
        peaks.append(moved[still])
        climbing = np.unique(moved[~still, :-1], axis=0)
    found = np.unique(np.roll(np.concatenate(peaks), 1, axis=1), axis=0)[::-1, 1:].copy()
    return found[_apart(found, bandwidth) == np.arange(len(found))], len(peaks) - 1


def label_by_visits(points: Floats, bandwidth: float) -> tuple[Floats, Ints]:
    """Return modes and labels as the recommendation paper finds them.

    Climb only from points that no climb has passed, merge modes nearer than the bandwidth, and give
    each point to the mode whose climbs passed it most often.
    """
    peaks = []
    passed = []
    visited = np.zeros(len(points), np.bool_)
    while not visited.all():
        centre = points[visited.argmin()]
        visits = np.zeros(len(points), np.int64)
        for _ in range(MAX_STEPS):
            near = ((points - centre) ** 2).sum(axis=1) <= bandwidth**2
            visits += near
            before = centre
            centre = points[near].mean(axis=0)
            if np.linalg.norm(centre - before) <= _STILL * bandwidth:
                break
        visited |= visits > 0
        peaks.append(centre)
        passed.append((np.flatnonzero(visits), visits[visits > 0]))
    kept, mode_of = np.unique(_apart(np.array(peaks), bandwidth), return_inverse=True)
    most = np.zeros(len(points), np.int64)
    labels = np.zeros(len(points), np.int64)
    for mode in range(len(kept)):
        visits = np.zeros(len(points), np.int64)
        for climb in np.flatnonzero(mode_of == mode):
            visits[passed[climb][0]] += passed[climb][1]
        labels[visits > most] = mode
        most = np.maximum(most, visits)
    used, labels = np.unique(labels, return_inverse=True)
    return np.array(peaks)[kept[used]], labels


@kernel
def nearest(points: Floats, modes: Floats) -> Ints:
    labels = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        least = np.inf
        for mode in range(len(modes)):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[i, axis] - modes[mode, axis]) ** 2
            if square < least:
                least = square
                labels[i] = mode
    return labels


@kernel
def _apart(peaks: Floats, bandwidth: float) -> Ints:
    """For each peak, the first that is kept within a bandwidth of it."""
    into = np.arange(len(peaks))
    for kept in range(len(peaks)):
        if into[kept] != kept:
            continue
        for other in range(kept + 1, len(peaks)):
            square = 0.0
            for axis in range(peaks.shape[1]):
                square += (peaks[kept, axis] - peaks[other, axis]) ** 2
            if into[other] == other and square <= bandwidth**2:
                into[other] = kept
    return into


def _blocks(points: Floats) -> _Blocks:
    parts = [points]
    boxes = []
    while parts:
        part = parts.pop()
        if len(part) <= _BLOCK:
            boxes.append(part)
            continue
        part = part[np.argsort(part[:, part.var(axis=0).argmax()], kind="stable")]
        half = -(-len(part) // (2 * _BLOCK)) * _BLOCK
        parts += part[:half], part[half:]
    packed = np.zeros((len(boxes), points.shape[1], _BLOCK))
    used = np.zeros((len(boxes), _BLOCK))
    for i, box in enumerate(boxes):
        packed[i, :, : len(box)] = box.T
        used[i, : len(box)] = 1
    low, high = (np.array([end(box, axis=0) for box in boxes]) for end in (np.min, np.max))
    sums = np.column_stack([packed.sum(axis=2), used.sum(axis=1)])
    return _Blocks(packed, used, low, high, sums)


@vector_kernel
def _step(centres: Floats, blocks: _Blocks, bandwidth: float) -> Floats:
    """The mean of the points near each centre, then their number."""
    axes = centres.shape[1]
    reach = bandwidth * bandwidth
    moved = np.zeros((len(centres), axes + 1))
    near = np.empty(_BLOCK)
    points, used, low, high, sums = blocks
    for i in range(len(centres)):
        for block in range(len(points)):
            least = most = 0.0
            for axis in range(axes):
                below = low[block, axis] - centres[i, axis]
                above = centres[i, axis] - high[block, axis]
                least += max(below, above, 0.0) ** 2
                most += min(below, above) ** 2
            if least > reach:
                continue
            if most <= reach:
                for axis in range(axes + 1):
                    moved[i, axis] += sums[block, axis]
                continue
            near[:] = 0
            for axis in range(axes):
                centre = centres[i, axis]
                for place in range(_BLOCK):
                    near[place] += (points[block, axis, place] - centre) ** 2
            count = 0.0
            for place in range(_BLOCK):
                near[place] = used[block, place] * (near[place] <= reach)
                count += near[place]
            moved[i, axes] += count
            for axis in range(axes if count else 0):
                total = 0.0
                for place in range(_BLOCK):
                    total += near[place] * points[block, axis, place]
                moved[i, axis] += total
        for axis in range(axes):
            moved[i, axis] = moved[i, axis] / moved[i, axes] if moved[i, axes] else centres[i, axis]
    return moved
