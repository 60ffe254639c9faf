"""Base classes for the maps.

Here an *archive* is what pyribs calls one: a table that finds a behaviour's cell, and holds the id
and objective of each cell's best genome. Its axes run from 0 to 1. The map stores the genomes.
"""

import dataclasses
from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.map_elites.fronts import CellFronts
from stepstones.compiled import import_compiled
from stepstones.contracts import Batch, Context, EliteMap, Encoding, Floats, Ids, Own, State
from stepstones.contracts.elite_map import standard_columns

NEW_CELL = 2  # The status that pyribs gives a genome whose cell was empty.


def new_archive(kind: str, **options: Any) -> Any:
    """Return an empty pyribs archive of the class named `kind`, whose solutions are genome ids."""
    archives = import_compiled("ribs.archives")  # Imported late, since it takes seconds.
    return getattr(archives, kind)(solution_dim=(), solution_dtype=np.int64, **options)


class ArchiveMap(EliteMap[Own]):
    """A map that uses an archive to find each behaviour's cell.

    A behaviour outside the axes' ranges goes in the nearest cell, and is counted in `outside`.
    """

    report_terms: ClassVar = {
        "map_outside": "How many of a generation's behaviours lay outside the map's ranges.",
        "map_solutions": "The number of genomes on the Pareto fronts of all the map's cells.",
        "moqd_score": "The multi-objective QD-score: the sum of the cells' hypervolumes.",
    }
    outside = 0  # Counted over the current generation, which may come in several batches.

    @abstractmethod
    def new_archive(self) -> Any:
        """Return an empty archive: one from pyribs, or any with the methods of `CellArchive`."""

    @cached_property
    def archive(self) -> Any:
        return self.new_archive()

    def prepare(self) -> None:
        len(self.archive)  # Builds the archive, which may import pyribs.

    def cells(self, batch: Batch) -> NDArray[np.intp]:
        return np.asarray(self.archive.index_of(batch.behaviours.clip(0, 1)), np.intp)

    def on_generation_start(self) -> None:
        self.outside = 0

    def refile(self) -> None:
        outside = self.outside  # Refiling must not count the elites a second time.
        super().refile()
        self.outside = outside

    def count_outside(self, batch: Batch) -> None:
        """Add the number of the batch's behaviours that lie outside the ranges to `outside`."""
        self.outside += int(((batch.behaviours < 0) | (batch.behaviours > 1)).any(axis=1).sum())

    def objectives(self) -> Floats:
        """Return the elites' objectives, from which the logged statistics are computed."""
        return self.elites().objectives

    def statistics(self) -> dict[str, float]:
        return standard_columns(self, self.objectives()) | {"map_outside": self.outside}


class BestOfEachCell(ArchiveMap[Own]):
    """A map in which each cell keeps the genome with the best objective ever seen there.

    With the setting `front_size`, each cell also keeps a Pareto front, which supplies the parents.
    """

    report_terms: ClassVar = {
        **ArchiveMap.report_terms,
        "map_solutions": "The number of genomes on the Pareto fronts of all the map's cells.",
        "moqd_score": "The sum of the hypervolumes of the cells' fronts, as the search saw them.",
    }

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        self._learning_rate: float = getattr(settings, "learning_rate", 1.0)
        self._anneals = self._learning_rate < 1 and context.variant.map_share > 0
        if self._anneals and self.task.floor is None:
            raise ValueError("variant.map.learning_rate below 1 needs env.floor, the lowest return")
        # The archive holds only ids. This batch has the elites, and some that were since replaced.
        self._kept = Batch.empty(len(self.task.measures), len(self.task.axes))
        self._thresholds: dict[int, float] = {}
        front_size = getattr(settings, "front_size", None)
        self.fronts = CellFronts(context, algorithm, front_size) if front_size else None

    def add(self, batch: Batch) -> Floats:
        self.count_outside(batch)
        if self.fronts:
            self.fronts.add(batch, self.cells(batch))
        outcome = self.insert(batch)
        if outcome["status"].any():
            self._kept += batch.take(np.flatnonzero(outcome["status"]))
        if len(self._kept) > 1.25 * len(self.archive):
            self._kept = self._kept.take(np.sort(self._elite_rows()))
        if self._anneals:
            return self._anneal(batch)
        is_new = outcome["status"] == NEW_CELL
        gains = self.improvements(
            batch, np.where(is_new, np.nan, batch.objectives - outcome["value"])
        )
        return np.where(is_new, gains, outcome["value"])

    def insert(self, batch: Batch) -> dict[str, NDArray[Any]]:
        """Add a batch to the archive, and return each genome's `status` and `value`.

        `CellArchive.add` explains both.
        """
        return dict(self.archive.add(batch.ids, batch.objectives, batch.behaviours.clip(0, 1)))

    def elites(self) -> Batch:
        return self._kept.take(self._elite_rows())

    def sample(self, count: int) -> list[Any]:
        if not (count and len(self._kept)):
            return []
        if self.fronts:
            return self.fronts.sample(count, self.rng)
        return self._kept.pick(
            self._kept.ids.searchsorted(self.rng.choice(self._elite_ids(), count))
        )

    def contenders(self) -> Batch | None:
        """Return the elites and the members of the fronts, best first, or None without fronts.

        The run keeps the lineages of the genomes that are returned here.
        """
        if not self.fronts:
            return None
        held = self.elites() + self.fronts.members
        held = held.take(np.unique(held.ids, return_index=True)[1])
        return held.take(np.lexsort((-held.objectives, -held.successes)))

    def refile(self) -> None:
        members = self.fronts and self.fronts.members
        super().refile()
        if self.fronts and members:
            behaviours = self.context.describe(members.measures)
            members = dataclasses.replace(members, behaviours=behaviours)
            self.fronts.add(members, self.cells(members))

    def statistics(self) -> dict[str, float]:
        return super().statistics() | (self.fronts.statistics() if self.fronts else {})

    def objectives(self) -> Floats:
        return np.sort(self.archive.data("objective"))  # So that sums are equal after a resume.

    def state(self) -> State:
        return {
            "elites": self.algorithm.pack_batch(self.elites()),
            "threshold_cells": np.array(list(self._thresholds), np.int64),
            "thresholds": np.array(list(self._thresholds.values())),
            **({"fronts": self.algorithm.pack_batch(self.fronts.members)} if self.fronts else {}),
        }

    def restore(self, state: State) -> None:
        elites = self.algorithm.unpack_batch(state["elites"])
        self._kept = elites.take(np.argsort(elites.ids))
        self.archive.add(elites.ids, elites.objectives, elites.behaviours.clip(0, 1))
        saved = state["threshold_cells"].tolist(), state["thresholds"].tolist()
        self._thresholds = dict(zip(*saved, strict=True))
        if self.fronts:
            members = self.algorithm.unpack_batch(state["fronts"])
            self.fronts.add(members, self.cells(members))

    def _elite_rows(self) -> NDArray[np.intp]:
        """Return the row of each cell's elite in `_kept`, which is sorted by id."""
        return self._kept.ids.searchsorted(self._elite_ids())

    def _elite_ids(self) -> Ids:
        """Return the id of each filled cell's elite, in the order of the cells."""
        cells, ids = self.archive.data("index"), self.archive.data("solution")
        return np.asarray(ids[cells.argsort(kind="stable")])

    def _anneal(self, batch: Batch) -> Floats:
        """Raise the cells' thresholds, and return each objective minus its cell's old threshold.

        This is the batch rule of CMA-MAE (Fontaine & Nikolaidis 2023). pyribs implements it too,
        but cannot restore its thresholds from a checkpoint.
        """
        cells, floor = self.cells(batch).tolist(), self.task.floor
        before = np.array([self._thresholds.get(cell, floor) for cell in cells])
        improvers: dict[int, list[int]] = {}  # For each cell, the rows that beat its threshold.
        for row in np.flatnonzero(batch.objectives > before).tolist():
            improvers.setdefault(cells[row], []).append(row)
        objectives = batch.objectives.tolist()
        for cell, rows in sorted(improvers.items()):
            kept = (1 - self._learning_rate) ** len(rows)
            mean = batch.objectives[rows].sum() / len(rows) if rows[1:] else objectives[rows[0]]
            self._thresholds[cell] = float(kept * before[rows[0]] + (1 - kept) * mean)
        return np.asarray(batch.objectives - before)
