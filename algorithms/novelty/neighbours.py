"""Nearest neighbours among behaviours, by Euclidean distance.

Points are sorted along their first axis, and a search walks outward from its query until that axis
alone puts the rest too far away. So it visits about the square root of a two-dimensional archive.
With many axes it would visit all, so those are compared by one product of matrices.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import inlined, kernel
from stepstones.contracts import Floats

_MOST_AXES_TO_WALK = 8
_PAIRS_AT_ONCE = 4_000_000


def sparseness(points: Floats, queries: int, skipped: int, count: int) -> Floats:
    """(queries,): for each of the last `queries` points, the mean distance to its nearest.

    Those are its `count` nearest, itself included, less the first `skipped` of them.
    """
    nearest = nearest_distances(points[len(points) - queries :], points, count)
    return np.asarray(nearest[:, skipped:].mean(axis=1))


def gaps(queries: Floats, points: Floats) -> Floats:
    """(queries,): each query's distance to the nearest point; inf if there is none."""
    return nearest_distances(queries, points, 1)[:, 0]


def nearest_distances(queries: Floats, points: Floats, count: int) -> Floats:
    """(queries, count): each query's distances to its nearest points, ascending; inf if too few."""
    if points.shape[1] > _MOST_AXES_TO_WALK:
        return _nearest_of_all(queries, points, count)
    ordered = points.take(np.argsort(points[:, 0]), axis=0)
    starts = np.searchsorted(ordered[:, 0], queries[:, 0])
    return _walk(np.ascontiguousarray(queries), ordered, starts, count)


def _nearest_of_all(queries: Floats, points: Floats, count: int) -> Floats:
    """The product only picks the nearest, since its rounding would hide short distances."""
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
    """The rows kept if each in turn must be over `spacing` from all those kept before it."""
    kept, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        other = 0
        while other < count and _square_distance(points, row, points, kept[other]) > spacing**2:
            other += 1
        kept[count] = row
        count += other == count
    return kept[:count]
