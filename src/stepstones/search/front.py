"""The Pareto front of a run that has several objectives."""

from typing import Any

import numpy as np

from stepstones import pareto
from stepstones.contracts import Algorithm, Batch, Floats, State
from stepstones.contracts.objectives import Objectives

MAX_MEMBERS = 1000


class Front:
    """The Pareto front of all genomes added so far: those that no other genome dominates.

    Of genomes with equal values, the first one added is kept. If the front grows beyond
    `MAX_MEMBERS`, the members in its most crowded regions are dropped.

    Args:
        algorithm: The run's algorithm, whose context names the objectives.

    Attributes:
        objectives: The quantities that are optimised.
        members: The genomes on the front, from best to worst in the first objective.
        points: Their (members, objectives) values, as `Objectives.points` gives them.
    """

    members: Batch
    points: Floats

    def __init__(self, algorithm: Algorithm[Any]) -> None:
        self._algorithm, task = algorithm, algorithm.task
        self.objectives = Objectives(algorithm.context, algorithm)
        self._hold(Batch.empty(len(task.measures), len(task.axes)))

    def add(self, batch: Batch) -> None:
        """Add evaluated genomes, and keep only those that are not dominated."""
        points = np.concatenate([self.points, self.objectives.points(batch)])
        rows = pareto.unbeaten(points, MAX_MEMBERS)
        self.members, self.points = (self.members + batch).take(rows), points[rows]

    def hypervolume(self) -> float | None:
        """Return the volume between the front and the run's reference, or None if it has none."""
        return self.objectives.hypervolume(self.points)

    def statistics(self) -> dict[str, float]:
        """Return the front's columns for `generations.csv`."""
        columns = {"front_size": len(self.members), "hypervolume": self.hypervolume()}
        return {name: value for name, value in columns.items() if value is not None}

    def state(self) -> State:
        return self._algorithm.pack_batch(self.members)

    def restore(self, state: State) -> None:
        self._hold(self._algorithm.unpack_batch(state))

    def _hold(self, members: Batch) -> None:
        self.members, self.points = members, self.objectives.points(members)
