"""The pictures of a grid's maps."""

import contextlib
import shlex
from functools import partial
from typing import Any

import pandas as pd

from stepstones.analysis import map_plots
from stepstones.analysis.page import Cloud, DeferredPlot, Item
from stepstones.analysis.pictures import cloud
from stepstones.analysis.tree.comparisons import MOST_PANELS
from stepstones.analysis.tree.grids import Grid, cells_of
from stepstones.analysis.tree.records import Record
from stepstones.errors import UserError

_MOST_CELLS_DRAWN = 2000  # Along one axis.
_MOST_TIMES = 5  # At which a map is shown as it fills.


def items(grid: Grid) -> list[Item]:
    axes, shape, comparison = grid.task.axes, grid.shape, grid.comparison
    columns = ["run", "variant", "cell", "stored_cell", "objective", *list(axes)[:3]]
    shown = {
        kind: elites.loc[elites["variant"].isin(list(comparison.shown)), columns]
        for kind, elites in grid.elites.items()
    }
    if max(shape) > _MOST_CELLS_DRAWN or shown["raw"].empty:
        return ["These maps are not drawn."]
    found: list[Item] = []
    if len(comparison.variants) > MOST_PANELS:
        found.append(f"The {MOST_PANELS} variants with the best held-out scores are drawn.")
    if len(axes) > map_plots.MOST_MEASURES:
        found.append(f"The first {map_plots.MOST_MEASURES} measures are drawn.")
    view = comparison.view
    look: dict[str, Any] = {
        "label": grid.task.objective,
        "palette": comparison.palette,
        "limits": grid.limits,
        "downward": view is not None and view.downward and tuple(axes) == view.measures,
    }
    for kind, elites in shown.items():
        draw = partial(
            map_plots.heat_maps, elites[["variant", "cell", "objective"]], axes, shape, **look
        )
        caption = f"The best objective at each place in any of a variant's {kind} maps."
        name = f"heat_maps_{kind}{grid.suffix}"
        found.append(DeferredPlot(name, draw, f"{caption} Grey is empty.", len(shown) > 1))
    found += [*_filling(grid, look), *_own_geometry(grid, look)]
    for kind, elites in shown.items() if len(axes) > 1 else ():
        draw = partial(
            map_plots.surfaces, elites[["variant", "cell", "objective"]], axes, shape, **look
        )
        found.append(
            DeferredPlot(f"surfaces_{kind}{grid.suffix}", draw, f"The {kind} maps as surfaces.")
        )
    for kind, elites in shown.items() if len(axes) > 1 else ():
        scene = cloud.scene(elites, dict(list(axes.items())[:3]), **look)
        caption = f"Each variant's best elite of each cell in its {kind} maps."
        if len(axes) > 2:  # With two, the surfaces show the same.
            found.append(
                DeferredPlot(f"elites_{kind}{grid.suffix}", partial(cloud.still, scene), caption)
            )
        commands = {r.folder: shlex.quote(f"./{r.folder}") for _, r in grid.members}
        found.append(Cloud(scene | {"quoted": commands}, caption))
    return found


def _best_runs(grid: Grid) -> dict[str, Record]:
    """Of each variant that is drawn, the run with the best held-out score."""
    ranked = sorted(grid.members, key=lambda member: -member[1].summary["holdout_objective"])
    best = dict(reversed(ranked))
    return {variant: best[variant] for variant in grid.comparison.shown if variant in best}


def _filling(grid: Grid, look: dict[str, Any]) -> list[Item]:
    axes, shape, tables = dict(list(grid.task.axes.items())[:2]), grid.shape[:2], []
    for variant, record in _best_runs(grid).items():
        with contextlib.suppress(UserError):  # The section on behaviour names a damaged history.
            snapshots, last = record.run.history.snapshots(), record.summary["generations"]
            times = [time for time in snapshots if time <= 0.75 * last or time == last]
            for generations in times[-_MOST_TIMES:] if len(times) > 1 else ():
                elites = snapshots[generations]
                cells = cells_of(elites[list(range(len(axes)))].to_numpy(), shape)
                own: dict[str, Any] = {
                    "variant": variant,
                    "generations": generations,
                    "cell": cells,
                }
                tables.append(elites[["objective"]].assign(**own))
    if not sum(map(len, tables)):
        return []
    draw = partial(map_plots.filling, pd.concat(tables), axes, shape, **look)
    over = " and ".join(axes)
    caption = f"How the map of each variant's best run filled, over {over}. Grey is empty."
    return [DeferredPlot(f"map_filling{grid.suffix}", draw, caption)]


def _own_geometry(grid: Grid, look: dict[str, Any]) -> list[Item]:
    axes = dict(list(grid.task.axes.items())[:2])
    own = {
        variant: record.run.elites[[*axes, "objective"]]
        for variant, record in _best_runs(grid).items()
        if record.summary["map_geometry"] != "grid" and record.run.elites is not None
    }
    if not own or len(axes) < 2:
        return []
    caption = "The maps that are no grids, as they are: a dot for each elite of the best run."
    return [
        DeferredPlot(f"own_maps{grid.suffix}", partial(map_plots.dots, own, axes, **look), caption)
    ]
