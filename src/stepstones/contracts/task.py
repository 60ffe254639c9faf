"""What the search knows about an environment."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from stepstones.contracts.interface import Interface
from stepstones.contracts.settings import Settings


class Axis(Settings):
    """The range of one measure, for the map and for novelty."""

    low: float
    high: float
    log: bool = False
    """Space the axis by log(1 + value - low), for a measure that spans orders of magnitude."""
    unit: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"low={self.low} must be less than high={self.high}")
        return self

    def scale(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """0 at `low` and 1 at `high`; values beyond those fall outside [0, 1]."""
        offsets, width = values - self.low, self.high - self.low
        if self.log:
            return np.asarray(np.sign(offsets) * np.log1p(np.abs(offsets)) / np.log1p(width))
        return offsets / width

    def edges(self, cells: int) -> NDArray[np.float64]:
        """(cells + 1,): the boundaries of equal cells, in the measure's own unit."""
        shares, width = np.linspace(0, 1, cells + 1), self.high - self.low
        return self.low + (np.expm1(shares * np.log1p(width)) if self.log else shares * width)


class Task(Settings):
    """An environment's spaces and measures."""

    interface: Interface
    measures: tuple[str, ...] = ()
    """Every measure that an episode reports."""
    axes: dict[str, Axis] = {}  # noqa: RUF012  (pydantic copies defaults)
    """The measures that make up a behaviour, in order."""
    floor: float | None = None
    """The lowest possible objective, if known."""
    noisy: bool = True
    """Whether episodes differ by seed."""
    solvable: bool = False
    """Whether an episode is known to be able to end in success."""
    agents: int = 1
    """How many agents share the policy."""
    objective: str = "return"
    """What the objective is, with its unit, for labels."""

    def behaviours(self, measures: NDArray[np.float64]) -> NDArray[np.float64]:
        """(genomes, axes), each scaled by its range, from (genomes, measures)."""
        behaviours = np.empty((len(measures), len(self.axes)))
        for column, (name, axis) in enumerate(self.axes.items()):
            behaviours[:, column] = axis.scale(measures[:, self.measures.index(name)])
        return behaviours
