"""What keeps the best genome of each kind of behaviour."""

import dataclasses
import math
from abc import abstractmethod
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.encoding import Encoding
from stepstones.contracts.part import Context, Own, Part

Geometry: TypeAlias = Literal["grid", "centroids", "none"]


class EliteMap(Part[Own]):
    """Keeps the best genome, or *elite*, of each kind of behaviour, or *cell*.

    `add`, `elites`, `state` and `restore` are required. A map states its geometry by setting
    `shape` or `centroids`. With neither, as in an unstructured archive, each elite is a cell of
    its own. A run logs `map_cells`, `map_coverage`, `map_best` and `qd_score` from `elites()`.

    Args:
        settings: Its own settings.
        context: What it is told about its run.
        algorithm: The run's algorithm, whose `pack_batch` stores elites.

    Attributes:
        shape: For a grid of equal cells, how many lie along each axis.
        centroids: (cells, axes): for cells around points, those points, as behaviours.
        most_retests: The most genomes that `retests` will return in one generation.
    """

    needs_measures = True
    shape: tuple[int, ...] | None = None
    centroids: Floats | None = None
    most_retests = 0

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context)
        self.algorithm = algorithm

    # What a subclass must have, beside `state` and `restore`.

    @abstractmethod
    def add(self, batch: Batch) -> Floats:
        """Offer new genomes, and insert those that beat the elites of their cells.

        Returns:
            (genomes,): each one's objective minus the threshold of its cell, so negative if it
            was rejected. `improvements` computes this, for empty cells too.
        """

    @abstractmethod
    def elites(self) -> Batch:
        """Return the elite of each filled cell, in the order of the cells."""

    # Its cells.

    def cells(self, batch: Batch) -> NDArray[np.intp]:
        """Return the cell that each behaviour falls in, as (genomes,).

        In a grid it is a flat index in C order, and a behaviour outside the ranges goes in the
        nearest cell. Otherwise it is the index of the nearest centroid, or of the nearest elite.
        """
        if self.shape is not None:
            places = (batch.behaviours.clip(0, 1) * self.shape).astype(np.intp)
            return np.asarray(np.ravel_multi_index(tuple(places.T), self.shape, mode="clip"))
        from scipy.spatial import KDTree

        points = self.elites().behaviours if self.centroids is None else self.centroids
        return np.asarray(KDTree(points).query(batch.behaviours)[1], np.intp)

    def improvements(self, batch: Batch, thresholds: Floats) -> Floats:
        """Compute what `add` is to return.

        Args:
            batch: The genomes that were offered.
            thresholds: (genomes,): the objective that each had to beat, or NaN in an empty cell.

        Returns:
            (genomes,): objectives minus thresholds. An empty cell's threshold is the task's QD
            offset. If some objective lies below that, it is so low that new cells rank first.
        """
        objectives, offset = batch.objectives, self.task.qd_offset
        gains, is_new = objectives - thresholds, np.isnan(thresholds)
        if (objectives[is_new] < offset).any():
            lowest = objectives[is_new].min()
            margin = min(1, offset - lowest)  # A margin of 1 would swamp tiny objectives.
            offset = lowest - gains[~is_new].max(initial=0) - margin
        return np.where(is_new, objectives - offset, gains)

    @classmethod
    def can_hold(cls, settings: Own, axes: int) -> bool:
        """Return True if it can hold so many axes. If not, a run keeps it only on request."""
        return True

    def refile(self) -> None:
        """File the elites anew, after a descriptor has learnt.

        The default cannot know what a subclass keeps, and other parts hold this very object. So it
        builds the map again in place, and adds the elites. Override it to keep anything else.
        """
        elites, arguments = self.elites(), (self.settings, self.context, self.algorithm)
        vars(self).clear()
        type(self).__init__(self, *arguments)
        if len(elites):
            elites = elites.take(np.argsort(elites.ids))
            self.add(dataclasses.replace(elites, behaviours=self.context.describe(elites.measures)))

    # Choosing parents and champions.

    def sample(self, count: int) -> list[Any]:
        """Return `count` genomes to breed from, drawn evenly from the elites if there are any."""
        if not (count and len(elites := self.elites())):
            return []
        return elites.pick(self.rng.integers(len(elites), size=count))

    def contenders(self) -> Batch | None:
        """Return the candidates for champion, best first.

        Override this if the map knows more than one evaluation tells, such as a mean over
        re-tests. The default, None, uses the run's best evaluations.
        """
        return None

    # Evaluating elites again, under noise.

    def retests(self) -> list[Any]:
        """Return genomes to evaluate again in this generation: at most the population less two."""
        return []

    def update(self, batch: Batch) -> None:
        """Take the new results of the last `retests`, in their order, if there were any."""


STANDARD_COLUMNS = ("map_cells", "map_coverage", "map_best", "qd_score")


def geometry_of(elite_map: EliteMap[Any]) -> Geometry:
    """Return "grid" if `shape` has one entry per axis, "centroids" if those are set, or "none"."""
    if elite_map.shape is not None and len(elite_map.shape) == len(elite_map.task.axes):
        return "grid"
    return "none" if elite_map.centroids is None else "centroids"


def capacity_of(elite_map: EliteMap[Any]) -> int | None:
    """How many cells a map has, or None if there is no bound."""
    if elite_map.shape is not None:
        return math.prod(elite_map.shape)
    return None if elite_map.centroids is None else len(elite_map.centroids)


def standard_columns(elite_map: EliteMap[Any], objectives: Floats) -> dict[str, float]:
    """What is logged of any map whose elites have these objectives.

    An elite below the QD offset adds nothing to the QD-score, so that filling a cell never lowers
    it. A map without a bound on its cells has no coverage.
    """
    offset, capacity = elite_map.task.qd_offset, capacity_of(elite_map)
    return {
        "map_cells": len(objectives),
        **({"map_coverage": len(objectives) / capacity} if capacity else {}),
        "map_best": objectives.max() if len(objectives) else offset,
        "qd_score": np.maximum(objectives - offset, 0).sum(),
    }
