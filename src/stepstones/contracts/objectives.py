"""`Objectives`, which reads the values of a multi-objective run from its batches."""

from typing import Any

import numpy as np

from stepstones import pareto
from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.encoding import Encoding
from stepstones.contracts.part import Context
from stepstones.errors import UserError, unknown

OBJECTIVE, SIZE = "objective", "size"  # The two quantities that are not measures.


class Objectives:
    """The quantities that a multi-objective run optimises, as `context.objectives` names them.

    Args:
        context: The context of any part of the run.
        encoding: The run's algorithm, which gives a genome's size.

    Attributes:
        names: The name of each quantity, without its minus sign.
        signs: (objectives,): 1 for each quantity that is maximised, and -1 for the others.

    Raises:
        UserError: if the run has no objectives, or a name is unknown, ambiguous or a vector's.
    """

    def __init__(self, context: Context, encoding: Encoding[Any]) -> None:
        if not context.objectives:
            raise UserError(
                f"variant {context.variant.name} needs several objectives, such as "
                f"'objectives=[{OBJECTIVE},-{SIZE}]'"
            )
        self.names = [name.removeprefix("-") for name in context.objectives]
        self.signs = np.array([-1.0 if name[0] == "-" else 1.0 for name in context.objectives])
        self._task, self._encoding, self._reference = context.task, encoding, context.reference
        for name in self.names:
            self._check(name)

    def points(self, batch: Batch) -> Floats:
        """Return (genomes, objectives) values, each times its sign, so that higher is better."""
        columns = [self._values(name, batch) for name in self.names]
        return np.asarray(np.column_stack(columns) * self.signs)

    def hypervolume(self, points: Floats) -> float | None:
        """Return the volume between `points` and the run's reference, or None if it has none."""
        if self._reference is None:
            return None
        return pareto.hypervolume(points, self.signs * self._reference)

    def _values(self, name: str, batch: Batch) -> Floats:
        if name == OBJECTIVE:
            return batch.objectives
        if name == SIZE:
            return np.fromiter(map(self._encoding.size, batch.genomes), np.float64, len(batch))
        return batch.measures[:, self._task.measures.index(name)]

    def _check(self, name: str) -> None:
        """Raise a UserError unless `name` stands for exactly one number of each genome."""
        measures = self._task.measure_sizes
        if name == SIZE and SIZE in measures:
            raise UserError(
                f"the objective {SIZE} is ambiguous: it is a genome's size, and also a measure of "
                "this environment. Give the measure another name"
            )
        if measures.get(name):
            raise UserError(
                f"the measure {name} has {measures[name]} entries, and an objective is one number. "
                f"Name an entry, such as {name}[0]"
            )
        if name not in (known := (OBJECTIVE, SIZE, *self._task.measures)):
            raise UserError(unknown("objective", name, known))
