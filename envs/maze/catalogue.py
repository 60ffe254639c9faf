"""Builds a `Maze` from an environment's arguments and from the options of a reset."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from stepstones.envs.arguments import one_of
from stepstones.envs.maze.files import MAX_COORDINATE, parse_maze, read_maze
from stepstones.envs.maze.layout import ROBOT_RADIUS, Maze, wall_distances

NAMES = ("medium", "hard", "large")

# The Large Maze's goals, in pairs that face each other across the start, from the innermost out.
LARGE_GOALS = {
    "A": (225.0, 148.0),
    "E": (225.0, 302.0),
    "B": (302.0, 185.0),
    "F": (148.0, 265.0),
    "H": (215.0, 90.0),
    "J": (235.0, 360.0),
    "C": (360.0, 165.0),
    "G": (90.0, 285.0),
    "I": (420.0, 225.0),
    "K": (30.0, 225.0),
    "D": (420.0, 30.0),
    "M": (30.0, 420.0),
    "L": (30.0, 30.0),
    "N": (420.0, 420.0),
}
DEFAULT_GOAL = "L"
PLACES = ("start", "heading", "goal")  # The options of a reset.


@functools.cache
def _text(name: str) -> str:
    """Return the text of a maze file that ships with the package."""
    return files("stepstones.envs.maze").joinpath("mazes", f"{name}.txt").read_text("utf-8")


def find_maze(
    *,
    name: str | None = None,
    path: str | os.PathLike[str] | None = None,
    text: str | None = None,
    goal: str | None = DEFAULT_GOAL,
    radar: bool = True,
) -> Maze:
    """Return the maze that exactly one of `name`, `path` and `text` specifies.

    Args:
        name: A maze that ships with the package: "medium", "hard" or "large".
        path: A maze file.
        text: The content of a maze file.
        goal: In the Large Maze, the letter of a goal. In any maze, None turns off the reward and
            the termination at the goal.
        radar: If False, the robot's four radar sectors read 0.

    Raises:
        ValueError: if an argument is not allowed, or the file is not a valid maze.
    """
    if [name, path, text].count(None) != 2:
        raise ValueError("give one maze: path= a maze file, or text= its content, to Maze-v0")
    if path is not None:
        maze = read_maze(path)
    else:
        maze = parse_maze(_text(one_of("name", name, NAMES)) if text is None else text)
    maze = dataclasses.replace(maze, radar=one_of("radar", radar, [True, False]))
    if goal is None:
        return dataclasses.replace(maze, goal_counts=False)
    if name == "large":
        return dataclasses.replace(
            maze, goal=LARGE_GOALS[one_of("goal", goal, sorted(LARGE_GOALS))]
        )
    if goal != DEFAULT_GOAL:
        raise ValueError(f"goal={goal!r}: only the Large Maze has goals to choose from")
    return maze


def _numbers(name: str, value: Any, shape: tuple[int, ...], what: str) -> Any:
    """Return `value` as floats, if it has `shape` and is in range. `what` is for the error."""
    try:
        numbers = np.asarray(value)
    except ValueError:
        numbers = np.asarray(None)
    is_numeric = numbers.shape == shape and numbers.dtype.kind in "iuf"
    if not (is_numeric and (abs(numbers) <= MAX_COORDINATE).all()):
        raise ValueError(f"{name} must be {what} within ±{MAX_COORDINATE:,}, not {value!r}")
    return numbers.astype(float).tolist()


def rearranged(maze: Maze, options: Mapping[str, Any], name: str | None) -> Maze:
    """Return `maze` with the start, heading and goal that a reset's options choose.

    Args:
        maze: The maze to start from. It is returned itself if the options change nothing.
        options: Any of `start` as (x, y), `heading` in degrees, and `goal`. A goal is (x, y), a
            letter of the Large Maze, or None for no reward and no termination.
        name: The name under which the maze ships, or None. Only "large" has lettered goals.
    """
    changes: dict[str, Any] = {}
    if "start" in options:
        changes["start"] = start = tuple(_numbers("start", options["start"], (2,), "(x, y)"))
        if (wall_distances(maze.walls, start) < ROBOT_RADIUS).any():
            problem = f"start {start} is within {ROBOT_RADIUS:g} units of a wall"
            warnings.warn(f"{problem}, so the robot may be unable to move", stacklevel=5)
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
