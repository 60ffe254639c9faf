"""Statistics and plots of a champion's ancestors.

A *lineage* is the table that `Run.lineage` returns. It has a row per genome, from an ancestor in
the first generation to the champion.

Example:
    ```python
    run = stepstones.run(env="maze_hard", variant="ns", generations=20)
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

BEST_SHARE = 0.2  # The share of a generation that NEAT and `ga` breed from by default.
_COLOURS = "plasma"
_CHAMPION_RING: dict[str, Any] = {
    "marker": "o",
    "ms": 10,
    "mfc": "none",
    "mec": INK,
    "mew": 1.5,
    "ls": "",
}


def share_outside_the_best(
    lineage: pd.DataFrame, population: int, best: float = BEST_SHARE
) -> float:
    """Return the share of the ancestors that were not among the best of their generation.

    These are the ancestors that selection by objective alone would have discarded. Genomes with
    equal objectives all have the best of their ranks.

    Args:
        lineage: The table that `Run.lineage` returns. Its last row, the champion, does not count.
        population: The number of genomes in a generation.
        best: The share of each generation that counts as the best, from 0 to 1.

    Returns:
        A share from 0 to 1, or NaN if the champion has no ancestors.
    """
    return float((lineage["objective_rank"][:-1] > best * population).mean())


def courses(
    runs: Mapping[str, tuple[pd.DataFrame, pd.DataFrame, int]],
    *,
    label: str,
    palette: Palette | None = None,
) -> Figure:
    """Plot each lineage's objective, and its rank by objective, against the generation.

    Args:
        runs: For each name to show, a tuple of a lineage, its run's `generations` table, and its
            run's population size.
        label: The label of the objective's axis.
        palette: A colour for each name. Names without one get a default colour.

    Returns:
        A figure with two panels per lineage: the objective above, and the rank below.
    """
    columns = panels_in_a_row(len(runs))
    rows = 2 * math.ceil(len(runs) / columns)
    size = (1.0 + 1.7 * max(columns, 1.6) - 1.3 * (columns == 3), 1.3 * rows + 0.4)
    figure, panels = new_figure(rows, columns, figsize=size, sharey="row")
    for panel in panels.flat:
        panel.tick_params(labelsize=8, length=2, pad=2)
    pairs = list(zip(panels[::2].flat, panels[1::2].flat, strict=True))
    colour_of = colours_for(list(runs), palette)
    for (upper, lower), (name, (line, log, population)) in zip(pairs, runs.items(), strict=False):
        line_style = {"color": colour_of[name], "marker": "o", "ms": 2, "lw": 1}
        so_far = log[log["generation"] <= line["generation"].max()]
        upper.plot(so_far["generation"], so_far["best_objective"], color=MUTED, lw=1, ls="--")
        upper.plot(line["generation"], line["objective"], **line_style)
        lower.axhspan(0.5, BEST_SHARE * population + 0.5, color=GRID, zorder=0)
        lower.plot(line["generation"], line["objective_rank"], **line_style)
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
    """Draw each lineage on a plan of the environment, as a path through its genomes' end points.

    Args:
        lineages: A lineage for each name to show. Each needs the columns `view.measures`.
        view: The environment's plan from above, such as a maze's walls.
        palette: A colour for each name, which is put behind its panel's title.

    Returns:
        A figure with a panel per lineage. Dots are coloured by generation, and the champion has a
        ring.
    """
    key = {"ancestor": {"marker": "o", "ms": 4, "color": MUTED}, "champion": _CHAMPION_RING}
    figure, panels = plans(view, dict.fromkeys(lineages, ""), palette, key)
    figure.set_figheight(figure.get_figheight() + 0.5)  # For the colour bar.
    points = [line[list(view.measures)].to_numpy().T for line in lineages.values()]
    return _draw_paths(figure, [panel for panel, _ in panels], points, lineages)


def over_axes(
    lineages: Mapping[str, pd.DataFrame],
    axes: Mapping[str, Axis],
    *,
    palette: Palette | None = None,
) -> Figure:
    """Draw each lineage as a path through the values of two measures.

    Args:
        lineages: A lineage for each name to show.
        axes: Exactly two measures with their ranges. The first is drawn horizontally.
        palette: A colour for each name, which is put behind its panel's title.

    Returns:
        A figure with a panel per lineage. Dots are coloured by generation, and the champion has a
        ring.
    """
    figure, panels = column_panels(len(lineages), 1.0)
    colour_of, points = colours_for(list(lineages), palette), []
    for panel, (name, line) in zip(panels, lineages.items(), strict=True):
        points.append(np.array(scaled_axes(panel, line, axes)))
        name_panel(panel, name, colour_of[name], width=22, size=8)
    return _draw_paths(figure, panels, points, lineages)


def _draw_paths(
    figure: Figure, panels: list[Any], points: list[Any], lineages: Mapping[str, pd.DataFrame]
) -> Figure:
    """Draw each lineage's (x, y) points in its panel, coloured by generation. Return the figure."""
    scale = Normalize(0, max(1, *(line["generation"].max() for line in lineages.values())))
    for panel, (x, y), line in zip(panels, points, lineages.values(), strict=True):
        panel.plot(x, y, color=MUTED, lw=0.6, alpha=0.7)
        panel.scatter(x, y, 12, line["generation"], cmap=_COLOURS, norm=scale, lw=0, zorder=4)
        panel.plot(x[-1], y[-1], zorder=6, **_CHAMPION_RING)
    colour_bar_below(figure, panels, ScalarMappable(scale, _COLOURS), "generation")
    return figure
