"""Reads measures from other people's observations and infos, and reduces them over an episode."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from stepstones.errors import UserError, kind_of

Reduction: TypeAlias = Literal["last", "mean", "sum", "min", "max"]

OBSERVATION = "observation"  # The measure that is the whole observation, unless info has that key.
_OBSERVATION_ENTRY = re.compile(r"observation_(\d+)")
_FOLDS: dict[str, np.ufunc] = {"mean": np.add, "sum": np.add, "min": np.minimum, "max": np.maximum}


def entry_of(measure: str) -> int | None:
    """The N of `observation_N`."""
    match = _OBSERVATION_ENTRY.fullmatch(measure)
    return int(match[1]) if match else None


def offered(info: Mapping[str, Any]) -> Mapping[str, Any]:
    """What an info has to measure: its own keys, and those of a dict under "measures"."""
    inner = info.get("measures")
    return {**info, **inner} if isinstance(inner, Mapping) else info


def read(name: str, space: spaces.Space[Any], observation: Any, info: Mapping[str, Any]) -> Any:
    """A measure's value at one step, or None if the info lacks it."""
    if (entry := entry_of(name)) is not None:
        return np.asarray(spaces.flatten(space, observation))[entry]
    value = offered(info).get(name)
    return spaces.flatten(space, observation) if value is None and name == OBSERVATION else value


def size_of(name: str, value: Any) -> int | None:
    """The length of a vector measure with this value, or None for a number."""
    size = _numbers(name, [value]).shape[1]
    return None if size == 1 else size


class Tally:
    """The measures of several episodes, as their steps come in.

    Args:
        sizes: Each measure, with its length if it is a vector.
        reductions: How a measure's steps are combined. By default the last one counts.
        episodes: How many there are.
    """

    def __init__(
        self, sizes: Mapping[str, int | None], reductions: Mapping[str, Reduction], episodes: int
    ) -> None:
        self._sizes, self._reductions = sizes, reductions
        self._values = {name: np.zeros((episodes, size or 1)) for name, size in sizes.items()}
        self.steps = {name: np.zeros(episodes, np.int64) for name in sizes}  # With a value.

    def add(self, name: str, episodes: Sequence[int] | NDArray[Any], values: Any) -> None:
        """Take one step's value of a measure for each of these episodes."""
        if not len(episodes):
            return
        numbers, before = _numbers(name, values), self._values[name]
        if numbers.shape[1] != before.shape[1]:
            raise UserError(
                f"the measure {name} had {before.shape[1]} numbers and now has {numbers.shape[1]}, "
                "but it must always have as many"
            )
        if fold := _FOLDS.get(self._reductions.get(name, "last")):
            is_first = self.steps[name][episodes, None] == 0
            numbers = np.where(is_first, numbers, fold(before[episodes], numbers))
        before[episodes] = numbers
        self.steps[name][episodes] += 1

    def results(self) -> dict[str, NDArray[np.float64]]:
        """Each measure, as (episodes,) or (episodes, size)."""
        results = {}
        for name, values in self._values.items():
            if self._reductions.get(name) == "mean":
                values = values / self.steps[name][:, None]
            results[name] = values if self._sizes[name] else values[:, 0]
        return results


def _numbers(name: str, values: Any) -> NDArray[np.float64]:
    """(values, size)."""
    try:
        return np.array(values, np.float64).reshape(len(values), -1)
    except (TypeError, ValueError):
        raise UserError(
            f"the measure {name} must be a number, or an array of one length, not "
            f"{kind_of(values[-1])}"
        ) from None
