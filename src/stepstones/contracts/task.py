"""`Task`, which describes an environment to the parts of a search, and its `Axis`."""

import re
from collections import Counter
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from stepstones.contracts.interface import Interface
from stepstones.contracts.settings import Settings, optional

__all__ = ["Axis", "Task", "columns_of"]

_WIDEST_BOUND = 1e100  # Within this, squares and sums of entries stay finite.
_ENTRY = re.compile(r"\[\d+\]$")


def columns_of(measure: str, size: int | None) -> list[str]:
    """List the columns that a measure fills in `Task.measures`.

    Args:
        measure: The measure's name.
        size: Its length if it is a vector, or None if it is one number.

    Returns:
        `[name]` for one number, and `name[0]`, `name[1]`, ... for a vector.
    """
    return [measure] if size is None else [f"{measure}[{index}]" for index in range(size)]


class Axis(Settings):
    """The range of one measure, which is scaled to run from 0 to 1 in a behaviour.

    Example:
        ```python
        axis = stepstones.Axis(low=0, high=20, unit="m")
        assert axis.scale(np.array([5.0, 30.0])).tolist() == [0.25, 1.5]
        assert axis.edges(4).tolist() == [0, 5, 10, 15, 20]
        ```
    """

    low: float
    """The value that becomes 0."""
    high: float
    """The value that becomes 1."""
    log: bool = False
    """Whether to scale by log(1 + value - low), for a measure that spans orders of magnitude."""
    unit: str = ""
    """The measure's unit, for the labels of figures."""
    is_ranged: bool = optional(True)
    """False if no range is known. The values then stay unscaled, and a map cannot use them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"low={self.low} must be less than high={self.high}")
        return self

    def scale(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Scale values of the measure, so that `low` becomes 0 and `high` becomes 1.

        Args:
            values: An array of any shape, in the measure's own unit.

        Returns:
            An array of the same shape. Values outside the range are not clipped.
        """
        offsets, width = values - self.low, self.high - self.low
        if self.log:
            return np.asarray(np.sign(offsets) * np.log1p(np.abs(offsets)) / np.log1p(width))
        return offsets / width

    def edges(self, cells: int) -> NDArray[np.float64]:
        """Compute the boundaries of cells that divide the scaled axis equally.

        Args:
            cells: The number of cells.

        Returns:
            (cells + 1,) boundaries from `low` to `high`, in the measure's own unit.
        """
        shares, width = np.linspace(0, 1, cells + 1), self.high - self.low
        return self.low + (np.expm1(shares * np.log1p(width)) if self.log else shares * width)


def checked_bounds(bounds: Any) -> NDArray[np.float64]:
    """Return (2, size) bounds as a read-only array, or raise a ValueError if they are invalid."""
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
    """A description of an environment's spaces, measures and objective.

    `Environment.task` returns one, and each part has it as `self.task`. Only `interface` must be
    given.

    Example:
        ```python
        spaces = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(2)
        task = stepstones.Task(
            interface=stepstones.Interface.of(*spaces, scale=False),
            measures=("x", "speed"),
            axes={"x": stepstones.Axis(low=0, high=10)},
        )
        assert task.behaviours(np.array([[5.0, 3.0]])).tolist() == [[0.5]]
        ```
    """

    interface: Interface
    """The translation between the environment's spaces and a policy's inputs and outputs."""
    measures: tuple[str, ...] = ()
    """The columns of `Batch.measures`. A vector has one for each entry, such as `path[0]`."""
    axes: dict[str, Axis] = {}  # noqa: RUF012  (pydantic copies defaults)
    """The columns of `Batch.behaviours`, in order, with their ranges."""
    floor: float | None = None
    """The lowest possible objective, if known."""
    ceiling: float | None = Field(default=None, exclude=True)
    """The highest possible objective, if known. It is not stored in a champion's file."""
    noisy: bool = True
    """Whether an episode depends on its seed. If so, champions are tested on fresh episodes."""
    solvable: bool = False
    """Whether an episode can end in success. If so, a report counts the runs that solved it."""
    agents: int = 1
    """How many agents share the policy."""
    objective: str = "return"
    """The name and unit of the objective, for the labels of figures."""
    bounds: _Bounds | None = Field(default=None, exclude_if=lambda bounds: bounds is None)
    """(2, size): each entry's least and greatest value, if genomes are plain vectors."""

    def __eq__(self, other: object) -> bool:
        """Compare by value, which pydantic cannot do for an array."""
        if not isinstance(other, Task):
            return NotImplemented
        others_agree = vars(self) | {"bounds": None} == vars(other) | {"bounds": None}
        return others_agree and np.array_equal(np.asarray(self.bounds), np.asarray(other.bounds))

    @property
    def qd_offset(self) -> float:
        """The value that a QD-score counts objectives from: `floor`, or 0 if that is unknown."""
        return self.floor or 0.0

    @property
    def measure_sizes(self) -> dict[str, int | None]:
        """The length of each vector measure, and None for each other measure, by name."""
        counts = Counter(_ENTRY.sub("", column) for column in self.measures)
        return {name: None if name in self.measures else size for name, size in counts.items()}

    def behaviours(self, measures: NDArray[np.float64]) -> NDArray[np.float64]:
        """Select the measures that `axes` names, and scale each by its range.

        Args:
            measures: (genomes, len(self.measures)): measures, each in its own unit.

        Returns:
            (genomes, len(self.axes)) behaviours.
        """
        columns = {name: column for column, name in enumerate(self.measures)}
        behaviours = measures.take([columns[name] for name in self.axes], 1).astype(np.float64, "C")
        axes = list(self.axes.values())
        if not any(axis.log for axis in axes):
            lows, widths = [axis.low for axis in axes], [axis.high - axis.low for axis in axes]
            return np.asarray((behaviours - lows) / widths)
        for column, axis in enumerate(axes):
            behaviours[:, column] = axis.scale(behaviours[:, column])
        return behaviours
