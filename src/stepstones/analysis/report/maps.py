"""The section on the maps of elites: their figures of merit, tests and best elites."""

from functools import partial

import pandas as pd

from stepstones.analysis import plots
from stepstones.analysis.maps import FIGURES, rank_correlations
from stepstones.analysis.page import Caution, DeferredPlot, Heading, Item, Table
from stepstones.analysis.report import map_pictures, progress, scores, significance, terms
from stepstones.analysis.tables import cell_text
from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.grids import MOST_AXES, Grid, grids_of

# Coverage of the grid ranks runs just as coverage does.
_TESTED = {column: name for column, name in FIGURES.items() if column != "grid_coverage"}
_CURVES = {"qd_score": FIGURES["qd_score"], "map_coverage": FIGURES["grid_coverage"]}
_MOST_CORRELATED = 12  # Measures; a vector one may have thousands of entries.


def items(comparison: EnvRuns, place: str) -> list[Item]:
    """Return all that is said of a comparison's maps. `place` says where to give a command."""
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
        found.append(f"A map that is no grid is compared only if it has at most {MOST_AXES} axes.")
    return found


def _introduction(grid: Grid) -> str:
    text = "A cell holds an elite: the best genome found that behaves that way. "
    if grid.task.noisy:
        text += (
            "A raw map holds the search's own results, luck included. In a corrected map every "
            "elite was evaluated on fresh episodes and filed anew."
        )
    else:
        text += "A raw map is the search's own, and without noise it needs no correction."
    if any(record.summary["map_geometry"] != "grid" for _, record in grid.members):
        text += " Maps that are no grids were filed on this one, to be compared."
    axes = {name.partition("[")[0] for name in grid.task.axes}
    described = terms.of_measures(grid.members[0][1]).items()
    return text + "".join(f" {name}: {meaning}" for name, meaning in described if name in axes)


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


def _best_elites(grid: Grid, place: str) -> Table:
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
        "on fresh episodes. The cell is that of elites.csv, and the corrected cell that of "
        "elites_corrected.csv"
        if kind == "corrected"
        else "in elites.csv"
    )
    caption = (
        f"Each variant's best elite in any run, with its {grid.task.objective} {cells}. Give the "
        f"command in {place}."
    )
    as_text = dict.fromkeys({"cell", "corrected cell"} & set(table), str)  # So without commas.
    return Table(f"best_elites{grid.suffix}", table.astype(as_text), caption)


def _figures_of_merit(grid: Grid) -> list[Item]:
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
            "elites. Global performance is a run's best over the best of any run. Global "
            "reliability and precision compare each cell with the best that any run has there: "
            "over the cells that any run filled, and over the run's own. Coverage is the share of "
            "the former that it filled.",
        ),
        Table(f"map_runs{grid.suffix}", runs.rename(columns=headers), "Each run's map.", True),
    ]
    for kind, table in per_run.items():
        draw = partial(plots.box_plots, table, _TESTED, palette=comparison.palette)
        caption = f"Those figures for each run's {kind} map. {scores.BOXES}"
        found.append(DeferredPlot(f"map_figures_{kind}{grid.suffix}", draw, caption))
    kind, table = list(per_run.items())[-1]
    values = dict(zip(table["run"], table["qd_score"], strict=True))
    name = f"qd_score{grid.suffix.removeprefix(comparison.suffix)}"
    label = f"QD-score of the {kind} map"
    found += scores.against_settings(comparison, [scores.Score.of(comparison, values, name, label)])
    return found + (_tests(grid) if len(set(grid.variants)) > 1 else [])


def _tests(grid: Grid) -> list[Item]:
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
            "Every test of the maps. Holm's correction is over the pairs of one figure and map.",
            folded=True,
        ),
    ]


def _curves(grid: Grid) -> list[Item]:
    """Return the curves that each search logged of its own map, and tests of their means."""
    comparison, log = grid.comparison, progress.aligned_logs(grid.members)
    curves = {column: name for column, name in _CURVES.items() if column in log}
    meanings = {
        "qd_score": f"the sum of (objective − offset), with {_exact(grid.task.qd_offset)} for "
        "the offset and nothing for an elite below it",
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
        text = "Each run logged these of its own cells, so kinds of map do not compare by them."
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
        "Each measure's rank correlation (Spearman) with the objective over a run's elites: the "
        "median over runs. A dash means that one of the two never varied."
        + f" The first {_MOST_CORRELATED} are shown."
        * (len(measures) > _MOST_CORRELATED),
        folded=True,
    )


def _medians(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row per variant and map, with a variant's raw and corrected rows together."""
    together = pd.concat(rows for _, rows in runs.groupby("variant", sort=False))
    return together.groupby(["variant", "map"], sort=False).median().reset_index()


def _exact(number: float) -> str:
    """Return a number with enough figures for a reader to check a sum that it enters."""
    return (
        cell_text(int(number)) if float(number).is_integer() else f"{number:.7g}".replace("-", "−")
    )
