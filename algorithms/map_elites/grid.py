"""The map `grid`, which divides each axis into equal cells.

`CellArchive` reimplements the part of pyribs' `GridArchive` that the map needs, with the same
results. Nearly every run keeps a grid, and importing pyribs takes longer than a default maze run.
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
_MOST_AXES = 32  # NumPy cannot index more axes than this.

SettingsT = TypeVar("SettingsT", bound=CellSettings)


class CellArchive:
    """A table of the id and objective of the best genome in each filled cell, sorted by cell."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._cells, self._ids = np.empty(0, np.intp), np.empty(0, np.int64)
        self._objectives: Floats = np.empty(0)

    def __len__(self) -> int:
        return len(self._cells)

    def index_of(self, behaviours: Floats) -> NDArray[np.intp]:
        """Return the flat cell index of each of (genomes, axes) behaviours, which lie in [0, 1]."""
        indices = (behaviours * self._shape + _EPSILON).astype(np.intp)
        return np.asarray(np.ravel_multi_index(tuple(indices.T), self._shape, mode="clip"))

    def add(self, ids: Ids, objectives: Floats, behaviours: Floats) -> dict[str, NDArray[Any]]:
        """Insert each genome that beats the elite of its cell. The earlier genome wins a tie.

        Returns:
            Two arrays of shape (genomes,), which compare each genome with the archive as it was
            before this call. `status` is `NEW_CELL` if its cell was empty, 1 if it beat the elite,
            and otherwise 0. `value` is its objective minus the elite's, or minus 0 in a new cell.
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
        """Return each elite's cell for "index", its id for "solution", or its "objective"."""
        fields = {"index": self._cells, "solution": self._ids, "objective": self._objectives}
        return np.asarray(fields[field])


def _shape(cells: int | tuple[int, ...], axes: int) -> tuple[int, ...]:
    return (cells,) * axes if isinstance(cells, int) else cells


class Grid(ArchiveMap[SettingsT]):
    """A base class for maps that divide each axis into equal cells."""

    def __init__(self, settings: SettingsT, context: Context, algorithm: Encoding[Any]) -> None:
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
    def can_hold(cls, settings: SettingsT, axes: int) -> bool:
        return axes <= _MOST_AXES and math.prod(_shape(settings.cells, axes)) <= MAX_CELLS

    def new_archive(self) -> Any:
        return CellArchive(self.shape)


class GridMap(Grid[GridSettings], BestOfEachCell[GridSettings]):
    """The map `grid`, which keeps the best genome of each cell."""
