"""Nearest neighbours by the mean absolute difference over the axes, in single precision.

Steady-state search asks for the whole population's neighbours every few births. So 16 queries that
lie close on the first axis share one walk outward along it, a query to a lane. The functions are
those of `neighbours`, which describes them.
"""

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import inlined, kernel, lanes
from stepstones.contracts import Floats

WIDTH = lanes.WIDTH
Singles = NDArray[np.float32]


def sparseness(points: Floats, queries: int, skipped: int, count: int) -> Floats:
    return _walk(points, points[:, 0].argsort(), queries, len(points), skipped, count)


def gaps(queries: Floats, points: Floats) -> Floats:
    both = np.concatenate([points, queries])
    return _walk(both, both[:, 0].argsort(), len(queries), len(points), 0, 1)


def spaced(points: Floats, spacing: float) -> NDArray[np.int64]:
    kept, left = [], np.arange(len(points))
    while len(left):
        kept.append(left[0])
        left = left[np.abs(points[left] - points[left[0]]).mean(axis=1) > spacing]
    return np.array(kept, np.int64)


@inlined
def _offer(block: Singles, points: Singles, point: int, nearest: Singles) -> None:
    """Put a point's distance among each lane's `nearest`, (count, 16), if it belongs there."""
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
    """For the last `queries` rows, the mean distance to the nearest of the first `neighbours`.

    `order` sorts the rows by their first axis.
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
