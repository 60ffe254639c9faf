"""A grid of elites.

Its archive is what we use of pyribs' `GridArchive`, with the same results. Nearly every run keeps a
grid, and importing pyribs takes longer than a default maze search.
"""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.map_elites import CellSettings, GridSettings
from stepstones.algorithms.map_elites.archives import NEW_CELL, ArchiveMap, BestOfEachCell
from stepstones.contracts import Context, Encoding, Floats, Ids

_EPSILON = 1e-6  # pyribs' guard against rounding down at a cell's edge.
MAX_CELLS = 10_000_000
_MOST_AXES = 32  # NumPy indexes no more.

Own = TypeVar("Own", bound=CellSettings)


class CellArchive:
    """The id and the objective of the best genome in each filled cell, sorted by cell."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._cells, self._ids = np.empty(0, np.intp), np.empty(0, np.int64)
        self._objectives: Floats = np.empty(0)

    def __len__(self) -> int:
        return len(self._cells)

    def index_of(self, behaviours: Floats) -> NDArray[np.intp]:
        """(genomes,) flat cells, from (genomes, axes) behaviours that lie from 0 to 1."""
        places = (behaviours * self._shape + _EPSILON).astype(np.intp)
        return np.asarray(np.ravel_multi_index(tuple(places.T), self._shape, mode="clip"))

    def add(self, ids: Ids, objectives: Floats, behaviours: Floats) -> dict[str, NDArray[Any]]:
        """Of equals, the earlier stays.

        Each genome's `status` is `NEW_CELL`, or 1 if it beats its cell's elite from before the
        batch, or 0. Its `value` is by how much, or in a new cell its objective.
        """
        cells = self.index_of(behaviours)
        rows = self._cells.searchsorted(cells)
        is_new = np.append(self._cells, -1)[rows] != cells
        before = np.where(is_new, 0, np.append(self._objectives, 0)[rows])
        status = np.where(is_new, NEW_CELL, objectives > before)
        if len(entrants := status.nonzero()[0]):
            order = entrants[np.lexsort((-objectives[entrants], cells[entrants]))]
            best = order[np.diff(cells[order], prepend=-1) > 0]
            better, new = best[~is_new[best]], best[is_new[best]]
            self._ids[rows[better]], self._objectives[rows[better]] = (
                ids[better],
                objectives[better],
            )
            if len(new):
                self._cells = np.insert(self._cells, rows[new], cells[new])
                self._ids = np.insert(self._ids, rows[new], ids[new])
                self._objectives = np.insert(self._objectives, rows[new], objectives[new])
        return {"status": status, "value": objectives - before}

    def data(self, field: str) -> NDArray[Any]:
        """Each elite's cell, id or objective, for "index", "solution" or "objective"."""
        fields = {"index": self._cells, "solution": self._ids, "objective": self._objectives}
        return np.asarray(fields[field])


def _shape(cells: int | tuple[int, ...], axes: int) -> tuple[int, ...]:
    return (cells,) * axes if isinstance(cells, int) else cells


class Grid(ArchiveMap[Own]):
    """Equal cells over the scaled behaviours."""

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        axes, cells = list(self.task.axes), settings.model_dump(mode="json")["cells"]
        self.shape: tuple[int, ...] = _shape(settings.cells, len(axes))
        if len(self.shape) != len(axes):
            raise ValueError(
                f"variant.map.cells={cells} must be one number, or one for each of the "
                f"{len(axes)} axes: {', '.join(axes[:_MOST_AXES])}"
            )
        if not self.can_hold(settings, len(axes)):
            raise ValueError(
                f"variant.map.cells={cells} on {len(axes)} axes makes more than {MAX_CELLS:,} "
                "cells. variant.map.name=cvt takes any number of axes"
            )

    @classmethod
    def can_hold(cls, settings: Own, axes: int) -> bool:
        return axes <= _MOST_AXES and math.prod(_shape(settings.cells, axes)) <= MAX_CELLS

    def new_archive(self) -> Any:
        return CellArchive(self.shape)


class GridMap(Grid[GridSettings], BestOfEachCell[GridSettings]):
    """`variant.map.name=grid`."""
