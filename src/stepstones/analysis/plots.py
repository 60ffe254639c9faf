"""Box plots and curves, drawn from tables with a row per run, or per run and generation.

Each plot is drawn on `ax`, or else on a new figure that fits one column of a paper. An empty table
or a missing column raises a ValueError.

Runs are grouped as in `statistics`: the default group uses the table's `label` column if there is
one, and a seed that occurs twice in a group gets a warning. Groups that are numbers, or whose names
differ only in a number, are drawn in numerical order.

Example:
    ```python
    runs = stepstones.results("runs").query("status == 'finished'")
    box_plot(runs, "holdout_objective", label="hold time (s)").savefig("scores.pdf")
    ```
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from stepstones.analysis.statistics import (
    FEWEST_FOR_AN_INTERVAL,
    Floats,
    grouped,
    median_interval,
    require_columns,
    samples,
)
from stepstones.analysis.style import (
    INK,
    MUTED,
    Palette,
    colours_for,
    figure_and_axes,
    lines_for,
    natural_order,
    new_panels,
    plain,
)

__all__ = ["add_legend", "box_plot", "box_plots", "curves", "solved_by_budget"]

_CHARACTERS_AN_INCH = 11  # If the groups' names need more room, the boxes are horizontal.
_UNJOINED: dict[str, Any] = {"linestyle": "", "fillstyle": "none"}
_LEGEND_CHARACTERS = 56  # The characters in one line of a legend above a column-wide plot.
_WIDEST_LINEAR_RANGE = 30  # Swept numbers that span a greater factor get a log scale.


def box_plot(
    table: pd.DataFrame,
    value: str,
    group: str = "variant",
    *,
    label: str,
    ax: Axes | None = None,
    palette: Palette | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """Draw a box for each group, with its median, quartiles and range, and a dot per run.

    Infinite values, such as those of unsolved runs, rank last. They are drawn beyond a dotted line,
    at a tick labelled "never".

    Args:
        table: A row per run.
        value: The column to draw.
        group: The column to group by. Each group gets a box.
        label: The label of the values' axis.
        ax: The axes to draw on. By default a new figure is made.
        palette: A colour for each group. Groups without one get a default colour.
        limits: Two values that the axis must include, so that two plots can have the same scale.

    Returns:
        The figure that was drawn on.
    """
    groups = _in_order(samples(_checked(table, value, group), value, group))
    names = [_name(name) for name in groups]
    inches = 3.1 if ax is None else ax.bbox.width / ax.figure.dpi
    upright = len(names) * max(map(len, names)) <= _CHARACTERS_AN_INCH * inches
    figure, ax = figure_and_axes(ax, 2.6 if upright else max(2.0, _stacked_height(names) + 0.6))
    _draw_boxes(ax, groups, label, palette, upright=upright)
    if group not in ("variant", "label"):
        (ax.xaxis if upright else ax.yaxis).set_label_text(plain(group, 40))
    if limits:
        ax.update_datalim([(0, end) if upright else (end, 0) for end in limits])
        ax.autoscale_view()
    return figure


def box_plots(
    table: pd.DataFrame,
    labels: Mapping[str, str],
    group: str = "variant",
    *,
    palette: Palette | None = None,
) -> Figure:
    """Draw a `box_plot` of each of several columns, in one figure.

    Args:
        table: A row per run.
        labels: For each column to draw, the label of its axis.
        group: The column to group by. Each group gets a box.
        palette: A colour for each group. Groups without one get a default colour.

    Returns:
        A new figure with a panel per column.
    """
    table = _checked(table, group, *labels)
    columns = {column: _in_order(samples(table, column, group)) for column in labels}
    height = _stacked_height([_name(name) for name in next(iter(columns.values()))]) + 0.55
    figure, panels = new_panels(len(labels), (1.9, height), 2)
    for panel, (column, label) in zip(panels, labels.items(), strict=True):
        _draw_boxes(panel, columns[column], label, palette, upright=False, narrow=True)
        panel.tick_params(labelsize=8, labelleft=panel.get_subplotspec().is_first_col())
    return figure


def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    group: str = "variant",
    *,
    label: str,
    ax: Axes | None = None,
    palette: Palette | None = None,
) -> Figure:
    """Draw each group's median of `y` against `x`, with a band between its quartiles.

    Args:
        table: A row per run and value of `x`, such as `stepstones.generations` returns.
        x: The column for the horizontal axis.
        y: The column for the vertical axis.
        group: The column to group by. Each group gets a curve.
        label: The label of the vertical axis.
        ax: The axes to draw on. By default a new figure is made.
        palette: A colour for each group. Groups without one get a default colour.

    Returns:
        The figure that was drawn on.
    """
    table = grouped(_checked(table, x, y, group), group, x)
    groups = _in_order(dict(iter(table.groupby(group, sort=False, observed=True))))
    figure, panel, line_styles = _line_plot(ax, groups, palette, group)
    opacity = 0.16 if len(groups) <= 3 else 0.09  # Many bands together would hide the lines.
    for place, (name, rows) in enumerate(groups.items()):
        at_each_x, line_style = rows.groupby(x)[y], line_styles[name]
        low, median, high = (at_each_x.quantile(share) for share in (0.25, 0.5, 0.75))
        panel.fill_between(
            median.index, low, high, color=line_style["color"], alpha=opacity, linewidth=0
        )
        spacing = max(1, len(median) // 5)
        marked = (spacing * place // len(groups), spacing)  # Staggered, so no marker is hidden.
        panel.plot(median.index, median, linewidth=1.3, markevery=marked, **line_style)
    if pd.api.types.is_integer_dtype(table[x]):
        _integer_x_ticks(panel)
    _plain_tick_labels(panel.yaxis)
    panel.set(xlabel=plain(x), ylabel=plain(label, 28))
    return figure


def solved_by_budget(
    table: pd.DataFrame,
    group: str = "variant",
    *,
    budget: float,
    ax: Axes | None = None,
    palette: Palette | None = None,
) -> Figure:
    """Draw the share of each group's runs that have solved the task, against the evaluations.

    Args:
        table: A row per run. Its column `solved_at` holds the evaluations that the run took to
            solve the task, or NaN or infinity if it never did.
        group: The column to group by. Each group gets a curve.
        budget: The number of evaluations at which the plot ends.
        ax: The axes to draw on. By default a new figure is made.
        palette: A colour for each group. Groups without one get a default colour.

    Returns:
        The figure that was drawn on.
    """
    if not 0 < budget < np.inf:
        raise ValueError(f"budget must be a positive number of evaluations, not {budget}")
    solved_at = _checked(table, "solved_at", group)["solved_at"].astype(float).fillna(np.inf)
    groups = _in_order(samples(table.assign(solved_at=solved_at), "solved_at", group))
    figure, panel, line_styles = _line_plot(ax, groups, palette, group)
    for name, values in groups.items():
        steps = np.array([0, *values[values <= budget], budget])
        shares = np.searchsorted(values, steps, side="right") / len(values)
        marked = slice(1, -1, 1 + len(steps) // 12)
        panel.step(
            steps, shares, where="post", linewidth=1.5, markevery=marked, **line_styles[name]
        )
    panel.set(xlim=(0, budget), ylim=(-0.04, 1.04), xlabel="evaluations", ylabel="runs solved")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    _integer_x_ticks(panel)
    return figure


def against_a_number(
    table: pd.DataFrame, *, setting: str, label: str, palette: Palette | None = None
) -> Figure:
    """Plot each series' medians against a swept setting, with their intervals and a dot per run.

    Args:
        table: A row per run, with the name of its `series`, the setting's value as `number`, and
            the run's score as `value`.
        setting: The name of the setting, which labels the horizontal axis.
        label: The label of the vertical axis.
        palette: A colour for each series.
    """
    groups = _in_order(dict(iter(table.groupby("series", sort=False))))
    figure, panel, line_styles = _line_plot(None, groups, palette)
    numbers = np.unique(table["number"])
    is_log = numbers[0] > 0 and numbers[-1] >= _WIDEST_LINEAR_RANGE * numbers[0]
    places = np.log10(numbers) if is_log else numbers
    gap = min(np.ptp(places) / 40, np.diff(places).min() / (len(groups) + 1))
    to_finite, mark_infinity = _finite_scale(table["value"].to_numpy())
    for index, (name, rows) in enumerate(groups.items()):
        line_style, line = line_styles[name], []
        for number, values in sorted(samples(rows, "value", "number").items()):
            x = places[np.searchsorted(numbers, number)] + gap * (index - (len(groups) - 1) / 2)
            median, *interval = to_finite(np.array(median_interval(values)))
            dots = np.full(len(values), x + gap / 2), to_finite(values)
            panel.plot(*dots, ".", color=line_style["color"], alpha=0.45, mew=0)
            if len(values) >= FEWEST_FOR_AN_INTERVAL:
                panel.plot([x, x], interval, "_-", color=line_style["color"], linewidth=1)
            line.append((x, median))
        panel.plot(*np.transpose(line), linewidth=1.3, zorder=3, **line_style)
    ticks = [0]  # The indices of the numbers whose labels do not overlap.
    for index in range(1, len(places)):
        characters = len(_number(numbers[index]) + _number(numbers[ticks[-1]])) / 2 + 1
        if places[index] - places[ticks[-1]] > np.ptp(places) * characters / 36:
            ticks.append(index)
    panel.set_xticks(places[ticks], [_number(number) for number in numbers[ticks]])
    panel.set(xlabel=plain(setting + " (log scale)" * bool(is_log), 44), ylabel=plain(label, 28))
    _plain_tick_labels(panel.yaxis)
    mark_infinity(panel.yaxis)
    return figure


def fronts(
    points: Mapping[str, Sequence[Floats]], labels: Sequence[str], *, palette: Palette | None = None
) -> Figure:
    """Draw each variant's Pareto fronts, in a panel for each pair of objectives.

    Args:
        points: For each variant, a (genomes, objectives) array per run. The first run is drawn with
            large markers, and the others faintly.
        labels: The axis label of each objective.
        palette: A colour for each variant.
    """
    pairs = [(x, y) for y in range(len(labels)) for x in range(y)]
    if len(pairs) == 1:
        figure, panel, line_styles = _line_plot(None, points, palette, joined=False)
        panels = [panel]
    else:
        figure, panels = new_panels(len(pairs), (1.9, 1.9), 2)
        line_styles = {
            n: line_style | _UNJOINED for n, line_style in lines_for([*points], palette).items()
        }
        figure.legend(**_legend(figure, line_styles), loc="outside upper center")
    for panel, (x, y) in zip(panels, pairs, strict=True):
        for name, (chosen, *others) in points.items():
            line_style = line_styles[name]
            for front in others:
                faint: dict[str, Any] = line_style | {
                    "markersize": 2.5,
                    "fillstyle": "full",
                    "alpha": 0.4,
                    "mew": 0,
                }
                panel.plot(*front[:, [x, y]].T, **faint)
            line_style["markersize"] = 5 if len(chosen) <= 40 else 3.5
            panel.plot(*chosen[:, [x, y]].T, zorder=3, **line_style)
        width, size = (30, 10) if len(pairs) == 1 else (22, 8)
        panel.set_xlabel(plain(labels[x], width + 10), fontsize=size)
        panel.set_ylabel(plain(labels[y], width), fontsize=size)
        panel.locator_params(nbins=4)
    return figure


def add_legend(ax: Axes, colour_of: Mapping[Any, str]) -> None:
    """Add a legend to the right of the axes, where it hides no data.

    Args:
        ax: The axes on which the groups' lines are drawn.
        colour_of: Each group's colour, by the name to show.
    """
    _legend_beside(ax, {name: {"color": colour} for name, colour in colour_of.items()})


def _line_plot(
    ax: Axes | None,
    groups: Iterable[Any],
    palette: Palette | None,
    group: str = "variant",
    *,
    joined: bool = True,
) -> tuple[Figure, Axes, dict[Any, dict[str, Any]]]:
    """Return a figure, its axes with a legend, and each group's line style.

    The legend goes above the axes of a new figure, and beside axes that the caller gave.
    """
    line_styles = lines_for(list(groups), palette)
    if not joined:
        line_styles = {name: line_style | _UNJOINED for name, line_style in line_styles.items()}
    figure, panel = figure_and_axes(ax)
    title = plain(group) if all(map(_is_number, line_styles)) else None
    if ax is None:
        legend = _legend(figure, line_styles)
        panel.legend(**legend, title=title, loc="lower right", bbox_to_anchor=(1, 1))
    else:
        _legend_beside(panel, line_styles, title)
    return figure, panel, line_styles


def _legend(figure: Figure, line_styles: Mapping[Any, dict[str, Any]]) -> dict[str, Any]:
    """Return the arguments for a legend as wide as the figure, and add height to make room."""
    names = [plain(_name(name), 40) for name in line_styles]
    longest = max(len(line) for name in names for line in name.split("\n"))
    fits_a_row = sum(len(name) + 9 for name in names) <= _LEGEND_CHARACTERS
    columns = len(names) if fits_a_row else max(1, _LEGEND_CHARACTERS // (longest + 9))
    rows = math.ceil(len(names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.16 * (rows + "".join(names).count("\n")))
    return {
        "handles": [
            Line2D([], [], linewidth=1.3, **line_style) for line_style in line_styles.values()
        ],
        "labels": names,
        "ncols": math.ceil(len(names) / rows),
        "frameon": False,
        "fontsize": 8,
        "handlelength": 2.8,
        "handletextpad": 0.4,
        "columnspacing": 1,
        "labelspacing": 0.3,
        "borderpad": 0,
        "borderaxespad": 0.3,
    }


def _legend_beside(
    ax: Axes, line_styles: Mapping[Any, dict[str, Any]], title: str | None = None
) -> None:
    ax.legend(
        [Line2D([], [], linewidth=1.6, **line_style) for line_style in line_styles.values()],
        [plain(_name(name), 30) for name in line_styles],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9 if len(line_styles) <= 12 else 7,
        handlelength=2.4,
        ncols=1 + len(line_styles) // 20,
    )


def _draw_boxes(
    ax: Axes,
    groups: Mapping[Any, Floats],
    label: str,
    palette: Palette | None,
    *,
    upright: bool,
    narrow: bool = False,
) -> None:
    colour_of = colours_for(list(groups), palette)
    name_axis, value_axis = (ax.xaxis, ax.yaxis) if upright else (ax.yaxis, ax.xaxis)
    to_finite, mark_infinity = _finite_scale(np.concatenate(list(groups.values())))
    for place, (name, values) in enumerate(groups.items()):
        marks, colour = to_finite(_quartiles(values)), colour_of[name]
        ax.bxp(
            [dict(zip(("whislo", "q1", "med", "q3", "whishi"), marks, strict=True))],
            positions=[place],
            widths=0.6,
            orientation="vertical" if upright else "horizontal",
            patch_artist=True,
            manage_ticks=False,
            showcaps=False,
            showfliers=False,
            boxprops={"facecolor": (colour, 0.25), "edgecolor": colour},
            whiskerprops={"color": colour},
            medianprops={"color": INK, "linewidth": 1.6},
        )
        offsets = np.linspace(-0.22, 0.22, len(values) + 2)[1:-1]
        places = place + np.random.default_rng(0).permutation(offsets)
        x, y = (places, to_finite(values)) if upright else (to_finite(values), places)
        ax.scatter(x, y, s=18, color=colour, edgecolors="white", linewidths=0.5, zorder=3)
    if not upright:  # Side by side, long numbers need more room than matplotlib gives them.
        value_axis.set_major_locator(MaxNLocator(3 if narrow else 4, steps=[1, 2, 5, 10]))
    _plain_tick_labels(value_axis)
    mark_infinity(value_axis)
    name_axis.set_ticks(range(len(groups)), [plain(_name(name), 20) for name in groups])
    name_axis.grid(False)
    text, size = (plain(label, 26), 8) if narrow else (plain(label, 28), 10)
    value_axis.set_label_text(text, fontsize=size)
    if upright:
        ax.set_xlim(-0.6, len(groups) - 0.4)
    else:
        ax.set_ylim(len(groups) - 0.4, -0.6)


def _plain_tick_labels(axis: Axis) -> None:
    """Write an axis's ticks with commas and no common offset, unless they are huge or tiny."""
    if 1e-4 < np.abs(axis.get_data_interval()).max() < 1e7:
        axis.set_major_formatter(FuncFormatter(lambda tick, _: _number(round(tick, 12))))


def _finite_scale(values: Floats) -> tuple[Callable[[Floats], Floats], Callable[[Axis], None]]:
    """Return two functions with which infinite values can be plotted.

    The first replaces each infinity with a position just beyond the finite values. The second
    labels that position on an axis, and draws a dotted line before it.
    """
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = 0.3 * ((high - low) or abs(high) or 1)

    def mark(axis: Axis) -> None:
        ends = {high + margin: "never"} if np.isposinf(values).any() else {}
        ends |= {low - margin: "−∞"} if np.isneginf(values).any() else {}
        if ends:
            ticks = [tick for tick in axis.get_majorticklocs() if len(finite)]
            ticks = [tick for tick in ticks if low - margin / 4 <= tick <= high + margin / 4]
            axis.set_ticks([*ticks, *ends], [*map(_number, ticks), *ends.values()])
            line = axis.axes.axhline if axis is axis.axes.yaxis else axis.axes.axvline
            for end in ends:
                line(end + margin / 2 * (-1 if end > high else 1), color=MUTED, ls=":", lw=1)

    return lambda numbers: numbers.clip(low - margin, high + margin), mark


def _quartiles(values: Floats) -> Floats:
    """Return the minimum, the three quartiles and the maximum.

    A quartile that falls between a finite and an infinite value is infinite.
    """
    shares = np.linspace(0, 1, 5)
    below = np.quantile(values, shares, method="lower")
    above = np.quantile(values, shares, method="higher")
    finite = values[np.isfinite(values)]
    between = np.quantile(values.clip(finite.min(initial=0), finite.max(initial=0)), shares)
    return np.where(np.isinf(above), above, np.where(np.isinf(below), below, between))


def _in_order(groups: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the groups with numbers sorted first, and labels like `k=3` sorted by their number.

    Labels that differ before their first `=` keep the order in which they came.
    """
    stems = list(dict.fromkeys(str(name).partition("=")[0] for name in groups))

    def key(name: Any) -> tuple[int, Sequence[Any]]:
        if _is_number(name):
            return -1, [math.isnan(name), name]
        return stems.index(str(name).partition("=")[0]), natural_order(name)

    return {name: groups[name] for name in sorted(groups, key=key)}


def _checked(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Return the table, or raise a ValueError if it is empty or lacks one of the columns."""
    require_columns(table, *columns)
    if table.empty:
        raise ValueError("the table to plot has no rows")
    return table


def _stacked_height(names: Sequence[str]) -> float:
    """Return the height in inches that horizontal boxes with these names need."""
    lines = max(plain(name, 20).count("\n") for name in names) + 1
    return len(names) * (0.1 + 0.14 * lines)


def _integer_x_ticks(ax: Axes) -> None:
    """Give the x axis a few whole-number ticks, with commas between thousands."""
    bins = 4 if ax.get_xlim()[1] < 1e6 else 3
    ax.xaxis.set_major_locator(MaxNLocator(bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: _number(tick)))


def _is_number(name: object) -> bool:
    return isinstance(name, Real) and not isinstance(name, bool)


def _name(group: Any) -> str:
    """Return a group's name as text. 10.0 becomes "10", and NaN (a missing setting) "none"."""
    return ("none" if math.isnan(group) else _number(group)) if _is_number(group) else str(group)


def _number(tick: float) -> str:
    return f"{tick + 0:,.10g}".replace("-", "−")
