"""The start and the goal that the `options` of a reset may choose."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.envs.maze.files import MAX_COORDINATE
from stepstones.envs.maze.layout import ROBOT_RADIUS, Maze, wall_distances
from stepstones.envs.vector import one_of

PLACES = ("start", "heading", "goal")


def _numbers(name: str, value: Any, shape: tuple[int, ...], what: str) -> Any:
    try:
        numbers = np.asarray(value)
    except ValueError:
        numbers = np.asarray(None)
    is_numeric = numbers.shape == shape and numbers.dtype.kind in "iuf"
    if not (is_numeric and (abs(numbers) <= MAX_COORDINATE).all()):
        raise ValueError(f"{name} must be {what} within ±{MAX_COORDINATE:,}, not {value!r}")
    return numbers.astype(float).tolist()


def rearranged(maze: Maze, options: Mapping[str, Any], name: str | None) -> Maze:
    """`maze`, which ships under `name` if at all, with the `PLACES` that are among `options`.

    `start` is (x, y) and `heading` is in degrees. `goal` is (x, y), one of the Large Maze's
    letters, or None for a goal that does not count.
    """
    changes: dict[str, Any] = {}
    if "start" in options:
        changes["start"] = start = tuple(_numbers("start", options["start"], (2,), "(x, y)"))
        if (wall_distances(maze.walls, start) < ROBOT_RADIUS).any():
            problem = f"start {start} is within {ROBOT_RADIUS:g} units of a wall"
            warnings.warn(f"{problem}, so the robot may be unable to move", stacklevel=3)
    if "heading" in options:
        changes["heading"] = _numbers("heading", options["heading"], (), "degrees") % 360
    if "goal" in options:
        goal = options["goal"]
        changes["goal_counts"] = goal is not None
        if isinstance(goal, str) and name == "large":
            changes["goal"] = LARGE_GOALS[one_of("goal", goal, sorted(LARGE_GOALS))]
        elif goal is not None:
            changes["goal"] = tuple(_numbers("goal", goal, (2,), "(x, y)"))
    return dataclasses.replace(maze, **changes) if changes else maze
