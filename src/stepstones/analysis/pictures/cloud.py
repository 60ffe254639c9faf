"""Prepares the data of the 3-D scatter plot of elites, which the page's script draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from stepstones.analysis.map_plots import (
    axis_label,
    axis_ticks,
    colour_scale,
)
from stepstones.analysis.statistics import require_columns
from stepstones.analysis.style import OBJECTIVE_COLOURS, Palette, colours_for
from stepstones.analysis.tables import cell_text
from stepstones.contracts.task import Axis

MOST_POINTS = 8000  # Beyond this total, each group is sampled evenly from worst to best.
_LEVELS = 64


def scene(
    elites: pd.DataFrame,
    axes: Mapping[str, Axis],
    group: str = "variant",
    *,
    label: str,
    palette: Palette | None = None,
    limits: tuple[float, float] | None = None,
    downward: bool = False,
) -> dict[str, Any]:
    """Return the JSON data of a 3-D scatter plot of each group's best elite in each cell.

    The plot's axes are the first three measures, or two measures and the objective. Each point is
    its x, y and z in the unit cube, followed by an index into the result's `colours`.

    If the table comes from `Grid.elites`, each group also lists its `runs` and `elites`. An entry
    of `elites` describes one point: an index into `runs`, the `stored_cell`, the objective as text,
    and the `file_cell`.
    """
    require_columns(elites, "cell", "objective", group, *axes)
    if len(axes) < 2 or elites.empty:
        raise ValueError("a 3-D scatter needs elites with at least two measures")
    low, high = np.asarray(colour_scale(elites, limits).inverse([0, 1])).tolist()
    objective = Axis(low=low, high=high)
    sides = [(name, axis, axis_label(name, axis)) for name, axis in axes.items()]
    sides = [*sides, ("objective", objective, label)][:3]
    by_group = elites.groupby(group, sort=False, observed=True)
    colour_of, groups = colours_for([name for name, _ in by_group], palette), []
    for name, rows in by_group:
        best = rows.sort_values("objective", kind="stable").drop_duplicates("cell", keep="last")
        count = min(len(best), MOST_POINTS // len(by_group))
        best = best.iloc[np.linspace(0, len(best) - 1, count).astype(int)]
        places = [axis.scale(best[key].to_numpy()).clip(0, 1).round(3) for key, axis, _ in sides]
        levels = objective.scale(best["objective"].to_numpy()).clip(0, 1) * (_LEVELS - 1)
        columns = [values.tolist() for values in (*places, levels.round().astype(int))]
        points = list(zip(*columns, strict=True))
        groups.append({"name": str(name), "colour": colour_of[name], "points": points})
        if {"run", "stored_cell", "file_cell"} <= set(best):
            runs, folders = pd.factorize(best["run"])
            scores = map(cell_text, best["objective"].tolist())
            stored, filed = best["stored_cell"].tolist(), best["file_cell"].tolist()
            facts = zip(runs.tolist(), stored, scores, filed, strict=True)
            groups[-1] |= {"runs": list(folders), "elites": list(facts)}
    return {
        "axes": [
            {"label": text, "places": places, "ticks": ticks}
            for index, (_, axis, text) in enumerate(sides)
            for places, ticks in [axis_ticks(axis, ends=index != 1)]
        ],
        "groups": groups,
        "colours": [to_hex(c) for c in colormaps[OBJECTIVE_COLOURS](np.linspace(0, 1, _LEVELS))],
        "label": label,
        "limits": [low, high],
        "is_height": len(axes) == 2,
        "downward": downward,
    }
