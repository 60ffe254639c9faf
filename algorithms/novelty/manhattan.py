"""Nearest neighbours by the mean absolute difference over the axes, in single precision.

The public functions match those of `neighbours`, with this distance in place of the Euclidean one.
Steady-state search needs the whole population's neighbours every few births, so speed matters. The
queries are sorted along the first axis, and each 16 of them share one search outward along that
axis, with one query in each SIMD lane.
"""

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import inlined, kernel, lanes
from stepstones.contracts import Floats

WIDTH = lanes.WIDTH
Singles = NDArray[np.float32]


def sparseness(points: Floats, queries: int, skipped: int, count: int) -> Floats:
    """Return the novelty of the last `queries` points, as `neighbours.sparseness` defines it."""
    return _walk(points, points[:, 0].argsort(), queries, len(points), skipped, count)


def gaps(queries: Floats, points: Floats) -> Floats:
    """Return each query's distance to the nearest point, or inf if there are no points."""
    both = np.concatenate([points, queries])
    return _walk(both, both[:, 0].argsort(), len(queries), len(points), 0, 1)


def spaced(points: Floats, spacing: float) -> NDArray[np.int64]:
    """Return the rows that are kept if each must be over `spacing` from all earlier kept rows."""
    kept, left = [], np.arange(len(points))
    while len(left):
        kept.append(left[0])
        left = left[np.abs(points[left] - points[left[0]]).mean(axis=1) > spacing]
    return np.array(kept, np.int64)


@inlined
def _offer(block: Singles, points: Singles, point: int, nearest: Singles) -> None:
    """Insert one point's distance into each lane's sorted list of nearest distances.

    `block`, (axes, 16), holds the queries, and `nearest`, (count, 16), their lists. Distances here
    are sums over the axes, and `_walk` divides them by the number of axes.
    """
    distance = lanes.spread(0.0)
    for axis in range(len(block)):
        distance = distance + lanes.absolute(lanes.load(block, axis * WIDTH) - points[point, axis])
    if lanes.mask_bits(distance < lanes.load(nearest, nearest.size - WIDTH)):
        for at in range(0, nearest.size, WIDTH):
            held = lanes.load(nearest, at)
            lanes.store(nearest, at, lanes.minimum(held, distance))
            distance = lanes.maximum(held, distance)


@kernel
def _walk(
    rows: Floats, order: NDArray[np.intp], queries: int, neighbours: int, skipped: int, count: int
) -> Floats:
    """Return the mean distance from each of the last `queries` rows to its nearest neighbours.

    Neighbours are taken from the first `neighbours` rows. The mean is over the `count` nearest,
    without the first `skipped` of those. `order` sorts the rows by their first axis.
    """
    axes, first_query = rows.shape[1], len(rows) - queries
    points = np.empty((neighbours, axes), np.float32)
    asking, starts = np.empty(queries, np.int64), np.empty(queries, np.int64)
    known = asked = 0
    for row in order:
        if row >= first_query:
            asking[asked], starts[asked] = row, known
            asked += 1
        if row < neighbours:
            for axis in range(axes):
                points[known, axis] = rows[row, axis]
            known += 1
    block, nearest = np.empty((axes, WIDTH), np.float32), np.empty((count, WIDTH), np.float32)
    means = np.zeros(queries)
    for first in range(0, queries, WIDTH):
        used = min(WIDTH, queries - first)
        for lane in range(WIDTH):
            for axis in range(axes):
                block[axis, lane] = rows[asking[first + min(lane, used - 1)], axis]
        for place in range(count):
            lanes.store(nearest, place * WIDTH, lanes.spread(np.inf))
        along, above = lanes.load(block, 0), starts[first + used // 2]
        below = above - 1
        while below >= 0 or above < neighbours:
            worst = lanes.load(nearest, (count - 1) * WIDTH)
            if below >= 0 and lanes.mask_bits(along - points[below, 0] < worst):
                _offer(block, points, below, nearest)
                below -= 1
            else:
                below = -1
            if above < neighbours and lanes.mask_bits(points[above, 0] - along < worst):
                _offer(block, points, above, nearest)
                above += 1
            else:
                above = neighbours
        for lane in range(used):
            total = 0.0
            for place in range(skipped, count):
                total += nearest[place, lane]
            means[asking[first + lane] - first_query] = total / (count - skipped) / axes
    return means
