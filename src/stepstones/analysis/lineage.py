"""A champion's ancestors: how many selection by objective would have lost, and pictures of them.

A lineage is what `Run.lineage` returns.

Example:
    ```python
    lineage, population = run.lineage(), run.config["population"]
    print(share_outside_the_best(lineage, population))
    courses({"ns": (lineage, run.generations, population)}, label="progress").savefig("line.pdf")
    ```
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from stepstones.analysis.map_plots import colour_bar_below, name_panel, scaled_axes
from stepstones.analysis.pictures.views import plans
from stepstones.analysis.style import (
    GRID,
    INK,
    MUTED,
    Palette,
    colours_for,
    column_panels,
    new_figure,
    panels_in_a_row,
    plain,
)
from stepstones.contracts import Axis, View

__all__ = ["BEST_SHARE", "courses", "over_axes", "over_view", "share_outside_the_best"]

BEST_SHARE = 0.2  # The share that NEAT and the genetic algorithm breed from, by default.
_COLOURS = "plasma"
_LAST: dict[str, Any] = {"marker": "o", "ms": 10, "mfc": "none", "mec": INK, "mew": 1.5, "ls": ""}


def share_outside_the_best(
    lineage: pd.DataFrame, population: int, best: float = BEST_SHARE
) -> float:
    """Return the share of the ancestors that were not in the `best` share of their generation.

    The last row is no ancestor, so for a lineage of one row it is NaN. Equals share the best rank.
    """
    return float((lineage["objective_rank"][:-1] > best * population).mean())


def courses(
    runs: Mapping[str, tuple[pd.DataFrame, pd.DataFrame, int]],
    *,
    label: str,
    palette: Palette | None = None,
) -> Figure:
    """Draw each lineage's objective and rank by generation.

    `runs` has, under each name, a lineage, its run's `generations`, and its population.
    """
    columns = panels_in_a_row(len(runs))
    rows = 2 * math.ceil(len(runs) / columns)
    size = (1.0 + 1.7 * max(columns, 1.6) - 1.3 * (columns == 3), 1.3 * rows + 0.4)
    figure, panels = new_figure(rows, columns, figsize=size, sharey="row")
    for panel in panels.flat:
        panel.tick_params(labelsize=8, length=2, pad=2)
    pairs = list(zip(panels[::2].flat, panels[1::2].flat, strict=True))
    colour_of = colours_for(list(runs), palette)
    for (upper, lower), (name, (line, whole, population)) in zip(pairs, runs.items(), strict=False):
        look = {"color": colour_of[name], "marker": "o", "ms": 2, "lw": 1}
        so_far = whole[whole["generation"] <= line["generation"].max()]
        upper.plot(so_far["generation"], so_far["best_objective"], color=MUTED, lw=1, ls="--")
        upper.plot(line["generation"], line["objective"], **look)
        lower.axhspan(0.5, BEST_SHARE * population + 0.5, color=GRID, zorder=0)
        lower.plot(line["generation"], line["objective_rank"], **look)
        lower.sharex(upper)
        lower.set_ylim(1.04 * max(size for _, _, size in runs.values()), 0.5 - 0.04 * population)
        lower.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        lower.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        lower.set_xlabel("generation", fontsize=8)
        upper.tick_params(labelbottom=False)
        name_panel(upper, name, colour_of[name], width=22, size=8)
    for upper, lower in zip(panels[::2, 0], panels[1::2, 0], strict=True):
        upper.set_ylabel(plain(label, 16), fontsize=8)
        lower.set_ylabel("rank by\nobjective", fontsize=8)
    for panel in (panel for pair in pairs[len(runs) :] for panel in pair):
        panel.set_axis_off()
    key = {"ancestor": {"color": INK}, "best of its generation": {"color": MUTED, "ls": "--"}}
    key["the best fifth"] = {"color": GRID, "lw": "8"}
    handles = [Line2D([], [], **style) for style in key.values()]  # type: ignore[arg-type]
    figure.legend(
        handles,
        key,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=8,
        columnspacing=1,
        handletextpad=0.4,
    )
    return figure


def over_view(
    lineages: Mapping[str, pd.DataFrame], view: View, *, palette: Palette | None = None
) -> Figure:
    """Draw a panel per lineage, with a path through the places where the ancestors ended."""
    key = {"ancestor": {"marker": "o", "ms": 4, "color": MUTED}, "champion": _LAST}
    figure, panels = plans(view, dict.fromkeys(lineages, ""), palette, key)
    figure.set_figheight(figure.get_figheight() + 0.5)  # For the colour bar.
    places = [line[list(view.measures)].to_numpy().T for line in lineages.values()]
    return _paths(figure, [panel for panel, _ in panels], places, lineages)


def over_axes(
    lineages: Mapping[str, pd.DataFrame],
    axes: Mapping[str, Axis],
    *,
    palette: Palette | None = None,
) -> Figure:
    """Draw what `over_view` does, over the two measures that `axes` names."""
    figure, panels = column_panels(len(lineages), 1.0)
    colour_of, places = colours_for(list(lineages), palette), []
    for panel, (name, line) in zip(panels, lineages.items(), strict=True):
        places.append(np.array(scaled_axes(panel, line, axes)))
        name_panel(panel, name, colour_of[name], width=22, size=8)
    return _paths(figure, panels, places, lineages)


def _paths(
    figure: Figure, panels: list[Any], places: list[Any], lineages: Mapping[str, pd.DataFrame]
) -> Figure:
    scale = Normalize(0, max(1, *(line["generation"].max() for line in lineages.values())))
    for panel, (x, y), line in zip(panels, places, lineages.values(), strict=True):
        panel.plot(x, y, color=MUTED, lw=0.6, alpha=0.7)
        panel.scatter(x, y, 12, line["generation"], cmap=_COLOURS, norm=scale, lw=0, zorder=4)
        panel.plot(x[-1], y[-1], zorder=6, **_LAST)
    colour_bar_below(figure, panels, ScalarMappable(scale, _COLOURS), "generation")
    return figure
