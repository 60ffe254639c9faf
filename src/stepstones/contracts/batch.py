"""Evaluated genomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Batch:
    """Genomes and how they did. Each figure is a mean over a genome's episodes."""

    genomes: list[Any]
    ids: NDArray[np.int64]  # (genomes,): the number of evaluations before each one's.
    objectives: NDArray[np.float64]  # (genomes,): the return.
    successes: NDArray[np.float64]  # (genomes,): the share of episodes that ended in success.
    measures: NDArray[np.float64]  # (genomes, task.measures), each in its own unit.
    behaviours: NDArray[np.float64]  # (genomes, task.axes): 0 to 1 within each axis's range.

    def __len__(self) -> int:
        return len(self.genomes)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every field but `genomes`."""
        return {name: value for name, value in vars(self).items() if name != "genomes"}

    def take(self, rows: Sequence[int] | NDArray[np.integer]) -> Self:
        index = np.asarray(rows, np.intp)
        arrays = {name: array[index] for name, array in self.arrays().items()}
        return type(self)([self.genomes[row] for row in index.tolist()], **arrays)

    def __add__(self, other: Self) -> Self:
        arrays = {
            name: np.concatenate([array, getattr(other, name)])
            for name, array in self.arrays().items()
        }
        return type(self)(self.genomes + other.genomes, **arrays)

    @classmethod
    def empty(cls, measures: int, axes: int) -> Self:
        figures = np.empty(0), np.empty(0), np.empty((0, measures)), np.empty((0, axes))
        return cls([], np.empty(0, np.int64), *figures)
