"""Numbers that rate the quality of maps of elites, after Mouret & Clune (2015).

The functions take a table with a row per elite and the columns `run`, `cell` and `objective`. All
runs in a table must have the same environment and grid, because each is compared with the best of
them all.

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
    """Rate each run's map by its quality and its coverage.

    Objectives are measured from `floor`, and one below it counts as 0. An elite's *relative
    quality* is its objective divided by the best that any run has in the same cell. It is 1 if that
    best is 0.

    Args:
        elites: A row per elite, with the columns `run`, `cell` and `objective`.
        floor: The objective that counts as 0. The default is the lowest in the table.
        cells: The number of cells in the grid. It is needed only for `grid_coverage`.

    Returns:
        A row per run, with `run` and these columns:

        - `filled_cells`: the number of the run's elites.
        - `global_performance`: the run's best objective, divided by the best of any run.
        - `global_reliability`: the mean relative quality over the cells that any run filled. A cell
            that this run left empty counts as 0.
        - `precision`: the mean relative quality over the cells that this run filled.
        - `coverage`: the run's filled cells, as a share of those that any run filled.
        - `grid_coverage`: the run's filled cells, as a share of `cells`, if that is given.
        - `qd_score`: the sum of (objective − floor) over the run's elites.

    Raises:
        ValueError: if the table is empty, lacks a column, has an objective that is not finite or
            has a cell twice for one run, or if the runs fill more than `cells` cells.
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
    shares = _ratio(gains, gains.groupby(elites["cell"].to_numpy()).transform("max"))
    by_run, shares_by_run = gains.groupby(runs, sort=False), shares.groupby(runs, sort=False)
    filled = by_run.size()
    figures = {
        "filled_cells": filled,
        "global_performance": _ratio(by_run.max(), gains.max()),
        "global_reliability": shares_by_run.sum() / reached,
        "precision": shares_by_run.mean(),
        "coverage": filled / reached,
        **({} if cells is None else {"grid_coverage": filled / cells}),
        "qd_score": by_run.sum(),
    }
    return pd.DataFrame(figures).rename_axis("run").reset_index()


def median_runs(elites: pd.DataFrame, group: str, floor: float | None = None) -> list[Any]:
    """Return the `run` with the median QD-score in each group. Of two middle runs, take the lower.

    Objectives are measured from `floor`, which by default is the lowest in the table.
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
    """Compute how each measure correlates with the objective among a run's elites.

    Args:
        elites: A row per elite, with the columns `run`, `value` and each of `measures`.
        measures: The names of the columns to correlate.
        value: The name of the column to correlate them with.

    Returns:
        A row per run, with `run` and Spearman's rank correlation for each measure. A correlation is
        NaN if all the run's elites have the same measure or the same value.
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
    """Project a map onto some of its axes, keeping the best objective at each position.

    Args:
        elites: A row per elite, with `objective` and `cell`, a flat index into `shape` in C order.
        shape: The number of cells along each axis of the map.
        axes: The indices of the axes to keep.

    Returns:
        An array with one dimension for each of `axes`. It is NaN where there is no elite.
    """
    require_columns(elites, "cell", "objective")
    places = np.unravel_index(elites["cell"].to_numpy(np.intp), tuple(shape))
    best = np.full([shape[axis] for axis in axes], np.nan)
    np.fmax.at(best, tuple(places[axis] for axis in axes), elites["objective"].to_numpy())
    return best


def _ratio(gains: "pd.Series[float]", best: "pd.Series[float] | float") -> "pd.Series[float]":
    """Return `gains / best`, with 0 / 0 taken as 1."""
    return (gains / best).fillna(1.0)
