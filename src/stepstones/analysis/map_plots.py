"""Pictures of maps of elites: a panel per group and pair of measures, on one colour scale.

`elites` has a row per elite, with `cell`, `objective` and the group column. `axes` names the
measures in the grid's order, and `shape` gives the cells along each. A panel shows the best
objective at each place, whatever the other measures. If the table has a `run` column, the panel is
of the group's median run, so that no lucky one misleads. `label` names the objective. Each function
returns the figure.

Example:
    ```python
    elites, axes = run.elites.assign(variant="ns"), run.champion.task.axes
    heat_maps(elites, axes, run.summary["map_shape"], label="progress").savefig("map.pdf")
    ```
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from numpy.typing import ArrayLike

from stepstones.analysis.maps import median_runs, projection
from stepstones.analysis.statistics import Floats, grouped, require_columns
from stepstones.analysis.style import (
    INK,
    OBJECTIVE_COLOURS,
    Palette,
    column_panels,
    figure_and_axes,
    new_panels,
    plain,
)
from stepstones.contracts import Axis, View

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
# Empty cells are hatched, since in grey print a plain tint would pass for a high objective.
_EMPTY: dict[str, Any] = {"facecolor": "white", "edgecolor": "#cccccc", "hatch": "//////", "lw": 0}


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
    view: View | None = None,
    runs: Literal["median", "best"] = "median",
) -> Figure:
    """Draw maps as coloured cells, with empty ones hatched.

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
        view: An environment's plan, whose walls are drawn in the panels over its two measures.
        runs: What to show of a group with several values in a `run` column: the map of the run
            with the `median` QD-score, or the `best` that any has in each cell.
    """

    def draw(panel: Any, best: Floats, pair: Sequence[int], scale: Normalize) -> None:
        square = {"extent": (0, 1, 0, 1), "origin": "lower", "aspect": "auto"}
        panel.imshow(best.T, OBJECTIVE_COLOURS, scale, interpolation="none", **square)
        panel.add_artist(Rectangle((0, 0), 1, 1, zorder=-1, **_EMPTY))
        if view is not None and tuple(list(axes)[index] for index in pair) == view.measures:
            ends = [axes[name].scale(view.walls[:, i::2]) for i, name in enumerate(view.measures)]
            for colour, width in (("white", 2.4), (INK, 1.2)):
                walls = LineCollection(list(np.dstack(ends)), colors=colour, linewidths=width)
                panel.add_collection(walls, autolim=False)
        panel.set(ylim=(1, 0) if downward else (0, 1))
        panel.grid(False)

    return _draw_maps(draw, None, elites, axes, shape, group, label, ax, palette, limits, runs)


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
    runs: Literal["median", "best"] = "median",
) -> Figure:
    """Draw maps with the objective as height. The arguments are `heat_maps`', with a 3-D `ax`.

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

    return _draw_maps(draw, "3d", elites, axes, shape, group, label, ax, palette, limits, runs)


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
    """Draw a row of heat maps per `variant`: one over two axes for each of its `generations`."""
    variants = elites.groupby("variant", sort=False)
    most, scale = variants["generations"].nunique().max(), colour_scale(elites, limits)
    figure, panels = column_panels(len(variants), 0.33, columns=1 + (len(variants) > 6))
    for panel, (name, rows) in zip(panels, variants, strict=True):
        times = rows.groupby("generations")
        for place, (_, then) in enumerate(times):
            best = projection(then, shape, range(len(shape))).reshape(shape[0], -1)
            panel.add_artist(Rectangle((place - 0.46, 0), 0.92, 0.92, zorder=-1, **_EMPTY))
            square = (place - 0.46, place + 0.46, 0, 0.92)
            origin = "upper" if downward else "lower"
            panel.imshow(
                best.T, OBJECTIVE_COLOURS, scale, extent=square, origin=origin, interpolation="none"
            )
        panel.set_xticks(range(len(times)), [f"{time:,}" for time in times.groups])
        panel.set(xlim=(-0.5, most - 0.5), ylim=(0, 0.92), yticks=[], frame_on=False)
        panel.tick_params(length=0)
        panel.grid(False)
        name_panel(panel, name, (palette or {}).get(str(name)), width=44, size=8)
    panels[-1].set_xlabel("generations finished", fontsize=9)
    colour_bar_below(figure, panels, ScalarMappable(scale, OBJECTIVE_COLOURS), label)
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
    """Draw a panel per table, with a dot for each elite at its own values of two measures."""
    figure, panels = column_panels(len(elites), 1.0)
    scale = colour_scale(pd.concat(elites.values()), limits)
    for panel, (name, rows) in zip(panels, elites.items(), strict=True):
        rows = rows.sort_values("objective")
        x, y = scaled_axes(panel, rows, axes, downward=downward)
        panel.scatter(x, y, 8, rows["objective"], cmap=OBJECTIVE_COLOURS, norm=scale)
        name_panel(panel, name, (palette or {}).get(name), width=22, size=8)
    colour_bar_below(figure, panels, ScalarMappable(scale, OBJECTIVE_COLOURS), label)
    return figure


def scaled_axes(
    panel: Any, rows: pd.DataFrame, axes: Mapping[str, Axis], *, downward: bool = False
) -> list[Floats]:
    """Lay two measures along a panel's sides, and return the rows' places on them."""
    panel.set(xlim=(-0.03, 1.03), ylim=(1.03, -0.03) if downward else (-0.03, 1.03))
    for side, (name, axis) in zip((panel.xaxis, panel.yaxis), axes.items(), strict=True):
        side.set_ticks(*axis_ticks(axis))
        side.set_label_text(plain(axis_label(name, axis), 24), fontsize=8)
    return [axis.scale(rows[name].to_numpy()).clip(0, 1) for name, axis in axes.items()]


def axis_label(name: str, axis: Axis) -> str:
    """Return the label of a measure's axis, such as "dispersion (m)"."""
    notes = ", ".join(filter(None, [axis.unit, "log scale" if axis.log else ""]))
    return name.replace("_", " ") + (f" ({notes})" if notes else "")


def axis_ticks(axis: Axis, *, ends: bool = True) -> tuple[list[float], list[str]]:
    """Return round values along an axis: their places from 0 to 1, and their text.

    In 3-D the y axis goes without `ends`, whose text would run into that of the other two.
    """
    values = np.asarray(
        MaxNLocator(4 if len(f"{axis.high:.0f}") < 4 else 2, steps=[1, 2, 5, 10]).tick_values(
            axis.low, axis.high
        )
    )
    if axis.log and axis.high - axis.low >= 10:
        values = axis.low + np.array([0, *10 ** np.arange(np.log10(axis.high - axis.low) + 1)])
    values = values[(values >= axis.low) & (values <= axis.high)]
    if not ends and (inner := (values > axis.low) & (values < axis.high)).sum() > 1:
        values = values[inner]
    return axis.scale(values).tolist(), [f"{value:g}" for value in values]


def colour_scale(elites: pd.DataFrame, limits: tuple[float, float] | None) -> Normalize:
    """Return a scale between `limits`, or else over the objectives. It never has zero width."""
    low, high = limits or (elites["objective"].min(), elites["objective"].max())
    return Normalize(low, high) if low < high else Normalize(low - 0.5, high + 0.5)


def uphill(places: ArrayLike, heights: ArrayLike) -> float:
    """Return the azimuth, in degrees, of the low corner of a slope through (points, 2) places."""
    x, y = np.where((heights - np.mean(np.asarray(heights))) @ np.asarray(places) < 0, 1, -1)
    return float(np.degrees(np.arctan2(y, x)) + 12)


def from_the_front(places: ArrayLike, heights: ArrayLike) -> float:
    """Return an azimuth on a slope's low side from which x runs to the right and y away."""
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
    panel.set_title(
        plain(f"{name}{note}", width), fontsize=size, y=height, pad=0.7 * size, bbox=tint
    )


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
    runs: str,
) -> Figure:
    require_columns(elites, "cell", "objective", group)
    if elites.empty or not axes or len(axes) != len(shape):
        raise ValueError(
            f"a map needs elites, and an axis per entry of its shape; there are {len(elites)} "
            f"elites, {len(axes)} axes and the shape {tuple(shape)}"
        )
    if runs not in ("median", "best"):
        raise ValueError(f"runs must be median or best, not {runs!r}")
    elites, notes = grouped(elites, group, "cell"), {}
    if runs == "median" and "run" in elites:
        counts = elites.groupby(group, observed=True)["run"].nunique()
        notes = {name: f": median of {count} runs" for name, count in counts.items() if count > 1}
        chosen = zip(counts.index, median_runs(elites, group), strict=True)
        pairs_kept = pd.MultiIndex.from_arrays([elites[group], elites["run"]]).isin(list(chosen))
        elites = elites[pairs_kept]
    pairs = list(itertools.combinations(range(min(len(axes), MOST_MEASURES)), min(len(axes), 2)))
    views = list(itertools.product(elites.groupby(group, sort=False, observed=True), pairs))
    is_small = ax is None and kind is None
    if is_small:
        figure, panels = column_panels(len(views), 1.0, columns=3 if len(pairs) > 1 else None)
    elif ax is None:
        figure, panels = new_panels(len(views), (3.3, 2.8), subplot_kw={"projection": kind})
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
            side.set_label_text(plain(axis_label(*measures[index]), 20), fontsize=8)
        colour, size = (palette or {}).get(str(name)), 8 if is_small else 10
        name_panel(panel, name, colour, notes.get(name, ""), width=22, size=size)
    add_bar = colour_bar_below if is_small else add_colour_bar
    add_bar(figure, panels, ScalarMappable(scale, OBJECTIVE_COLOURS), label)
    return figure


def colour_bar_below(
    figure: Figure, panels: Sequence[Any], scale: ScalarMappable, label: str
) -> Any:
    """Add one colour bar under all panels, where it takes none of a narrow figure's width."""
    pad = 0.05 / figure.get_figheight()
    bar = figure.colorbar(scale, ax=list(panels), location="bottom", shrink=0.7, aspect=30, pad=pad)
    bar.set_label(plain(label, 56), fontsize=9)
    bar.ax.tick_params(labelsize=8)
    bar.ax.locator_params(nbins=5)
    return bar


def add_colour_bar(figure: Figure, panels: Sequence[Any], scale: ScalarMappable, label: str) -> Any:
    """Add one colour bar beside all panels, not much taller than one of them."""
    rows = len({panel.get_position().y0 for panel in panels})
    shrink, pad = min(0.9, 1.4 / rows), 0.06 if panels[0].name == "3d" else 0.02
    bar = figure.colorbar(scale, ax=list(panels), shrink=shrink, aspect=22, pad=pad)
    bar.set_label(plain(label, 36), fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return bar
