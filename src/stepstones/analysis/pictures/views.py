"""Agents' paths and end points, on the `View` that their environment gives."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from stepstones.analysis.map_plots import name_panel
from stepstones.analysis.statistics import Floats
from stepstones.analysis.style import INK, MUTED, Palette, colours_for, new_panels, plain
from stepstones.contracts import View

_START: dict[str, Any] = {"marker": "s", "ms": 7, "mfc": "white", "mec": INK, "mew": 1.4, "ls": ""}
_GOAL: dict[str, Any] = {"marker": "*", "ms": 15, "mfc": "#f0e442", "mec": INK, "ls": ""}
_CHAMPION: dict[str, Any] = {"marker": "o", "ms": 9, "mec": "white", "mew": 1, "ls": ""}
_ELITE: dict[str, Any] = {"marker": "o", "ms": 3, "mew": 0, "ls": ""}


class Agents(NamedTuple):
    """One variant's agents, in the view's unit."""

    ends: Floats  # (agents, 2)
    champions: Sequence[Floats]  # A (steps, 2) path for each run.
    best: int = 0  # The index of the best champion.
    note: str = ""  # Follows the variant's name.


def end_points(
    view: View, agents: Mapping[str, Agents], *, palette: Palette | None = None
) -> Figure:
    """A panel per variant: where its agents and champions ended, and the best champion's path."""
    key = {
        "where an elite ended": _ELITE | {"color": MUTED},
        "where a champion ended": _CHAMPION | {"color": MUTED},
        "the best path": {"color": MUTED},
    }
    figure, panels = plans(view, {name: own.note for name, own in agents.items()}, palette, key)
    for (panel, colour), own in zip(panels, agents.values(), strict=True):
        opacity = float(np.clip(500 / max(len(own.ends), 1), 0.08, 0.4))
        panel.plot(*own.ends.T, color=colour, alpha=opacity, **_ELITE)
        if own.champions:
            ends = np.array([path[-1] for path in own.champions])
            if view.goal and math.dist(ends[own.best], view.goal) > 4 * view.goal_radius:
                _mark_gap(panel, view, ends[own.best], colour)
            panel.plot(*own.champions[own.best].T, color=colour, linewidth=2)
            panel.plot(*ends.T, color=colour, zorder=4, **_CHAMPION)
    return figure


def paths(view: View, agents: Mapping[str, Agents], *, palette: Palette | None = None) -> Figure:
    """A panel per variant with the path of each of its champions."""
    key = {"a run's champion": {"color": MUTED}}
    figure, panels = plans(view, {name: own.note for name, own in agents.items()}, palette, key)
    for (panel, colour), own in zip(panels, agents.values(), strict=True):
        for path in own.champions:
            panel.plot(*path.T, color=colour, linewidth=1.2, alpha=0.6)
            panel.plot(*path[-1], color=colour, zorder=4, **_CHAMPION | {"ms": 6})
    return figure


def _mark_gap(panel: Any, view: View, end: Floats, colour: str) -> None:
    """The straight line to the goal, and its length if no wall is in the way."""
    goal = np.array(view.goal)
    panel.plot(*np.transpose([end, goal]), color=colour, linestyle=":", linewidth=1.6)
    left, right = panel.get_xlim()
    room = Bbox(goal + (right - left) * np.array([[0.02, -0.04], [0.4, 0.05]]))
    walls = (Path(wall) for wall in view.walls.reshape(-1, 2, 2))
    if room.x1 < right and not any(wall.intersects_bbox(room, filled=False) for wall in walls):
        words = f"stuck {np.linalg.norm(end - goal):.3g} units\nfrom the goal"
        place = goal + (right - left) * np.array([0.06, 0.01])
        panel.text(*place, words, va="center", color=colour, fontsize=8)


def plans(
    view: View, notes: Mapping[str, str], palette: Palette | None, key: dict[str, Any]
) -> tuple[Figure, list[tuple[Any, str]]]:
    """A figure with the view in a panel for each name in `notes`, and each panel with its colour.

    `key` adds to the legend: under each label, the style of a line.
    """
    low, high = view.bounds + 0.03 * math.dist(*view.bounds) * np.array([[-1], [1]])
    height = 3 * float(np.clip((high - low)[1] / (high - low)[0], 0.4, 1.5)) + 0.9
    figure, panels = new_panels(len(notes), (3.3, height), 4 if len(notes) == 4 else 3)
    colour_of = colours_for(list(notes), palette)
    for panel, (name, note) in zip(panels, notes.items(), strict=True):
        walls = list(view.walls.reshape(-1, 2, 2))
        panel.add_collection(LineCollection(walls, colors=INK, lw=2, capstyle="round", zorder=3))
        panel.plot(*view.start, zorder=5, **_START)
        if view.goal:
            panel.plot(*view.goal, zorder=5, **_GOAL)
        panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        panel.yaxis.set_inverted(view.downward)
        panel.set_xlabel(plain(f"{view.measures[0]} ({view.unit})"), fontsize=8, color=MUTED)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(plain(f"{view.measures[1]} ({view.unit})"), fontsize=8, color=MUTED)
        panel.tick_params(labelsize=7, labelcolor=MUTED, length=0)
        panel.locator_params(nbins=5)
        panel.grid(False)
        panel.spines[:].set_visible(False)
        name_panel(panel, name, colour_of[name], note)
    key = {"start": _START} | ({"goal": _GOAL} if view.goal else {}) | key
    figure.legend(
        [Line2D([], [], **style) for style in key.values()],
        list(key),
        loc="outside lower center",
        ncols=len(key) if len(notes) > 1 else 2,
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
        handletextpad=0.4,
    )
    return figure, list(zip(panels, colour_of.values(), strict=True))
