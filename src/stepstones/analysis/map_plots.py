"""Pictures of maps of elites: a panel per group and pair of measures, on one colour scale.

`elites` has a row per elite, with `cell`, `objective` and the group column. `axes` names the
measures in the grid's order, and `shape` gives the cells along each. A panel shows the best
objective that any of the group's elites has at each place, whatever its other measures. `label`
names the objective. Each function returns the figure.

Example:
    ```python
    elites, axes = run.elites.assign(variant="ns"), run.champion.task.axes
    heat_maps(elites, axes, run.summary["map_shape"], label="progress").savefig("map.pdf")
    ```
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from numpy.typing import ArrayLike

from stepstones.analysis.maps import projection
from stepstones.analysis.statistics import Floats, grouped, require_columns
from stepstones.analysis.style import (
    OBJECTIVE_COLOURS,
    Palette,
    figure_and_axes,
    new_figure,
    new_panels,
    plain,
)
from stepstones.contracts.task import Axis

__all__ = [
    "MOST_MEASURES",
    "add_colour_bar",
    "axis_label",
    "axis_ticks",
    "colour_scale",
    "dots",
    "filling",
    "heat_maps",
    "name_panel",
    "shape_3d_panel",
    "surfaces",
    "uphill",
]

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
    """Draw maps as coloured cells, with empty ones grey.

    Args:
        elites: A row per elite, with `cell`, `objective` and the `group` column.
        axes: The measures in the grid's order, with their ranges.
        shape: The cells along each.
        group: The column whose values get a panel each.
        label: Of the colour bar.
        ax: One Axes per panel, group by group. By default a new figure is made.
        palette: Colours to put behind the groups' names.
        limits: The ends of the colour scale. By default, the least and the greatest objective.
        downward: Whether the second axis grows downward.
    """

    def draw(panel: Any, best: Floats, pair: Sequence[int], scale: Normalize) -> None:
        square = {"extent": (0, 1, 0, 1), "origin": "lower", "aspect": "auto"}
        panel.imshow(best.T, OBJECTIVE_COLOURS, scale, interpolation="none", **square)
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
    downward: bool = False,
) -> Figure:
    """As `heat_maps`, and seen the same way up, with the objective as height. `ax` must be 3-D.

    Each filled cell is a tile, whose corners lie at the mean of the filled cells that meet there.
    """
    views: dict[tuple[int, ...], float] = {}  # One for each pair, so that groups compare.

    def draw(panel: Any, best: Floats, pair: Sequence[int], scale: Normalize) -> None:
        if tuple(pair) not in views:
            overall = projection(elites, shape, pair).reshape(best.shape)
            known = np.isfinite(overall)
            views[tuple(pair)] = from_the_front(np.argwhere(known), overall[known])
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
        shape_3d_panel(panel, (scale.vmin, scale.vmax), views[tuple(pair)])
        panel.yaxis.set_inverted(downward)

    return _draw_maps(draw, "3d", elites, axes, shape, group, label, ax, palette, limits)


def filling(
    elites: pd.DataFrame,
    axes: Mapping[str, Axis],
    shape: Sequence[int],
    *,
    label: str,
    palette: Palette | None = None,
    limits: tuple[float, float] | None = None,
    downward: bool = False,
) -> Figure:
    """Heat maps over one or two axes: a row per `variant`, with one for each of `generations`."""
    variants = elites.groupby("variant", sort=False)
    most, scale = variants["generations"].nunique().max(), colour_scale(elites, limits)
    figure, panels = new_figure(
        len(variants), figsize=(1.25 * most + 2, 1.75 * len(variants) + 0.5)
    )
    for panel, (name, rows) in zip(panels.flat, variants, strict=True):
        times = rows.groupby("generations")
        for place, (_, own) in enumerate(times):
            best = projection(own, shape, range(len(shape))).reshape(shape[0], -1)
            colours = colormaps[OBJECTIVE_COLOURS].with_extremes(bad=_EMPTY)
            square = (place - 0.46, place + 0.46, 0, 0.92)
            origin = "upper" if downward else "lower"
            panel.imshow(best.T, colours, scale, extent=square, origin=origin, interpolation="none")
        panel.set_xticks(range(len(times)), [f"{time:,}" for time in times.groups])
        panel.set(xlim=(-0.5, most - 0.5), ylim=(0, 0.92), yticks=[], frame_on=False)
        panel.tick_params(length=0)
        panel.grid(False)
        name_panel(panel, name, (palette or {}).get(str(name)), width=60)
    panels[-1, 0].set_xlabel("generations finished", fontsize=9)
    add_colour_bar(figure, list(panels.flat), ScalarMappable(scale, OBJECTIVE_COLOURS), label)
    return figure


def dots(
    elites: Mapping[str, pd.DataFrame],
    axes: Mapping[str, Axis],
    *,
    label: str,
    palette: Palette | None = None,
    limits: tuple[float, float] | None = None,
    downward: bool = False,
) -> Figure:
    """A panel per table, with a dot for each elite at its own values of two measures."""
    figure, panels = new_panels(len(elites), (3.2, 3.0))
    scale = colour_scale(pd.concat(elites.values()), limits)
    for panel, (name, rows) in zip(panels, elites.items(), strict=True):
        rows = rows.sort_values("objective")
        x, y = scaled_axes(panel, rows, axes, downward=downward)
        panel.scatter(x, y, 14, rows["objective"], cmap=OBJECTIVE_COLOURS, norm=scale)
        name_panel(panel, name, (palette or {}).get(name), width=26)
    add_colour_bar(figure, panels, ScalarMappable(scale, OBJECTIVE_COLOURS), label)
    return figure


def scaled_axes(
    panel: Any, rows: pd.DataFrame, axes: Mapping[str, Axis], *, downward: bool = False
) -> list[Floats]:
    """Lay two measures along a panel's sides, and return the rows' places on them."""
    panel.set(xlim=(-0.03, 1.03), ylim=(1.03, -0.03) if downward else (-0.03, 1.03))
    for side, (name, axis) in zip((panel.xaxis, panel.yaxis), axes.items(), strict=True):
        side.set_ticks(*axis_ticks(axis))
        side.set_label_text(plain(axis_label(name, axis)), fontsize=9)
    return [axis.scale(rows[name].to_numpy()).clip(0, 1) for name, axis in axes.items()]


def axis_label(name: str, axis: Axis) -> str:
    """Such as "dispersion (m)"."""
    notes = ", ".join(filter(None, [axis.unit, "log scale" if axis.log else ""]))
    return name.replace("_", " ") + (f" ({notes})" if notes else "")


def axis_ticks(axis: Axis, *, ends: bool = True) -> tuple[list[float], list[str]]:
    """Round values along an axis: their places from 0 to 1, and their text.

    In 3-D the y axis goes without `ends`, whose text would run into that of the other two.
    """
    values = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(axis.low, axis.high))
    if axis.log and axis.high - axis.low >= 10:
        values = axis.low + np.array([0, *10 ** np.arange(np.log10(axis.high - axis.low) + 1)])
    values = values[(values >= axis.low) & (values <= axis.high)]
    if not ends and (inner := (values > axis.low) & (values < axis.high)).sum() > 1:
        values = values[inner]
    return axis.scale(values).tolist(), [f"{value:g}" for value in values]


def colour_scale(elites: pd.DataFrame, limits: tuple[float, float] | None) -> Normalize:
    """Between `limits`, or else over the elites' objectives. It is never of zero width."""
    low, high = limits or (elites["objective"].min(), elites["objective"].max())
    return Normalize(low, high) if low < high else Normalize(low - 0.5, high + 0.5)


def uphill(places: ArrayLike, heights: ArrayLike) -> float:
    """The azimuth, in degrees, of the low corner of a slope through (points, 2) places."""
    x, y = np.where((heights - np.mean(np.asarray(heights))) @ np.asarray(places) < 0, 1, -1)
    return float(np.degrees(np.arctan2(y, x)) + 12)


def from_the_front(places: ArrayLike, heights: ArrayLike) -> float:
    """An azimuth from which x runs to the right and y away, as in a heat map, on the low side."""
    return -62.0 if abs(uphill(places, heights)) < 90 else -118.0


def shape_3d_panel(panel: Any, heights: tuple[Any, Any], azimuth: float) -> None:
    """Look down on the unit square, from far enough to leave room for the labels."""
    panel.set(xlim=(0, 1), ylim=(0, 1), zlim=heights, facecolor="none")
    panel.tick_params(labelsize=7, pad=-1)
    panel.xaxis.labelpad = panel.yaxis.labelpad = -2
    panel.zaxis.labelpad = -2 + 4 * panel.get_zlabel().count("\n")
    panel.set_box_aspect((1, 1, 0.7), zoom=0.8)
    panel.view_init(36, azimuth)
    panel.zaxis.set_rotate_label(False)
    panel.zaxis.label.set_rotation(90)


def name_panel(
    panel: Any, name: object, colour: str | None, note: str = "", *, width: int = 36, size: int = 10
) -> None:
    """Title a panel with its group, on a tint of the group's colour."""
    tint = colour and {"facecolor": (colour, 0.25), "edgecolor": "none", "boxstyle": "round"}
    height = 0.92 if panel.name == "3d" else 1  # A 3-D panel has empty room at its top.
    panel.set_title(plain(f"{name}{note}", width), fontsize=size, y=height, pad=8, bbox=tint)


def _draw_maps(
    draw: Callable[[Any, Floats, Sequence[int], Normalize], None],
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
    elites = grouped(elites, group, "cell")
    pairs = list(itertools.combinations(range(min(len(axes), MOST_MEASURES)), min(len(axes), 2)))
    views = list(itertools.product(elites.groupby(group, sort=False, observed=True), pairs))
    if ax is None:
        size = (3.3, 2.8) if kind else (2.4, 2.2) if len(pairs) > 1 else (3.2, 3.0)
        figure, panels = new_panels(len(views), size, subplot_kw={"projection": kind})
    else:
        panels = list(np.ravel(ax))
        if len(panels) != len(views):
            raise ValueError(f"ax must hold {len(views)} axes, one per panel, not {len(panels)}")
        figure, _ = figure_and_axes(panels[0])

    scale, measures = colour_scale(elites, limits), list(axes.items())
    for panel, ((name, rows), pair) in zip(panels, views, strict=True):
        panel.set_yticks([])
        draw(panel, projection(rows, shape, pair).reshape(shape[pair[0]], -1), pair, scale)
        for side, index in zip((panel.xaxis, panel.yaxis), pair, strict=False):
            side.set_ticks(*axis_ticks(measures[index][1], ends=not kind or side is panel.xaxis))
            side.set_label_text(plain(axis_label(*measures[index])), fontsize=8 if kind else 9)
        name_panel(panel, name, (palette or {}).get(str(name)), width=26)
    add_colour_bar(figure, panels, ScalarMappable(scale, OBJECTIVE_COLOURS), label)
    return figure


def add_colour_bar(figure: Figure, panels: Sequence[Any], scale: ScalarMappable, label: str) -> Any:
    """One bar beside all panels, not much taller than one of them."""
    rows = len({panel.get_position().y0 for panel in panels})
    shrink, pad = min(0.9, 1.4 / rows), 0.06 if panels[0].name == "3d" else 0.02
    bar = figure.colorbar(scale, ax=list(panels), shrink=shrink, aspect=22, pad=pad)
    bar.set_label(plain(label, 36), fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return bar
