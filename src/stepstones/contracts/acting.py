"""The conversion of observations to a policy's inputs, and of its outputs to actions.

Flattening, scaling, masking and choosing an action are defined only here. Every runner and
`Player` use this module. `stepstones export` copies it into each exported file, so it may depend
on nothing but NumPy.

A *batch* is laid out as in Gymnasium's vector environments: an array with a row for each value,
or a dict or tuple of batches.
"""

import copy
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stepstones.errors import UserError

if TYPE_CHECKING:
    from stepstones.contracts.policy import Policy

MASK_KEYS = ("action_mask", "legal_action_mask")  # Where an observation or info has its mask.
_EITHER_VALUE = 2  # In a MultiBinary's mask, 0 and 1 fix an entry, and 2 leaves it free.
_EVERY_ROW = slice(None)
_FLOAT32 = np.dtype(np.float32)
_MISFITS = (ValueError, TypeError, LookupError)  # What NumPy raises for a value of the wrong form.


class MisfitError(UserError):
    """An observation or an action mask does not fit its space. `row` is its index in the batch."""

    row = 0


class PlainPiece:
    """The methods of `Piece` that convert between a space's values and flat rows.

    They are kept apart from pydantic so that they can be exported. `Piece` explains the fields.
    """

    key: str | int | None
    shape: tuple[int, ...]
    choices: int | None
    start: int
    centre: tuple[float, ...]
    half_width: tuple[float, ...]
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None
    ranges: tuple[tuple[int, int], ...]
    is_binary: bool
    dtype: str | None
    parts: tuple["PlainPiece", ...]
    is_tuple: bool

    @property
    def size(self) -> int:
        """The number of inputs or outputs that a policy needs for this space."""
        counts = [part.size for part in self.parts] + [count for _, count in self.ranges]
        return self.choices or sum(counts) or math.prod(self.shape)

    @cached_property
    def scaling(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """`centre` and `half_width`, as float32 arrays."""
        return np.array(self.centre, np.float32), np.array(self.half_width, np.float32)

    def stack(self, values: Sequence[Any]) -> Any:
        """Combine single values into a batch.

        Args:
            values: Values of the space.

        Returns:
            A batch with a row for each value.
        """
        if self.parts:
            return {
                part.key: part.stack([each[part.key] for each in values]) for part in self.parts
            }
        return np.array(values)

    def unstack(self, batch: Any) -> list[Any]:
        """Split a batch into single values.

        Args:
            batch: A batch of values of the space.

        Returns:
            The value in each row.
        """
        if self.parts:
            rows = zip(*(part.unstack(batch[part.key]) for part in self.parts), strict=True)
            return [self._container(row) for row in rows]
        if not (self.shape or self.choices):  # Keep each value a 0-dimensional array.
            return [batch[row, ...] for row in range(len(batch))]
        return list(map(batch.__getitem__, range(len(batch))))  # Faster than list(batch).

    def inputs(self, batch: Any, rows: NDArray[np.intp] | slice | None) -> NDArray[Any]:
        """Flatten and scale observations.

        Args:
            batch: A batch of values of the space, or a single value.
            rows: The rows of the batch to use, or None for a single value.

        Returns:
            (rows, size) inputs for a policy.
        """
        if self.parts:
            return np.hstack([part.inputs(batch[part.key], rows) for part in self.parts])
        values = np.asarray(batch) if rows is _EVERY_ROW else np.asarray(batch)[rows]
        if values.shape[1:] != self.shape:
            raise ValueError(
                f"expected an observation of shape {self.shape}, not {values.shape[1:]}"
            )
        if values.ndim != 2:
            values = values.reshape(len(values), -1)
        if self._ranges:
            if values.dtype.kind not in "biu" and not np.isfinite(values.astype(float)).all():
                raise ValueError("it has NaN or infinity")
            entries, wanted = self._one_hot
            return np.asarray(values[:, entries] == wanted)
        if self._is_unscaled:
            return values
        centre, half_width = self.scaling
        scaled: NDArray[Any] = (values if self._is_centred else values - centre) / half_width
        return scaled

    def actions(self, outputs: NDArray[Any]) -> Any:
        """Convert a policy's outputs to actions.

        Args:
            outputs: (rows, size) outputs.

        Returns:
            A batch of values of the space.
        """
        if self.parts:
            blocks = zip(self.parts, _split(outputs, (p.size for p in self.parts)), strict=True)
            return self._container([part.actions(block) for part, block in blocks])
        if self.choices:
            values = outputs.argmax(1) + self.start if self.start else outputs.argmax(1)
        elif self.ranges:
            starts, counts = zip(*self.ranges, strict=True)
            values = np.column_stack([each.argmax(1) for each in _split(outputs, counts)]) + starts
        elif self.is_binary:
            values = outputs > 0
        else:
            values = self._box_values(outputs)
        if self.dtype and values.dtype is not self._dtype:
            values = values.astype(self._dtype)
        return values if values.shape[1:] == self.shape else values.reshape(-1, *self.shape)

    def outputs(self, batch: Any) -> NDArray[Any]:
        """Convert actions to outputs. This is the inverse of `actions`.

        Args:
            batch: A batch of values of the space.

        Returns:
            (rows, size) outputs that choose those actions.
        """
        if self.parts:
            return np.hstack([part.outputs(batch[part.key]) for part in self.parts])
        return np.asarray(self.inputs(batch, _EVERY_ROW) - 0.5 * self.is_binary)

    def masked(self, outputs: NDArray[Any], mask: Any) -> NDArray[Any]:
        """Change outputs so that they choose the most preferred action that a mask allows.

        Args:
            outputs: (size,) outputs with one mask, or (rows, size) with a mask for each row.
            mask: None, or a mask as the space's `sample` takes it. For a MultiDiscrete space or
                a Box of integers, it may also be one array that lists the values of each entry
                in turn, or a *joint* mask, with an axis for each entry. A Box of floats ignores it.

        Returns:
            Outputs of the same shape.
        """
        if mask is None or not (self.parts or self._ranges or self.is_binary or self._is_integer):
            return outputs
        if outputs.ndim == 2:
            return self._masked_rows(outputs, mask)
        if self.parts:
            blocks = _split(outputs, (part.size for part in self.parts))
            masks = [
                mask.get(p.key) if isinstance(mask, Mapping) else mask[p.key] for p in self.parts
            ]
            return np.concatenate(list(map(PlainPiece.masked, self.parts, blocks, masks)))
        allowed = _mask_array(mask)
        if not (self._ranges or self.is_binary):
            return self._nearest_allowed(outputs, allowed)
        if self.is_binary and allowed.size == outputs.size:
            return np.where(allowed.ravel() == _EITHER_VALUE, outputs, 2.0 * allowed.ravel() - 1)
        return _only_allowed(outputs, [count for _, count in self.ranges], allowed)

    def _inputs_of_each(self, values: Sequence[Any]) -> NDArray[Any]:
        """Return (values, size) inputs for a list of single values."""
        if self.parts:
            columns = [p._inputs_of_each([each[p.key] for each in values]) for p in self.parts]
            return np.hstack(columns)
        batch = np.array(values)
        # Rounding depends on the dtype, so values of different dtypes are scaled one by one.
        may_differ = batch.itemsize == 8 and len(values) > 1 and not self._is_unscaled
        if may_differ and any(getattr(v, "dtype", batch.dtype) != batch.dtype for v in values):
            return np.vstack([self.inputs(value, None) for value in values])
        return self.inputs(batch, _EVERY_ROW)

    def _masked_rows(self, outputs: NDArray[Any], masks: Any) -> NDArray[Any]:
        """Apply a mask to each row of (rows, size) outputs, in one operation where possible."""
        if len(masks) != len(outputs):
            raise ValueError(f"expected a mask for each of {len(outputs)} rows, not {len(masks)}")
        shapes = {getattr(mask, "shape", None) for mask in masks} if type(masks) is list else ()
        is_one_array = isinstance(masks, np.ndarray) and masks.dtype != object
        if self._ranges and (is_one_array or shapes == {outputs.shape[1:]}):
            allowed = _mask_array(np.asarray(masks))
            if allowed.size == outputs.size:
                return np.where(allowed.reshape(outputs.shape), outputs, -np.inf)
        return np.array([self.masked(*pair) for pair in zip(outputs, masks, strict=True)])

    def _nearest_allowed(self, outputs: NDArray[Any], allowed: NDArray[Any]) -> NDArray[Any]:
        """Return the outputs of the nearest allowed action, for a Box of integers."""
        centre, half_width, low, high = (np.broadcast_to(x, outputs.shape) for x in self._box)
        counts = [int(count) for count in np.minimum(high - low + 1, 2.0**62)]
        if allowed.size != sum(counts) and allowed.shape != tuple(counts):
            raise ValueError(_wrong_size(counts, allowed))
        candidates = [
            (low[entry] + np.arange(count) - centre[entry]) / (half_width[entry] or 1)
            for entry, count in enumerate(counts)
        ]
        nearness = [-((p - x) ** 2) for p, x in zip(candidates, outputs.clip(-1, 1), strict=True)]
        scores = _split(_only_allowed(np.concatenate(nearness), counts, allowed), counts)
        return np.array([p[score.argmax()] for p, score in zip(candidates, scores, strict=True)])

    @cached_property
    def _ranges(self) -> tuple[tuple[int, int], ...]:
        """The first value and the number of values of each discrete entry. A Box has none."""
        return ((self.start, self.choices),) if self.choices else self.ranges

    @cached_property
    def _is_centred(self) -> bool:
        return not any(self.centre)

    @cached_property
    def _is_unscaled(self) -> bool:
        return self._is_centred and set(self.half_width) == {1}

    @cached_property
    def _dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype or "f")

    @cached_property
    def _is_integer(self) -> bool:
        """True if the actions have an integer or boolean dtype."""
        return self._dtype.kind != "f"

    @cached_property
    def _spans_plus_minus_one(self) -> bool:
        """True if outputs from -1 to 1 are valid actions without scaling or rounding."""
        low, high = self.bounds or ((-1,), (1,))
        return self._is_unscaled and not self._is_integer and max(low) <= -1 and min(high) >= 1

    @cached_property
    def _one_hot(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """For each one-hot input, the entry that it reads, and the value that sets it to 1."""
        entries = np.repeat(np.arange(len(self._ranges)), [count for _, count in self._ranges])
        return entries, np.concatenate([start + np.arange(count) for start, count in self._ranges])

    @cached_property
    def _box(self) -> tuple[NDArray[Any], ...]:
        """The centre, half width, low bound and high bound of a Box of actions.

        The first two are float32 unless the Box needs more precision.
        """
        centre, half_width = np.array(self.centre), np.array(self.half_width)
        fits_float32 = np.abs(centre) <= 1000 * np.minimum(half_width, 1000)
        if self.dtype in (None, "float32") or (fits_float32.all() and not self._is_integer):
            centre, half_width = self.scaling
        precision = np.float32 if self.dtype == "float32" else np.float64
        with np.errstate(over="ignore"):
            return centre, half_width, *np.array(self.bounds or (-np.inf, np.inf), precision)

    def _box_values(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Return the actions of a Box for (rows, size) outputs: clipped, scaled and rounded."""
        centre, half_width, low, high = self._box
        outputs = np.minimum(np.maximum(outputs, -1), 1).astype(centre.dtype, copy=False)
        if self._spans_plus_minus_one:
            return np.asarray(outputs)
        values = centre + half_width * outputs
        if self.dtype is None:  # Release 0.1.0 stored neither a dtype nor bounds.
            return np.asarray(values)
        values = np.rint(values) if self._is_integer else values
        return np.asarray(np.minimum(np.maximum(values, low), high))

    def _container(self, values: Sequence[Any]) -> Any:
        """Return one value for each part as a tuple or a dict, whichever the space uses."""
        keys = (part.key for part in self.parts)
        return tuple(values) if self.is_tuple else dict(zip(keys, values, strict=True))


class PlainInterface:
    """The methods of `Interface` that convert a task's observations and actions.

    They are kept apart from pydantic so that they can be exported. `Interface` explains the fields.
    """

    observation: tuple[PlainPiece, ...]
    action: PlainPiece

    @property
    def inputs(self) -> int:
        """The number of inputs that a policy takes."""
        return sum(piece.size for piece in self.observation)

    @property
    def outputs(self) -> int:
        """The number of outputs that a policy gives."""
        return self.action.size

    def flatten(
        self, observations: Any, rows: NDArray[np.intp] | slice | None
    ) -> NDArray[np.float32]:
        """Convert a vector environment's observations to a policy's inputs.

        Args:
            observations: A batch of observations, or a single observation.
            rows: The rows of the batch to use, or None for a single observation.

        Returns:
            (rows, inputs) float32 numbers.
        """
        first = self.observation[0]
        if first.key is None:
            return first.inputs(observations, rows).astype(np.float32, casting="same_kind")
        columns = [piece.inputs(observations[piece.key], rows) for piece in self.observation]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def flatten_each(self, observations: Sequence[Any]) -> NDArray[np.float32]:
        """Convert a list of single observations to a policy's inputs.

        Args:
            observations: The observations.

        Returns:
            (observations, inputs) float32 numbers.
        """
        first = self.observation[0]
        if first.key is None:
            inputs = first._inputs_of_each(observations)
            return (
                inputs if inputs.dtype is _FLOAT32 else inputs.astype(_FLOAT32, casting="same_kind")
            )
        columns = [
            piece._inputs_of_each([each[piece.key] for each in observations])
            for piece in self.observation
        ]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def actions(self, outputs: NDArray[Any]) -> Any:
        """Convert a policy's outputs to actions.

        Args:
            outputs: (rows, outputs) numbers.

        Returns:
            A batch of actions, as a vector environment's `step` takes it.
        """
        return self.action.actions(outputs)

    def masked(self, outputs: NDArray[Any], observation: Any, info: Any) -> NDArray[Any]:
        """Change one row of outputs so that it obeys any action mask.

        Args:
            outputs: (outputs,) numbers.
            observation: A single observation, which may be a dict that holds a mask.
            info: The info that came with it, which may hold a mask too.

        Returns:
            (outputs,) numbers that choose the most preferred of the allowed actions.
        """
        for source in (observation, info):
            outputs = self.action.masked(outputs, mask_in(source))
        return outputs


class Actor:
    """A wrapper that runs a policy on an environment's observations, and applies action masks.

    A slot's memory advances by one step each time that the slot is passed in, and at no other
    time. The methods raise a `MisfitError` if an observation or a mask does not fit its space.

    Args:
        policy: A policy whose `start` has been called.
        interface: The task's interface.
    """

    def __init__(self, policy: "Policy | Restartable", interface: PlainInterface) -> None:
        self._policy, self._interface, self._action = policy, interface, interface.action
        self._has_parts = interface.observation[0].key is not None

    def actions(
        self, slots: NDArray[np.intp], observations: Sequence[Any], masks: list[Any] | None
    ) -> list[Any]:
        """Return an action for each of a list of single observations.

        `masks` has the mask from each observation's info, or None where the info has no mask.
        If no info has one, `masks` itself may be None.
        """
        try:
            inputs = self._interface.flatten_each(observations)
        except _MISFITS as error:
            row, cause = _first_failure(
                lambda each: self._interface.flatten(each, None), observations
            )
            raise _misfit_observation(cause or error, row) from None
        outputs = self._run_policy(inputs, slots)
        if self._has_parts:
            outputs = self._masked(outputs, list(map(mask_in, observations)))
        if masks is not None:
            outputs = self._masked(outputs, masks)
        return self._action.unstack(self._action.actions(outputs))

    def outputs(
        self,
        slots: NDArray[np.intp],
        observations: Any,
        info: Any,
        rows: NDArray[np.intp] | slice = _EVERY_ROW,
    ) -> NDArray[Any]:
        """Return the masked outputs for some rows of a batch, ready for `Interface.actions`.

        `info` is a vector environment's info, a list of single infos, or None.
        """
        try:
            inputs = self._interface.flatten(observations, rows)
        except _MISFITS as error:
            raise _misfit_observation(error) from None
        outputs = self._run_policy(inputs, slots)
        if isinstance(info, list | tuple):
            info = {MASK_KEYS[0]: list(map(mask_in, info))}
        for source in (observations, info) if self._has_parts else (info,):
            if (masks := mask_in(source)) is not None:
                outputs = self._masked(outputs, masks, source, rows)
        return outputs

    def _run_policy(self, inputs: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        """Return the policy's outputs, after checking that the inputs are finite."""
        if np.count_nonzero(np.isfinite(inputs)) < inputs.size:
            raise _misfit_observation("it has NaN or infinity", np.isfinite(inputs).all(1).argmin())
        return np.asarray(self._policy.act(inputs, slots))

    def _masked(
        self, outputs: NDArray[Any], masks: Any, batch: Any = None, rows: Any = _EVERY_ROW
    ) -> NDArray[Any]:
        """Apply action masks to (rows, outputs) outputs.

        Without `batch`, `masks` has one mask for each row of `outputs`. Otherwise `masks` is an
        entry of `batch`, the batched observation or info, and `rows` selects from it.
        """
        try:
            if batch is not None:
                key = next(key for key in MASK_KEYS if batch.get(key) is masks)
                masks = _rows_under(batch, key, rows)
            if type(masks) is list and all(mask is None for mask in masks):
                return outputs
            return self._action.masked(outputs, masks)
        except _MISFITS as error:
            misfit = MisfitError(f"an action_mask does not fit the actions: {error}")
            if type(masks) is list:
                misfit.row = _first_failure(self._action.masked, outputs, masks)[0]
            raise misfit from None


class Restartable:
    """A wrapper that lets some slots of a policy begin a new episode while the others play on.

    `Policy.start` can only clear all slots at once. So a slot that restarts is moved to an unused
    slot in a cleared copy of the policy. A copy is dropped when no slot uses it.

    Args:
        policy: A policy that has been started with `owners`.
        owners: (slots,): the genome of each slot. All must be the same.
    """

    def __init__(self, policy: "Policy", owners: NDArray[np.intp]) -> None:
        self._policies, self._owners, self._unused = {0: policy}, owners, 0
        # For each slot, the key of its copy in `_policies`, and its slot within that copy.
        self._copies, self._inner_slots = np.zeros(len(owners), np.intp), np.arange(len(owners))

    def restart(self, slots: NDArray[np.intp]) -> None:
        """Clear the memories of these slots."""
        newest = max(self._policies)
        if len(slots) > self._unused:
            self._policies[newest + 1] = copy.deepcopy(self._policies[newest])
            newest, self._unused = newest + 1, len(self._owners)
            self._policies[newest].start(self._owners)
        self._unused -= len(slots)
        self._copies[slots] = newest
        self._inner_slots[slots] = self._unused + np.arange(len(slots))
        self._policies = {key: self._policies[key] for key in set(self._copies.tolist())}

    def act(self, inputs: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        """Return outputs as `Policy.act` does, each row from the copy that holds its slot."""
        copies, inner_slots = self._copies[slots], self._inner_slots[slots]
        outputs = [
            policy.act(inputs[is_here], inner_slots[is_here])
            for key, policy in sorted(self._policies.items())
            if (is_here := copies == key).any()
        ]
        return np.concatenate(outputs)[copies.argsort(kind="stable").argsort()]


def mask_in(source: Any) -> Any:
    """Return the action mask in an observation or an info, or None if it has none."""
    if type(source) is dict or (source is not None and isinstance(source, Mapping)):
        for key in MASK_KEYS:
            if key in source and source[key] is not None:
                return source[key]
    return None


def _misfit_observation(cause: object, row: Any = 0) -> MisfitError:
    missing = "it has no part " if isinstance(cause, KeyError) else ""
    misfit = MisfitError(f"an observation does not fit its space: {missing}{cause}")
    misfit.row = int(row)
    return misfit


def _first_failure(function: Any, *columns: Any) -> tuple[int, Exception | None]:
    """Return the index and the error of the first row of arguments on which `function` fails.

    If it fails on none, the result is (0, None).
    """
    for row, arguments in enumerate(zip(*columns, strict=False)):
        try:
            function(*arguments)
        except _MISFITS as error:
            return row, error
    return 0, None


def _split(values: NDArray[Any], sizes: Iterable[int]) -> list[NDArray[Any]]:
    """Split the last axis into blocks of these sizes."""
    return np.split(values, np.cumsum(list(sizes))[:-1], axis=-1)


def _rows_under(batch: Mapping[Any, Any], key: Any, rows: NDArray[np.intp] | slice) -> Any:
    """Return some rows of `batch[key]`, with None in the rows that lack a value.

    A vector environment marks the rows that have a value in `batch["_" + key]`.
    """
    values = _rows_of(batch[key], rows)
    if (is_present := batch.get(f"_{key}")) is None or np.all(is_present):
        return values
    if isinstance(batch[key], np.ndarray):  # It may have a row for each agent of an environment.
        is_present = np.repeat(is_present, len(batch[key]) // len(is_present))
    return [value if has else None for value, has in zip(values, is_present[rows], strict=True)]


def _rows_of(batch: Any, rows: NDArray[np.intp] | slice) -> Any:
    """Return some rows of a batch of masks, as an array or as a list of single masks."""
    if isinstance(batch, Mapping):
        flags = {f"_{key}" for key in batch}
        parts = {key: _rows_under(batch, key, rows) for key in batch if key not in flags}
        return [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)]
    if isinstance(batch, tuple):
        return list(zip(*(_rows_of(part, rows) for part in batch), strict=True))
    if isinstance(batch, list):
        return [batch[row] for row in np.arange(len(batch))[rows]]
    return np.asarray(batch)[rows]


def _mask_array(mask: Any) -> NDArray[Any]:
    """Return a mask as one array. Parts that differ in shape are flattened and concatenated."""
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        parts = list(map(_mask_array, mask))
        is_regular = len({part.shape for part in parts}) == 1
        return np.array(parts) if is_regular else np.concatenate([p.ravel() for p in parts])
    values = np.asarray(mask)
    values = values if values.dtype.kind in "biuf" else values.astype(float)
    if values.dtype.kind in "if" and np.count_nonzero(values >= 0) < values.size:
        raise ValueError("it must hold 1 for what is allowed and 0 for the rest")
    return values


def _only_allowed(scores: NDArray[Any], counts: list[int], allowed: NDArray[Any]) -> NDArray[Any]:
    """Return `scores` with -inf for each value that the mask `allowed` forbids.

    `scores` lists the values of each entry in turn, and `counts` says how many each entry has. A
    joint mask leaves only the allowed combination that has the highest sum of scores.
    """
    if allowed.size == scores.size:
        return np.where(allowed.ravel(), scores, -np.inf)
    if not counts or allowed.shape != tuple(counts):
        raise ValueError(_wrong_size(counts or [scores.size], allowed))
    totals = functools.reduce(np.add.outer, _split(scores.astype(float), counts))
    best = np.unravel_index(np.where(allowed, totals, -np.inf).argmax(), counts)
    chosen = [np.arange(count) == value for count, value in zip(counts, best, strict=True)]
    return np.where(np.concatenate(chosen), scores, -np.inf)


def _wrong_size(counts: list[int], allowed: NDArray[Any]) -> str:
    """Return the error message for a mask of the wrong size."""
    joint = f", or a joint one of shape {tuple(counts)}" if len(counts) > 1 else ""
    shape = f" in the shape {allowed.shape}" if allowed.ndim > 1 else ""
    return f"expected an action_mask of {sum(counts)} entries{joint}, not {allowed.size}{shape}"
