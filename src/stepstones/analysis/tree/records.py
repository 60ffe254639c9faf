"""Reads a tree of run folders, and separates the runs that a report can use from the others."""

import json
import math
import os
from dataclasses import dataclass
from functools import cached_property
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
    """A run that is left out of a report, and why."""

    folder: str
    problem: str  # missing, failed, unfinished, damaged or duplicate.
    detail: str


@dataclass(frozen=True, eq=False)
class Record:
    """A run that has started, with its name and its settings.

    Attributes:
        folder: The run's name in tables. In a report, it is the run's path from the tree's root.
        run: The stored run.
        settings: The run's settings as text, under dotted keys.
    """

    folder: str
    run: stored.Run
    settings: dict[str, str]

    @property
    def env_type(self) -> type[Environment]:
        """The run's `Environment` subclass, or `Environment` itself if its plugin is missing."""
        entry = registry().entries["environment"].get(self.settings.get("env.kind", ""))
        return cast(type[Environment], entry.settings if entry else Environment)

    @property
    def summary(self) -> dict[str, Any]:
        """The run's `summary.json`."""
        return self.run.summary

    @property
    def seed(self) -> int:
        """The run's seed."""
        return int(self.summary["seed"])

    @cached_property
    def task(self) -> Task:
        """The task that the run was given. It can be read only from a finished run."""
        interface = self.run.champion.task.interface
        with files.reading(self.run.folder / stored.SUMMARY):
            return validated(Task, self.summary["task"] | {"interface": interface})

    def require_whole(self) -> None:
        """Check a finished run's files, and raise a ValueError that names the first damaged one."""
        task, summary = self.task, self.summary
        with files.reading(self.run.folder / stored.SUMMARY):
            shape = summary["map_shape"] or []
            counts = [summary["evaluations"], summary["solved_at"] or 1, *shape]
            scores = [summary["holdout_objective"], summary["best_objective"]]
            if not all(0 < count < 2**63 for count in counts) or not _are_plausible(scores):
                raise ValueError("it has a count or a score that no run could give")
        _check_tables(self.run, task)


def read_records(root: Path) -> tuple[list[Record], list[Problem]]:
    """Return the finished, undamaged runs under `root`, and a problem for each of the others.

    Raises:
        ValueError: if there are no run folders at all.
    """
    found = [_read(folder, root) for folder in run_folders(root)]
    if not found:
        raise UserError(f"there are no runs under {root}; `stepstones run output=DIR` makes some")
    records = [entry for entry in found if isinstance(entry, Record)]
    return records, [entry for entry in found if isinstance(entry, Problem)]


def run_folders(root: str | os.PathLike[str]) -> list[Path]:
    """Return the run folders under `root`, or raise a ValueError if `root` is not a folder."""
    if not Path(root).expanduser().is_dir():
        raise UserError(f"{root} is not a folder")
    return stored.find_runs(root)


def record_of(run: stored.Run, name: str) -> Record:
    """Read a run's settings into a record, or raise a ValueError if they are damaged."""
    config = run.config
    with files.reading(run.folder / stored.CONFIG):
        settings = {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in flattened(config).items()
        }
        for key in ("env.name", "algorithm.name", "variant.name", "seed", "generations"):
            if key not in settings:
                raise KeyError(key)
    return Record(name, run, settings)


def without_folder(message: str, folder: Path) -> str:
    """Return a message with the paths in it made relative to `folder`."""
    return message.replace(str(folder / "_")[:-1], "")


def _read(folder: Path, root: Path) -> Record | Problem:
    """Return the folder's run as a record, or the problem that keeps it out of a report."""
    name = folder.relative_to(root).as_posix()
    if not os.path.lexists(folder / stored.SUMMARY):
        return Problem(name, "missing", f"it was planned, but has no {stored.SUMMARY}")
    try:
        run = stored.Run(folder)
        if run.summary["status"] == "failed":
            return Problem(name, "failed", run.summary["error"] or f"see {stored.LOG}")
        if run.summary["status"] != "finished":
            return Problem(name, "unfinished", f"{run.summary['generations']} generations so far")
        record = record_of(run, name)
        record.require_whole()
    except UserError as error:
        return Problem(name, "damaged", without_folder(describe(error), folder))
    return record


def _check_tables(run: stored.Run, task: Task) -> None:
    """Raise a ValueError if the run's log, front or elites lack a column or have a bad value."""
    generations, required = run.generations, ["evaluations", "best_objective", "mean_objective"]
    with files.reading(run.folder / stored.GENERATIONS):
        require_columns(generations, *required)
        _check_numbers(generations[required])  # What a callback logs may have gaps.
        if not (np.diff(generations["evaluations"]) > 0).all():
            raise ValueError("its evaluations do not rise")
    if run.front is not None:
        with files.reading(run.folder / stored.FRONT):
            require_columns(
                run.front, *(name.removeprefix("-") for name in run.config["objectives"])
            )
            _check_numbers(run.front)
    for name, elites in ((stored.ELITES, run.elites), (stored.CORRECTED, run.corrected_elites)):
        if elites is not None:
            with files.reading(run.folder / name):
                require_columns(elites, "cell", "objective", *task.measures, *task.axes)
                _check_numbers(elites)
                if elites.empty:
                    continue
                cells, size = elites["cell"], math.prod(run.summary["map_shape"] or [2**63])
                whole = pd.api.types.is_integer_dtype(cells)
                if not (whole and cells.is_unique and 0 <= cells.min() <= cells.max() < size):
                    raise ValueError(f"its cells must differ, and lie from 0 to {size - 1}")


def _check_numbers(table: pd.DataFrame) -> None:
    if not _are_plausible(table.to_numpy(np.float64)):
        raise ValueError("it has a number that no run could give")


def _are_plausible(numbers: ArrayLike) -> bool:
    """Return whether all numbers are finite, and small enough to be summed and squared."""
    return bool((np.abs(numbers) < 1e100).all())
