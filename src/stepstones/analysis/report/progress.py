"""The report's curves of how the searches progressed."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.page import DeferredPlot, Item
from stepstones.analysis.report import answer, terms
from stepstones.analysis.tree.comparisons import EnvRuns, partition, suffixes
from stepstones.analysis.tree.records import Record
from stepstones.contracts.elite_map import STANDARD_COLUMNS

CURVES = "Each curve is the median over runs, and its band spans the quartiles."
_DRAWN_ELSEWHERE = (
    *("variant", "run", "generation", "evaluations", "ticks", "genome_size", "hypervolume"),
    *("best_objective", "mean_objective", "best_score", "mean_score", *STANDARD_COLUMNS),
)
_MOST_CURVES = 30  # The most curves of the columns that parts and callbacks log.
# The curve of a logged column must not take the file name of one of these figures.
_FIGURE_NAMES = (
    *("best_so_far", "solved_by_budget", "holdout_scores", "search_scores", "end_points"),
    *("networks", "weight_patterns", "map_filling", "own_maps", "fronts"),
)


def leading_figure(comparison: EnvRuns) -> Item:
    """Return the curve of runs solved if any run solved the task, or else of the best so far."""
    return _solved(comparison) if _is_solved(comparison) else _best_so_far(comparison)


def items(comparison: EnvRuns) -> list[Item]:
    """Return the curves other than `leading_figure`: of the objective and of each logged column."""
    runs, objective = comparison.runs, comparison.task.objective
    log, described = aligned_logs(comparison.members), terms.descriptions(comparison)
    found: list[Item] = [
        f"{CURVES} A run that stopped early counts with its last value until its variant's "
        "longest run ends.",
        *([_best_so_far(comparison)] if _is_solved(comparison) else []),
    ]
    labels = {
        "best_objective": f"generation's best {objective}",
        "mean_objective": f"mean {objective}",
        "genome_size": "genome size (parameters)",
    }
    for column, label in labels.items():
        if column in log and (column != "genome_size" or log[column].nunique() > 1):
            name = f"{column}{comparison.suffix}"
            found.append(curve(comparison, log, column, name, label, described[column]))
    if (runs["holdout_objective"] != runs["best_objective"]).any():
        found.append(answer.boxes(comparison, held_out=False))

    wanted = terms.of_parts(comparison, "report_curves")
    logged = [column for column in log.columns if column not in _DRAWN_ELSEWHERE]
    logged = [column for column in logged if column in wanted or log[column].nunique() > 1]
    for column, ending in zip(logged[:_MOST_CURVES], suffixes([*logged, ""]), strict=False):
        is_plain = column in wanted and column.isascii() and column.isidentifier()
        name = column if is_plain and column not in _FIGURE_NAMES else f"logged{ending}"
        caption = described.get(column, f"The values that the runs logged as {column}.")
        label = column.replace("_", " ") if column in described else column
        found.append(curve(comparison, log, column, name + comparison.suffix, label, caption))
    if len(logged) > _MOST_CURVES:
        found.append(f"The first {_MOST_CURVES} of the {len(logged)} logged columns are drawn.")
    return found


def curve(
    comparison: EnvRuns, log: pd.DataFrame, column: str, name: str, label: str, caption: str
) -> Item:
    """Return the plot of one column of `aligned_logs` against the evaluations."""
    rows = pd.DataFrame({key: log[key] for key in ("variant", "evaluations")})
    rows = rows.assign(value=log[column])[np.isfinite(log[column])]
    draw = partial(
        plots.curves, rows, "evaluations", "value", label=label, palette=comparison.palette
    )
    return DeferredPlot(name, draw, caption)


def aligned_logs(members: Sequence[tuple[str, Record]]) -> pd.DataFrame:
    """Join the logs of (variant, run) pairs into one table, with a row per `run` and generation.

    A run that stopped early repeats its last row until its variant's longest run ends. Otherwise
    the runs that solved the task would drop out of the medians.
    """
    tables = []
    for group in partition(members, lambda member: member[0]):
        logs = {r.folder: r.run.generations.set_index("evaluations").ffill() for _, r in group}
        longest = max(logs.values(), key=len).index
        filled = pd.concat({run: log.reindex(longest, method="ffill") for run, log in logs.items()})
        runs = filled.index.get_level_values(0)
        tables.append(filled.droplevel(0).reset_index().assign(variant=group[0][0], run=runs))
    return pd.concat(tables, ignore_index=True)


def _is_solved(comparison: EnvRuns) -> bool:
    return bool(np.isfinite(comparison.runs["solved_at"]).any())


def _solved(comparison: EnvRuns) -> Item:
    runs = comparison.runs
    draw = partial(
        plots.solved_by_budget,
        runs[["variant", "solved_at"]],
        budget=runs["evaluations"].max(),
        palette=comparison.palette,
    )
    caption = "The share of runs that solved the task within a budget of evaluations."
    return DeferredPlot(f"solved_by_budget{comparison.suffix}", draw, caption)


def _best_so_far(comparison: EnvRuns) -> Item:
    log = aligned_logs(comparison.members)
    log["best_objective"] = log.groupby("run")["best_objective"].cummax()
    luck = ", which includes luck" if comparison.task.noisy else ""
    return curve(
        comparison,
        log,
        "best_objective",
        f"best_so_far{comparison.suffix}",
        f"best so far: {comparison.task.objective}",
        f"The best objective that a search had seen so far{luck}. {CURVES}",
    )
