"""Turns an environment's arguments into its maze."""

import functools
import os
from importlib.resources import files

from stepstones.envs.maze.files import parse_maze, read_maze
from stepstones.envs.maze.layout import Maze
from stepstones.envs.vector import one_of

NAMES = ("medium", "hard")


@functools.cache
def _text(name: str) -> str:
    return files("stepstones.envs.maze").joinpath("mazes", f"{name}.txt").read_text("utf-8")


def find_maze(
    *, name: str | None = None, path: str | os.PathLike[str] | None = None, text: str | None = None
) -> Maze:
    """A maze that ships with the package, the one in a file, or the one in a file's text."""
    if [name, path, text].count(None) != 2:
        raise ValueError("give one maze: path= a maze file, or text= its content, to Maze-v0")
    if path is not None:
        return read_maze(path)
    return parse_maze(_text(one_of("name", name, NAMES)) if text is None else text)
