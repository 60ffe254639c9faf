"""Computes and reports a user's metrics: functions of a run, or last values of logged columns."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from stepstones.analysis.page import Caution, Heading, Item
from stepstones.analysis.report import scores, terms
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.records import without_folder
from stepstones.errors import UserError, describe, kind_of, unknown
from stepstones.runs.stored import Run

Metrics = Mapping[str, Callable[[Run], float] | str]

MOST_METRICS = 50
_TAKEN_NAMES = ("score", "solve_rate", "evaluations")  # Reports already use `tests_NAME` for these.
_MOST_RUNS_NAMED = 20
_LARGEST = 1e100  # The largest finite value allowed, as for a run's scores. Infinity is allowed.


class Measured(NamedTuple):
    """The values of one metric for the runs of one comparison.

    Attributes:
        tested_as: The metric's name, made safe for use in a file name.
        score: The value of each run that gave one.
        failures: Sentences that name the runs that gave no value, and say why.
    """

    tested_as: str
    score: scores.Score
    failures: list[str]


def check(metrics: Metrics, comparisons: Sequence[EnvRuns]) -> None:
    """Raise a ValueError unless each metric has a name, and is a function or a logged column."""
    if not isinstance(metrics, Mapping):
        raise UserError(f'metrics must be a dict such as {{"size": function}}, not {metrics!r}')
    if len(metrics) > MOST_METRICS:
        raise UserError(f"a report may have {MOST_METRICS} metrics, not {len(metrics)}")
    records = (record for comparison in comparisons for _, record in comparison.members)
    logged = dict.fromkeys(column for record in records for column in record.run.generations)
    for name, metric in metrics.items():
        if not isinstance(name, str) or not name.strip():
            raise UserError(f"a metric's name must be some text, not {name!r}")
        if isinstance(metric, str):
            if comparisons and metric not in logged:
                raise UserError(unknown("logged column", metric, map(str, logged)))
        elif not callable(metric):
            raise UserError(
                f"metric {name!r} must be a function of a run or the name of a logged column, not "
                f"{kind_of(metric)}"
            )


def measure(comparison: EnvRuns, metrics: Metrics) -> list[Measured]:
    """Compute each metric for each run. A run that gives no number is left out, with a warning."""
    found = []
    for (name, metric), file_name in zip(metrics.items(), _file_names(metrics), strict=True):
        function = partial(_last_value, metric) if isinstance(metric, str) else metric
        values, failed = {}, defaultdict(list)
        for _, record in comparison.members:
            try:
                # A function gets a newly opened run, in case it modifies the run's tables.
                run = record.run if isinstance(metric, str) else Run(record.run.folder)
                values[record.folder] = _number(function(run))
            except Exception as error:  # A user's function may raise anything.
                failed[without_folder(describe(error), record.run.folder)].append(record.folder)
        failures = [
            f"Metric {name} leaves out {_listed(folders)}: {reason.rstrip('.')}."
            for reason, folders in failed.items()
        ]
        if failures:
            warnings.warn(" ".join(failures[:_MOST_RUNS_NAMED]), stacklevel=6)
        meaning = ""
        if isinstance(metric, str):
            described = terms.descriptions(comparison).get(metric, "")
            meaning = f"It is the last value of {metric} that a run logged. {described}".strip()
        score = scores.Score.of(comparison, values, f"metric_{file_name}", name, meaning)
        found.append(Measured(file_name, score, failures))
    return found


def items(comparison: EnvRuns, metrics: Sequence[Measured]) -> list[Item]:
    """Return a heading, the tests' verdict, a table, a plot and the tests for each metric."""
    found: list[Item] = []
    for tested_as, score, failures in metrics:
        where = f" on {comparison.name}" if comparison.suffix else ""
        found += [Heading(score.label + where), *map(Caution, failures)]
        found += scores.items(comparison, score, tested_as) if len(score.runs) else []
    return found


def _last_value(column: str, run: Run) -> Any:
    if column not in run.generations or run.generations[column].isna().all():
        raise UserError(f"no {column} was logged")
    return run.generations[column].dropna().iloc[-1]


def _number(value: Any) -> float:
    """Return a metric's result as a float, or raise a ValueError that says what it was instead."""
    number = (
        value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value
    )
    if not isinstance(number, Real):
        raise UserError(f"it returned {kind_of(value)}, and not one number")
    if math.isnan(number):
        raise UserError("it returned NaN")
    if _LARGEST < abs(float(number)) < math.inf:
        raise UserError(f"it returned {float(number):g}, and at most ±{_LARGEST:g} can be drawn")
    return float(number)


def _file_names(names: Iterable[str]) -> list[str]:
    """Return a safe file name for each metric. The names are unique even if case is ignored."""
    chosen: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w.-]+", "_", name).encode()[:60].decode(errors="ignore")
        stem = f"metric_{stem}" if stem.lower() in _TAKEN_NAMES else stem
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in range(1, 99))
        free = next(candidate for candidate in candidates if candidate.lower() not in chosen)
        chosen[free.lower()] = free
    return list(chosen.values())


def _listed(folders: Sequence[str]) -> str:
    more = len(folders) - _MOST_RUNS_NAMED
    return ", ".join(folders[:_MOST_RUNS_NAMED]) + (f" and {more} more" if more > 0 else "")
