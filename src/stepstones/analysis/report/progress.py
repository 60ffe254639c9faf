"""How the searches went, and where each run ended up."""

import contextlib
from collections.abc import Sequence
from functools import partial

import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.page import DeferredPlot, Item
from stepstones.analysis.tree.comparisons import Comparison, partition, suffixes
from stepstones.analysis.tree.records import Record
from stepstones.contracts.elite_map import STANDARD_COLUMNS
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.errors import UserError
from stepstones.registry import registry

_LOGGED_BY_THE_RUN = (
    *("variant", "run", "generation", "evaluations", "ticks", "genome_size"),
    *("best_objective", "mean_objective", "best_score", "mean_score", *STANDARD_COLUMNS),
)
_MOST_CURVES = 30  # Of the columns that parts log.


def items(comparison: Comparison) -> list[Item]:
    runs, palette, objective = comparison.runs, comparison.palette, comparison.task.objective
    history = history_of([(name, r) for name, own in comparison.variants.items() for r in own])
    scores = runs[["holdout_objective", "best_objective"]].to_numpy()

    def curve(name: str, column: str, label: str, caption: str) -> list[Item]:
        if column not in history:
            return []
        rows = history.dropna(subset=column)[["variant", "evaluations", column]]
        draw = partial(plots.curves, rows, "evaluations", column, label=label, palette=palette)
        return [DeferredPlot(f"{name}{comparison.suffix}", draw, caption)]

    def boxes(name: str, column: str, label: str, caption: str) -> Item:
        limits = None if column == "solved_at" else (scores.min(), scores.max())
        table = runs[["variant", column]]
        draw = partial(plots.box_plot, table, column, label=label, palette=palette, limits=limits)
        return DeferredPlot(f"{name}{comparison.suffix}", draw, caption)

    found: list[Item] = [
        "A curve is the median over runs, in a band from the lower to the upper quartile. A run "
        "that stopped early counts with its last value until its variant's longest run ends. A "
        "box has the quartiles, the median and the range, and a dot for each run.",
        *curve("best_objective", "best_objective", objective, "The best in each generation."),
        *curve("mean_objective", "mean_objective", objective, "The mean of each generation."),
        boxes("holdout_scores", "holdout_objective", objective, "Held-out scores."),
    ]
    if (scores[:, 0] != scores[:, 1]).any():
        found.append(
            boxes("search_scores", "best_objective", objective, "Search scores, on the same scale.")
        )
    if comparison.solvable:
        budget, table = runs["evaluations"].max(), runs[["variant", "solved_at"]]
        draw = partial(plots.solved_by_budget, table, budget=budget, palette=palette)
        found += [
            DeferredPlot(
                f"solved_by_budget{comparison.suffix}", draw, "Runs solved within a budget."
            ),
            boxes("evaluations_to_solve", "solved_at", "evaluations", "Evaluations to solve."),
        ]
    found += curve(
        "genome_size", "genome_size", "genome size (parameters)", "The mean size of a genome."
    )
    captions = _captions(comparison)
    logged = [name for name in history.columns if name not in _LOGGED_BY_THE_RUN]
    logged = [name for name in logged if name in captions or history[name].nunique() > 1]
    taken = [getattr(item, "name", "").removesuffix(comparison.suffix) for item in found]
    for column, ending in zip(logged[:_MOST_CURVES], suffixes([*logged, ""]), strict=False):
        name = (
            column
            if column in captions and column.isidentifier() and column not in taken
            else f"logged{ending}"
        )
        found += curve(name, column, column, captions.get(column, f"The logged column {column}."))
    if len(logged) > _MOST_CURVES:
        found.append(f"The first {_MOST_CURVES} of the {len(logged)} logged columns are drawn.")
    return found


def _captions(comparison: Comparison) -> dict[str, str]:
    """What the runs' parts say of the columns that they log."""
    curves: dict[str, str] = {}
    keys = {"algorithm": "algorithm.name"} | {k: f"variant.{k}.name" for k in VARIANT_PARTS}
    for first, *_ in comparison.variants.values():
        for kind, key in keys.items():
            with contextlib.suppress(UserError):  # A plugin may be absent.
                curves |= registry().find(kind, first.settings.get(key)).load().report_curves
    return curves


def history_of(members: Sequence[tuple[str, Record]]) -> pd.DataFrame:
    """A row per `run` and generation, for runs given with their `variant`.

    A run keeps its last row until its variant's longest ends, or solvers would leave the medians.
    """
    tables = []
    for group in partition(members, lambda member: member[0]):
        own = {r.folder: r.run.generations.set_index("evaluations") for _, r in group}
        longest = max(own.values(), key=len).index
        filled = pd.concat(
            {run: rows.reindex(longest, method="ffill") for run, rows in own.items()}
        )
        owners = filled.index.get_level_values(0)
        tables.append(filled.droplevel(0).reset_index().assign(variant=group[0][0], run=owners))
    return pd.concat(tables, ignore_index=True)
