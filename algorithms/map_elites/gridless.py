"""The maps `cvt` and `unstructured`, which have no grid and so can have any number of axes."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.map_elites import CvtSettings, UnstructuredSettings
from stepstones.algorithms.map_elites.archives import NEW_CELL, BestOfEachCell, new_archive
from stepstones.compiled import import_compiled
from stepstones.contracts import Batch, Context, Encoding, Floats, State

_SAMPLES_A_CELL = 25
_MOST_COORDINATES = 1_000_000  # The limit on cells × axes.


@functools.lru_cache(maxsize=4)
def _centroids(cells: int, axes: int) -> Floats:
    """Return (cells, axes) centroids, found by k-means on uniform samples with a fixed seed."""
    found, _ = import_compiled("ribs.archives").k_means_centroids(
        centroids=cells,
        ranges=[(0, 1)] * axes,
        samples=_SAMPLES_A_CELL * cells,
        seed=0,
        k_means_kwargs={"max_iter": 30},
    )
    return np.asarray(found.round(8))  # The last bits depend on the number of threads.


class CvtMap(BestOfEachCell[CvtSettings]):
    """The map `cvt`, whose cells are the regions around evenly spread centroids.

    This is CVT-MAP-Elites (Vassiliades, Chatzilygeroudis & Mouret 2018).
    """

    _restored: Floats | None = None

    def __init__(self, settings: CvtSettings, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        if settings.cells * len(self.task.axes) > _MOST_COORDINATES:
            raise ValueError(
                f"variant.map.cells={settings.cells} × {len(self.task.axes)} axes may be at most "
                f"{_MOST_COORDINATES:,}"
            )

    @property
    def centroids(self) -> Floats:  # type: ignore[override]
        if self._restored is not None:
            return self._restored
        return _centroids(self.settings.cells, len(self.task.axes))

    def new_archive(self) -> Any:
        ranges = [(0, 1)] * len(self.task.axes)
        return new_archive("CVTArchive", centroids=self.centroids, ranges=ranges)

    def state(self) -> State:
        return super().state() | {"centroids": self.centroids}

    def restore(self, state: State) -> None:
        self._restored = state["centroids"]  # Other library versions may compute others.
        super().restore(state)


class UnstructuredMap(BestOfEachCell[UnstructuredSettings]):
    """The map `unstructured`, which adds a cell for each genome that is far from every elite.

    Any other genome replaces the nearest elite if its objective is higher. This is the archive of
    Cully & Demiris (2018), except that only the objective decides that contest.
    """

    def new_archive(self) -> Any:
        return new_archive(
            "ProximityArchive",
            measure_dim=len(self.task.axes),
            k_neighbors=1,
            novelty_threshold=self.settings.spacing,
            local_competition=True,
        )

    def insert(self, batch: Batch) -> dict[str, NDArray[Any]]:
        """Add the genomes that are near an elite together, and the rest one by one, best first.

        Given the whole batch, pyribs would admit all that are far from the existing elites, even if
        they were close to each other.
        """
        gaps = self.archive.compute_novelty(batch.behaviours.clip(0, 1))
        is_far, order = gaps >= self.settings.spacing, np.argsort(-batch.objectives, kind="stable")
        status, value = np.full(len(batch), NEW_CELL), np.zeros(len(batch))
        for rows in (np.flatnonzero(~is_far), *order[is_far[order], None]):
            if len(rows):
                outcome = super().insert(batch.take(rows))
                status[rows], value[rows] = outcome["status"], outcome["value"]
        return {"status": status, "value": value}
