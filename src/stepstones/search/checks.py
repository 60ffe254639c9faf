"""Checks what parts return against their contracts.

Each check raises a UserError that names the part and the broken rule. The argument `source` is the
part's name for that message, such as "scorer novelty".
"""

import json
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import Controller
from stepstones.contracts import Batch, EliteMap, Encoding, Policy, Portable, State, Task
from stepstones.contracts.elite_map import capacity_of
from stepstones.errors import UserError, kind_of


def finite(values: Any, shape: tuple[int, ...], source: str, what: str) -> NDArray[Any]:
    """Return `values` as a new array, after checking its shape and that all of it is finite."""
    try:
        array = np.array(values)
    except ValueError:  # Its rows differ in length.
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise UserError(
            f"{source} returned {kind_of(values)} for {what}, not numbers of shape {shape}"
        )
    if array.shape != shape:
        raise UserError(f"{source} returned {what} of shape {array.shape}, not {shape}")
    if np.count_nonzero(np.isfinite(array)) < array.size:  # Faster than `all` on small arrays.
        raise UserError(f"{source} returned {what} with NaN or infinity")
    return array


def genomes(values: Any, counts: range, source: str, method: str) -> list[Any]:
    """Return `values` as a list, after checking that its length is in `counts`."""
    if isinstance(values, Batch | Mapping | str) or not hasattr(values, "__iter__"):
        raise UserError(f"{source} returned {kind_of(values)} from {method}, not a list of genomes")
    listed = list(values)
    if len(listed) not in counts:
        wanted = counts[0] if len(counts) == 1 else f"at most {counts[-1]}"
        raise UserError(f"{source} was asked for {wanted} genomes, not {len(listed)}, by {method}")
    return listed


def batch(value: Any, source: str, method: str) -> Batch:
    """Return `value`, after checking that it is a `Batch`."""
    if not isinstance(value, Batch):
        raise UserError(f"{source} returned {kind_of(value)} from {method}, not a stepstones.Batch")
    return value


def policy(encoding: Encoding[Any], genomes: Sequence[Any]) -> Policy:
    """Return the encoding's policy for these genomes, after checking that it is one."""
    made = encoding.policy(genomes)
    if isinstance(made, type) or not all(hasattr(made, n) for n in ("start", "act", "controller")):
        raise UserError(
            f"algorithm {encoding.settings.name} returned {kind_of(made)} from policy(), not an "
            "instance of stepstones.Policy"
        )
    return made


class CheckedPolicy(Policy):
    """A wrapper that checks that a policy's outputs are finite and have the task's shape."""

    def __init__(self, inner: Policy, task: Task, source: str) -> None:
        self._inner, self._outputs, self._source = inner, task.interface.outputs, source
        self.has_independent_slots = getattr(inner, "has_independent_slots", False)

    def start(self, owners: NDArray[np.intp]) -> None:
        self.owners = owners
        self._inner.start(owners)

    def controller(self, width: int) -> Controller | None:
        return self._inner.controller(width)

    def portable(self) -> Portable | None:
        return self._inner.portable()

    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        outputs = self._inner.act(observations, slots)
        return finite(outputs, (len(slots), self._outputs), self._source, "outputs")


def encodable(encoding: Encoding[Any], genome: Any) -> None:
    """Check that the encoding turns this genome into numeric arrays, so that it can be stored."""
    arrays = encoding.encode(genome)
    if not isinstance(arrays, Mapping) or not all(map(_is_numeric_array, arrays.values())):
        raise UserError(
            f"algorithm {encoding.settings.name} cannot store its genomes: encode() must return "
            "numeric arrays by name. Override it and decode() if a genome is not one array"
        )


def cells(elite_map: EliteMap[Any], members: Batch, *, distinct: bool = False) -> NDArray[np.intp]:
    """Return the (members,) cells of a batch in a map, after checking that they are in range.

    With `distinct`, as for the map's elites, no two members may share a cell.
    """
    source, capacity = f"map {elite_map.settings.name}", capacity_of(elite_map) or math.inf
    if not len(members):
        return np.empty(0, np.intp)
    found = finite(elite_map.cells(members), (len(members),), source, "cells")
    if (found % 1).any() or not 0 <= found.min() <= found.max() < capacity:
        raise UserError(f"{source} must number its cells from 0 to {capacity - 1} in cells()")
    if distinct and len(set(found.tolist())) < len(found):
        raise UserError(f"{source} returned two genomes of one cell from elites()")
    return found.astype(np.intp)


def columns(values: Any, source: str, method: str) -> dict[str, float]:
    """Return the columns that a part or a callback logs, after checking that all are finite."""
    if not isinstance(values, Mapping):
        raise UserError(f"{source} returned {kind_of(values)} from {method}, not a dict")
    checked = {}
    for name, value in values.items():
        number = np.asarray(value).item() if np.size(value) == 1 else value
        if not (isinstance(name, str) and isinstance(number, Real)):
            raise UserError(
                f"{source} logs {name!r} as {kind_of(value)}, but {method} must give numbers by "
                "name"
            )
        if not math.isfinite(number):
            raise UserError(f"{source} logs NaN or infinity as {name} in {method}")
        checked[name] = int(number) if isinstance(number, bool) else number
    return checked  # type: ignore[return-value]


def state(value: Any, source: str) -> State:
    """Return a part's state, after checking that a checkpoint can store it."""

    def leaf(item: Any) -> None:
        if not (isinstance(item, np.generic) or _is_numeric_array(item)):
            raise TypeError(f"it holds {kind_of(item)}")

    try:
        json.dumps(value, default=leaf)
    except TypeError as error:
        raise UserError(
            f"{source} cannot be saved: state() may hold only numbers, text, numeric arrays, lists "
            f"and dicts, but {error}. The algorithm's pack() and pack_batch() store genomes"
        ) from None
    return value  # type: ignore[no-any-return]


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
