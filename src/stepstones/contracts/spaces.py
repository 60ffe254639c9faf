"""`Piece`, a description of a Gymnasium space that can be stored in a champion's file."""

import math
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field, model_validator

from stepstones.contracts.acting import PlainPiece
from stepstones.contracts.settings import Settings, optional

MAX_INPUTS = 100_000
"""The most inputs that a policy may have."""
# A bound beyond these counts as no bound, since many environments write infinity as a huge number.
_WIDEST_OBSERVATION = 1e6
_WIDEST_ACTION = {"f": 1e30, "i": 2.0**53, "u": 2.0**53, "b": 2}  # By the kind of dtype.
_LARGEST = float(np.finfo(np.float64).max)  # In place of infinity, which JSON lacks.


class Piece(Settings, PlainPiece):
    """A description of one Gymnasium space, which can be stored as JSON.

    The space is a Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those. A
    piece turns the space's values into a policy's inputs, and a policy's outputs into its values.
    An `Interface` is made of pieces.

    A *batch* of values is laid out as in Gymnasium's vector environments: an array with a row for
    each value, or a dict or tuple of batches.

    Example:
        ```python
        from stepstones.contracts.interface import Piece

        piece = Piece.of_actions(gym.spaces.Box(0, 10, (2,)))
        assert piece.actions(np.array([[-1.0, 0.0]])).tolist() == [[0, 5]]
        ```
    """

    key: str | int | None = None
    """The piece's key in the Dict, or index in the Tuple, that holds it. Otherwise None."""
    shape: tuple[int, ...] = ()
    """The shape of one value."""
    choices: int | None = Field(default=None, ge=1)
    """The number of values of a Discrete space. It is None for other spaces."""
    start: int = 0
    """The first value of a Discrete space."""
    centre: tuple[float, ...] = (0.0,)
    """For each entry of a Box, the value that a policy sees as 0."""
    half_width: tuple[float, ...] = (1.0,)
    """For each entry of a Box, the distance from `centre` that a policy sees as 1."""
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = optional(None)
    """The least values and the greatest values of the entries of a Box of actions."""
    ranges: tuple[tuple[int, int], ...] = optional(())
    """The first value and the number of values of each entry of a MultiDiscrete space."""
    is_binary: bool = optional(False)
    """Whether it is a MultiBinary space."""
    dtype: str | None = optional(None, pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")
    """The name of an action's dtype. It is None for an observation."""
    parts: tuple["Piece", ...] = optional(())
    """The pieces that a Dict or a Tuple holds."""
    is_tuple: bool = optional(False)
    """Whether `parts` are those of a Tuple."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        entries = math.prod(self.shape)
        rows = [self.centre, self.half_width, *(self.bounds or ())]
        if min(self.shape, default=0) < 0 or any(len(row) not in (1, entries) for row in rows):
            raise ValueError(f"its ranges do not fit the shape {self.shape}")
        if self.ranges and (len(self.ranges) != entries or min(n for _, n in self.ranges) < 1):
            raise ValueError(f"its choices do not fit the shape {self.shape}")
        return self

    @classmethod
    def of(cls, space: spaces.Space[Any], *, key: str | int | None = None, scale: bool) -> Self:
        """Describe an observation space.

        Args:
            space: The space.
            key: Its key or index in the Dict or Tuple that holds it, if any.
            scale: Whether to scale each bounded entry of a Box to [-1, 1].

        Returns:
            The piece.

        Raises:
            ValueError: if the space is of an unsupported kind.
        """
        if isinstance(space, spaces.Box) and scale and math.prod(space.shape) <= MAX_INPUTS:
            return cls(key=key, shape=space.shape, **_observation_scaling(space.low, space.high))
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = [cls.of(part, key=name, scale=scale) for name, part in _children(space)]
            return cls(key=key, parts=tuple(parts), is_tuple=isinstance(space, spaces.Tuple))
        return cls(key=key, **_kind(space))

    @classmethod
    def of_actions(cls, space: spaces.Space[Any], *, key: str | int | None = None) -> Self:
        """Describe an action space.

        Outputs from -1 to 1 span each bounded entry of a Box. For an entry with one bound, they
        span the 2 units next to that bound. For an entry with none, they are used as they are.

        Args:
            space: The space.
            key: Its key or index in the Dict or Tuple that holds it, if any.

        Returns:
            The piece.

        Raises:
            ValueError: if the space is of an unsupported kind.
        """
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = [cls.of_actions(part, key=name) for name, part in _children(space)]
            return cls(key=key, parts=tuple(parts), is_tuple=isinstance(space, spaces.Tuple))
        fields = _kind(space)
        fields["dtype"] = np.dtype(space.dtype).name
        if isinstance(space, spaces.Box) and math.prod(space.shape) <= MAX_INPUTS:
            bounds = np.array([space.low.ravel(), space.high.ravel()], float)
            bounds = bounds.clip(-_LARGEST, _LARGEST)
            has_low, has_high = np.abs(bounds) < _WIDEST_ACTION[np.dtype(space.dtype).kind]
            low = np.where(has_low, bounds[0], np.where(has_high, bounds[1] - 2, -1))
            high = np.where(has_high, bounds[1], low + 2)
            fields |= _scaling(low, high) | {"bounds": bounds.tolist()}
        return cls(key=key, **fields)

    def as_released(self) -> Self:
        """Return a copy with the scaling of release 0.1.0.

        That release did not scale the actions of a very wide or half-bounded Box.
        """
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        scaling = _observation_scaling(*np.array(self.bounds)) if self.bounds else {}
        return type(self)(**fields | scaling)


def _children(space: Any) -> list[tuple[Any, spaces.Space[Any]]]:
    """Return the (key, space) pairs of a Dict, or the (index, space) pairs of a Tuple."""
    children = list(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
    if not children or not all(isinstance(key, str | int) for key, _ in children):
        raise ValueError(f"a space must have parts, under text or whole numbers, unlike {space}")
    return children


def _kind(space: spaces.Space[Any]) -> dict[str, Any]:
    """Return the fields of a `Piece` that give the kind and size of a space without parts."""
    if isinstance(space, spaces.Discrete):
        return {"choices": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        ranges = np.column_stack([space.start.ravel(), space.nvec.ravel()]).tolist()
        return {"shape": space.shape, "ranges": ranges}
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"shape": space.shape, "is_binary": isinstance(space, spaces.MultiBinary)}
    raise ValueError(
        "a space must be a Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of "
        f"those, not {space}. A wrapper such as FilterObservation can leave a part out"
    )


def _scaling(low: NDArray[Any], high: NDArray[Any]) -> dict[str, Any]:
    """Return the `centre` and `half_width` that map `low` to -1 and `high` to 1."""
    return {"centre": ((low + high) / 2).tolist(), "half_width": ((high - low) / 2).tolist()}


def _observation_scaling(low: NDArray[Any], high: NDArray[Any]) -> dict[str, Any]:
    """Return `_scaling` for the bounded entries. Unbounded and constant ones stay unscaled."""
    low, high = low.ravel().astype(float), high.ravel().astype(float)
    bounded = (low > -_WIDEST_OBSERVATION) & (high < _WIDEST_OBSERVATION) & (low < high)
    return _scaling(np.where(bounded, low, -1), np.where(bounded, high, 1))
