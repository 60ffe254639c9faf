"""Evaluated genomes."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["NO_PARENT", "Batch", "Floats", "Ids"]

Floats: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int64]

NO_PARENT = -1
_ARRAYS = operator.attrgetter("ids", "objectives", "successes", "measures", "behaviours", "parents")


@dataclass(frozen=True)
class Batch:
    """Genomes and how they did, with a row for each. Every figure is a mean over episodes.

    `len(batch)` counts the genomes, and `first + second` joins two batches.

    Attributes:
        genomes: What the algorithm's `ask` returned.
        ids: (genomes,): the number of evaluations that the run made before each one.
        objectives: (genomes,): the return, which the search maximises.
        successes: (genomes,): the share of episodes that ended with `info["is_success"]`.
        measures: (genomes, len(task.measures)): every measure, each in its own unit.
        behaviours: (genomes, len(task.axes)): the chosen measures, scaled so that each one's
            range runs from 0 to 1. A value outside its range lies outside those.
        parents: (genomes, 2): the ids of each genome's parents, the fitter first, and -1 in place
            of one that it lacks. The parent of a survivor is its own last evaluation.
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
        """Every field but `genomes`, by name."""
        return {name: value for name, value in vars(self).items() if name != "genomes"}

    def take(self, rows: Sequence[int] | NDArray[np.integer]) -> Self:
        """A new batch of these rows, in this order. It shares the genomes and no array."""
        index = np.asarray(rows, np.intp)
        genomes, arrays = self.genomes, _ARRAYS(self)
        return type(self)(
            [genomes[row] for row in index.tolist()], *[array.take(index, 0) for array in arrays]
        )

    def pick(self, rows: Sequence[int] | NDArray[np.integer]) -> "Picked":
        """Return the genomes of these rows, as a list that also knows their ids.

        A map's `sample` and `retests` should return this, so that lineages are exact.
        """
        index = np.asarray(rows, np.intp)
        return Picked([self.genomes[row] for row in index.tolist()], self.ids.take(index))

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """One or more batches, end to end."""
        genomes: list[Any] = []
        for batch in batches:
            genomes += batch.genomes
        return cls(genomes, *map(np.concatenate, zip(*map(_ARRAYS, batches), strict=True)))

    @classmethod
    def empty(cls, measures: int, axes: int) -> Self:
        """A batch of no genomes, for a task with so many measures and axes."""
        figures = np.empty(0), np.empty(0), np.empty((0, measures)), np.empty((0, axes))
        return cls([], np.empty(0, np.int64), *figures)


class Picked(list[Any]):
    """Genomes from a batch, with their ids. `Batch.pick` makes one."""

    def __init__(self, genomes: list[Any], ids: Ids) -> None:
        super().__init__(genomes)
        self._genomes, self._ids = genomes, ids

    @property
    def ids(self) -> Ids | None:
        """(genomes,): each one's id, or None if the list has been changed since it was picked."""
        is_intact = len(self) == len(self._genomes) and all(map(operator.is_, self, self._genomes))
        return self._ids if is_intact else None
