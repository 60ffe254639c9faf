"""Translates between an environment's spaces and the flat arrays that policies use."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field, model_validator

from stepstones.contracts.settings import Settings

__all__ = ["MAX_INPUTS", "MAX_OUTPUTS", "Interface", "Piece"]

MAX_INPUTS = 100_000
MAX_OUTPUTS = 10_000
_WIDEST_BOUND = 1e6  # Environments write "unbounded" as float32's largest value, too.


class Piece(Settings):
    """A Box or a Discrete space, as data."""

    key: str | int | None = None
    """Where it sits in a Dict or a Tuple."""
    shape: tuple[int, ...] = ()
    choices: int | None = Field(default=None, ge=1)
    """The size of a Discrete space."""
    start: int = 0
    centre: tuple[float, ...] = (0.0,)
    half_width: tuple[float, ...] = (1.0,)
    """With `centre`, the range of each entry that a policy sees as [-1, 1]."""

    @property
    def size(self) -> int:
        """How many numbers a policy has for it."""
        return self.choices or math.prod(self.shape)

    @classmethod
    def of(cls, space: spaces.Space[Any], *, key: str | int | None = None, scale: bool) -> Self:
        """Describe a space. With `scale`, a Box's bounded entries stand for [-1, 1]."""
        if isinstance(space, spaces.Discrete):
            return cls(key=key, choices=int(space.n), start=int(space.start))
        if not isinstance(space, spaces.Box):
            raise ValueError(f"only Box and Discrete spaces are supported, not {space}")
        if not scale or math.prod(space.shape) > MAX_INPUTS:
            return cls(key=key, shape=space.shape)
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        bounded = (low > -_WIDEST_BOUND) & (high < _WIDEST_BOUND) & (low < high)
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        centre, half_width = ((low + high) / 2).tolist(), ((high - low) / 2).tolist()
        return cls(key=key, shape=space.shape, centre=centre, half_width=half_width)

    @cached_property
    def scaling(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return np.array(self.centre, np.float32), np.array(self.half_width, np.float32)


class Interface(Settings):
    """What a policy takes and gives.

    Inputs are the observation flattened, with a Discrete one-hot. For a Box action each output is
    one entry, with [-1, 1] standing for its whole range; for a Discrete one the highest wins.
    """

    observation: tuple[Piece, ...] = Field(min_length=1)
    action: Piece

    @classmethod
    def of(cls, observation: spaces.Space[Any], action: spaces.Space[Any], *, scale: bool) -> Self:
        """With `scale`, each bounded entry of an observation is mapped to [-1, 1]."""
        parts: dict[Any, spaces.Space[Any]] = {None: observation}
        if isinstance(observation, spaces.Dict):
            parts = dict(observation.spaces)
        elif isinstance(observation, spaces.Tuple):
            parts = dict(enumerate(observation.spaces))
        pieces = tuple(Piece.of(space, key=key, scale=scale) for key, space in parts.items())
        interface = cls.model_construct(observation=pieces, action=Piece.of(action, scale=True))
        return interface.checked()

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self.checked()

    def checked(self) -> Self:
        """The interface itself, or a ValueError if it has too many inputs or outputs."""
        if not (0 < self.inputs <= MAX_INPUTS and 0 < self.outputs <= MAX_OUTPUTS):
            raise ValueError(
                f"a policy may have 1 to {MAX_INPUTS:,} inputs and 1 to {MAX_OUTPUTS:,} outputs, "
                f"not {self.inputs:,} and {self.outputs:,}"
            )
        return self

    @property
    def inputs(self) -> int:
        """How many numbers a policy takes."""
        return sum(piece.size for piece in self.observation)

    @property
    def outputs(self) -> int:
        """How many numbers it gives."""
        return self.action.size

    def flatten(self, observations: Any, rows: NDArray[np.intp] | None) -> NDArray[np.float32]:
        """(rows, inputs) from some rows of a batch; with `rows=None`, (1, inputs) from a single."""
        columns = []
        for piece in self.observation:
            values = np.asarray(observations if piece.key is None else observations[piece.key])
            values = values[rows]
            if values.shape[1:] != piece.shape:
                raise ValueError(
                    f"expected an observation of shape {piece.shape}, not {values.shape[1:]}"
                )
            if piece.choices:
                columns.append(values[:, None] == piece.start + np.arange(piece.choices))
            else:
                centre, half_width = piece.scaling
                columns.append((values.reshape(len(values), -1) - centre) / half_width)
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def actions(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """A batch of actions from (rows, outputs)."""
        if self.action.choices:
            return np.asarray(outputs.argmax(axis=1) + self.action.start)
        centre, half_width = self.action.scaling
        actions = centre + half_width * np.clip(outputs, -1, 1).astype(np.float32)
        return np.asarray(actions.reshape(len(outputs), *self.action.shape))

    def outputs_for(self, actions: Any) -> NDArray[np.float32]:
        """(rows, outputs) that `actions` turns into this batch of actions."""
        values = np.asarray(actions)
        if self.action.choices:
            return np.asarray(np.eye(self.outputs, dtype=np.float32)[values - self.action.start])
        centre, half_width = self.action.scaling
        return np.asarray((values.reshape(len(values), -1) - centre) / half_width, np.float32)
