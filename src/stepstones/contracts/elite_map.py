"""`EliteMap`, the base class of maps, and the figures that are logged for any map."""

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
    """A part that keeps the best genome of each kind of behaviour, as in MAP-Elites.

    Each kind of behaviour is a *cell*, and its best genome is an *elite*. A subclass must write
    four methods:

    - `add` offers new genomes to the map.
    - `elites` returns those that it holds.
    - `state` and `restore` save and load them, so that a run can resume.

    It should also set `shape` or `centroids`, which define its cells. With neither, as in an
    unstructured archive, each elite is a cell of its own.

    Example:
        ```python
        class Coarse(stepstones.EliteMap):
            def __init__(self, settings, context, algorithm):
                super().__init__(settings, context, algorithm)
                self.shape = (5,) * len(self.task.axes)
                self.kept = stepstones.Batch.empty(len(self.task.measures), len(self.task.axes))

            def add(self, batch):
                thresholds = np.full(np.prod(self.shape), np.nan)
                thresholds[self.cells(self.kept)] = self.kept.objectives
                rivals = self.kept + batch
                rivals = rivals.take(np.argsort(-rivals.objectives, kind="stable"))
                self.kept = rivals.take(np.unique(self.cells(rivals), return_index=True)[1])
                return self.improvements(batch, thresholds[self.cells(batch)])

            def elites(self):
                return self.kept

            def state(self):
                return self.algorithm.pack_batch(self.kept)

            def restore(self, state):
                self.kept = self.algorithm.unpack_batch(state)

        variant = {"map": Coarse, "map_share": 0.6}
        stepstones.run(env="maze_medium", variant=variant, population=20, generations=3)
        ```

    `cells` and `improvements` are helpers for writing `add`. All other members are optional. The
    run computes `map_cells`, `map_coverage`, `map_best` and `qd_score` from `elites()`.

    Args:
        settings: The map's settings, already checked.
        context: The task, the population size and the other facts of the run.
        algorithm: The run's algorithm, kept as `self.algorithm`. Use its `pack_batch` in `state`.

    Attributes:
        shape: For a grid of equal cells, the number of cells along each axis.
        centroids: (cells, axes): for a map whose cells surround points, those points. They are
            scaled from 0 to 1, as behaviours are.
        most_retests: The most genomes that `retests` will return in one generation. An algorithm
            that needs the whole population refuses a map where this is above 0.
    """

    needs_measures = True
    shape: tuple[int, ...] | None = None
    centroids: Floats | None = None
    most_retests = 0

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context)
        self.algorithm = algorithm

    # Required, together with `Part.state` and `Part.restore`.

    @abstractmethod
    def add(self, batch: Batch) -> Floats:
        """Insert each new genome that beats the elite of its cell, or finds the cell empty.

        It is called for each evaluated batch, before the batch is scored.

        Args:
            batch: The new genomes, with their objectives and behaviours.

        Returns:
            (genomes,): each genome's objective minus the objective that it had to beat, so
            negative for one that was worse. `improvements` computes this, for empty cells too.
        """

    @abstractmethod
    def elites(self) -> Batch:
        """Return the elite of each filled cell, in the order of the cells."""

    # Helpers for writing `add`.

    def cells(self, batch: Batch) -> NDArray[np.intp]:
        """Find the cell that each genome's behaviour falls in.

        Args:
            batch: The genomes. Only their `behaviours` are read.

        Returns:
            (genomes,) indices. In a grid, each is a flat index in C order, and a behaviour
            outside the ranges gets the nearest cell. Otherwise each is the index of the nearest
            centroid or, if there are no centroids, of the nearest elite.
        """
        if self.shape is not None:
            indices = (batch.behaviours.clip(0, 1) * self.shape).astype(np.intp)
            return np.asarray(np.ravel_multi_index(tuple(indices.T), self.shape, mode="clip"))
        from scipy.spatial import KDTree

        points = self.elites().behaviours if self.centroids is None else self.centroids
        return np.asarray(KDTree(points).query(batch.behaviours)[1], np.intp)

    def improvements(self, batch: Batch, thresholds: Floats) -> Floats:
        """Compute the values that `add` must return.

        Args:
            batch: The genomes that were offered.
            thresholds: (genomes,): the objective that each had to beat, or NaN in an empty cell.

        Returns:
            (genomes,): objectives minus thresholds. An empty cell's threshold is
            `task.qd_offset`. If a genome in an empty cell is below that, the threshold is
            lowered until every genome in an empty cell ranks above all the others.
        """
        objectives, offset = batch.objectives, self.task.qd_offset
        gains, is_new = objectives - thresholds, np.isnan(thresholds)
        if (objectives[is_new] < offset).any():
            lowest = objectives[is_new].min()
            margin = min(1, offset - lowest)  # A margin of 1 would swamp tiny objectives.
            offset = lowest - gains[~is_new].max(initial=0) - margin
        return np.where(is_new, objectives - offset, gains)

    # Optional: limits on the axes, and descriptors that learn.

    @classmethod
    def can_hold(cls, settings: Own, axes: int) -> bool:
        """Say whether the map can have this many axes. It is called before the map is built.

        Args:
            settings: The map's settings.
            axes: The number of entries in a behaviour.

        Returns:
            True by default. On False the run goes without a map, unless the variant breeds
            from the map or the user has set `variant.map`.
        """
        return True

    def refile(self) -> None:
        """Move the elites to their new cells. It is called when a descriptor has changed.

        The default clears every attribute, calls `__init__` again and adds the elites with their
        new behaviours. It does so in place, because other parts hold a reference to the map.
        Override it if the map stores anything else that must be kept.
        """
        elites, arguments = self.elites(), (self.settings, self.context, self.algorithm)
        vars(self).clear()
        type(self).__init__(self, *arguments)
        if len(elites):
            elites = elites.take(np.argsort(elites.ids))
            self.add(dataclasses.replace(elites, behaviours=self.context.describe(elites.measures)))

    # Optional: choosing parents and champions.

    def sample(self, count: int) -> list[Any]:
        """Choose the elites to breed from. It is called before each `Algorithm.ask`.

        Args:
            count: How many parents are wanted. It may be 0.

        Returns:
            At most `count` genomes, preferably as `batch.pick(rows)`, which keeps their ids.
            The default draws uniformly with replacement, and returns none from an empty map.
        """
        if not (count and len(elites := self.elites())):
            return []
        return elites.pick(self.rng.integers(len(elites), size=count))

    def contenders(self) -> Batch | None:
        """Return the map's candidates for champion, best first.

        When a run on a noisy task ends, the first `holdout.candidates` of them play fresh
        episodes. Override this if the map has better estimates than single evaluations, such as
        means over re-tests. With the default, None, the run uses its best evaluations.
        """
        return None

    # Optional: evaluating elites again, on a noisy task.

    def retests(self) -> list[Any]:
        """Return the genomes to evaluate again. It is called at the start of each generation.

        Each one takes the place of a new genome, and its result goes to `update`.

        Returns:
            At most `population - 2` genomes, preferably as `batch.pick(rows)`. By default none.
        """
        return []

    def update(self, batch: Batch) -> None:
        """Record the results of the last `retests`. It is not called if there were none.

        Args:
            batch: Those genomes in the same order, with their new results and new ids.
        """


STANDARD_COLUMNS = ("map_cells", "map_coverage", "map_best", "qd_score")


def geometry_of(elite_map: EliteMap[Any]) -> Geometry:
    """Return "grid" if `shape` has one entry per axis, "centroids" if those are set, or "none"."""
    if elite_map.shape is not None and len(elite_map.shape) == len(elite_map.task.axes):
        return "grid"
    return "none" if elite_map.centroids is None else "centroids"


def capacity_of(elite_map: EliteMap[Any]) -> int | None:
    """Return the number of cells in a map, or None if that is unlimited."""
    if elite_map.shape is not None:
        return math.prod(elite_map.shape)
    return None if elite_map.centroids is None else len(elite_map.centroids)


def standard_columns(elite_map: EliteMap[Any], objectives: Floats) -> dict[str, float]:
    """Return the `STANDARD_COLUMNS` of a map whose elites have these objectives.

    An elite below the QD offset adds nothing to the QD-score, so filling a cell never lowers it.
    `map_coverage` is left out if the number of cells is unlimited.
    """
    offset, capacity = elite_map.task.qd_offset, capacity_of(elite_map)
    return {
        "map_cells": len(objectives),
        **({"map_coverage": len(objectives) / capacity} if capacity else {}),
        "map_best": objectives.max() if len(objectives) else offset,
        "qd_score": np.maximum(objectives - offset, 0).sum(),
    }
