"""Figures of merit for maps of elites, after Mouret & Clune (2015).

The input is a long table with a row per elite and the columns `run`, `cell` and `objective`. All
its runs must share an environment and a grid, since each is measured against the best of them all.

Example:
    ```python
    runs = map(stepstones.load, stepstones.results("runs")["folder"])
    elites = pd.concat(run.elites.assign(run=str(run.folder)) for run in runs)
    print(map_figures(elites, floor=0))
    ```
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stepstones.analysis.statistics import require_columns

__all__ = ["FIGURES", "map_figures", "projection", "rank_correlations"]

FIGURES = {
    "global_performance": "global performance",
    "global_reliability": "global reliability",
    "precision": "precision",
    "coverage": "coverage",
    "grid_coverage": "coverage of the grid",
    "qd_score": "QD-score",
}


def map_figures(
    elites: pd.DataFrame, *, floor: float | None = None, cells: int | None = None
) -> pd.DataFrame:
    """Return a row per run: `run`, `filled_cells`, and the columns that `FIGURES` names.

    Objectives count from `floor`, by default the lowest in the table; one below it counts as 0. Let
    M be the best objective that any run has in a cell, and take own / M as 1 where M is 0.

    - `global_performance`: the run's best over the best of any run.
    - `global_reliability`: the mean of own / M over the cells that any run filled, 0 where empty.
    - `precision`: the mean of own / M over the run's own cells.
    - `coverage`: the run's cells over the cells that any run filled.
    - `grid_coverage`: the run's cells over `cells`, the size of the grid. Only if that is given.
    - `qd_score`: the sum of (objective − floor) over the run's elites.
    """
    require_columns(elites, "run", "cell", "objective")
    objectives = elites["objective"].to_numpy(np.float64)
    if len(elites) == 0 or not np.isfinite(objectives).all():
        raise ValueError("elites must have at least one row, and only finite objectives")
    if elites.duplicated(["run", "cell"]).any():
        raise ValueError("elites has a cell twice for one run; give each run its own name")
    reached = elites["cell"].nunique()
    if cells is not None and cells < reached:
        raise ValueError(f"cells={cells}, but the runs fill {reached} different cells")

    gains = pd.Series(np.maximum(objectives - (objectives.min() if floor is None else floor), 0))
    runs = elites["run"].to_numpy()
    shares = _share(gains, gains.groupby(elites["cell"].to_numpy()).transform("max"))
    by_run, shares_by_run = gains.groupby(runs, sort=False), shares.groupby(runs, sort=False)
    filled = by_run.size()
    figures = {
        "filled_cells": filled,
        "global_performance": _share(by_run.max(), gains.max()),
        "global_reliability": shares_by_run.sum() / reached,
        "precision": shares_by_run.mean(),
        "coverage": filled / reached,
        **({} if cells is None else {"grid_coverage": filled / cells}),
        "qd_score": by_run.sum(),
    }
    return pd.DataFrame(figures).rename_axis("run").reset_index()


def median_runs(elites: pd.DataFrame, group: str, floor: float | None = None) -> list[Any]:
    """Return each group's `run` with the median QD-score, or of two in the middle the lower.

    Objectives count from `floor`, by default the lowest in the table.
    """
    gains = (elites["objective"] - (elites["objective"].min() if floor is None else floor)).clip(0)
    sums = elites.assign(objective=gains).groupby(
        list(dict.fromkeys([group, "run"])), observed=True
    )
    scores = sums["objective"].sum().sort_values(kind="stable").reset_index()
    groups = scores.groupby(group, observed=True)["run"]
    return [runs.iloc[(len(runs) - 1) // 2] for _, runs in groups]


def rank_correlations(
    elites: pd.DataFrame, measures: Sequence[str], value: str = "objective"
) -> pd.DataFrame:
    """Return a row per `run`, with each measure's Spearman correlation with its elites' `value`.

    It is NaN where the measure or the value is the same for all of a run's elites.
    """
    require_columns(elites, "run", value, *measures)
    runs = elites["run"].to_numpy()
    ranks = elites[list(dict.fromkeys([*measures, value]))].groupby(runs).rank()
    centred = ranks - ranks.groupby(runs).transform("mean")
    products = centred.mul(centred[value], axis=0).groupby(runs, sort=False).sum()
    squares = (centred**2).groupby(runs, sort=False).sum()
    correlations = products / squares.mul(squares[value], axis=0) ** 0.5
    return correlations[list(measures)].rename_axis("run").reset_index()


def projection(
    elites: pd.DataFrame, shape: Sequence[int], axes: Sequence[int]
) -> NDArray[np.float64]:
    """Return the best objective in each cell as seen along the other axes, or NaN where empty.

    `cell` is a flat index in C order into `shape`. The result has a dimension for each of `axes`.
    """
    require_columns(elites, "cell", "objective")
    places = np.unravel_index(elites["cell"].to_numpy(np.intp), tuple(shape))
    best = np.full([shape[axis] for axis in axes], np.nan)
    np.fmax.at(best, tuple(places[axis] for axis in axes), elites["objective"].to_numpy())
    return best


def _share(gains: "pd.Series[float]", best: "pd.Series[float] | float") -> "pd.Series[float]":
    return (gains / best).fillna(1.0)
