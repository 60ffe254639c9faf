"""`Batch`, the table of evaluated genomes that the parts of a search pass to each other."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["NO_PARENT", "Batch", "Floats", "Ids"]

Floats: TypeAlias = NDArray[np.float64]
"""An array of float64 numbers."""
Ids: TypeAlias = NDArray[np.int64]
"""An array of the ids of evaluations, as in `Batch.ids`."""

NO_PARENT = -1
"""The id that stands for a missing parent in `Batch.parents`."""
_ARRAYS = operator.attrgetter("ids", "objectives", "successes", "measures", "behaviours", "parents")


@dataclass(frozen=True)
class Batch:
    """A table of evaluated genomes, with one row for each genome.

    Every result is a mean over the genome's episodes. `len(batch)` is the number of genomes, and
    `first + second` joins two batches.

    Attributes:
        genomes: The genomes, as the algorithm's `ask` returned them.
        ids: (genomes,): the number of each evaluation in the run, counted from 0.
        objectives: (genomes,): the mean return, which the search maximises.
        successes: (genomes,): the share of episodes that ended with `info["is_success"]`.
        measures: (genomes, len(task.measures)): every measure, each in its own unit.
        behaviours: (genomes, len(task.axes)): the measures that `env.measures` names, scaled so
            that each range runs from 0 to 1. Values outside a range are not clipped. If the
            variant has a `Descriptor`, these are its output instead.
        parents: (genomes, 2): the ids of each genome's parents, with the fitter first and -1
            for a missing one. If a genome is evaluated again, its parent is its last evaluation.

    Example:
        ```python
        with stepstones.start(env="maze_medium", population=20, generations=1) as search:
            batch = search.step()
        best_five = batch.take(np.argsort(-batch.objectives)[:5])
        print(best_five.ids, best_five.objectives, best_five.behaviours)
        ```
    """

    genomes: list[Any]
    ids: Ids
    objectives: Floats
    successes: Floats
    measures: Floats
    behaviours: Floats
    parents: Ids = field(default_factory=lambda: np.empty((0, 2), np.int64))

    def __post_init__(self) -> None:
        if len(self.parents) != len(self.ids):
            object.__setattr__(self, "parents", np.full((len(self.ids), 2), NO_PARENT))

    def __len__(self) -> int:
        return len(self.genomes)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return every field except `genomes`, by name. The arrays are not copied."""
        return {name: value for name, value in vars(self).items() if name != "genomes"}

    def take(self, rows: Sequence[int] | NDArray[np.integer]) -> Self:
        """Select some rows as a new batch.

        Args:
            rows: The indices of the rows, in the order wanted. They may repeat.

        Returns:
            A batch with copies of the arrays, and references to the same genomes.
        """
        index = np.asarray(rows, np.intp)
        genomes, arrays = self.genomes, _ARRAYS(self)
        return type(self)(
            [genomes[row] for row in index.tolist()], *[array.take(index, 0) for array in arrays]
        )

    def pick(self, rows: Sequence[int] | NDArray[np.integer]) -> "Picked":
        """Select the genomes of some rows, together with their ids.

        Return this from a map's `sample` and `retests`. With a plain list, the run must find
        each id by comparing genomes, and cannot tell equal genomes apart.

        Args:
            rows: The indices of the rows, in the order wanted. They may repeat.

        Returns:
            A list of genomes that also has the attribute `ids`.
        """
        index = np.asarray(rows, np.intp)
        return Picked([self.genomes[row] for row in index.tolist()], self.ids.take(index))

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """Concatenate batches.

        Args:
            batches: One or more batches of the same task.

        Returns:
            A new batch with all their rows, in order.
        """
        genomes: list[Any] = []
        for batch in batches:
            genomes += batch.genomes
        return cls(genomes, *map(np.concatenate, zip(*map(_ARRAYS, batches), strict=True)))

    @classmethod
    def empty(cls, measures: int, axes: int) -> Self:
        """Make a batch with no rows.

        Args:
            measures: The number of columns of `measures`, which is `len(task.measures)`.
            axes: The number of columns of `behaviours`, which is `len(task.axes)`.

        Returns:
            A batch that can be joined with others of that task.
        """
        results = np.empty(0), np.empty(0), np.empty((0, measures)), np.empty((0, axes))
        return cls([], np.empty(0, np.int64), *results)


class Picked(list[Any]):
    """A list of genomes that also holds their ids. `Batch.pick` returns one."""

    def __init__(self, genomes: list[Any], ids: Ids) -> None:
        super().__init__(genomes)
        self._genomes, self._ids = genomes, ids

    @property
    def ids(self) -> Ids | None:
        """The (genomes,) ids, or None if the list has been changed since it was made."""
        is_intact = len(self) == len(self._genomes) and all(map(operator.is_, self, self._genomes))
        return self._ids if is_intact else None
