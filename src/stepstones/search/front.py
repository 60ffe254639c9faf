"""The Pareto front of a run that has several objectives."""

from typing import Any

import numpy as np

from stepstones import pareto
from stepstones.contracts import Algorithm, Batch, Floats, State
from stepstones.contracts.objectives import Objectives

MOST_MEMBERS = 1000


class Front:
    """The genomes offered so far that no other beats in every objective.

    Of those with equal values the first stays. Beyond `MOST_MEMBERS`, the most crowded leave.

    Args:
        algorithm: The run's algorithm, whose context names the objectives.

    Attributes:
        objectives: The quantities that it is over.
        members: Its genomes, from the best in the first objective down.
        points: (members, objectives): their values, as `Objectives.points` gives them.
    """

    members: Batch
    points: Floats

    def __init__(self, algorithm: Algorithm[Any]) -> None:
        self._algorithm, task = algorithm, algorithm.task
        self.objectives = Objectives(algorithm.context, algorithm)
        self._hold(Batch.empty(len(task.measures), len(task.axes)))

    def add(self, batch: Batch) -> None:
        """Offer evaluated genomes."""
        points = np.concatenate([self.points, self.objectives.points(batch)])
        rows = pareto.unbeaten(points, MOST_MEMBERS)
        self.members, self.points = (self.members + batch).take(rows), points[rows]

    def hypervolume(self) -> float | None:
        """Return the volume between the front and the run's reference, or None if it has none."""
        return self.objectives.hypervolume(self.points)

    def statistics(self) -> dict[str, float]:
        """Return its columns of `generations.csv`."""
        columns = {"front_size": len(self.members), "hypervolume": self.hypervolume()}
        return {name: value for name, value in columns.items() if value is not None}

    def state(self) -> State:
        return self._algorithm.pack_batch(self.members)

    def restore(self, state: State) -> None:
        self._hold(self._algorithm.unpack_batch(state))

    def _hold(self, members: Batch) -> None:
        self.members, self.points = members, self.objectives.points(members)
