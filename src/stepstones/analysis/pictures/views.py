"""Draws agents' paths and end points on the `View` that their environment provides."""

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
from stepstones.analysis.style import (
    INK,
    MUTED,
    Palette,
    colours_for,
    column_panels,
    panels_in_a_row,
    plain,
)
from stepstones.contracts import View

_START: dict[str, Any] = {"marker": "s", "ms": 5, "mfc": "white", "mec": INK, "mew": 1.4, "ls": ""}
_GOAL: dict[str, Any] = {"marker": "*", "ms": 11, "mfc": "#f0e442", "mec": INK, "ls": ""}
_CHAMPION: dict[str, Any] = {"marker": "o", "ms": 7, "mec": "white", "mew": 1, "ls": ""}
_ELITE: dict[str, Any] = {"marker": "o", "ms": 2.2, "mew": 0, "ls": ""}


class Agents(NamedTuple):
    """The end points and paths of one variant's agents, in the view's unit."""

    ends: Floats  # The elites' end points, with shape (elites, 2).
    champions: Sequence[Floats]  # A (steps, 2) path for each run.
    best: int = 0  # The index of the best champion.
    note: str = ""  # Text that follows the variant's name in the title.


def end_points(
    view: View, agents: Mapping[str, Agents], *, palette: Palette | None = None
) -> Figure:
    """Draw a panel per variant, with where its elites ended and the paths of its champions."""
    key = {"elite": _ELITE | {"color": MUTED}, "champion": _CHAMPION | {"color": MUTED}}
    key["best path"] = {"color": MUTED}
    figure, panels = plans(view, {name: each.note for name, each in agents.items()}, palette, key)
    for (panel, colour), (elites, champions, best, _) in zip(panels, agents.values(), strict=True):
        opacity = float(np.clip(400 / max(len(elites), 1), 0.06, 0.35))
        panel.plot(*elites.T, color=colour, alpha=opacity, **_ELITE)
        if champions:
            ends = np.array([path[-1] for path in champions])
            if view.goal and math.dist(ends[best], view.goal) > 4 * view.goal_radius:
                _mark_gap(panel, view, ends[best], colour)
            panel.add_collection(LineCollection(champions, colors=colour, lw=0.5, alpha=0.6))
            panel.plot(*champions[best].T, color=colour, linewidth=1.8)
            panel.plot(*ends.T, color=colour, zorder=4, **_CHAMPION)
    return figure


def _mark_gap(panel: Any, view: View, end: Floats, colour: str) -> None:
    """Draw the straight line to the goal, and write its length if there is room among the walls."""
    goal = np.array(view.goal)
    panel.plot(*np.transpose([end, goal]), color=colour, linestyle=":", linewidth=1.6)
    left, right = panel.get_xlim()
    room = Bbox(goal + (right - left) * np.array([[0.02, -0.04], [0.4, 0.05]]))
    walls = (Path(wall) for wall in view.walls.reshape(-1, 2, 2))
    if room.x1 < right and not any(wall.intersects_bbox(room, filled=False) for wall in walls):
        words = f"{np.linalg.norm(end - goal):.3g} short"
        place = goal + (right - left) * np.array([0.06, 0.01])
        panel.text(*place, words, va="center", color=INK, fontsize=8)


def plans(
    view: View, notes: Mapping[str, str], palette: Palette | None, key: dict[str, Any]
) -> tuple[Figure, list[tuple[Any, str]]]:
    """Draw the view's walls, start and goal in a panel for each name in `notes`.

    Args:
        view: The environment's plan from above.
        notes: For each panel's name, the text that follows it in the title.
        palette: A colour for each name.
        key: Further entries of the legend, as a line style for each label.

    Returns:
        The figure, and each panel with its colour.
    """
    low, high = view.bounds + 0.03 * math.dist(*view.bounds) * np.array([[-1], [1]])
    aspect = float(np.clip((high - low)[1] / (high - low)[0], 0.4, 1.5))
    width = 28 if panels_in_a_row(len(notes)) < 3 else 20  # Characters in a line of a title.
    lines = max(plain(name + note, width).count("\n") for name, note in notes.items()) + 1
    figure, panels = column_panels(len(notes), 0.78 * aspect + 0.14 + 0.08 * lines, key_height=0.5)
    colour_of = colours_for(list(notes), palette)
    for panel, (name, note) in zip(panels, notes.items(), strict=True):
        walls = list(view.walls.reshape(-1, 2, 2))
        panel.add_collection(LineCollection(walls, colors=INK, lw=1.4, capstyle="round", zorder=3))
        panel.plot(*view.start, zorder=5, **_START)
        if view.goal:
            panel.plot(*view.goal, zorder=5, **_GOAL)
        panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        panel.yaxis.set_inverted(view.downward)
        if panel in panels[-panel.get_gridspec().ncols :]:
            panel.set_xlabel(plain(f"{view.measures[0]} ({view.unit})"), fontsize=8, color=MUTED)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(plain(f"{view.measures[1]} ({view.unit})"), fontsize=8, color=MUTED)
        panel.tick_params(labelsize=8, labelcolor=MUTED, length=0)
        panel.locator_params(nbins=3)
        panel.grid(False)
        panel.spines[:].set_visible(False)
        name_panel(panel, name, colour_of[name], note, width=width, size=8)
    key = {"start": _START} | ({"goal": _GOAL} if view.goal else {}) | key
    figure.legend(
        [Line2D([], [], **style) for style in key.values()],
        list(key),
        loc="outside lower center",
        ncols=len(key) if len(notes) > 1 else 3,
        frameon=False,
        fontsize=8,
        columnspacing=1,
        handlelength=1.3,
        handletextpad=0.4,
    )
    return figure, list(zip(panels, colour_of.values(), strict=True))
