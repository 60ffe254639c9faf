"""Plots of tables with a row per run, or per run and generation.

Each draws on `ax` or on a new figure, and returns the figure. `group` names the column that
tells the groups apart, `palette` maps groups to colours, and `label` names the values' axis. An
empty table or a missing column raises a ValueError.

Example:
    ```python
    runs = stepstones.results("runs").query("status == 'finished'")
    box_plot(runs, "holdout_objective", label="hold time (s)").savefig("scores.pdf")
    ```
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from stepstones.analysis.statistics import Floats, grouped, require_columns, samples
from stepstones.analysis.style import (
    INK,
    MUTED,
    Palette,
    colours_for,
    figure_and_axes,
    new_panels,
    plain,
)

__all__ = ["add_legend", "box_plot", "box_plots", "curves", "solved_by_budget"]

_CHARACTERS_AN_INCH = 11  # Of the names under a box plot; with more, the boxes lie down.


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
    """Each group's quartiles and range, with a dot per row.

    Infinite values, as of unsolved runs, rank last and are drawn beyond a line, at "never". The
    scale spans at least `limits`, so that two plots can share one.
    """
    groups = samples(_with_rows(table, value, group), value, group)
    colour_of, names = colours_for(list(groups), palette), [plain(name, 30) for name in groups]
    inches = 5 if ax is None else ax.bbox.width / ax.figure.dpi
    upright = len(names) * max(map(len, names)) <= _CHARACTERS_AN_INCH * inches
    height = 3.8 if upright else max(3.0, 0.42 * len(names) + 1)
    figure, ax = figure_and_axes(ax, figsize=(6.4, height))
    name_axis, value_axis = (ax.xaxis, ax.yaxis) if upright else (ax.yaxis, ax.xaxis)

    everything = np.concatenate(list(groups.values()))
    finite = everything[np.isfinite(everything)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = 0.2 * ((high - low) or abs(high) or 1)
    for place, (name, values) in enumerate(groups.items()):
        shown, colour = values.clip(low - margin, high + margin), colour_of[name]
        marks = _quartiles(values).clip(low - margin, high + margin)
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
        x, y = (places, shown) if upright else (shown, places)
        ax.scatter(x, y, s=22, color=colour, edgecolors="white", linewidths=0.5, zorder=3)

    if np.isposinf(everything).any():
        ticks = [tick for tick in value_axis.get_majorticklocs() if len(finite)]
        ticks = [tick for tick in ticks if low - margin / 2 <= tick <= high + margin / 2]
        value_axis.set_ticks([*ticks, high + margin], [*map(_number, ticks), "never"])
        (ax.axhline if upright else ax.axvline)(high + margin / 2, color=MUTED, ls=":", lw=1)
    if limits:
        ax.update_datalim([(0, end) if upright else (end, 0) for end in limits])
        ax.autoscale_view()
    name_axis.set_ticks(range(len(names)), names)
    name_axis.grid(False)
    value_axis.set_label_text(plain(label, 40))
    if upright:
        ax.set_xlim(-0.6, len(names) - 0.4)
    else:
        ax.set_ylim(len(names) - 0.4, -0.6)
    return figure


def box_plots(
    table: pd.DataFrame,
    labels: Mapping[str, str],
    group: str = "variant",
    *,
    palette: Palette | None = None,
) -> Figure:
    """A `box_plot` for each of the columns that `labels` names, in one figure."""
    height = max(2.6, 0.3 * grouped(_with_rows(table, group), group)[group].nunique())
    figure, panels = new_panels(len(labels), (3.7, height))
    for panel, (column, label) in zip(panels, labels.items(), strict=True):
        box_plot(table, column, group, label=label, ax=panel, palette=palette)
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
    """The median of `y`, in a band between its quartiles, over rows with equal group and `x`."""
    table = grouped(_with_rows(table, x, y, group), group, x)
    groups = table.groupby(group, sort=False, observed=True)
    colour_of = colours_for([name for name, _ in groups], palette)
    figure, ax = figure_and_axes(ax)
    for name, rows in groups:
        at_each_x, colour = rows.groupby(x)[y], colour_of[name]
        low, median, high = (at_each_x.quantile(share) for share in (0.25, 0.5, 0.75))
        ax.fill_between(median.index, low, high, color=colour, alpha=0.18, linewidth=0)
        marker = "o" if len(median) == 1 else None
        ax.plot(median.index, median, color=colour, linewidth=1.3, marker=marker)
    if pd.api.types.is_integer_dtype(table[x]):
        _count_along_x(ax)
    ax.set(xlabel=plain(x), ylabel=plain(label, 40))
    add_legend(ax, colour_of)
    return figure


def solved_by_budget(
    table: pd.DataFrame,
    group: str = "variant",
    *,
    budget: float,
    ax: Axes | None = None,
    palette: Palette | None = None,
) -> Figure:
    """The share of each group's runs that have solved the task, up to `budget` evaluations.

    The column `solved_at` holds evaluations, and NaN or infinity for a run that never solved it.
    """
    if not 0 < budget < np.inf:
        raise ValueError(f"budget must be a positive number of evaluations, not {budget}")
    solved_at = _with_rows(table, "solved_at", group)["solved_at"].astype(float).fillna(np.inf)
    groups = samples(table.assign(solved_at=solved_at), "solved_at", group)
    colour_of = colours_for(list(groups), palette)
    figure, ax = figure_and_axes(ax)
    for name, values in groups.items():
        steps = np.array([0, *values[values <= budget], budget])
        shares = np.searchsorted(values, steps, side="right") / len(values)
        ax.step(steps, shares, where="post", color=colour_of[name], linewidth=1.8)
    ax.set(xlim=(0, budget), ylim=(-0.03, 1.03), xlabel="evaluations", ylabel="runs solved")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _count_along_x(ax)
    add_legend(ax, colour_of)
    return figure


def add_legend(ax: Axes, colour_of: Mapping[Any, str]) -> None:
    """Name the groups beside the axes, where the legend hides no data."""
    ax.legend(
        [Line2D([], [], color=colour, linewidth=2.5) for colour in colour_of.values()],
        [plain(name, 30) for name in colour_of],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9 if len(colour_of) <= 12 else 7,
        handlelength=1.2,
        ncols=1 + len(colour_of) // 20,
    )


def _quartiles(values: Floats) -> Floats:
    """(5,): from the least to the greatest. One that lies next to an infinite value is infinite."""
    shares = np.linspace(0, 1, 5)
    below = np.quantile(values, shares, method="lower")
    above = np.quantile(values, shares, method="higher")
    finite = values[np.isfinite(values)]
    between = np.quantile(values.clip(finite.min(initial=0), finite.max(initial=0)), shares)
    return np.where(np.isinf(above), above, np.where(np.isinf(below), below, between))


def _with_rows(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    require_columns(table, *columns)
    if table.empty:
        raise ValueError("the table to plot has no rows")
    return table


def _count_along_x(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: _number(tick)))


def _number(tick: float) -> str:
    return f"{tick:,.10g}"
