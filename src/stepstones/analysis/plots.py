"""Plots of tables with a row per run, or per run and generation.

Each draws on `ax` or on a new figure that fits one column of a paper, and returns the figure.
`group` names the column that tells the groups apart, `palette` maps groups to colours, and `label`
names the values' axis. An empty table or a missing column raises a ValueError.

As in `statistics`, the default group goes by the table's `label` if it has one, and a group in
which a seed repeats gets a warning. Groups that are numbers, or that differ in one, are in order.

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

_CHARACTERS_AN_INCH = 11  # Of the names under a box plot; with more, the boxes lie down.
_UNJOINED: dict[str, Any] = {"linestyle": "", "fillstyle": "none"}
_LEGEND_CHARACTERS = 56  # In a line of a legend above a plot that is a column wide.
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
    """Draw each group's quartiles and range, with a dot per row.

    Infinite values, as of unsolved runs, rank last and are drawn beyond a line, at "never".

    Args:
        table: A row per run.
        value: The column to draw.
        group: The column whose values get a box each.
        label: Of the values' axis.
        ax: Where to draw. By default a new figure is made.
        palette: Colours by group.
        limits: Values that the scale must span, so that two plots can share one.
    """
    groups = _in_order(samples(_with_rows(table, value, group), value, group))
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
        group: The column whose values get a box each.
        palette: Colours by group.
    """
    table = _with_rows(table, group, *labels)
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
    """Draw each group's median of `y` against `x`, in a band between its quartiles.

    Args:
        table: A row per run and value of `x`, such as `stepstones.generations` returns.
        x: The column along the bottom.
        y: The column to draw.
        group: The column whose values get a curve each.
        label: Of the vertical axis.
        ax: Where to draw. By default a new figure is made.
        palette: Colours by group.
    """
    table = grouped(_with_rows(table, x, y, group), group, x)
    groups = _in_order(dict(iter(table.groupby(group, sort=False, observed=True))))
    figure, panel, looks = _line_plot(ax, groups, palette, group)
    opacity = 0.16 if len(groups) <= 3 else 0.09  # Many bands together would hide the lines.
    for place, (name, rows) in enumerate(groups.items()):
        at_each_x, look = rows.groupby(x)[y], looks[name]
        low, median, high = (at_each_x.quantile(share) for share in (0.25, 0.5, 0.75))
        panel.fill_between(median.index, low, high, color=look["color"], alpha=opacity, linewidth=0)
        spacing = max(1, len(median) // 5)
        marked = (spacing * place // len(groups), spacing)  # Staggered, so that none hides another.
        panel.plot(median.index, median, linewidth=1.3, markevery=marked, **look)
    if pd.api.types.is_integer_dtype(table[x]):
        _count_along_x(panel)
    _write_in_full(panel.yaxis)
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
        table: A row per run. Its column `solved_at` holds evaluations, and NaN or infinity for a
            run that never solved the task.
        group: The column whose values get a curve each.
        budget: The evaluations at which the plot ends.
        ax: Where to draw. By default a new figure is made.
        palette: Colours by group.
    """
    if not 0 < budget < np.inf:
        raise ValueError(f"budget must be a positive number of evaluations, not {budget}")
    solved_at = _with_rows(table, "solved_at", group)["solved_at"].astype(float).fillna(np.inf)
    groups = _in_order(samples(table.assign(solved_at=solved_at), "solved_at", group))
    figure, panel, looks = _line_plot(ax, groups, palette, group)
    for name, values in groups.items():
        steps = np.array([0, *values[values <= budget], budget])
        shares = np.searchsorted(values, steps, side="right") / len(values)
        marked = slice(1, -1, 1 + len(steps) // 12)
        panel.step(steps, shares, where="post", linewidth=1.5, markevery=marked, **looks[name])
    panel.set(xlim=(0, budget), ylim=(-0.04, 1.04), xlabel="evaluations", ylabel="runs solved")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    _count_along_x(panel)
    return figure


def against_a_number(
    table: pd.DataFrame, *, setting: str, label: str, palette: Palette | None = None
) -> Figure:
    """Draw each series' medians against a swept number, with their intervals and a dot per run.

    Args:
        table: A row per run, with its `series`, its `number` and its `value`.
        setting: What the number is.
        label: What the value is.
        palette: Colours by series.
    """
    groups = _in_order(dict(iter(table.groupby("series", sort=False))))
    figure, panel, looks = _line_plot(None, groups, palette)
    numbers = np.unique(table["number"])
    is_log = numbers[0] > 0 and numbers[-1] >= _WIDEST_LINEAR_RANGE * numbers[0]
    places = np.log10(numbers) if is_log else numbers
    gap = min(np.ptp(places) / 40, np.diff(places).min() / (len(groups) + 1))
    shown, mark_infinity = _finite_scale(table["value"].to_numpy())
    for index, (name, rows) in enumerate(groups.items()):
        look, line = looks[name], []
        for number, values in sorted(samples(rows, "value", "number").items()):
            x = places[np.searchsorted(numbers, number)] + gap * (index - (len(groups) - 1) / 2)
            median, *interval = shown(np.array(median_interval(values)))
            dots = np.full(len(values), x + gap / 2), shown(values)
            panel.plot(*dots, ".", color=look["color"], alpha=0.45, mew=0)
            if len(values) >= FEWEST_FOR_AN_INTERVAL:
                panel.plot([x, x], interval, "_-", color=look["color"], linewidth=1)
            line.append((x, median))
        panel.plot(*np.transpose(line), linewidth=1.3, zorder=3, **look)
    ticks = [0]  # Those of the numbers whose text has room.
    for index in range(1, len(places)):
        characters = len(_number(numbers[index]) + _number(numbers[ticks[-1]])) / 2 + 1
        if places[index] - places[ticks[-1]] > np.ptp(places) * characters / 36:
            ticks.append(index)
    panel.set_xticks(places[ticks], [_number(number) for number in numbers[ticks]])
    panel.set(xlabel=plain(setting + " (log scale)" * bool(is_log), 44), ylabel=plain(label, 28))
    _write_in_full(panel.yaxis)
    mark_infinity(panel.yaxis)
    return figure


def fronts(
    points: Mapping[str, Sequence[Floats]], labels: Sequence[str], *, palette: Palette | None = None
) -> Figure:
    """Draw each variant's Pareto fronts, in a panel for each pair of objectives.

    Args:
        points: For each variant, a (genomes, objectives) array per run. The first is drawn with
            markers, and the others faintly.
        labels: What each objective is.
        palette: Colours by variant.
    """
    pairs = [(x, y) for y in range(len(labels)) for x in range(y)]
    if len(pairs) == 1:
        figure, panel, looks = _line_plot(None, points, palette, joined=False)
        panels = [panel]
    else:
        figure, panels = new_panels(len(pairs), (1.9, 1.9), 2)
        looks = {n: look | _UNJOINED for n, look in lines_for([*points], palette).items()}
        figure.legend(**_legend(figure, looks), loc="outside upper center")
    for panel, (x, y) in zip(panels, pairs, strict=True):
        for name, (chosen, *others) in points.items():
            look = looks[name]
            for front in others:
                faint: dict[str, Any] = look | {
                    "markersize": 2.5,
                    "fillstyle": "full",
                    "alpha": 0.4,
                    "mew": 0,
                }
                panel.plot(*front[:, [x, y]].T, **faint)
            look["markersize"] = 5 if len(chosen) <= 40 else 3.5
            panel.plot(*chosen[:, [x, y]].T, zorder=3, **look)
        width, size = (30, 10) if len(pairs) == 1 else (22, 8)
        panel.set_xlabel(plain(labels[x], width + 10), fontsize=size)
        panel.set_ylabel(plain(labels[y], width), fontsize=size)
        panel.locator_params(nbins=4)
    return figure


def add_legend(ax: Axes, colour_of: Mapping[Any, str]) -> None:
    """Name the groups beside the axes, where the legend hides no data.

    Args:
        ax: The axes with the groups' lines.
        colour_of: Each group's colour.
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
    """Return a figure, its axes with a legend, and each group's look. A new legend goes on top."""
    looks = lines_for(list(groups), palette)
    if not joined:
        looks = {name: look | _UNJOINED for name, look in looks.items()}
    figure, panel = figure_and_axes(ax)
    title = plain(group) if all(map(_is_number, looks)) else None
    if ax is None:
        legend = _legend(figure, looks)
        panel.legend(**legend, title=title, loc="lower right", bbox_to_anchor=(1, 1))
    else:
        _legend_beside(panel, looks, title)
    return figure, panel, looks


def _legend(figure: Figure, looks: Mapping[Any, dict[str, Any]]) -> dict[str, Any]:
    """Return the arguments for a legend across a figure, and make the figure higher to hold it."""
    names = [plain(_name(name), 40) for name in looks]
    longest = max(len(line) for name in names for line in name.split("\n"))
    fits_a_row = sum(len(name) + 9 for name in names) <= _LEGEND_CHARACTERS
    columns = len(names) if fits_a_row else max(1, _LEGEND_CHARACTERS // (longest + 9))
    rows = math.ceil(len(names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.16 * (rows + "".join(names).count("\n")))
    return {
        "handles": [Line2D([], [], linewidth=1.3, **look) for look in looks.values()],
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


def _legend_beside(ax: Axes, looks: Mapping[Any, dict[str, Any]], title: str | None = None) -> None:
    ax.legend(
        [Line2D([], [], linewidth=1.6, **look) for look in looks.values()],
        [plain(_name(name), 30) for name in looks],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9 if len(looks) <= 12 else 7,
        handlelength=2.4,
        ncols=1 + len(looks) // 20,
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
    shown, mark_infinity = _finite_scale(np.concatenate(list(groups.values())))
    for place, (name, values) in enumerate(groups.items()):
        marks, colour = shown(_quartiles(values)), colour_of[name]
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
        x, y = (places, shown(values)) if upright else (shown(values), places)
        ax.scatter(x, y, s=18, color=colour, edgecolors="white", linewidths=0.5, zorder=3)
    if not upright:  # Side by side, long numbers need more room than matplotlib gives them.
        value_axis.set_major_locator(MaxNLocator(3 if narrow else 4, steps=[1, 2, 5, 10]))
    _write_in_full(value_axis)
    mark_infinity(value_axis)
    name_axis.set_ticks(range(len(groups)), [plain(_name(name), 20) for name in groups])
    name_axis.grid(False)
    text, size = (plain(label, 26), 8) if narrow else (plain(label, 28), 10)
    value_axis.set_label_text(text, fontsize=size)
    if upright:
        ax.set_xlim(-0.6, len(groups) - 0.4)
    else:
        ax.set_ylim(len(groups) - 0.4, -0.6)


def _write_in_full(axis: Axis) -> None:
    """Write an axis's ticks with commas and no common offset, unless they are huge or tiny."""
    if 1e-4 < np.abs(axis.get_data_interval()).max() < 1e7:
        axis.set_major_formatter(FuncFormatter(lambda tick, _: _number(round(tick, 12))))


def _finite_scale(values: Floats) -> tuple[Callable[[Floats], Floats], Callable[[Axis], None]]:
    """Return a function that draws infinities in beyond the values, and one that marks them so."""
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
    """Return the five quartiles, from the least. One next to an infinite value is infinite."""
    shares = np.linspace(0, 1, 5)
    below = np.quantile(values, shares, method="lower")
    above = np.quantile(values, shares, method="higher")
    finite = values[np.isfinite(values)]
    between = np.quantile(values.clip(finite.min(initial=0), finite.max(initial=0)), shares)
    return np.where(np.isinf(above), above, np.where(np.isinf(below), below, between))


def _in_order(groups: Mapping[Any, Any]) -> dict[Any, Any]:
    """Sort groups that are numbers, and labels that have the same text before their first `=`."""
    stems = list(dict.fromkeys(str(name).partition("=")[0] for name in groups))

    def key(name: Any) -> tuple[int, Sequence[Any]]:
        if _is_number(name):
            return -1, [math.isnan(name), name]
        return stems.index(str(name).partition("=")[0]), natural_order(name)

    return {name: groups[name] for name in sorted(groups, key=key)}


def _with_rows(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    require_columns(table, *columns)
    if table.empty:
        raise ValueError("the table to plot has no rows")
    return table


def _stacked_height(names: Sequence[str]) -> float:
    """Return the inches that boxes need when they lie one above the other beside these names."""
    lines = max(plain(name, 20).count("\n") for name in names) + 1
    return len(names) * (0.1 + 0.14 * lines)


def _count_along_x(ax: Axes) -> None:
    bins = 4 if ax.get_xlim()[1] < 1e6 else 3
    ax.xaxis.set_major_locator(MaxNLocator(bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: _number(tick)))


def _is_number(name: object) -> bool:
    return isinstance(name, Real) and not isinstance(name, bool)


def _name(group: Any) -> str:
    """Return a group as text: 10.0 as "10", and NaN, of runs that lack a setting, as "none"."""
    return ("none" if math.isnan(group) else _number(group)) if _is_number(group) else str(group)


def _number(tick: float) -> str:
    return f"{tick + 0:,.10g}".replace("-", "−")
