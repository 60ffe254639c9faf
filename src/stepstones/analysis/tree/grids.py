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

MOST_AXES = 16  # Of a map that is no grid, to be filed on one.
_CELLS_IN_ALL, _MOST_CELLS = 400, 20  # Of that grid, if no run brings one; the latter an axis.


@dataclass(frozen=True)
class Grid:
    """The runs of a comparison whose maps are compared on the same cells."""

    comparison: EnvRuns
    members: list[tuple[str, Record]]  # With their variants.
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
        """For the raw maps and any corrected ones, a row per elite. `run` is its folder.

        `cell` is on this grid, `file_cell` is the one in the file that the row is from, and
        `stored_cell` is the genome's in `elites.csv`, which is what a replay takes.
        """
        kinds = {"raw": "elites"} | ({"corrected": "corrected_elites"} if self.task.noisy else {})
        names, tables = list(dict.fromkeys(self.variants)), {}
        for kind, attribute in kinds.items():
            filed = [
                self._filed(record, getattr(record.run, attribute)) for _, record in self.members
            ]
            owners = np.repeat(np.arange(len(filed)), list(map(len, filed)))
            tables[kind] = pd.concat(filed, ignore_index=True).assign(
                run=np.array([record.folder for _, record in self.members], object)[owners],
                variant=pd.Categorical(self.variants, names)[owners],
            )
        return tables

    @property
    def limits(self) -> tuple[float, float]:
        objectives = [table["objective"] for table in self.elites.values()]
        return min(each.min() for each in objectives), max(each.max() for each in objectives)

    @property
    def floor(self) -> float:
        return self.limits[0] if self.task.floor is None else self.task.floor

    @cached_property
    def figures(self) -> dict[str, pd.DataFrame]:
        """For each kind of map, `map_figures` with each run's `variant`, and the kind as `map`."""
        return {
            kind: map_figures(elites, floor=self.floor, cells=math.prod(self.shape)).assign(
                variant=self.variants, map=kind
            )
            for kind, elites in self.elites.items()
        }

    def _filed(self, record: Record, elites: pd.DataFrame) -> pd.DataFrame:
        """Return a run's elites on this grid. Those of a map that is no grid are filed anew."""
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
    """Return (rows,) flat cells from (rows, axes) behaviours, whose ranges run from 0 to 1."""
    places = (np.clip(behaviours, 0, 1) * shape).astype(np.intp)
    return np.asarray(np.ravel_multi_index(tuple(places.T), shape, mode="clip"))


def grids_of(comparison: EnvRuns) -> list[Grid]:
    """Group the maps by their grid. One that is no grid joins the coarsest over the same axes."""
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
