"""The report's pictures of the maps that share one grid."""

import contextlib
import shlex
from functools import partial
from typing import Any

import pandas as pd

from stepstones.analysis import map_plots
from stepstones.analysis.maps import median_runs
from stepstones.analysis.page import Cloud, DeferredPlot, Item
from stepstones.analysis.pictures import cloud
from stepstones.analysis.tree.comparisons import MOST_PANELS
from stepstones.analysis.tree.grids import Grid, cells_of
from stepstones.analysis.tree.records import Record
from stepstones.errors import UserError

_MOST_CELLS_DRAWN = 2000  # A map with more cells along one axis is not drawn.
_MOST_TIMES = 5  # The most snapshots of one map that are drawn.
_KINDS = {"raw": "as the search saw it", "corrected": "with its elites tested again"}


def items(grid: Grid, place: str) -> list[Item]:
    """Return the heat maps, the snapshots of the maps as they filled, and the 3-D scatter plots.

    `place` describes the folder in which the page's commands work.
    """
    axes, shape, comparison = grid.task.axes, grid.shape, grid.comparison
    shown = {
        kind: elites[elites["variant"].isin(list(comparison.shown))]
        for kind, elites in grid.elites.items()
    }
    if max(shape) > _MOST_CELLS_DRAWN or shown["raw"].empty:
        return ["These maps are not drawn, because they are empty or have too many cells."]
    found: list[Item] = []
    if len(comparison.variants) > MOST_PANELS:
        found.append(f"The {MOST_PANELS} variants with the best held-out scores are drawn.")
    if len(axes) > map_plots.MOST_MEASURES:
        found.append(f"The first {map_plots.MOST_MEASURES} measures are drawn.")
    view = comparison.view if comparison.view and tuple(axes) == comparison.view.measures else None
    options: dict[str, Any] = {
        "label": grid.task.objective,
        "palette": comparison.palette,
        "downward": view is not None and view.downward,
    }
    folders = median_runs(list(shown.values())[-1], "variant", grid.floor)
    typical = {variant: record for variant, record in grid.members if record.folder in folders}
    # The raw and corrected maps share a colour scale, which only the median runs determine.
    objectives = pd.concat(e.loc[e["run"].isin(folders), "objective"] for e in shown.values())
    options["limits"] = objectives.min(), objectives.max()
    seeds = "; ".join(f"{record.seed} for {variant}" for variant, record in typical.items())
    hidden = ", over all values of the other measures" * (len(axes) > 2)
    for kind, elites in shown.items():
        rows = elites.loc[elites["run"].isin(folders), ["variant", "cell", "objective"]]
        caption = (
            f"The {kind} map of each variant's median run by QD-score, {_KINDS[kind]}. Colour is "
            f"the best objective at each position{hidden}. Hatched cells are empty. The seeds are "
            f"{seeds}."
        )
        draw = partial(map_plots.heat_maps, rows, axes, shape, view=view, **options)
        found.append(DeferredPlot(f"heat_maps_{kind}{grid.suffix}", draw, caption))
    found += [*_filling(grid, typical, options), *_non_grid_maps(grid, typical, options)]
    options = options | {"limits": grid.limits}
    for kind, elites in shown.items() if len(axes) > 1 else ():
        scene = cloud.scene(elites, dict(list(axes.items())[:3]), **options) | {
            "commands": {record.folder: command_for(record) for _, record in grid.members},
            "is_corrected": kind == "corrected",
            "hint": f"Run its command in {place}.",
        }
        found.append(Cloud(scene, f"each cell's best elite in any of a variant's {kind} maps."))
    return found


def command_for(record: Record) -> tuple[str, str]:
    """Return the command that replays or exports an elite, as the text around its cell's number."""
    if record.task.bounds is not None:
        return f"stepstones.load({f'./{record.folder}'!r}).solution(cell=", ")"
    verb = "replay" if record.env_type.can_be_watched else "export"
    return f"stepstones {verb} {shlex.quote(f'./{record.folder}')} --cell ", ""


def _filling(grid: Grid, runs: dict[str, Record], options: dict[str, Any]) -> list[Item]:
    """Return the plot of how the given runs' maps filled, or nothing if they have no snapshots."""
    axes, shape, tables = dict(list(grid.task.axes.items())[:2]), grid.shape[:2], []
    for variant, record in runs.items():
        with contextlib.suppress(UserError):  # The section "Ancestors" reports this error.
            snapshots, last = record.run.history.snapshots(), record.summary["generations"]
            times = [time for time in snapshots if time <= 0.75 * last or time == last]
            for generations in times[-_MOST_TIMES:] if len(times) > 1 else ():
                elites = snapshots[generations]
                cells = cells_of(elites[list(range(len(axes)))].to_numpy(), shape)
                tables.append(
                    elites[["objective"]].assign(
                        variant=variant, generations=generations, cell=cells
                    )
                )
    if not sum(map(len, tables)):
        return []
    draw = partial(map_plots.filling, pd.concat(tables), axes, shape, **options)
    caption = (
        f"How the raw maps of those runs filled, over {' and '.join(axes)}. Hatched cells are "
        "empty."
    )
    return [DeferredPlot(f"map_filling{grid.suffix}", draw, caption)]


def _non_grid_maps(grid: Grid, runs: dict[str, Record], options: dict[str, Any]) -> list[Item]:
    """Return a plot of the maps that are not grids, with each elite at its exact measures."""
    axes = dict(list(grid.task.axes.items())[:2])
    elites = {
        variant: record.run.elites[[*axes, "objective"]]
        for variant, record in runs.items()
        if record.summary["map_geometry"] != "grid" and record.run.elites is not None
    }
    if not elites or len(axes) < 2:
        return []
    caption = "The maps that are not grids. Each dot is an elite of the variant's median run."
    draw = partial(map_plots.dots, elites, axes, **options)
    return [DeferredPlot(f"own_maps{grid.suffix}", draw, caption)]
