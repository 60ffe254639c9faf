"""How the searches went, and where each run ended up."""

import contextlib

import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.comparisons import Comparison
from stepstones.analysis.page import Item, Plot
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.errors import UserError
from stepstones.registry import registry


def items(comparison: Comparison) -> list[Item]:
    runs, palette, objective = comparison.runs, comparison.palette, comparison.task.objective
    history = _history(comparison)

    def curve(column: str, label: str, caption: str) -> list[Item]:
        if column not in history:
            return []
        rows = history.dropna(subset=column)
        figure = plots.curves(rows, "evaluations", column, label=label, palette=palette)
        return [Plot(f"{column}{comparison.suffix}", figure, caption)]

    def boxes(name: str, column: str, label: str, caption: str) -> Plot:
        figure = plots.box_plot(runs, column, label=label, palette=palette)
        return Plot(f"{name}{comparison.suffix}", figure, caption)

    found: list[Item] = [
        "A curve is the median over runs, in a band from the lower to the upper quartile. A run "
        "that stopped early counts with its last value until its variant's longest run ends. A "
        "box has the quartiles, the median and the range, and a dot for each run.",
        *curve("best_objective", objective, "The best objective in each generation."),
        *curve("mean_objective", objective, "The mean objective in each generation."),
        boxes("holdout_scores", "holdout_objective", objective, "Held-out scores."),
        boxes("search_scores", "best_objective", objective, "Search scores."),
    ]
    if comparison.solvable:
        solved = plots.solved_by_budget(runs, budget=runs["evaluations"].max(), palette=palette)
        found += [
            Plot(f"solved_by_budget{comparison.suffix}", solved, "Runs solved within a budget."),
            boxes("evaluations_to_solve", "solved_at", "evaluations", "Evaluations to solve."),
        ]
    return [
        *found,
        *curve("genome_size", "genome size (parameters)", "The mean size of a genome."),
        *(
            plot
            for name, caption in _own_curves(comparison).items()
            for plot in curve(name, name, caption)
        ),
    ]


def _own_curves(comparison: Comparison) -> dict[str, str]:
    """The columns that the runs' parts ask to have drawn, with their captions."""
    curves: dict[str, str] = {}
    keys = {"algorithm": "algorithm.name"} | {k: f"variant.{k}.name" for k in VARIANT_PARTS}
    for first, *_ in comparison.variants.values():
        for kind, key in keys.items():
            with contextlib.suppress(UserError):  # A plugin may be absent.
                curves |= registry().find(kind, first.settings.get(key)).load().report_curves
    return curves


def _history(comparison: Comparison) -> pd.DataFrame:
    """A row per run and generation. Without the filling, solvers would drop out of the medians."""
    tables = []
    for variant, records in comparison.variants.items():
        own = [record.run.generations.set_index("evaluations") for record in records]
        longest = max(own, key=len).index
        filled = pd.concat(table.reindex(longest, method="ffill") for table in own)
        tables.append(filled.reset_index().assign(variant=variant))
    return pd.concat(tables, ignore_index=True)
