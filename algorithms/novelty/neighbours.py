"""Nearest neighbours among behaviours, by Euclidean distance.

The points are sorted along their first axis. A search moves outward from its query in both
directions, and stops once the gap on that axis alone exceeds the distances already found. In two
dimensions it visits about the square root of the number of points. With many axes it would visit
nearly all of them, so one matrix product is used instead.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import inlined, kernel
from stepstones.contracts import Floats

_MOST_AXES_TO_WALK = 8
_PAIRS_AT_ONCE = 4_000_000


def sparseness(points: Floats, queries: int, skipped: int, count: int) -> Floats:
    """Return the mean distance from each of the last `queries` points to its nearest points.

    Args:
        points: (points, axes): all behaviours, with the queries at the end.
        queries: The number of points to compute the mean for.
        skipped: The number of nearest points to leave out. 1 leaves out the query itself.
        count: The number of nearest points to find, including the skipped ones.

    Returns:
        An array of shape (queries,).
    """
    nearest = nearest_distances(points[len(points) - queries :], points, count)
    return np.asarray(nearest[:, skipped:].mean(axis=1))


def gaps(queries: Floats, points: Floats) -> Floats:
    """Return each query's distance to the nearest point, or inf if there are no points."""
    return nearest_distances(queries, points, 1)[:, 0]


def nearest_distances(queries: Floats, points: Floats, count: int) -> Floats:
    """Return each query's distances to its nearest points, ascending, as (queries, count).

    If there are fewer than `count` points, each row is padded with inf.
    """
    if points.shape[1] > _MOST_AXES_TO_WALK:
        return _nearest_of_all(queries, points, count)
    ordered = points.take(np.argsort(points[:, 0]), axis=0)
    starts = np.searchsorted(ordered[:, 0], queries[:, 0])
    return _walk(np.ascontiguousarray(queries), ordered, starts, count)


def _nearest_of_all(queries: Floats, points: Floats, count: int) -> Floats:
    """Compute `nearest_distances` by comparing every query with every point.

    A matrix product finds the nearest points. Their distances are then computed directly, because
    the product's rounding error would hide short distances.
    """
    result, found = np.full((len(queries), count), np.inf), min(count, len(points))
    centre, rows = queries.mean(axis=0), max(1, _PAIRS_AT_ONCE // max(len(points), 1))
    centred = points - centre
    halves = np.einsum("ij,ij->i", centred, centred) / 2
    for at in range(0, len(queries) if found else 0, rows):
        order = halves - (queries[at : at + rows] - centre) @ centred.T
        for row, nearest in enumerate(np.argpartition(order, found - 1)[:, :found], at):
            result[row, :found] = np.sort(np.linalg.norm(points[nearest] - queries[row], axis=1))
    return result


@inlined
def _square_distance(first: Floats, row: int, second: Floats, other_row: int) -> float:
    total = 0.0
    for axis in range(first.shape[1]):
        total += (first[row, axis] - second[other_row, axis]) ** 2
    return total


@kernel
def _walk(queries: Floats, points: Floats, starts: NDArray[np.intp], count: int) -> Floats:
    """Compute `nearest_distances` for points that are sorted by their first axis.

    `starts` holds the index at which each query would be inserted among the points.
    """
    squares = np.full((len(queries), count), np.inf)
    for query in range(len(queries)):
        nearest, worst = squares[query], math.inf
        below, above = starts[query] - 1, starts[query]
        while below >= 0 or above < len(points):
            for point in (below, above):
                if 0 <= point < len(points):
                    square = _square_distance(queries, query, points, point)
                    if square < worst:
                        for place in range(count):  # An insertion without branches.
                            nearest[place], square = (
                                min(nearest[place], square),
                                max(nearest[place], square),
                            )
                        worst = nearest[count - 1]
            if below >= 0 and (queries[query, 0] - points[below, 0]) ** 2 >= worst:
                below = 0
            if above < len(points) and (queries[query, 0] - points[above, 0]) ** 2 >= worst:
                above = len(points)
            below, above = below - 1, above + 1
        for place in range(count):
            nearest[place] = math.sqrt(nearest[place])
    return squares


@kernel
def spaced(points: Floats, spacing: float) -> NDArray[np.int64]:
    """Return the rows that are kept if each must be over `spacing` from all earlier kept rows."""
    kept, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        other = 0
        while other < count and _square_distance(points, row, points, kept[other]) > spacing**2:
            other += 1
        kept[count] = row
        count += other == count
    return kept[:count]
