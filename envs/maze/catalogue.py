"""Turns an environment's arguments into its maze."""

import dataclasses
import functools
import os
from importlib.resources import files

from stepstones.envs.maze.files import parse_maze, read_maze
from stepstones.envs.maze.layout import Maze
from stepstones.envs.vector import one_of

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


@functools.cache
def _text(name: str) -> str:
    return files("stepstones.envs.maze").joinpath("mazes", f"{name}.txt").read_text("utf-8")


def find_maze(
    *,
    name: str | None = None,
    path: str | os.PathLike[str] | None = None,
    text: str | None = None,
    goal: str | None = DEFAULT_GOAL,
    radar: bool = True,
) -> Maze:
    """A maze that ships with the package, the one in a file, or the one in a file's text.

    `goal` picks one of the Large Maze's. With None, no maze's goal counts. Without `radar`, the
    robot's four radar sectors read 0.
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
