"""Robots on a maze's walls, with y downward as in the papers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stepstones.analysis.map_plots import name_panel
from stepstones.analysis.statistics import Floats
from stepstones.analysis.style import INK, MUTED, Palette, colours_for, new_panels
from stepstones.envs.maze.layout import GOAL_RADIUS, Maze, wall_distances

_START: dict[str, Any] = {"marker": "s", "ms": 7, "mfc": "white", "mec": INK, "mew": 1.4, "ls": ""}
_GOAL: dict[str, Any] = {"marker": "*", "ms": 15, "mfc": "#f0e442", "mec": INK, "ls": ""}
_CHAMPION: dict[str, Any] = {"marker": "o", "ms": 9, "mec": "white", "mew": 1, "ls": ""}
_ELITE: dict[str, Any] = {"marker": "o", "ms": 3, "mew": 0, "ls": ""}


class Robots(NamedTuple):
    """One variant's robots, in maze units."""

    ends: Floats  # (robots, 2)
    champions: Sequence[Floats]  # A (steps, 2) path for each run.
    note: str = ""  # Follows the variant's name.


def end_points(
    maze: Maze, robots: Mapping[str, Robots], *, palette: Palette | None = None
) -> Figure:
    """A panel per variant: where its robots and champions ended, and the best champion's path."""
    key = {
        "where an elite ended": _ELITE | {"color": MUTED},
        "where a run's best ended": _CHAMPION | {"color": MUTED},
        "the best path": {"color": MUTED},
    }
    figure, panels = _mazes(maze, robots, palette, key)
    for panel, own, colour in panels:
        opacity = float(np.clip(500 / max(len(own.ends), 1), 0.08, 0.4))
        panel.plot(*own.ends.T, color=colour, alpha=opacity, **_ELITE)
        if own.champions:
            ends = np.array([path[-1] for path in own.champions])
            gaps = np.linalg.norm(ends - maze.goal, axis=1)
            best = gaps.argmin()
            if maze.goal_counts and gaps[best] > 4 * GOAL_RADIUS:
                _mark_gap(panel, maze, ends[best], colour)
            panel.plot(*own.champions[best].T, color=colour, linewidth=2)
            panel.plot(*ends.T, color=colour, zorder=4, **_CHAMPION)
    return figure


def paths(maze: Maze, robots: Mapping[str, Robots], *, palette: Palette | None = None) -> Figure:
    """A panel per variant with the path of each of its champions."""
    figure, panels = _mazes(maze, robots, palette, {"a run's best robot": {"color": MUTED}})
    for panel, own, colour in panels:
        for path in own.champions:
            panel.plot(*path.T, color=colour, linewidth=1.2, alpha=0.6)
            panel.plot(*path[-1], color=colour, zorder=4, **_CHAMPION | {"ms": 6})
    return figure


def _mark_gap(panel: Any, maze: Maze, end: Floats, colour: str) -> None:
    """The straight line that the objective measures, and its length if no wall is in the way."""
    panel.plot(*np.transpose([end, maze.goal]), color=colour, linestyle=":", linewidth=1.6)
    left, right = panel.get_xlim()
    # The middle of the words, from their start to their end.
    places = maze.goal + np.outer(np.linspace(0.06, 0.36, 9), [right - left, 0]) + [0, 2]
    if places[-1, 0] < right and wall_distances(maze.walls, places).min() > 0.05 * (right - left):
        words = f"stuck {np.linalg.norm(end - maze.goal):.0f} units\nfrom the goal"
        panel.text(*places[0], words, va="center", color=colour, fontsize=8)


def _mazes(
    maze: Maze, robots: Mapping[str, Robots], palette: Palette | None, key: dict[str, Any]
) -> tuple[Figure, Iterator[tuple[Any, Robots, str]]]:
    low, high = maze.bounds + 0.03 * maze.diagonal * np.array([[-1], [1]])
    height = 3 * float(np.clip((high - low)[1] / (high - low)[0], 0.4, 1.5)) + 0.9
    figure, panels = new_panels(len(robots), (3.3, height), 4 if len(robots) == 4 else 3)
    colour_of = colours_for(list(robots), palette)
    for panel, (name, own) in zip(panels, robots.items(), strict=True):
        walls = list(maze.walls.reshape(-1, 2, 2))
        panel.add_collection(LineCollection(walls, colors=INK, lw=2, capstyle="round", zorder=3))
        panel.plot(*maze.start, zorder=5, **_START)
        if maze.goal_counts:
            panel.plot(*maze.goal, zorder=5, **_GOAL)
        panel.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
        panel.set_xlabel("x (maze units)", fontsize=8, color=MUTED)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel("y (maze units)", fontsize=8, color=MUTED)
        panel.tick_params(labelsize=7, labelcolor=MUTED, length=0)
        panel.locator_params(nbins=5)
        panel.grid(False)
        panel.spines[:].set_visible(False)
        name_panel(panel, name, colour_of[name], own.note)
    key = {"start": _START} | ({"goal": _GOAL} if maze.goal_counts else {}) | key
    figure.legend(
        [Line2D([], [], **style) for style in key.values()],
        list(key),
        loc="outside lower center",
        ncols=len(key) if len(robots) > 1 else 2,
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
        handletextpad=0.4,
    )
    return figure, zip(panels, robots.values(), colour_of.values(), strict=True)
