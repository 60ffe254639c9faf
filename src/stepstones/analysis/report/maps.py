"""The report's section on the maps of elites: their best elites, ratings and tests."""

from functools import partial

import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.maps import FIGURES, rank_correlations
from stepstones.analysis.page import Caution, DeferredPlot, Heading, Item, Table
from stepstones.analysis.report import map_pictures, progress, scores, significance, terms
from stepstones.analysis.tables import cell_text
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.grids import MOST_AXES, Grid, grids_of

# `grid_coverage` ranks the runs exactly as `coverage` does, so it needs no test of its own.
_TESTED = {column: name for column, name in FIGURES.items() if column != "grid_coverage"}
_CURVES = {"qd_score": FIGURES["qd_score"], "map_coverage": FIGURES["grid_coverage"]}
_MOST_CORRELATED = 12  # The most measures listed, since a vector may have thousands of entries.


def items(comparison: EnvRuns, place: str) -> list[Item]:
    """Return the section's items. `place` describes the folder in which its commands work."""
    grids, found = grids_of(comparison), list[Item]()
    for grid in grids:
        about = f"{' × '.join(map(str, grid.shape))} cells over {', '.join(grid.task.axes)}"
        found += [Heading(about)] if len(grids) > 1 else []
        found += [
            f"Each map has {about}. {_introduction(grid)}",
            *_unequal_budgets(grid),
            _best_elites(grid, place),
            *map_pictures.items(grid, place),
            *_figures_of_merit(grid),
            *_curves(grid),
            _correlations(grid),
        ]
    if any(
        record.summary["map_geometry"] not in (None, "grid") and len(record.task.axes) > MOST_AXES
        for _, record in comparison.members
    ):
        found.append(f"Non-grid maps are compared only if they have at most {MOST_AXES} axes.")
    return found


def _introduction(grid: Grid) -> str:
    """Return the sentences that explain elites, raw and corrected maps, and the map's measures."""
    text = "Each cell holds an elite: the best genome found with that cell's behaviour. "
    if grid.task.noisy:
        text += (
            "A raw map holds the results seen during the search, which include luck. For a "
            "corrected map, every elite was evaluated on fresh episodes and put in the cell that "
            "those gave."
        )
    else:
        text += "A raw map is the one that the search built. This task has no noise to correct for."
    if any(record.summary["map_geometry"] != "grid" for _, record in grid.members):
        text += " For comparison, the elites of maps that are not grids were put on this grid."
    axes = {name.partition("[")[0] for name in grid.task.axes}
    described = terms.of_measures(grid.members[0][1]).items()
    return text + "".join(f" {name}: {meaning}" for name, meaning in described if name in axes)


def _unequal_budgets(grid: Grid) -> list[Caution]:
    """Return a warning if the runs differ in their evaluations, or in episodes per evaluation."""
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


def _best_elites(grid: Grid, place: str) -> Table:
    """Return a table of each variant's best elite, with the command that replays it."""
    kind, elites = list(grid.elites.items())[-1]
    best = elites.loc[elites.groupby("variant", observed=True)["objective"].idxmax()]
    commands = {record.folder: map_pictures.command_for(record) for _, record in grid.members}
    pairs = zip(best["run"], best["stored_cell"], strict=True)
    table = pd.DataFrame(
        {"variant": best["variant"].astype(str), "run": best["run"], "cell": best["stored_cell"]}
        | ({"corrected cell": best["file_cell"]} if kind == "corrected" else {})
        | {"score": best["objective"]}
        | {"command": [str(cell).join(commands[run]) for run, cell in pairs]}
    )
    cells = (
        "on fresh episodes. “Cell” is its cell in elites.csv, and “corrected cell” is its cell in "
        "elites_corrected.csv"
        if kind == "corrected"
        else "in elites.csv"
    )
    caption = (
        f"Each variant's best elite in any run, with its {grid.task.objective} {cells}. Run the "
        f"command in {place}."
    )
    as_text = dict.fromkeys({"cell", "corrected cell"} & set(table), str)  # Not as 1,234.
    return Table(f"best_elites{grid.suffix}", table.astype(as_text), caption)


def _figures_of_merit(grid: Grid) -> list[Item]:
    """Return the tables, box plots and tests of the ratings from `map_figures`."""
    per_run, comparison = grid.figures, grid.comparison
    headers = FIGURES | {"filled_cells": "filled cells", "run": "folder"}
    runs = pd.concat(per_run.values())[["variant", "map", "run", "filled_cells", *FIGURES]]
    origin = "the lowest elite of all" if grid.task.floor is None else "the task's floor"
    found: list[Item] = [
        Table(
            f"map_figures{grid.suffix}",
            _medians(runs.drop(columns="run")).rename(columns=headers),
            f"Medians over runs. Each objective is counted from an offset of {_exact(grid.floor)}, "
            f"which is {origin}. The QD-score is the sum of (objective − offset) over a run's "
            "elites. Global performance is a run's best objective divided by the best of any run. "
            "Precision divides each of a run's elites by the best that any run has in the same "
            "cell, and takes the mean. Global reliability is that mean over the cells that any run "
            "filled, with 0 for those that this run left empty. Coverage is the share of those "
            "cells that the run filled.",
        ),
        Table(f"map_runs{grid.suffix}", runs.rename(columns=headers), "Each run's map.", True),
    ]
    for kind, table in per_run.items():
        draw = partial(plots.box_plots, table, _TESTED, palette=comparison.palette)
        caption = f"The same figures for each run's {kind} map. {scores.BOXES}"
        found.append(DeferredPlot(f"map_figures_{kind}{grid.suffix}", draw, caption))
    kind, table = list(per_run.items())[-1]
    values = dict(zip(table["run"], table["qd_score"], strict=True))
    name = f"qd_score{grid.suffix.removeprefix(comparison.suffix)}"
    label = f"QD-score of the {kind} map"
    found += scores.against_settings(comparison, [scores.Score.of(comparison, values, name, label)])
    return found + (_tests(grid) if len(set(grid.variants)) > 1 else [])


def _tests(grid: Grid) -> list[Item]:
    """Return the tests of each rating between variants, for the raw and any corrected maps."""
    comparison, runs = grid.comparison, grid.figures["raw"]
    tests = {
        (name, kind): significance.rank_tests(comparison, table, column)
        for column, name in _TESTED.items()
        for kind, table in grid.figures.items()
    }
    verdicts = [(*key, significance.verdict(table)) for key, table in tests.items()]
    every = pd.concat(tests, names=["figure", "map"]).reset_index(["figure", "map"])
    return [
        *map(Caution, significance.too_few_seeds(comparison, runs)),
        Table(
            f"map_differences{grid.suffix}",
            pd.DataFrame(verdicts, columns=["figure", "map", "differences"]),
            "Which variants' maps differ by two-sided Mann-Whitney tests, "
            f"{significance.level(comparison, runs)}.",
        ),
        Table(
            f"map_tests{grid.suffix}",
            every.rename(columns=significance.HEADERS),
            "Every test of the maps. Each figure and kind of map has its own Holm's correction.",
            folded=True,
        ),
    ]


def _curves(grid: Grid) -> list[Item]:
    """Return the curves of QD-score and coverage during the search, and tests of their means."""
    comparison, log = grid.comparison, progress.aligned_logs(grid.members)
    curves = {column: name for column, name in _CURVES.items() if column in log}
    meanings = {
        "qd_score": f"the sum of (objective − offset), with {_exact(grid.task.qd_offset)} for "
        "the offset. An elite below the offset adds nothing",
        "map_coverage": "the share of its cells that are filled",
    }
    found = [
        progress.curve(
            comparison,
            log,
            column,
            f"{column}{grid.suffix}",
            name,
            f"A raw map's {name} during the search: {meanings[column]}. {progress.CURVES}",
        )
        for column, name in curves.items()
    ]
    kinds = {(r.summary["map_geometry"], str(r.summary["map_shape"])) for _, r in grid.members}
    if len(kinds) > 1:
        text = (
            "Each run logged these curves on its own map's cells, so they cannot be compared "
            "between kinds of map."
        )
        return [*found, Caution(text)]
    budget = min(record.summary["evaluations"] for _, record in grid.members)
    early = log[log["evaluations"] <= budget]
    means = early.groupby(["variant", "run"], sort=False)[list(curves)].mean().reset_index()
    tests = {
        name: significance.rank_tests(comparison, means.dropna(subset=column), column)
        for column, name in curves.items()
        if means.dropna(subset=column)["variant"].nunique() > 1
    }
    if not tests:
        return found
    subject = f"mean over the first {budget:,} evaluations, which every run made"
    level = significance.level(comparison, means)
    every = pd.concat(tests, names=["curve"]).reset_index("curve")
    return [
        *found,
        *(f"By the {n}'s {subject}, {level}: {significance.verdict(t)}." for n, t in tests.items()),
        Table(
            f"map_curve_tests{grid.suffix}",
            every.rename(columns=significance.HEADERS),
            f"Mann-Whitney tests of each curve's {subject}.",
            folded=True,
        ),
    ]


def _correlations(grid: Grid) -> Table:
    """Return a table of each measure's median rank correlation with the objective."""
    measures = grid.task.measures
    tables = [
        rank_correlations(elites, measures[:_MOST_CORRELATED]).assign(
            variant=grid.variants, map=kind
        )
        for kind, elites in grid.elites.items()
    ]
    return Table(
        f"correlations{grid.suffix}",
        _medians(pd.concat(tables).drop(columns="run")),
        "Each measure's rank correlation (Spearman) with the objective among a run's elites, as "
        "the median over runs. A dash means that the measure or the objective never varied."
        + f" The first {_MOST_CORRELATED} are shown."
        * (len(measures) > _MOST_CORRELATED),
        folded=True,
    )


def _medians(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row of medians per variant and kind of map, with a variant's rows together."""
    together = pd.concat(rows for _, rows in runs.groupby("variant", sort=False))
    return together.groupby(["variant", "map"], sort=False).median().reset_index()


def _exact(number: float) -> str:
    """Return a number as text, with enough digits for a reader to recompute a QD-score from it."""
    return (
        cell_text(int(number)) if float(number).is_integer() else f"{number:.7g}".replace("-", "−")
    )
