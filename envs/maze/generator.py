"""Generates a solvable maze from a seed, as a random spanning tree of square cells.

The same arguments must give the same maze in every release, so `Generator.random` is the only kind
of random draw used.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from stepstones.envs.arguments import MAX_SEED, real_number, whole_number
from stepstones.envs.maze.layout import EPISODE_STEPS, Maze
from stepstones.envs.maze.routes import Routes

SIZE, CORRIDOR = 200.0, 50.0  # In maze units, close to those of the Hard Maze.
_SIZES, _CORRIDORS = (60, 1000), (30, 200)
_DEEPEST_BOW = 0.2  # A share of a corridor's width. A robot still fits along any centre line.
_PIECES_A_BOW = 4
# The model of a careful driver, who stops in a cell's centre to turn: its speed in units a step,
# the steps that a corner costs, and the steps allowed for facing the wrong way at the start.
_TOP_SPEED, _STEPS_A_CORNER, _STEPS_TO_SET_OFF = 3.0, 45, 75


def generate(
    maze_seed: int, size: float = SIZE, corridor: float = CORRIDOR, curvature: float = 0.0
) -> Maze:
    """Return a square maze with a random start, whose goal can be reached within 400 steps.

    The goal is the cell farthest along the corridors that a careful driver reaches in that time.

    Args:
        maze_seed: The seed that fixes the maze.
        size: The side of the square, from 60 to 1,000 maze units.
        corridor: The least width of a corridor, from 30 to 200 and at most half of `size`. As many
            corridors as fit are widened to fill the square.
        curvature: From 0 to 1, how much the inner walls are bowed. It changes nothing else.
    """
    rng = np.random.default_rng(whole_number("maze_seed", maze_seed, 0, MAX_SEED))
    size = round(real_number("size", size, *_SIZES), 2)
    corridor = real_number("corridor", corridor, *_CORRIDORS)
    curvature = real_number("curvature", curvature, 0, 1)
    side = int(size // corridor)
    if side < 2:
        raise ValueError(f"size={size:g} must be at least twice corridor={corridor:g}")
    width, cells = size / side, np.arange(side**2).reshape(side, side)
    centres = width * (np.indices(cells.shape).reshape(2, -1).T + 0.5)

    pairs = (cells[:-1], cells[1:]), (cells[:, :-1].T, cells[:, 1:].T)
    first, second = np.hstack([np.reshape(pair, (2, -1)) for pair in pairs])
    graph = coo_array((1 + rng.random(len(first)), (first, second)), (cells.size, cells.size))
    tree = minimum_spanning_tree(graph)
    start = int(rng.random() * cells.size)
    goal = _farthest(tree, start, width)

    closed = np.ravel(tree[first, second]) == 0
    middles = (centres[first] + centres[second])[closed] / 2
    across = (centres[second] - centres[first])[closed]
    walls = np.hstack([middles - across[:, ::-1] / 2, middles + across[:, ::-1] / 2]).round(2)
    if curvature:
        sides = np.sign(rng.random((len(walls), 1)) - 0.5)
        walls = _bowed(walls, sides * curvature * _DEEPEST_BOW * across)
    corners = [(0, 0), (size, 0), (size, size), (0, size), (0, 0)]
    border = [(*one, *other) for one, other in itertools.pairwise(corners)]
    (start_x, start_y), (goal_x, goal_y) = centres[[start, goal]].round(2).tolist()
    return Maze(np.vstack([border, _joined(walls)]), (start_x, start_y), 0.0, (goal_x, goal_y))


def deception(maze: Maze) -> float:
    """Return the shortest path's length from start to goal over their straight distance, ≥ 1."""
    return max(1.0, float(Routes(maze).lengths(maze.goal)) / math.dist(maze.start, maze.goal))


def _farthest(tree: Any, start: int, width: float) -> int:
    """Return the cell with the most hops from `start`, of those reachable within an episode.

    `width` is the side of a cell. The highest cell number wins a tie.
    """
    order, previous = breadth_first_order(tree, start, directed=False)
    hops, steps = {start: 0}, {start: float(_STEPS_TO_SET_OFF)}
    for cell in order[1:].tolist():
        before = int(previous[cell])
        turns = before != start and cell - before != before - previous[before]
        hops[cell] = hops[before] + 1
        steps[cell] = steps[before] + width / _TOP_SPEED + turns * _STEPS_A_CORNER
    return max((c for c in hops if steps[c] <= EPISODE_STEPS), key=lambda c: (hops[c], c))


def _bowed(walls: NDArray[np.float64], bulges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each of the (walls, 4) as short walls along a parabola.

    `bulges`, (walls, 2), is how far the middle of each wall moves in x and y.
    """
    share = np.linspace(0, 1, _PIECES_A_BOW + 1)[:, None]
    points = (1 - share) * walls[:, None, :2] + share * walls[:, None, 2:]
    points += 4 * share * (1 - share) * bulges[:, None]
    return np.asarray(np.dstack([points[:, :-1], points[:, 1:]]).reshape(-1, 4).round(2))


def _joined(walls: NDArray[np.float64]) -> list[list[float]]:
    """Merge consecutive walls along an axis into one, since each wall costs simulation time."""
    joined: list[list[float]] = []
    for x1, y1, x2, y2 in walls.tolist():
        last = joined[-1] if joined else None
        if last and last[2:] == [x1, y1] and (last[0] == x1 == x2 or last[1] == y1 == y2):
            last[2:] = x2, y2
        else:
            joined.append([x1, y1, x2, y2])
    return joined
