"""The maps of elites, as the search saw them and as they test again."""

from functools import partial

import pandas as pd

from stepstones.analysis import plots, statistics
from stepstones.analysis.maps import FIGURES, rank_correlations
from stepstones.analysis.page import Caution, DeferredPlot, Heading, Item, Table
from stepstones.analysis.report import map_pictures
from stepstones.analysis.report.progress import history_of
from stepstones.analysis.report.significance import HEADERS, LEVEL, too_few_seeds, verdict
from stepstones.analysis.tree.comparisons import Comparison
from stepstones.analysis.tree.grids import MOST_AXES, Grid, grids_of

# Coverage of the grid ranks runs just as coverage does.
_TESTED = {column: name for column, name in FIGURES.items() if column != "grid_coverage"}
_CURVES = {"qd_score": FIGURES["qd_score"], "map_coverage": FIGURES["grid_coverage"]}
_MOST_CORRELATED = 12  # Measures; a vector one may have thousands of entries.


def items(comparison: Comparison) -> list[Item]:
    grids, found = grids_of(comparison), list[Item]()
    for grid in grids:
        cells = " × ".join(map(str, grid.shape))
        about = f"{cells} cells over {', '.join(grid.task.axes)}"
        if len(grids) > 1:
            found.append(Heading(about))
        correction = (
            "A raw map holds the search's own results, luck included. In a corrected map every "
            "elite was evaluated on fresh episodes and filed anew."
            if grid.task.noisy
            else "The task has no noise, so a corrected map would equal the raw one."
        )
        if any(record.summary["map_geometry"] != "grid" for _, record in grid.members):
            correction += " Maps that are no grids were filed on this one, to be compared."
        found += [f"Each map has {about}. {correction}", *_unequal_budgets(grid)]
        found += [
            *_figures_of_merit(grid),
            *_curves(grid),
            *map_pictures.items(grid),
            _correlations(grid),
        ]
    records = [record for own in comparison.variants.values() for record in own]
    if any(
        r.summary["map_geometry"] not in (None, "grid") and len(r.task.axes) > MOST_AXES
        for r in records
    ):
        found.append(f"A map that is no grid is compared only if it has at most {MOST_AXES} axes.")
    return found


def budget_cautions(comparison: Comparison) -> list[Caution]:
    """A caution for each set of compared maps that were built on unequal budgets."""
    return [caution for grid in grids_of(comparison) for caution in _unequal_budgets(grid)]


def _unequal_budgets(grid: Grid) -> list[Caution]:
    evaluations = {record.summary["evaluations"] for _, record in grid.members}
    episodes = {record.settings.get("episodes", "1") for _, record in grid.members}
    if len(evaluations) > 1:
        spread = f"{min(evaluations):,} to {max(evaluations):,} evaluations"
    elif len(episodes) > 1:
        spread = f"{' or '.join(sorted(episodes))} episodes an evaluation"
    else:
        return []
    text = f"The maps were built on unequal budgets, of {spread}, which favours the longer runs."
    if grid.comparison.solvable:
        text += " With stop_when_solved=false, a run that solves the task goes on."
    return [Caution(text)]


def _figures_of_merit(grid: Grid) -> list[Item]:
    per_run, floor = grid.figures, grid.floor
    headers = FIGURES | {"filled_cells": "filled cells", "run": "folder"}
    runs = pd.concat(per_run.values())[["variant", "map", "run", "filled_cells", *FIGURES]]
    found: list[Item] = [
        Table(
            f"map_figures{grid.suffix}",
            _medians(runs.drop(columns="run")).rename(columns=headers),
            f"Medians over runs, with objectives counted from {floor:.4g}. Global performance is "
            "a run's best over the best of any run. Global reliability and precision compare each "
            "cell with the best that any run has there: over the cells that any run filled, and "
            "over the run's own. Coverage is the share of the former that it filled. The QD-score "
            "is the sum of its elites' objectives.",
        ),
        Table(f"map_runs{grid.suffix}", runs.rename(columns=headers), "Each run's map.", True),
    ]
    for kind, table in per_run.items():
        units = {c: "sum of objectives" if c == "qd_score" else "share" for c in _TESTED}
        labels = {column: f"{name} ({units[column]})" for column, name in _TESTED.items()}
        draw = partial(plots.box_plots, table, labels, palette=grid.comparison.palette)
        found.append(
            DeferredPlot(f"map_figures_{kind}{grid.suffix}", draw, f"Each run's {kind} map.")
        )
    return found + (_tests(grid, per_run) if len(set(grid.variants)) > 1 else [])


def _tests(grid: Grid, per_run: dict[str, pd.DataFrame]) -> list[Item]:
    tests, verdicts = {}, []
    for column, name in _TESTED.items():
        for kind, table in per_run.items():
            tests[name, kind] = statistics.pairwise_tests(table, column, intervals=False)
            verdicts.append((name, kind, verdict(tests[name, kind])))
    every = pd.concat(tests, names=["figure", "map"]).reset_index(["figure", "map"])
    return [
        *too_few_seeds(pd.Series(grid.variants).value_counts().tolist()),
        Table(
            f"map_differences{grid.suffix}",
            pd.DataFrame(verdicts, columns=["figure", "map", "differences"]),
            f"Which variants' maps differ by two-sided Mann-Whitney tests, {LEVEL}.",
        ),
        Table(
            f"map_tests{grid.suffix}",
            every.rename(columns=HEADERS),
            "Every test of the maps. Holm's correction is over the pairs of one figure and map.",
            folded=True,
        ),
    ]


def _curves(grid: Grid) -> list[Item]:
    """The figures that each search logged of its own map."""
    history = history_of(grid.members)
    curves = {column: name for column, name in _CURVES.items() if column in history}
    found: list[Item] = []
    for column, name in curves.items():
        rows = history.dropna(subset=column)[["variant", "evaluations", column]]
        draw = partial(
            plots.curves, rows, "evaluations", column, label=name, palette=grid.comparison.palette
        )
        caption = f"The {name} of the {'raw ' * grid.task.noisy}maps during the search."
        found.append(DeferredPlot(f"{column}{grid.suffix}", draw, caption))
    kinds = {(r.summary["map_geometry"], str(r.summary["map_shape"])) for _, r in grid.members}
    if len(kinds) > 1:
        text = "Each run logged these of its own cells, so kinds of map do not compare by them."
        return [*found, Caution(text)]
    budget = min(record.summary["evaluations"] for _, record in grid.members)
    if len(set(grid.variants)) == 1 or not curves:
        return found
    early = history[history["evaluations"] <= budget]
    means = early.groupby(["variant", "run"], sort=False)[list(curves)].mean().reset_index()
    tests = {
        name: statistics.pairwise_tests(means.dropna(subset=column), column, intervals=False)
        for column, name in curves.items()
        if means.dropna(subset=column)["variant"].nunique() > 1
    }
    if not tests:
        return found
    subject = f"mean over the first {budget:,} evaluations, which every run made"
    every = pd.concat(tests, names=["curve"]).reset_index("curve").rename(columns=HEADERS)
    return [
        *found,
        *(f"By the {name}'s {subject}, {LEVEL}: {verdict(own)}." for name, own in tests.items()),
        Table(
            f"map_curve_tests{grid.suffix}",
            every,
            f"Mann-Whitney tests of each curve's {subject}.",
            True,
        ),
    ]


def _correlations(grid: Grid) -> Table:
    tables = [
        rank_correlations(elites, grid.task.measures[:_MOST_CORRELATED]).assign(
            variant=grid.variants, map=kind
        )
        for kind, elites in grid.elites.items()
    ]
    return Table(
        f"correlations{grid.suffix}",
        _medians(pd.concat(tables).drop(columns="run")),
        "Each measure's rank correlation (Spearman) with the objective over a run's elites: the "
        "median over runs. A dash means that one of the two never varied."
        + f" The first {_MOST_CORRELATED} are shown."
        * (len(grid.task.measures) > _MOST_CORRELATED),
    )


def _medians(runs: pd.DataFrame) -> pd.DataFrame:
    """A row per variant and map, with a variant's raw and corrected rows together."""
    together = pd.concat(rows for _, rows in runs.groupby("variant", sort=False))
    return together.groupby(["variant", "map"], sort=False).median().reset_index()
