"""What the maps share: an archive of genomes' ids, over behaviours from 0 to 1."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import import_compiled
from stepstones.contracts import Batch, Context, EliteMap, Encoding, Floats, Own, State
from stepstones.contracts.elite_map import standard_columns

NEW_CELL = 2  # The status that pyribs gives a genome whose cell was empty.


def new_archive(kind: str, **options: Any) -> Any:
    """A pyribs archive of that class, whose solutions are genomes' ids."""
    archives = import_compiled("ribs.archives")  # It takes seconds, so only once it is needed.
    return getattr(archives, kind)(solution_dim=(), solution_dtype=np.int64, **options)


class ArchiveMap(EliteMap[Own]):
    """A behaviour outside the ranges is counted, and filed at the edge."""

    report_terms: ClassVar = {
        "map_outside": "How many of a generation's behaviours lay outside the map's ranges.",
    }
    outside = 0  # In the last generation, which may come in several batches.

    @abstractmethod
    def new_archive(self) -> Any:
        """An empty archive, with the methods of pyribs' that `CellArchive` has."""

    @cached_property
    def archive(self) -> Any:
        return self.new_archive()

    def prepare(self) -> None:
        len(self.archive)  # Making it may import pyribs.

    def cells(self, batch: Batch) -> NDArray[np.intp]:
        return np.asarray(self.archive.index_of(batch.behaviours.clip(0, 1)), np.intp)

    def on_generation_start(self) -> None:
        self.outside = 0

    def refile(self) -> None:
        outside = self.outside  # Elites that are filed anew are not counted again.
        super().refile()
        self.outside = outside

    def count_outside(self, batch: Batch) -> None:
        self.outside += int(((batch.behaviours < 0) | (batch.behaviours > 1)).any(axis=1).sum())

    def objectives(self) -> Floats:
        return self.elites().objectives

    def statistics(self) -> dict[str, float]:
        return standard_columns(self, self.objectives()) | {"map_outside": self.outside}


class BestOfEachCell(ArchiveMap[Own]):
    """Each cell keeps the genome with the best objective ever seen in it."""

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        self._learning_rate: float = getattr(settings, "learning_rate", 1.0)
        self._anneals = self._learning_rate < 1 and context.variant.map_share > 0
        if self._anneals and self.task.floor is None:
            raise ValueError("variant.map.learning_rate below 1 needs env.floor, the lowest return")
        # The archive holds ids only, so this has every elite, and some that were since beaten.
        self._kept = Batch.empty(len(self.task.measures), len(self.task.axes))
        self._thresholds: dict[int, float] = {}

    def add(self, batch: Batch) -> Floats:
        self.count_outside(batch)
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
        """Offer the batch to the archive. Returns pyribs' `status` and `value` of each genome."""
        return dict(self.archive.add(batch.ids, batch.objectives, batch.behaviours.clip(0, 1)))

    def elites(self) -> Batch:
        return self._kept.take(self._elite_rows())

    def sample(self, count: int) -> list[Any]:
        if not (count and len(self._kept)):
            return []
        return self._kept.pick(self.rng.choice(self._elite_rows(), count))

    def objectives(self) -> Floats:
        return np.sort(self.archive.data("objective"))  # A restored archive has another order.

    def state(self) -> State:
        return {
            "elites": self.algorithm.pack_batch(self.elites()),
            "threshold_cells": np.array(list(self._thresholds), np.int64),
            "thresholds": np.array(list(self._thresholds.values())),
        }

    def restore(self, state: State) -> None:
        elites = self.algorithm.unpack_batch(state["elites"])
        self._kept = elites.take(np.argsort(elites.ids))
        self.archive.add(elites.ids, elites.objectives, elites.behaviours.clip(0, 1))
        saved = state["threshold_cells"].tolist(), state["thresholds"].tolist()
        self._thresholds = dict(zip(*saved, strict=True))

    def _elite_rows(self) -> NDArray[np.intp]:
        """Where in `_kept`, which is sorted by id, each cell's elite is."""
        cells, ids = self.archive.data("index"), self.archive.data("solution")
        return np.asarray(np.searchsorted(self._kept.ids, ids[np.argsort(cells)]))

    def _anneal(self, batch: Batch) -> Floats:
        """CMA-MAE's batch update (Fontaine & Nikolaidis 2023). pyribs can't restore its own."""
        cells = self.cells(batch)
        before = np.array([self._thresholds.get(cell, self.task.floor) for cell in cells.tolist()])
        above = batch.objectives > before
        for cell in np.unique(cells[above]).tolist():
            chosen = above & (cells == cell)
            kept = (1 - self._learning_rate) ** chosen.sum()
            mean = batch.objectives[chosen].mean()
            self._thresholds[cell] = float(kept * before[chosen][0] + (1 - kept) * mean)
        return np.asarray(batch.objectives - before)
