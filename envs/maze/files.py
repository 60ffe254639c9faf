"""Reads and writes maze files."""

import math
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stepstones.envs.maze.layout import ROBOT_RADIUS, Maze, wall_distances

MAX_BYTES = 1_000_000
MAX_WALLS = 10_000
MAX_COORDINATE = 10_000  # Beyond this, float32 positions are coarser than 0.001 units.


class _Number(NamedTuple):
    """A number in a maze file, with the line that it is on."""

    value: float
    line: int


class _Dialect(NamedTuple):
    """The layout of the header in one dialect of maze file."""

    count_at: int  # How many numbers come before the count of walls.
    header: int  # How many numbers come before the first wall.


_CLASSIC, _EXTENDED, _LABELLED = _Dialect(0, 6), _Dialect(2, 10), _Dialect(3, 11)


def read_maze(path: str | os.PathLike[str]) -> Maze:
    """Return the maze in a file of any dialect.

    Raises:
        ValueError: if the file cannot be read or is not a valid maze. The message names the file,
            the cause and any line at fault.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"a maze file may have at most {MAX_BYTES:,} bytes")
        return parse_maze(content.decode("utf-8-sig", errors="replace"))
    except OSError as error:
        raise ValueError(f"cannot read the maze file {path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_maze(text: str) -> Maze:
    """Return the maze in a file's text, or raise a ValueError that names the line at fault."""
    numbers = _numbers(text)
    dialect = _dialect(numbers)
    for number in numbers[dialect.count_at + 1 :]:
        if abs(number.value) > MAX_COORDINATE:
            raise ValueError(f"line {number.line}: {number.value:g} is beyond ±{MAX_COORDINATE:,}")
    values = [number.value for number in numbers]
    start_x, start_y, heading, goal_x, goal_y = values[dialect.count_at + 1 :][:5]
    walls = np.reshape(values[dialect.header :], (-1, 4))
    lines = [number.line for number in numbers[dialect.header :: 4]]
    if len(walls) > MAX_WALLS:
        line = numbers[dialect.count_at].line
        raise ValueError(f"line {line}: {len(walls):,} walls, but the limit is {MAX_WALLS:,}")
    lengths = np.linalg.norm(walls[:, 2:] - walls[:, :2], axis=1)
    if (lengths < 1e-3).any():
        raise ValueError(f"line {lines[(lengths < 1e-3).argmax()]}: this wall has no length")
    clearances = wall_distances(walls, (start_x, start_y))
    if (clearances < ROBOT_RADIUS).any():
        raise ValueError(
            f"line {numbers[dialect.count_at + 1].line}: the start is inside the wall on line "
            f"{lines[clearances.argmin()]}: {clearances.min():.3g} from it, and the robot's radius "
            f"is {ROBOT_RADIUS:g}"
        )
    return Maze(walls, (start_x, start_y), heading % 360, (goal_x, goal_y))


def format_maze(maze: Maze) -> str:
    """Return the text of a classic maze file with the walls, start, heading and goal of `maze`."""
    rows = [[len(maze.walls)], maze.start, [maze.heading], maze.goal, *maze.walls.tolist()]
    return "".join(" ".join(str(n).removesuffix(".0") for n in row) + "\n" for row in rows)


def _numbers(text: str) -> list[_Number]:
    """Return every number in the text. Lines with words before the first number are skipped."""
    numbers: list[_Number] = []
    for line, content in enumerate(re.split(r"\r\n?|\n", text), start=1):
        words = re.findall(r"[^\s,;\"]+", content.partition("#")[0])
        values = []
        for word in words:
            try:
                values.append(float(word.replace("\N{MINUS SIGN}", "-")))
            except ValueError:
                if numbers:
                    raise ValueError(
                        f"line {line}: {word[:40]!r} is not a number; start a comment with #"
                    ) from None
                break
        else:
            for value in values:
                if not math.isfinite(value):
                    raise ValueError(f"line {line}: {value} is not a finite number")
                numbers.append(_Number(value, line))
    if not numbers:
        raise ValueError("line 1: found no line of numbers; a maze file is UTF-8 text")
    return numbers


def _dialect(numbers: list[_Number]) -> _Dialect:
    """Return the dialect that fits the count of numbers, or raise a ValueError that explains."""
    lines: dict[int, int] = {}
    for number in numbers:
        lines[number.line] = lines.get(number.line, 0) + 1
    lone_numbers = next((row for row, count in enumerate(lines.values()) if count > 1), 0)
    by_shape = {1: _CLASSIC, 3: _EXTENDED, 4: _LABELLED}.get(lone_numbers)
    fitting = [
        dialect
        for dialect in ([by_shape] if by_shape else [_CLASSIC, _EXTENDED, _LABELLED])
        if len(numbers) >= dialect.header
        and numbers[dialect.count_at].value.is_integer()
        and len(numbers) == dialect.header + 4 * numbers[dialect.count_at].value
    ]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise ValueError(
            f"line {numbers[0].line}: the numbers fit two dialects; put each header item on a "
            "line of its own"
        )
    dialect = by_shape or _CLASSIC
    count = numbers[dialect.count_at]
    if not count.value.is_integer() or count.value < 0:
        raise ValueError(f"line {count.line}: {count.value:g} cannot be a count of walls")
    message = (
        f"line {count.line}: a count of {count.value:g} walls needs "
        f"{dialect.header + 4 * count.value:g} numbers in all, but there are {len(numbers)}"
    )
    odd_lines = [number.line for number in numbers[dialect.header :] if lines[number.line] % 4]
    if odd_lines:
        message += (
            f"; line {odd_lines[0]} has {lines[odd_lines[0]]}, and a wall has 4 "
            "(a comma separates numbers, so write decimals with a point)"
        )
    raise ValueError(message)
