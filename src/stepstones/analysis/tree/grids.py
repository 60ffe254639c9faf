"""Puts the maps of a comparison's runs on common grids, so that they can be compared."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stepstones.analysis.maps import map_figures
from stepstones.analysis.tree.comparisons import EnvRuns, partition
from stepstones.analysis.tree.records import Record
from stepstones.contracts.task import Task

MOST_AXES = 16  # A non-grid map with more axes gets no default grid.
_CELLS_IN_ALL, _MOST_CELLS = 400, 20  # The default grid's rough size, and its most cells an axis.


@dataclass(frozen=True)
class Grid:
    """The runs of a comparison whose maps are compared on the same grid.

    Attributes:
        comparison: The comparison that the runs belong to.
        members: The runs, each with its variant's label.
        shape: The number of cells along each axis.
        suffix: The suffix in the names of this grid's files.
    """

    comparison: EnvRuns
    members: list[tuple[str, Record]]
    shape: list[int]
    suffix: str

    @property
    def task(self) -> Task:
        return self.members[0][1].task

    @property
    def variants(self) -> list[str]:
        return [variant for variant, _ in self.members]

    @cached_property
    def elites(self) -> dict[str, pd.DataFrame]:
        """A table of all runs' elites for each kind of map: "raw", and on a noisy task "corrected".

        `run` is the run's folder, and `cell` is the elite's cell on this grid. `file_cell` is its
        cell in the file that the row came from. `stored_cell` is its genome's cell in `elites.csv`,
        which is the number that `stepstones replay --cell` takes.
        """
        kinds = {"raw": "elites"} | ({"corrected": "corrected_elites"} if self.task.noisy else {})
        names, tables = list(dict.fromkeys(self.variants)), {}
        for kind, attribute in kinds.items():
            filed = [
                self._on_grid(record, getattr(record.run, attribute)) for _, record in self.members
            ]
            owners = np.repeat(np.arange(len(filed)), list(map(len, filed)))
            tables[kind] = pd.concat(filed, ignore_index=True).assign(
                run=np.array([record.folder for _, record in self.members], object)[owners],
                variant=pd.Categorical(self.variants, names)[owners],
            )
        return tables

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest objective of any elite, raw or corrected."""
        objectives = [table["objective"] for table in self.elites.values()]
        return min(each.min() for each in objectives), max(each.max() for each in objectives)

    @property
    def floor(self) -> float:
        """The objective that counts as 0: the task's floor, or else the lowest of any elite."""
        return self.limits[0] if self.task.floor is None else self.task.floor

    @cached_property
    def figures(self) -> dict[str, pd.DataFrame]:
        """The `map_figures` of each kind of map, with `variant` and the kind as `map`."""
        return {
            kind: map_figures(elites, floor=self.floor, cells=math.prod(self.shape)).assign(
                variant=self.variants, map=kind
            )
            for kind, elites in self.elites.items()
        }

    def _on_grid(self, record: Record, elites: pd.DataFrame) -> pd.DataFrame:
        """Return a run's elites with their cells on this grid.

        If the run's map is not a grid, its elites are binned by their measures, and the best in
        each cell is kept.
        """
        raw, cells = record.run.elites, elites["cell"]
        if raw is not None and raw is not elites and "genome_id" in set(raw) & set(elites):
            cells = elites["genome_id"].map(dict(zip(raw["genome_id"], raw["cell"], strict=True)))
        elites = elites.assign(stored_cell=cells.fillna(-1).astype(int), file_cell=elites["cell"])
        if record.summary["map_geometry"] == "grid":
            return elites
        places = [axis.scale(elites[name].to_numpy()) for name, axis in record.task.axes.items()]
        filed = elites.assign(cell=cells_of(np.transpose(places), self.shape))
        return filed.sort_values("objective", kind="stable").drop_duplicates("cell", keep="last")


def cells_of(behaviours: ArrayLike, shape: list[int]) -> "np.ndarray":
    """Return the flat cell index of each row of `behaviours`, which is (rows, axes) from 0 to 1."""
    places = (np.clip(behaviours, 0, 1) * shape).astype(np.intp)
    return np.asarray(np.ravel_multi_index(tuple(places.T), shape, mode="clip"))


def grids_of(comparison: EnvRuns) -> list[Grid]:
    """Group a comparison's runs by the grid of their maps.

    A map that is not a grid joins the coarsest grid with the same axes. If there is none, it gets a
    default grid, unless it has more than `MOST_AXES` axes.
    """
    mapped = [
        (variant, record)
        for variant, record in comparison.members
        if record.run.elites is not None and len(record.run.elites)
    ]
    parts = []
    for members in partition(mapped, lambda member: repr(member[1].task.axes)):
        grids = {
            r: r.summary["map_shape"] for _, r in members if r.summary["map_geometry"] == "grid"
        }
        axes = len(members[0][1].task.axes)
        cells = int(np.clip(round(_CELLS_IN_ALL ** (1 / max(axes, 1))), 2, _MOST_CELLS))
        common = min(grids.values(), key=math.prod, default=[cells] * axes * (axes <= MOST_AXES))
        shapes = {record: tuple(grids.get(record, common)) for _, record in members}
        for shape in filter(None, dict.fromkeys(shapes.values())):
            parts.append(([each for each in members if shapes[each[1]] == shape], list(shape)))
    return [
        Grid(comparison, *part, comparison.suffix + (f".{number}" if len(parts) > 1 else ""))
        for number, part in enumerate(parts, 1)
    ]
