"""Reads a tree of runs into tables: a row per run, or per run and generation."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from stepstones.analysis.tree.comparisons import comparisons, variant_labels
from stepstones.analysis.tree.grids import grids_of
from stepstones.analysis.tree.records import Record, record_of, run_folders
from stepstones.contracts.settings import flattened
from stepstones.errors import UserError
from stepstones.runs.stored import GENERATIONS, SUMMARY, Run


def results(root: str | os.PathLike[str], *, maps: bool = True) -> pd.DataFrame:
    """Read every run under a folder into a table.

    Args:
        root: A folder with run folders at any depth below it.
        maps: Whether to add the columns that rate each run's map. That reads every run's elites.

    Returns:
        A row per run, with its `folder`, the entries of its summary such as `status` and
        `holdout_objective`, and its settings under dotted keys such as `algorithm.add_node`. Runs
        that have not started are left out. So are damaged runs, with a warning.

        The column `label` is the name that a report gives the run's variant, such as
        `ns, population=100`. Within an environment, runs have the same label if they differ only
        in their seed. The functions of `stepstones.analysis` group by it.

        The columns on maps are those of `stepstones.analysis.maps.map_figures`: `filled_cells`,
        `qd_score`, `coverage`, `grid_coverage`, `precision`, `global_reliability` and
        `global_performance`. On a noisy task, each is also given for the corrected map, with the
        prefix `corrected_`. They are NaN for a run whose map a report would not compare.

    Raises:
        ValueError: if `root` is not a folder.

    Example:
        ```python
        stepstones.run(env="maze_medium", population=20, generations=2, output="runs")
        table = stepstones.results("runs").query("status == 'finished'")
        print(table.groupby("label")["holdout_objective"].median())
        ```
    """
    return table_of(run_folders(root), maps=maps)


def generations(root: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the log of every run under a folder into one long table.

    Args:
        root: A folder with run folders at any depth below it.

    Returns:
        A row per run and generation. It has the run's `folder`, `env`, `algorithm`, `variant`,
        `seed`, `label` and `variant.name` as in `results`, and then the columns of its
        `generations.csv`. A column that a run did not log is NaN. For any other setting, merge
        this table with `results` on `folder`. Damaged runs are left out, with a warning.

    Raises:
        ValueError: if `root` is not a folder.

    Example:
        ```python
        stepstones.run(env="maze_medium", population=20, generations=2, output="runs")
        table = stepstones.generations("runs")
        print(table.pivot_table("best_objective", "evaluations", "label", aggfunc="median"))
        ```
    """
    runs = _open_runs(run_folders(root))
    labels, tables = _labels_and_map_runs(runs, maps=False)[0], []
    for run in runs:
        if run.summary["generations"] or os.path.lexists(run.folder / GENERATIONS):
            folder, variant = str(run.folder), run.summary["variant"]
            keys = {key: run.summary[key] for key in ("env", "algorithm", "variant", "seed")}
            keys = {"folder": folder, **keys, "label": labels[folder], "variant.name": variant}
            try:
                logged = run.generations.rename(columns={key: f"logged_{key}" for key in keys})
                tables.append(logged.assign(**keys)[[*keys, *logged.columns]])
            except UserError as error:
                warnings.warn(str(error), stacklevel=2)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def table_of(folders: Sequence[Path], *, maps: bool = True) -> pd.DataFrame:
    """Return the same table as `results`, for the given run folders."""
    runs = _open_runs(folders)
    labels, mapped = _labels_and_map_runs(runs, maps=maps)
    rows: dict[str, dict[str, Any]] = {}
    for run in runs:
        folder = str(run.folder)
        with contextlib.suppress(UserError):  # Labelling has already warned of any damage.
            figures = {k: v for k, v in run.summary.items() if not isinstance(v, dict)}
            settings = {k: v for k, v in flattened(run.config).items() if k not in figures}
            rows[folder] = {"folder": folder, **figures, "label": labels[folder], **settings}
    for grid in (grid for comparison in comparisons(mapped)[0] for grid in grids_of(comparison)):
        for kind, table in grid.figures.items():
            by_run = table.set_index("run").drop(columns=["variant", "map"])
            prefix = "" if kind == "raw" else "corrected_"
            for name, row in by_run.to_dict("index").items():
                rows[str(name)] |= {f"{prefix}{column}": value for column, value in row.items()}
    return pd.DataFrame(rows.values())


def _labels_and_map_runs(runs: Sequence[Run], *, maps: bool) -> tuple[dict[str, str], list[Record]]:
    """Return each run's label by its folder, and the finished runs that have an undamaged map.

    Without `maps`, no map is read and the list is empty.
    """
    labels = {str(run.folder): run.summary["variant"] for run in runs}
    usable, others, mapped = list[Record](), list[Record](), []
    for run in runs:
        record, is_usable = None, run.summary["status"] == "finished"
        try:
            record = record_of(run, str(run.folder))
            if maps and is_usable and run.summary["map_geometry"]:
                record.require_whole()
                mapped.append(record)
        except UserError as error:
            warnings.warn(str(error), stacklevel=4)
            is_usable = False
        if record:
            (usable if is_usable else others).append(record)
    return labels | variant_labels(usable, others), mapped


def _open_runs(folders: Sequence[Path]) -> list[Run]:
    """Open the runs that have started. Warn of any whose summary is damaged, and skip it."""
    runs = []
    for folder in folders:
        if os.path.lexists(folder / SUMMARY):
            try:
                runs.append(Run(folder))
            except UserError as error:
                warnings.warn(str(error), stacklevel=4)
    return runs
