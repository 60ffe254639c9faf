"""Draws a maze and its robots, with y downward as in the papers."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from stepstones.envs.maze.layout import GOAL_RADIUS, ROBOT_RADIUS, Maze

LONGER_SIDE = 480  # Pixels.
_MARGIN = 2 * ROBOT_RADIUS
_OVERSAMPLING = 2  # Drawn larger and then shrunk, for smooth edges.
_WALL, _START, _GOAL, _TRAIL, _ROBOT = "#222222", "#999999", "#009e73", "#56b4e9", "#0072b2"


def draw(maze: Maze, robots: Sequence[tuple[NDArray[np.float64], float]]) -> NDArray[np.uint8]:
    """Return a (height, width, 3) picture of a maze and its robots.

    Each robot is a pair: its (steps, 2) positions so far, and its heading in degrees.
    """
    low, high = maze.bounds + np.array([[-_MARGIN], [_MARGIN]])
    scale = LONGER_SIDE * _OVERSAMPLING / (high - low).max()
    width, height = np.ceil((high - low) * scale).astype(int).tolist()
    image = Image.new("RGB", (width, height), "white")
    pen = ImageDraw.Draw(image)

    def pixels(points: ArrayLike) -> list[float]:
        return list(((np.reshape(points, (-1, 2)) - low) * scale).ravel())

    for wall in maze.walls:
        pen.line(pixels(wall), _WALL, width=5)
    pen.circle(pixels(maze.start), ROBOT_RADIUS * scale, outline=_START, width=3)
    if maze.goal_counts:
        pen.circle(pixels(maze.goal), GOAL_RADIUS * scale, _GOAL)
    for trail, heading in robots:
        if len(trail):
            pen.line(pixels(trail), _TRAIL, width=4)
            facing = np.array([math.cos(math.radians(heading)), math.sin(math.radians(heading))])
            pen.circle(pixels(trail[-1]), ROBOT_RADIUS * scale, _ROBOT)
            pen.line(pixels([trail[-1], trail[-1] + ROBOT_RADIUS * facing]), "white", width=5)
    return np.array(image.reduce(_OVERSAMPLING))
