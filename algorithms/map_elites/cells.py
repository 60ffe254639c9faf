"""What we use of pyribs' `GridArchive`, with the same results.

Nearly every run keeps a grid, and importing pyribs takes longer than a default maze search.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.map_elites.archives import NEW_CELL
from stepstones.contracts import Floats, Ids

_EPSILON = 1e-6  # pyribs' guard against rounding down at a cell's edge.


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
            all_cells = np.append(self._cells, cells[entrants])
            scores = np.append(self._objectives, objectives[entrants])
            order = np.lexsort((-scores, all_cells))
            best = order[np.diff(all_cells[order], prepend=-1) > 0]
            self._cells, self._objectives = all_cells[best], scores[best]
            self._ids = np.append(self._ids, ids[entrants])[best]
        return {"status": status, "value": objectives - before}

    def data(self, field: str) -> NDArray[Any]:
        """Each elite's cell, id or objective, for "index", "solution" or "objective"."""
        fields = {"index": self._cells, "solution": self._ids, "objective": self._objectives}
        return np.asarray(fields[field])
