"""Sorts a tree of run folders into the runs that a report can use and those that it cannot."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stepstones.analysis.statistics import require_columns
from stepstones.contracts import Environment
from stepstones.contracts.settings import flattened, validated
from stepstones.contracts.task import Task
from stepstones.errors import UserError, describe
from stepstones.registry import registry
from stepstones.runs import files, stored


class Problem(NamedTuple):
    """A run that is left out."""

    folder: str
    problem: str  # missing, failed, unfinished, damaged or duplicate.
    detail: str


@dataclass(frozen=True, eq=False)
class Record:
    """A finished run whose files are whole."""

    folder: str  # Relative to the tree's root.
    run: stored.Run
    task: Task
    settings: dict[str, str]  # As text, under dotted keys.

    @property
    def env_type(self) -> type[Environment]:
        """The class of its environment's settings, or their base if its plugin is missing."""
        entry = registry().entries["environment"].get(self.settings.get("env.kind", ""))
        return cast(type[Environment], entry.settings if entry else Environment)

    @property
    def summary(self) -> dict[str, Any]:
        return self.run.summary


def read_records(root: Path) -> tuple[list[Record], list[Problem]]:
    """Every run under `root`, as one or the other. Raises a ValueError if there is none."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder")
    found = [_read(folder, root) for folder in stored.find_runs(root)]
    if not found:
        raise UserError(f"there are no runs under {root}; `stepstones run output=DIR` makes some")
    records = [entry for entry in found if isinstance(entry, Record)]
    return records, [entry for entry in found if isinstance(entry, Problem)]


def record_of(run: stored.Run, name: str) -> Record:
    """Of a finished run. Raises a ValueError that names any file that is damaged."""
    task = _checked_task(run)
    _check_tables(run, task)
    return Record(name, run, task, _settings(run))


def _read(folder: Path, root: Path) -> Record | Problem:
    name = folder.relative_to(root).as_posix()
    if not os.path.lexists(folder / stored.SUMMARY):
        return Problem(name, "missing", f"it was planned, but has no {stored.SUMMARY}")
    try:
        run = stored.Run(folder)
        if run.summary["status"] == "failed":
            return Problem(name, "failed", run.summary["error"] or f"see {stored.LOG}")
        if run.summary["status"] != "finished":
            return Problem(name, "unfinished", f"{run.summary['generations']} generations so far")
        return record_of(run, name)
    except UserError as error:
        return Problem(name, "damaged", describe(error).replace(str(folder / "_")[:-1], ""))


def _settings(run: stored.Run) -> dict[str, str]:
    config = run.config
    with files.reading(run.folder / stored.CONFIG):
        settings = {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in flattened(config).items()
        }
        for key in ("env.name", "algorithm.name", "variant.name", "seed", "generations"):
            if key not in settings:
                raise KeyError(key)
    return settings


def _checked_task(run: stored.Run) -> Task:
    summary, interface = run.summary, run.champion.task.interface
    with files.reading(run.folder / stored.SUMMARY):
        counts = [summary["evaluations"], summary["solved_at"] or 1, *(summary["map_shape"] or [])]
        scores = [summary["holdout_objective"], summary["best_objective"]]
        if not all(0 < count < 2**63 for count in counts) or not _sane(scores):
            raise ValueError("it has a count or a score that no run could give")
        return validated(Task, summary["task"] | {"interface": interface})


def _check_tables(run: stored.Run, task: Task) -> None:
    generations = run.generations
    with files.reading(run.folder / stored.GENERATIONS):
        _check_numbers(generations, "evaluations", "best_objective", "mean_objective")
        if not (np.diff(generations["evaluations"]) > 0).all():
            raise ValueError("its evaluations do not rise")
    for name, elites in ((stored.ELITES, run.elites), (stored.CORRECTED, run.corrected_elites)):
        if elites is not None:
            with files.reading(run.folder / name):
                _check_numbers(elites, "cell", "objective", *task.measures, *task.axes)
                if elites.empty:
                    continue
                cells, size = elites["cell"], math.prod(run.summary["map_shape"] or [2**63])
                whole = pd.api.types.is_integer_dtype(cells)
                if not (whole and cells.is_unique and 0 <= cells.min() <= cells.max() < size):
                    raise ValueError(f"its cells must differ, and lie from 0 to {size - 1}")


def _check_numbers(table: pd.DataFrame, *columns: str) -> None:
    require_columns(table, *columns)
    if not _sane(table.to_numpy(np.float64)):
        raise ValueError("it has a number that no run could give")


def _sane(numbers: ArrayLike) -> bool:
    """Finite, and small enough to be summed and squared."""
    return bool((np.abs(numbers) < 1e100).all())
