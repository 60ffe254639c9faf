"""A Gymnasium space as data, with its translation to and from a policy's flat rows."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field, model_validator

from stepstones.contracts.settings import Settings, optional

MAX_INPUTS = 100_000
# A bound beyond these stands for none: environments write "unbounded" as a huge number, too.
_WIDEST_OBSERVATION = 1e6
_WIDEST_ACTION = {"f": 1e30, "i": 2.0**53, "u": 2.0**53, "b": 2}  # By the kind of dtype.
_LARGEST = float(np.finfo(np.float64).max)  # In place of infinity, which JSON lacks.
_FREE = 2  # In the mask of a MultiBinary, where 0 and 1 fix an entry.


class Piece(Settings):
    """A Box, Discrete, MultiDiscrete or MultiBinary space, or a Dict or Tuple of pieces.

    A *batch* of its values is laid out as Gymnasium's vector environments do: an array with a row
    for each value, or a dict or tuple of batches.
    """

    key: str | int | None = None
    """Where it sits in a Dict or a Tuple."""
    shape: tuple[int, ...] = ()
    """Of one value."""
    choices: int | None = Field(default=None, ge=1)
    """The size of a Discrete space."""
    start: int = 0
    """Its first value."""
    centre: tuple[float, ...] = (0.0,)
    half_width: tuple[float, ...] = (1.0,)
    """With `centre`, the range of each entry of a Box that a policy sees as [-1, 1]."""
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = optional(None)
    """The least and the greatest value of each entry of a Box of actions."""
    ranges: tuple[tuple[int, int], ...] = optional(())
    """The first value and the size of each entry of a MultiDiscrete space."""
    is_binary: bool = optional(False)
    """Whether it is a MultiBinary space."""
    dtype: str | None = optional(None, pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")
    """Of an action."""
    parts: tuple["Piece", ...] = optional(())
    """What a Dict or a Tuple holds."""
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

    @property
    def size(self) -> int:
        """How many numbers a policy has for it."""
        counts = [part.size for part in self.parts] + [count for _, count in self.ranges]
        return self.choices or sum(counts) or math.prod(self.shape)

    @classmethod
    def of(cls, space: spaces.Space[Any], *, key: str | int | None = None, scale: bool) -> Self:
        """Describe a space of observations. With `scale`, bounded entries become [-1, 1]."""
        if isinstance(space, spaces.Box) and scale and math.prod(space.shape) <= MAX_INPUTS:
            return cls(key=key, shape=space.shape, **_observation_scaling(space.low, space.high))
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = [cls.of(own, key=name, scale=scale) for name, own in _children(space)]
            return cls(key=key, parts=tuple(parts), is_tuple=isinstance(space, spaces.Tuple))
        return cls(key=key, **_kind(space))

    @classmethod
    def of_actions(cls, space: spaces.Space[Any], *, key: str | int | None = None) -> Self:
        """Describe a space of actions.

        Outputs from -1 to 1 span each bounded entry of a Box. An entry with one bound gets the 2
        units beside that bound, and one with none gets -1 to 1.
        """
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = [cls.of_actions(own, key=name) for name, own in _children(space)]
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
        """With the scaling of release 0.1.0, which gave wide and half-bounded actions -1 to 1."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        scaling = _observation_scaling(*np.array(self.bounds)) if self.bounds else {}
        return type(self)(**fields | scaling)

    @cached_property
    def scaling(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """`centre` and `half_width`, as arrays."""
        return np.array(self.centre, np.float32), np.array(self.half_width, np.float32)

    def stack(self, values: Sequence[Any]) -> Any:
        """A batch from single values."""
        if self.parts:
            return {
                part.key: part.stack([each[part.key] for each in values]) for part in self.parts
            }
        return np.array(values)

    def unstack(self, batch: Any) -> list[Any]:
        """The single values of a batch."""
        if not self.parts:
            keeps_array = not (self.shape or self.choices)
            return [batch[row, ...] for row in range(len(batch))] if keeps_array else list(batch)
        rows = zip(*(part.unstack(batch[part.key]) for part in self.parts), strict=True)
        return [self._container(row) for row in rows]

    def inputs(self, batch: Any, rows: NDArray[np.intp] | slice | None) -> NDArray[Any]:
        """(rows, size) from some rows of a batch; with `rows=None`, (1, size) from one value."""
        if self.parts:
            return np.hstack([part.inputs(batch[part.key], rows) for part in self.parts])
        values = np.asarray(batch)[rows]
        if values.shape[1:] != self.shape:
            raise ValueError(
                f"expected an observation of shape {self.shape}, not {values.shape[1:]}"
            )
        values = values.reshape(len(values), -1)
        if ranges := self._ranges:
            entries = np.repeat(values, [count for _, count in ranges], axis=1)
            return np.asarray(entries == self._one_hot_values)
        if self._is_unscaled:
            return np.asarray(values)
        centre, half_width = self.scaling
        return np.asarray((values - centre) / half_width)

    def actions(self, outputs: NDArray[Any]) -> Any:
        """A batch of actions in this space, from (rows, size) outputs."""
        if self.parts:
            own = np.split(outputs, np.cumsum([part.size for part in self.parts])[:-1], axis=1)
            return self._container([p.actions(o) for p, o in zip(self.parts, own, strict=True)])
        if self.choices:
            values = outputs.argmax(axis=1) + self.start
        elif self.ranges:
            own = np.split(outputs, np.cumsum([count for _, count in self.ranges])[:-1], axis=1)
            values = np.column_stack([each.argmax(axis=1) for each in own])
            values += [start for start, _ in self.ranges]
        elif self.is_binary:
            values = outputs > 0
        else:
            values = self._box_values(outputs)
        return values.astype(self.dtype or values.dtype, copy=False).reshape(
            len(outputs), *self.shape
        )

    def outputs(self, batch: Any) -> NDArray[Any]:
        """(rows, size) outputs that `actions` turns into this batch."""
        if self.parts:
            return np.hstack([part.outputs(batch[part.key]) for part in self.parts])
        return np.asarray(self.inputs(batch, slice(None)) - 0.5 * self.is_binary)

    def masked(self, outputs: NDArray[Any], mask: Any) -> NDArray[Any]:
        """(size,) outputs, changed so that they choose only what a mask allows.

        The mask is laid out as the space's `sample` takes it. That of a MultiDiscrete may also be
        one flat array. A Box has none.
        """
        if mask is None or not (self.parts or self._ranges or self.is_binary):
            return outputs
        if self.parts:
            own = np.split(outputs, np.cumsum([part.size for part in self.parts])[:-1])
            masks = [
                mask.get(p.key) if isinstance(mask, Mapping) else mask[p.key] for p in self.parts
            ]
            return np.concatenate(list(map(Piece.masked, self.parts, own, masks)))
        flat = _flattened(mask)
        if flat.shape != outputs.shape:
            raise ValueError(f"expected an action_mask of {len(outputs)} entries, not {len(flat)}")
        if self.is_binary:
            return np.where(flat == _FREE, outputs, 2.0 * flat - 1)
        return np.where(flat, outputs, -np.inf)

    @cached_property
    def _ranges(self) -> tuple[tuple[int, int], ...]:
        return ((self.start, self.choices),) if self.choices else self.ranges

    @cached_property
    def _is_unscaled(self) -> bool:
        return not any(self.centre) and set(self.half_width) == {1}

    @cached_property
    def _spans_plus_minus_one(self) -> bool:
        """Whether outputs from -1 to 1 are actions as they stand."""
        low, high = self.bounds or ((-1,), (1,))
        is_float = (self.dtype or "float").startswith("float")
        return self._is_unscaled and is_float and max(low) <= -1 and min(high) >= 1

    @cached_property
    def _one_hot_values(self) -> NDArray[np.int64]:
        return np.concatenate([start + np.arange(count) for start, count in self._ranges])

    @cached_property
    def _box(self) -> tuple[NDArray[Any], ...]:
        """The centre, half width and bounds; the first two in float32 if that is fine enough."""
        centre, half_width = np.array(self.centre), np.array(self.half_width)
        is_fine = np.abs(centre) <= 1000 * np.minimum(half_width, 1000)
        is_whole = np.dtype(self.dtype or "f").kind != "f"
        if self.dtype in (None, "float32") or (is_fine.all() and not is_whole):
            centre, half_width = self.scaling
        precision = np.float32 if self.dtype == "float32" else np.float64
        with np.errstate(over="ignore"):
            return centre, half_width, *np.array(self.bounds or (-np.inf, np.inf), precision)

    def _box_values(self, outputs: NDArray[Any]) -> NDArray[Any]:
        centre, half_width, low, high = self._box
        outputs = np.minimum(np.maximum(outputs, -1), 1).astype(centre.dtype, copy=False)
        if self._spans_plus_minus_one:
            return np.asarray(outputs)
        values = centre + half_width * outputs
        if self.dtype is None:  # As release 0.1.0 stored it, without bounds.
            return np.asarray(values)
        values = values if self.dtype.startswith("float") else np.rint(values)
        return np.asarray(np.minimum(np.maximum(values, low), high))

    def _container(self, values: Sequence[Any]) -> Any:
        keys = (part.key for part in self.parts)
        return tuple(values) if self.is_tuple else dict(zip(keys, values, strict=True))


def _children(space: Any) -> list[tuple[Any, spaces.Space[Any]]]:
    children = list(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
    if not children or not all(isinstance(key, str | int) for key, _ in children):
        raise ValueError(f"a space must have parts, under text or whole numbers, unlike {space}")
    return children


def _kind(space: spaces.Space[Any]) -> dict[str, Any]:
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
    return {"centre": ((low + high) / 2).tolist(), "half_width": ((high - low) / 2).tolist()}


def _observation_scaling(low: NDArray[Any], high: NDArray[Any]) -> dict[str, Any]:
    low, high = low.ravel().astype(float), high.ravel().astype(float)
    bounded = (low > -_WIDEST_OBSERVATION) & (high < _WIDEST_OBSERVATION) & (low < high)
    return _scaling(np.where(bounded, low, -1), np.where(bounded, high, 1))


def _flattened(mask: Any) -> NDArray[Any]:
    if isinstance(mask, tuple | list) and not np.isscalar(mask[0]):
        return np.array(list(itertools.chain.from_iterable(map(_flattened, mask))))
    return np.ravel(mask)
