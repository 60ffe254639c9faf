"""Pictures of maps of elites: a panel per group and pair of measures, on one colour scale.

`elites` has a row per elite, with `cell`, `objective` and the group column. `axes` names the
measures in the grid's order, and `shape` gives the cells along each. A panel shows the best
objective that any of the group's elites has at each place, whatever its other measures.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from stepstones.analysis.maps import projection
from stepstones.analysis.statistics import Floats, require_columns
from stepstones.analysis.style import OBJECTIVE_COLOURS, Palette, figure_and_axes, new_panels, plain
from stepstones.task import Axis

MOST_MEASURES = 4  # Of those whose pairs are drawn: four make six pairs.
_EMPTY = "#f2f2f2"


def heat_maps(
    elites: pd.DataFrame,
    axes: Mapping[str, Axis],
    shape: Sequence[int],
    group: str = "variant",
    *,
    label: str,
    ax: Any = None,
    palette: Palette | None = None,
    limits: tuple[float, float] | None = None,
    downward: bool = False,
) -> Figure:
    """Empty cells are grey. `limits` fixes the colour scale, and `downward` turns y over.

    `ax` is one Axes per panel, group by group. `palette` puts a group's colour behind its name.
    """

    def draw(panel: Any, best: Floats, scale: Normalize) -> None:
        edges = (np.linspace(0, 1, cells + 1) for cells in best.shape)
        panel.pcolormesh(*edges, best.T, cmap=OBJECTIVE_COLOURS, norm=scale, rasterized=True)
        panel.set(facecolor=_EMPTY, ylim=(1, 0) if downward else (0, 1))
        panel.grid(False)

    return _draw_maps(draw, None, elites, axes, shape, group, label, ax, palette, limits)


def surfaces(
    elites: pd.DataFrame,
    axes: Mapping[str, Axis],
    shape: Sequence[int],
    group: str = "variant",
    *,
    label: str,
    ax: Any = None,
    palette: Palette | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """As `heat_maps`, with the objective as height too. Any `ax` must be 3-D.

    Each filled cell is a tile, whose corners lie at the mean of the filled cells that meet there.
    """

    def draw(panel: Any, best: Floats, scale: Normalize) -> None:
        around = np.lib.stride_tricks.sliding_window_view(
            np.pad(best, 1, constant_values=np.nan), (2, 2)
        )
        heights = np.nansum(around, (2, 3)) / np.isfinite(around).sum((2, 3)).clip(1)
        filled = np.isfinite(best)
        corners = np.argwhere(filled)[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]
        tiles = np.dstack([corners / best.shape, heights[corners[..., 0], corners[..., 1]]])
        colours = ScalarMappable(scale, OBJECTIVE_COLOURS).to_rgba(best[filled])
        panel.add_collection3d(
            Poly3DCollection(tiles, facecolors=colours, edgecolors="white", linewidths=0.15)
        )
        panel.zaxis.set_major_locator(MaxNLocator(3))
        panel.set_zlabel(plain(label, 24), fontsize=8)
        shape_3d_panel(panel, (scale.vmin, scale.vmax))

    return _draw_maps(draw, "3d", elites, axes, shape, group, label, ax, palette, limits)


def axis_label(name: str, axis: Axis) -> str:
    """Such as "dispersion (m)"."""
    notes = ", ".join(filter(None, [axis.unit, "log scale" if axis.log else ""]))
    return name.replace("_", " ") + (f" ({notes})" if notes else "")


def axis_ticks(axis: Axis) -> tuple[list[float], list[str]]:
    """Round values along an axis: their places from 0 to 1, and their text."""
    values = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(axis.low, axis.high))
    if axis.log and axis.high - axis.low >= 10:
        values = axis.low + np.array([0, *10 ** np.arange(np.log10(axis.high - axis.low) + 1)])
    values = values[(values >= axis.low) & (values <= axis.high)]
    return axis.scale(values).tolist(), [f"{value:g}" for value in values]


def colour_scale(elites: pd.DataFrame, limits: tuple[float, float] | None) -> Normalize:
    """Between `limits`, or else over the elites' objectives. It is never of zero width."""
    low, high = limits or (elites["objective"].min(), elites["objective"].max())
    return Normalize(low, high) if low < high else Normalize(low - 0.5, high + 0.5)


def shape_3d_panel(panel: Any, heights: tuple[Any, Any]) -> None:
    """Look down on the unit square, from far enough to leave room for the labels."""
    panel.set(xlim=(0, 1), ylim=(0, 1), zlim=heights)
    panel.tick_params(labelsize=7, pad=-1)
    panel.xaxis.labelpad = panel.yaxis.labelpad = panel.zaxis.labelpad = -2
    panel.set_box_aspect((1, 1, 0.7), zoom=0.85)
    panel.view_init(28, -125)


def name_panel(
    panel: Any, name: object, colour: str | None, note: str = "", *, width: int = 36, size: int = 10
) -> None:
    """Title a panel with its group, on a tint of the group's colour."""
    tint = colour and {"facecolor": (colour, 0.25), "edgecolor": "none", "boxstyle": "round"}
    panel.set_title(plain(f"{name}{note}", width), fontsize=size, pad=8, bbox=tint)


def _draw_maps(
    draw: Callable[[Any, Floats, Normalize], None],
    kind: str | None,
    elites: pd.DataFrame,
    axes: Mapping[str, Axis],
    shape: Sequence[int],
    group: str,
    label: str,
    ax: Any,
    palette: Palette | None,
    limits: tuple[float, float] | None,
) -> Figure:
    require_columns(elites, "cell", "objective", group)
    if elites.empty or not axes or len(axes) != len(shape):
        raise ValueError(
            f"a map needs elites, and an axis per entry of its shape; there are {len(elites)} "
            f"elites, {len(axes)} axes and the shape {tuple(shape)}"
        )
    pairs = list(itertools.combinations(range(min(len(axes), MOST_MEASURES)), min(len(axes), 2)))
    views = list(itertools.product(elites.groupby(group, sort=False, observed=True), pairs))
    if ax is None:
        size = (3.3, 2.9) if kind else (3.1, 2.6)
        figure, panels = new_panels(len(views), size, subplot_kw={"projection": kind})
    else:
        panels = list(np.ravel(ax))
        if len(panels) != len(views):
            raise ValueError(f"ax must hold {len(views)} axes, one per panel, not {len(panels)}")
        figure, _ = figure_and_axes(panels[0])

    scale, measures = colour_scale(elites, limits), list(axes.items())
    for panel, ((name, rows), pair) in zip(panels, views, strict=True):
        panel.set_yticks([])
        draw(panel, projection(rows, shape, pair).reshape(shape[pair[0]], -1), scale)
        for side, index in zip((panel.xaxis, panel.yaxis), pair, strict=False):
            side.set_ticks(*axis_ticks(measures[index][1]))
            side.set_label_text(plain(axis_label(*measures[index])), fontsize=8 if kind else 9)
        name_panel(panel, name, (palette or {}).get(str(name)))
    add_colour_bar(figure, panels, ScalarMappable(scale, OBJECTIVE_COLOURS), label)
    return figure


def add_colour_bar(figure: Figure, panels: Sequence[Any], scale: ScalarMappable, label: str) -> Any:
    """One bar beside all panels, of the same size however many there are."""
    shrink = min(0.85, 3 / figure.get_figheight())
    bar = figure.colorbar(scale, ax=list(panels), shrink=shrink, aspect=22, pad=0.02)
    bar.set_label(plain(label, 36), fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return bar
