"""What the search knows about an environment."""

import re
from collections import Counter
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from stepstones.contracts.interface import Interface
from stepstones.contracts.settings import Settings, optional

__all__ = ["Axis", "Task", "columns_of"]

_WIDEST_BOUND = 1e100  # Squares and sums of entries then stay finite.
_ENTRY = re.compile(r"\[\d+\]$")


def columns_of(measure: str, size: int | None) -> list[str]:
    """The columns that a measure fills: its name, or for a vector `name[0]`, `name[1]`, ..."""
    return [measure] if size is None else [f"{measure}[{index}]" for index in range(size)]


class Axis(Settings):
    """The range of one measure, for the map and for novelty."""

    low: float
    """The value that becomes 0."""
    high: float
    """The value that becomes 1."""
    log: bool = False
    """Space the axis by log(1 + value - low), for a measure that spans orders of magnitude."""
    unit: str = ""
    """For labels."""
    is_ranged: bool = optional(True)
    """False if no range is known. Values then stay as they are, and no map can hold them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"low={self.low} must be less than high={self.high}")
        return self

    def scale(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """0 at `low` and 1 at `high`, in any shape; values beyond those fall outside [0, 1]."""
        offsets, width = values - self.low, self.high - self.low
        if self.log:
            return np.asarray(np.sign(offsets) * np.log1p(np.abs(offsets)) / np.log1p(width))
        return offsets / width

    def edges(self, cells: int) -> NDArray[np.float64]:
        """(cells + 1,): the boundaries of equal cells, in the measure's own unit."""
        shares, width = np.linspace(0, 1, cells + 1), self.high - self.low
        return self.low + (np.expm1(shares * np.log1p(width)) if self.log else shares * width)


def checked_bounds(bounds: Any) -> NDArray[np.float64]:
    """Return (2, size) bounds as a read-only array, or raise a ValueError that says why not."""
    array = np.array(bounds, np.float64)
    if array.ndim != 2 or len(array) != 2 or not array.size:
        raise ValueError(f"bounds must have the shape (2, size), not {array.shape}")
    for entry in np.flatnonzero(~((abs(array) <= _WIDEST_BOUND).all(0) & (array[0] < array[1]))):
        raise ValueError(
            f"bounds must be (low, high), with low less than high and both within "
            f"±{_WIDEST_BOUND:g}, but entry {entry} has {tuple(array[:, entry].tolist())}"
        )
    array.flags.writeable = False
    return array


_Bounds = Annotated[
    NDArray[np.float64],
    PlainValidator(checked_bounds),
    PlainSerializer(lambda bounds: bounds.tolist()),
]


class Task(Settings):
    """An environment's spaces and measures, as the parts of a search see them."""

    interface: Interface
    """What a policy takes and gives."""
    measures: tuple[str, ...] = ()
    """The columns of `Batch.measures`. A vector measure has one for each entry, as `path[0]`."""
    axes: dict[str, Axis] = {}  # noqa: RUF012  (pydantic copies defaults)
    """The columns of `Batch.behaviours`, in order, with their ranges."""
    floor: float | None = None
    """The lowest possible objective, if known."""
    ceiling: float | None = Field(default=None, exclude=True)
    """The highest, if known. Only a search needs it, so it is not stored with a genome."""
    noisy: bool = True
    """Whether episodes differ by seed."""
    solvable: bool = False
    """Whether an episode is known to be able to end in success."""
    agents: int = 1
    """How many agents share the policy."""
    objective: str = "return"
    """What the objective is, with its unit, for labels."""
    bounds: _Bounds | None = Field(default=None, exclude_if=lambda bounds: bounds is None)
    """(2, size): if a genome is a plain vector and no policy, each entry's least and greatest."""

    def __eq__(self, other: object) -> bool:
        """Compare by value, which pydantic cannot do for an array."""
        if not isinstance(other, Task):
            return NotImplemented
        others_agree = vars(self) | {"bounds": None} == vars(other) | {"bounds": None}
        return others_agree and np.array_equal(np.asarray(self.bounds), np.asarray(other.bounds))

    @property
    def qd_offset(self) -> float:
        """What objectives are counted from in a QD-score: the floor, or 0 if that is unknown."""
        return self.floor or 0.0

    @property
    def measure_sizes(self) -> dict[str, int | None]:
        """Each measure that an episode reports, with its length if it is a vector."""
        counts = Counter(_ENTRY.sub("", column) for column in self.measures)
        return {name: None if name in self.measures else size for name, size in counts.items()}

    def behaviours(self, measures: NDArray[np.float64]) -> NDArray[np.float64]:
        """(genomes, axes), each scaled by its range, from (genomes, measures)."""
        places = {name: column for column, name in enumerate(self.measures)}
        behaviours = measures.take([places[name] for name in self.axes], 1).astype(np.float64, "C")
        axes = list(self.axes.values())
        if not any(axis.log for axis in axes):
            lows, widths = [axis.low for axis in axes], [axis.high - axis.low for axis in axes]
            return np.asarray((behaviours - lows) / widths)
        for column, axis in enumerate(axes):
            behaviours[:, column] = axis.scale(behaviours[:, column])
        return behaviours
