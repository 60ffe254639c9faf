"""Shortest paths through a maze, and two measures of how well a population explores it.

The measures are those of Velez & Clune (2014), section 3.3.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from stepstones.envs.maze.layout import Maze, wall_distances

CELL = 5.0  # Maze units: Velez & Clune's 90 × 90 grid on the Large Maze.
# If a move between neighbouring cells crosses a wall, one of its ends is within half a diagonal of
# that wall. So with at least this clearance no path crosses a wall. A robot's centre is at least 8
# units from every wall, so it is always in an open cell.
_LEAST_CLEARANCE = CELL / math.sqrt(2) + 1e-6


class Routes:
    """The shortest paths from a maze's start, on a grid of `CELL` units with diagonal moves.

    Args:
        maze: The maze.
        clearance: A path uses only cells whose centres are farther than this from every wall. It is
            raised to half a cell's diagonal if it is less.
    """

    def __init__(self, maze: Maze, clearance: float = 0.0) -> None:
        self._origin, far_corner = maze.bounds
        self._shape = tuple(np.maximum(np.ceil((far_corner - self._origin) / CELL), 1).astype(int))
        self._centres = self._origin + CELL * (np.indices(self._shape).reshape(2, -1).T + 0.5)
        is_open = np.ones(len(self._centres), np.bool_)
        for wall in maze.walls:
            is_open &= wall_distances(wall[None], self._centres)[:, 0] > max(
                clearance, _LEAST_CLEARANCE
            )

        cells = np.arange(len(self._centres)).reshape(self._shape)
        pairs = [
            (cells[:-1], cells[1:]),
            (cells[:, :-1], cells[:, 1:]),
            (cells[:-1, :-1], cells[1:, 1:]),
            (cells[:-1, 1:], cells[1:, :-1]),
        ]
        ends = np.hstack([np.reshape(pair, (2, -1)) for pair in pairs])
        first, second = ends[:, is_open[ends].all(axis=0)]
        steps = np.linalg.norm(self._centres[first] - self._centres[second], axis=1)
        graph = coo_array((steps, (first, second)), shape=(cells.size, cells.size))
        self._lengths, self._previous = dijkstra(
            graph, directed=False, indices=self._cell(maze.start), return_predecessors=True
        )

    def lengths(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return the path length to each of the (..., 2) points, or inf where there is no path."""
        return np.asarray(self._lengths[self._cell(points)])

    def path(self, point: ArrayLike) -> NDArray[np.float64]:
        """Return the (cells, 2) centres of the cells from the start to a reachable point."""
        cells = [int(self._cell(point))]
        while self._previous[cells[-1]] >= 0:
            cells.append(self._previous[cells[-1]])
        return np.asarray(self._centres[cells[::-1]])

    def _cell(self, points: ArrayLike) -> NDArray[np.intp]:
        """Return the flat index of the cell that holds, or is nearest to, each (..., 2) point."""
        indices = ((np.asarray(points) - self._origin) // CELL).astype(np.intp)
        return np.asarray(np.ravel_multi_index(np.moveaxis(indices, -1, 0), self._shape, "clip"))


def area_covered(maze: Maze, paths: NDArray[np.floating]) -> float:
    """Return the share of the maze's 1 × 1 cells that hold a point of (robots, steps, 2) paths."""
    low, high = maze.bounds
    shape = np.ceil(high - low).astype(np.intp)
    cells = np.clip(np.ceil(paths - low).astype(np.intp) - 1, 0, shape - 1)
    touched = np.zeros(shape, np.bool_)
    touched[cells[..., 0], cells[..., 1]] = True
    return float(touched.mean())


def distance_traveled(routes: Routes, paths: NDArray[np.floating]) -> float:
    """Return the mean shortest-path length from the start to where (robots, steps, 2) paths end."""
    return float(routes.lengths(paths[:, -1]).mean())
