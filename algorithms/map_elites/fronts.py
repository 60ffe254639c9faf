"""A Pareto front in each cell of a map: multi-objective MAP-Elites (Pierrot et al. 2022)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones import pareto
from stepstones.contracts import Batch, Context, Encoding
from stepstones.contracts.objectives import Objectives


class CellFronts:
    """A Pareto front for each cell: the genomes that no other genome in that cell dominates.

    Args:
        context: The map's context, which names the objectives and any reference point.
        encoding: The run's encoding, which gives a genome's size if that is an objective.
        size: The most genomes in a cell's front. Beyond that, the most crowded are removed.

    Attributes:
        members: The genomes of all fronts, in the order of their cells.
    """

    def __init__(self, context: Context, encoding: Encoding[Any], size: int) -> None:
        self._objectives, self._size = Objectives(context, encoding), size
        self._has_reference = context.reference is not None
        self.members = Batch.empty(len(context.task.measures), len(context.task.axes))
        self._cells, self._points = np.empty(0, np.intp), self._objectives.points(self.members)
        self._hypervolumes: dict[int, float] = {}

    def add(self, batch: Batch, cells: NDArray[np.intp]) -> None:
        """Offer each genome to the front of its cell. `cells` has shape (genomes,)."""
        all_cells, offered = np.append(self._cells, cells), np.unique(cells)
        points = np.concatenate([self._points, self._objectives.points(batch)])
        order = all_cells.argsort(kind="stable")
        starts, stops = all_cells[order].searchsorted([offered, offered + 1]).tolist()
        for cell, start, stop in zip(offered.tolist(), starts, stops, strict=True):
            rows = order[start:stop]
            kept = rows[pareto.unbeaten(points[rows], self._size)]
            order[start:stop] = -1
            order[start : start + len(kept)] = kept
            self._hypervolumes[cell] = self._objectives.hypervolume(points[kept]) or 0.0
        order = order[order >= 0]
        self.members = (self.members + batch).take(order)
        self._cells, self._points = all_cells[order], points[order]

    def sample(self, count: int, rng: np.random.Generator) -> list[Any]:
        """Draw `count` genomes, each by picking a filled cell and then a member, both uniformly."""
        _, starts, sizes = np.unique(self._cells, return_index=True, return_counts=True)
        drawn = rng.integers(len(starts), size=count)
        return self.members.pick(starts[drawn] + rng.integers(sizes[drawn]))

    def statistics(self) -> dict[str, float]:
        """Return `map_solutions` and, if the run has a reference point, `moqd_score`."""
        score = {"moqd_score": math.fsum(self._hypervolumes.values())}
        return {"map_solutions": len(self.members)} | (score if self._has_reference else {})
