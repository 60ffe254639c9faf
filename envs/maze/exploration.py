"""How well a population explores: the two measures of Velez & Clune (2014), section 3.3."""

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.maze.layout import Maze
from stepstones.envs.maze.routes import Routes


def area_covered(maze: Maze, paths: NDArray[np.floating]) -> float:
    """The share of the maze's unit cells that (robots, steps, 2) paths touch, rounding up."""
    low, high = maze.bounds
    shape = np.ceil(high - low).astype(np.intp)
    cells = np.clip(np.ceil(paths - low).astype(np.intp) - 1, 0, shape - 1)
    touched = np.zeros(shape, np.bool_)
    touched[cells[..., 0], cells[..., 1]] = True
    return float(touched.mean())


def distance_traveled(routes: Routes, paths: NDArray[np.floating]) -> float:
    """The mean shortest path, in maze units, from the start to the ends of (robots, steps, 2)."""
    return float(routes.lengths(paths[:, -1]).mean())
