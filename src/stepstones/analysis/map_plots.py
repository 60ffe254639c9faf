"""Pictures of maps of elites, and the helpers that draw their axes and colour bars.

`heat_maps` and `surfaces` draw a panel for each group and each pair of measures, all on one colour
scale. A panel shows the best objective at each position, over all values of the other measures. If
the table has a `run` column, it shows the group's median run, so that a lucky run does not mislead.

Example:
    ```python
    run = stepstones.run(env="maze_hard", variant="ns", generations=20)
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

MOST_MEASURES = 4  # Only so many measures are drawn, since four already make six pairs.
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
    """Draw maps as cells that are coloured by objective. Empty cells are hatched.

    Args:
        elites: A row per elite, with `cell`, `objective` and the `group` column.
        axes: The map's measures with their ranges, in the grid's order. The first four are drawn.
        shape: The number of cells along each axis.
        group: The column to group by. Each group gets a panel for each pair of measures.
        label: The label of the colour bar, which names the objective.
        ax: One matplotlib Axes per panel, group by group. By default a new figure is made.
        palette: A colour for each group, which is put behind its panels' titles.
        limits: The ends of the colour scale. The default is the lowest and highest objective drawn.
        downward: Whether the vertical axis grows downward.
        view: An environment's plan. Its walls are drawn on the panels that show its two measures.
        runs: What to draw if a group has several runs in a `run` column. `median` draws the run
            with the median QD-score, and `best` draws the best elite of any run in each cell.

    Returns:
        The figure that was drawn on.

    Raises:
        ValueError: if there are no elites, if `axes` and `shape` differ in length, or if `ax` has
            the wrong number of Axes.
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
    """Draw maps as 3-D surfaces, with the objective as the height.

    Each filled cell is a tile. The height of a tile's corner is the mean objective of the filled
    cells that meet there.

    Args:
        elites: A row per elite, with `cell`, `objective` and the `group` column.
        axes: The map's measures with their ranges, in the grid's order. The first four are drawn.
        shape: The number of cells along each axis.
        group: The column to group by. Each group gets a panel for each pair of measures.
        label: The label of the height and of the colour bar, which names the objective.
        ax: One 3-D matplotlib Axes per panel, group by group. By default a new figure is made.
        palette: A colour for each group, which is put behind its panels' titles.
        limits: The range of the heights and colours. The default is that of the objectives drawn.
        downward: Whether the second measure's axis is reversed.
        runs: Which of a group's runs to draw, `median` or `best`, as for `heat_maps`.

    Returns:
        The figure that was drawn on.
    """
    views: dict[tuple[int, ...], float] = {}  # One azimuth per pair of measures, for all groups.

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
    """Draw how maps filled during the search, as a row of small heat maps for each variant.

    Args:
        elites: A row per elite of each snapshot, with `variant`, `cell`, `objective`, and the
            number of `generations` after which the snapshot was taken.
        axes: The map's one or two measures. They are not labelled, since the maps are small.
        shape: The number of cells along each axis.
        label: The label of the colour bar, which names the objective.
        palette: A colour for each variant, which is put behind its row's title.
        limits: The ends of the colour scale. The default is the lowest and highest objective.
        downward: Whether the vertical axis grows downward.

    Returns:
        A new figure.
    """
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
    """Draw each elite as a dot at its values of two measures. This suits maps that are not grids.

    Args:
        elites: For each panel's name, a row per elite with `objective` and the two measures.
        axes: Exactly two measures with their ranges. The first is drawn horizontally.
        label: The label of the colour bar, which names the objective.
        palette: A colour for each name, which is put behind its panel's title.
        limits: The ends of the colour scale. The default is the lowest and highest objective.
        downward: Whether the vertical axis grows downward.

    Returns:
        A new figure.
    """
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
    """Label a panel's axes with two measures, and return the rows' x and y, scaled to 0 to 1."""
    panel.set(xlim=(-0.03, 1.03), ylim=(1.03, -0.03) if downward else (-0.03, 1.03))
    for side, (name, axis) in zip((panel.xaxis, panel.yaxis), axes.items(), strict=True):
        side.set_ticks(*axis_ticks(axis))
        side.set_label_text(plain(axis_label(name, axis), 24), fontsize=8)
    return [axis.scale(rows[name].to_numpy()).clip(0, 1) for name, axis in axes.items()]


def axis_label(name: str, axis: Axis) -> str:
    """Return the label for a measure's axis, such as "dispersion (m)".

    Args:
        name: The measure's name. Underscores become spaces.
        axis: The measure's range. Its unit, and any log scale, are added in brackets.

    Returns:
        The label's text.
    """
    notes = ", ".join(filter(None, [axis.unit, "log scale" if axis.log else ""]))
    return name.replace("_", " ") + (f" ({notes})" if notes else "")


def axis_ticks(axis: Axis, *, ends: bool = True) -> tuple[list[float], list[str]]:
    """Choose ticks at round values for a measure that is drawn on a scale from 0 to 1.

    Args:
        axis: The measure's range.
        ends: Whether ticks may lie at the ends of the range. Pass False for the y axis of a 3-D
            plot, where their text would overlap the other axes'. They are kept all the same if
            fewer than two ticks would be left.

    Returns:
        The ticks' positions from 0 to 1, and their labels in the measure's unit.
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
    """Make the scale that maps objectives to colours.

    Args:
        elites: A table with the column `objective`.
        limits: The ends of the scale, or None for the table's lowest and highest objective.

    Returns:
        A matplotlib `Normalize`. If its ends would be equal, each is moved outward by 0.5.
    """
    low, high = limits or (elites["objective"].min(), elites["objective"].max())
    return Normalize(low, high) if low < high else Normalize(low - 0.5, high + 0.5)


def uphill(places: ArrayLike, heights: ArrayLike) -> float:
    """Choose the direction from which a 3-D plot looks up a slope, so that peaks hide the least.

    Args:
        places: The x and y of each point, with shape (points, 2).
        heights: The height of each point, with shape (points,).

    Returns:
        An azimuth in degrees, 12 degrees from the plot's lowest corner.
    """
    x, y = np.where((heights - np.mean(np.asarray(heights))) @ np.asarray(places) < 0, 1, -1)
    return float(np.degrees(np.arctan2(y, x)) + 12)


def from_the_front(places: ArrayLike, heights: ArrayLike) -> float:
    """Return an azimuth on the slope's lower side from which x runs to the right and y away."""
    return -62.0 if abs(uphill(places, heights)) < 90 else -118.0


def shape_3d_panel(panel: Any, heights: tuple[Any, Any], azimuth: float) -> None:
    """Set up a 3-D panel that looks down on the unit square, with room for the labels.

    Args:
        panel: The 3-D matplotlib Axes.
        heights: The lower and upper limit of the vertical axis.
        azimuth: The direction to look from, in degrees, such as `uphill` returns.
    """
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
    """Give a panel a title on a tinted background.

    Args:
        panel: The matplotlib Axes.
        name: The name of the group that the panel shows.
        colour: The group's colour, or None for no background.
        note: Text that follows the name directly, such as ": 3 runs".
        width: The number of characters at which the title wraps.
        size: The font size in points.
    """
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
    """Lay out a panel for each group and pair of measures, and call `draw` to fill each one.

    `draw` gets the panel, the projected map, the indices of its measures and the colour scale.
    `kind` is matplotlib's projection: "3d" or None. The other arguments are those of `heat_maps`.
    """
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
    """Add one colour bar to the right of some panels, at about the height of one panel.

    Args:
        figure: The figure that holds the panels.
        panels: The matplotlib Axes that share the colour bar.
        scale: The mapping from values to colours.
        label: The label of the colour bar.

    Returns:
        The matplotlib `Colorbar`.
    """
    rows = len({panel.get_position().y0 for panel in panels})
    shrink, pad = min(0.9, 1.4 / rows), 0.06 if panels[0].name == "3d" else 0.02
    bar = figure.colorbar(scale, ax=list(panels), shrink=shrink, aspect=22, pad=pad)
    bar.set_label(plain(label, 36), fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return bar
