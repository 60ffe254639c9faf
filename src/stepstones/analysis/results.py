"""A tree of runs as tables."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from stepstones.analysis.comparisons import comparisons
from stepstones.analysis.grids import grids_of
from stepstones.analysis.records import Record, record_of
from stepstones.contracts.settings import flattened
from stepstones.errors import UserError
from stepstones.runs.stored import GENERATIONS, SUMMARY, Run, find_runs


def results(root: str | os.PathLike[str], *, maps: bool = True) -> pd.DataFrame:
    """Read every run under a folder into a table.

    Args:
        root: Any tree of run folders.
        maps: Whether to add the map figures, for which every run's elites are read.

    Returns:
        A row per run: its `folder`, the entries of its summary such as `status` and
        `holdout_objective`, and its settings under dotted keys such as `algorithm.add_node`. Runs
        that have not started are left out; so are damaged ones, with a warning.

        The map figures are a report's: `filled_cells`, `qd_score`, `coverage`, `grid_coverage`,
        `precision`, `global_reliability` and `global_performance`, and on a noisy task each again
        after `corrected_`. They are NaN for a run whose map a report would not compare.

    Raises:
        ValueError: if `root` is no folder.

    Example:
        ```python
        table = stepstones.results("runs").query("status == 'finished'")
        print(table.groupby("variant")["holdout_objective"].median())
        ```
    """
    return table_of(_folders(root), maps=maps)


def generations(root: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the generations of every run under a folder into one long table.

    Args:
        root: Any tree of run folders.

    Returns:
        A row per run and generation: the run's `folder`, `env`, `algorithm`, `variant` and `seed`,
        and the columns of its `generations.csv`. A column that a run did not log is NaN. Merge on
        `folder` with `results` for any other setting. Damaged runs are left out, with a warning.

    Raises:
        ValueError: if `root` is no folder.

    Example:
        ```python
        table = stepstones.generations("runs")
        table.pivot_table("best_objective", "evaluations", "variant", aggfunc="median").plot()
        ```
    """
    tables = []
    for run in _opened(_folders(root)):
        if run.summary["generations"] or os.path.lexists(run.folder / GENERATIONS):
            own = {key: run.summary[key] for key in ("env", "algorithm", "variant", "seed")}
            own = {"folder": str(run.folder)} | own
            try:
                logged = run.generations.rename(columns={k: f"logged_{k}" for k in own})
                tables.append(logged.assign(**own)[[*own, *logged.columns]])
            except UserError as error:
                warnings.warn(str(error), stacklevel=2)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def table_of(folders: Sequence[Path], *, maps: bool = True) -> pd.DataFrame:
    """As `results`, for these run folders."""
    rows: dict[str, dict[str, Any]] = {}
    records = []
    for run in _opened(folders):
        folder = str(run.folder)
        try:
            figures = {k: v for k, v in run.summary.items() if not isinstance(v, dict)}
            settings = {k: v for k, v in flattened(run.config).items() if k not in figures}
            rows[folder] = {"folder": folder, **figures, **settings}
            if maps and run.summary["status"] == "finished" and run.summary["map_geometry"]:
                records.append(record_of(run, folder))
        except UserError as error:
            warnings.warn(str(error), stacklevel=3)
    for folder, figures in _map_figures(records):
        rows[folder] |= figures
    return pd.DataFrame(rows.values())


def _map_figures(records: Sequence[Record]) -> list[tuple[str, dict[str, Any]]]:
    found = []
    for grid in (grid for each in comparisons(records)[0] for grid in grids_of(each)):
        for kind, table in grid.figures.items():
            figures = table.set_index("run").drop(columns=["variant", "map"])
            named = figures.add_prefix("" if kind == "raw" else "corrected_")
            found += [(str(run), dict(own.items())) for run, own in named.to_dict("index").items()]
    return found  # type: ignore[return-value]


def _folders(root: str | os.PathLike[str]) -> list[Path]:
    if not Path(root).expanduser().is_dir():
        raise UserError(f"{root} is not a folder")
    return find_runs(root)


def _opened(folders: Sequence[Path]) -> list[Run]:
    runs = []
    for folder in folders:
        if os.path.lexists(folder / SUMMARY):
            try:
                runs.append(Run(folder))
            except UserError as error:
                warnings.warn(str(error), stacklevel=4)
    return runs
