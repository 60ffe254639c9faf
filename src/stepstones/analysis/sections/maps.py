"""The maps of elites, as the search saw them and as they test again."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stepstones.analysis import cloud, map_plots, plots, statistics
from stepstones.analysis.comparisons import MOST_PANELS, Comparison, partition
from stepstones.analysis.maps import FIGURES, map_figures, rank_correlations
from stepstones.analysis.page import Caution, Cloud, Heading, Item, Plot, Table
from stepstones.analysis.records import Record
from stepstones.analysis.sections.tests import HEADERS, LEVEL, too_few_seeds, verdict
from stepstones.analysis.style import new_panels
from stepstones.contracts.task import Task

# Coverage of the grid ranks runs just as coverage does.
_TESTED = {column: name for column, name in FIGURES.items() if column != "grid_coverage"}
_COMMON_CELLS = 20  # Along each axis of the grid on which maps without one are compared.
_MOST_CORRELATED = 12  # Measures; a vector one may have thousands of entries.
_MOST_CELLS_DRAWN = 2000  # Along one axis.


@dataclass(frozen=True)
class _Grid:
    """The runs of a comparison whose maps have the same cells."""

    comparison: Comparison
    members: list[tuple[str, Record]]  # With their variants.
    suffix: str

    @property
    def task(self) -> Task:
        return self.members[0][1].task

    @property
    def shape(self) -> list[int]:
        return _shape(self.members[0][1])

    @cached_property
    def elites(self) -> dict[str, pd.DataFrame]:
        """For the raw maps and any corrected ones, a row per elite. `run` indexes `members`."""
        kinds = {"raw": "elites"} | ({"corrected": "corrected_elites"} if self.task.noisy else {})
        variants = pd.Categorical(self.variants, list(dict.fromkeys(self.variants)))
        tables = {}
        for kind, attribute in kinds.items():
            own = {
                i: _on_grid(r, getattr(r.run, attribute)) for i, (_, r) in enumerate(self.members)
            }
            table = pd.concat(own, names=["run"]).reset_index("run").reset_index(drop=True)
            tables[kind] = table.assign(variant=variants[table["run"].to_numpy()])
        return tables

    @property
    def variants(self) -> list[str]:
        return [variant for variant, _ in self.members]

    @property
    def limits(self) -> tuple[float, float]:
        objectives = [table["objective"] for table in self.elites.values()]
        return min(own.min() for own in objectives), max(own.max() for own in objectives)


def items(comparison: Comparison) -> list[Item]:
    grids, found = _grids(comparison), list[Item]()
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
        found += [*_figures_of_merit(grid), *_pictures(grid), _correlations(grid)]
    return found


def budget_cautions(comparison: Comparison) -> list[Caution]:
    """A caution for each set of compared maps that were built on unequal budgets."""
    return [caution for grid in _grids(comparison) for caution in _unequal_budgets(grid)]


def _grids(comparison: Comparison) -> list[_Grid]:
    mapped = [
        (variant, record)
        for variant, records in comparison.variants.items()
        for record in records
        if record.run.elites is not None and len(record.run.elites) and _shape(record)
    ]
    parts = partition(mapped, lambda m: repr((m[1].task.axes, _shape(m[1]))))
    return [
        _Grid(comparison, members, comparison.suffix + (f".{number}" if len(parts) > 1 else ""))
        for number, members in enumerate(parts, 1)
    ]


def _shape(record: Record) -> list[int]:
    """Its map's grid or, for another geometry, the common one. Empty if it has too many axes."""
    if record.summary["map_geometry"] == "grid":
        return list(record.summary["map_shape"])
    axes = len(record.task.axes)
    return [_COMMON_CELLS] * axes if _COMMON_CELLS**axes < 2**63 else []


def _on_grid(record: Record, elites: pd.DataFrame) -> pd.DataFrame:
    """Cells that are no grid's mean something else in each run, so the elites are filed anew."""
    if record.summary["map_geometry"] == "grid":
        return elites
    behaviours = [axis.scale(elites[name].to_numpy()) for name, axis in record.task.axes.items()]
    places = (np.clip(behaviours, 0, 1) * _COMMON_CELLS).astype(np.intp)
    filed = elites.assign(cell=np.ravel_multi_index(tuple(places), _shape(record), mode="clip"))
    return filed.sort_values("objective", kind="stable").drop_duplicates("cell", keep="last")


def _unequal_budgets(grid: _Grid) -> list[Caution]:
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


def _figures_of_merit(grid: _Grid) -> list[Item]:
    floor = grid.limits[0] if grid.task.floor is None else grid.task.floor
    per_run = {
        kind: map_figures(elites, floor=floor, cells=math.prod(grid.shape)).assign(
            run=[record.folder for _, record in grid.members], variant=grid.variants, map=kind
        )
        for kind, elites in grid.elites.items()
    }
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
        figure, panels = new_panels(len(_TESTED), (3.7, max(2.6, 0.3 * len(set(grid.variants)))))
        for panel, (column, name) in zip(panels, _TESTED.items(), strict=True):
            label = f"{name} (sum of objectives)" if column == "qd_score" else f"{name} (share)"
            plots.box_plot(table, column, label=label, ax=panel, palette=grid.comparison.palette)
        found.append(Plot(f"map_figures_{kind}{grid.suffix}", figure, f"Each run's {kind} map."))
    return found + (_tests(grid, per_run) if len(set(grid.variants)) > 1 else [])


def _tests(grid: _Grid, per_run: dict[str, pd.DataFrame]) -> list[Item]:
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


def _pictures(grid: _Grid) -> list[Item]:
    axes, shape, comparison = grid.task.axes, grid.shape, grid.comparison
    shown = {
        kind: elites[elites["variant"].isin(list(comparison.shown))]
        for kind, elites in grid.elites.items()
    }
    if max(shape) > _MOST_CELLS_DRAWN or shown["raw"].empty:
        return ["These maps are not drawn."]
    found: list[Item] = []
    if len(comparison.variants) > MOST_PANELS:
        found.append(f"The {MOST_PANELS} variants with the best held-out scores are drawn.")
    if len(axes) > map_plots.MOST_MEASURES:
        found.append(f"The first {map_plots.MOST_MEASURES} measures are drawn.")
    label, palette, limits = grid.task.objective, comparison.palette, grid.limits
    view = comparison.view
    downward = view is not None and view.downward and tuple(axes) == view.measures
    for kind, elites in shown.items():
        figure = map_plots.heat_maps(
            elites, axes, shape, label=label, palette=palette, limits=limits, downward=downward
        )
        caption = f"The best objective at each place in any of a variant's {kind} maps."
        name = f"heat_maps_{kind}{grid.suffix}"
        found.append(Plot(name, figure, f"{caption} Grey is empty.", half=len(shown) > 1))
    for kind, elites in shown.items() if len(axes) > 1 else ():
        flat = map_plots.surfaces(elites, axes, shape, label=label, palette=palette, limits=limits)
        found.append(Plot(f"surfaces_{kind}{grid.suffix}", flat, f"The {kind} maps as surfaces."))
    for kind, elites in shown.items() if len(axes) > 1 else ():
        scene = cloud.scene(elites, axes, label=label, palette=palette, limits=limits)
        caption = f"Each variant's best elite of each cell in its {kind} maps."
        found.append(Plot(f"elites_{kind}{grid.suffix}", cloud.still(scene), caption))
        found.append(Cloud(scene, f"{caption} Drag, or use the arrow keys, to turn it."))
    return found


def _correlations(grid: _Grid) -> Table:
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
