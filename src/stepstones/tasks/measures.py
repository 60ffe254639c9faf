"""Reads measures and success flags from the observations and infos of outside environments."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from stepstones.contracts import returned
from stepstones.errors import UserError

Reduction: TypeAlias = Literal["last", "mean", "sum", "min", "max"]

OBSERVATION = "observation"  # The measure that is the whole observation, unless info has that key.
SUCCESS = "is_success"
_OTHER_NAMES_OF_SUCCESS = ("success", "succeeded", "solved", "is_solved")
_FLOATS = (float, np.float32)
_OBSERVATION_ENTRY = re.compile(r"observation_(\d+)")
# For each reduction, the function that combines two values, and the initial value.
_FOLDS: dict[str, tuple[np.ufunc, float]] = {
    "mean": (np.add, -0.0),
    "sum": (np.add, -0.0),
    "min": (np.minimum, np.inf),
    "max": (np.maximum, -np.inf),
}


@functools.cache
def entry_of(measure: str) -> int | None:
    """Return the N of `observation_N`, or None for any other name."""
    match = _OBSERVATION_ENTRY.fullmatch(measure)
    return int(match[1]) if match else None


def offered(info: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the values in `info` that can be measures: its own and those in `info["measures"]`."""
    inner = info.get("measures")
    return {**info, **inner} if isinstance(inner, Mapping) else info


def read(name: str, space: spaces.Space[Any], observation: Any, info: Mapping[str, Any]) -> Any:
    """Return the value of the measure `name` at one step, or None if `info` lacks it.

    `observation_N` is entry N of the flattened observation. `observation` is the whole flattened
    observation, unless `info` has that key. Any other name is looked up in `info`.
    """
    if (entry := entry_of(name)) is not None:
        if type(space) is spaces.Box:
            return np.asarray(observation, space.dtype).item(entry)
        return np.asarray(spaces.flatten(space, observation))[entry]
    value = offered(info).get(name)
    return spaces.flatten(space, observation) if value is None and name == OBSERVATION else value


def size_of(name: str, value: Any) -> int | None:
    """Return the number of entries in a measure's value, or None if it is a single number."""
    size = returned.numbers(value, f"the measure {name}").size
    return None if size == 1 else size


class Tally:
    """An accumulator that reduces each measure over the steps of several episodes.

    It copies the values that it is given, so the caller may reuse its arrays.

    Args:
        sizes: For each measure, its length if it is a vector, and otherwise None.
        reductions: For each measure, how its steps are combined. The default is `last`.
        episodes: The number of episodes.

    Attributes:
        steps: For each measure, an (episodes,) array that counts the steps that gave a value.
    """

    def __init__(
        self, sizes: Mapping[str, int | None], reductions: Mapping[str, Reduction], episodes: int
    ) -> None:
        self._sizes, self._reductions = sizes, reductions
        self._folds = {name: _FOLDS.get(reductions.get(name, "last"), (None, 0)) for name in sizes}
        self._values = {
            name: np.full((episodes, size or 1), self._folds[name][1], np.float64)
            for name, size in sizes.items()
        }
        self.steps = {name: np.zeros(episodes, np.int64) for name in sizes}

    def add(self, name: str, episodes: int | NDArray[Any], values: Any) -> None:
        """Add one step's value of a measure to an episode, or a row of `values` to each of several.

        Raises:
            UserError: if the value is not numeric, or its length differs from the measure's.
        """
        totals, fold = self._values[name], self._folds[name][0]
        self.steps[name][episodes] += 1
        # A single float is the usual case, and this path takes half the time.
        if isinstance(values, _FLOATS) and totals.shape[1] == 1:
            totals[episodes, 0] = fold(totals[episodes, 0], values) if fold else values
            return
        numbers = returned.numbers(values, f"the measure {name}")
        numbers = numbers.reshape(-1 if isinstance(episodes, int) else (len(episodes), -1))
        if numbers.shape[-1] != totals.shape[1]:
            raise UserError(
                f"the measure {name} had {totals.shape[1]} numbers and now has "
                f"{numbers.shape[-1]}, but it must always have as many"
            )
        totals[episodes] = fold(totals[episodes], numbers) if fold else numbers

    def results(self) -> dict[str, NDArray[np.float64]]:
        """Return each measure's reduced values, with shape (episodes,) or (episodes, size)."""
        results = {}
        for name, values in self._values.items():
            if self._reductions.get(name) == "mean":
                values = values / self.steps[name][:, None]
            results[name] = values if self._sizes[name] else values[:, 0]
        return results


class Successes:
    """A reader of the success flag in infos, which also notices a flag under an unexpected key.

    Args:
        key: The flag's key, from `env.success`, or None for `is_success`.
        label: The environment's name, for warnings.
    """

    def __init__(self, key: str | None, label: str) -> None:
        self._chosen, self._key, self._label = key, key or SUCCESS, label
        self._keys_seen: dict[Any, None] = {}

    def of_one(self, infos: Sequence[Mapping[str, Any]]) -> bool:
        """Return whether an episode succeeded, which it did if any agent's info has the flag."""
        return any([returned.flag(self._value(info), self._key) for info in infos])  # noqa: C419

    def of_batch(self, info: Mapping[str, Any]) -> NDArray[np.bool_]:
        """Return the flag of each row of a vector environment's info, or one flag for all rows."""
        return returned.flags(self._value(info), self._key)

    def cautions(self) -> tuple[str, ...]:
        """Return warnings if no info has had the key, and that looks like a mistake.

        It does if the user chose a key other than `is_success`, or chose none while the infos have
        a similar key, such as `success`.
        """
        if self._key in self._keys_seen or self._chosen == SUCCESS:
            return ()
        if self._chosen:
            return (f"env.success={self._key}, but {self._label} has not given that key so far",)
        return tuple(
            f"{self._label} gives {key!r} and no {SUCCESS!r}, so no episode counts as a success. "
            f"Set env.success={key} to count it, or env.success={SUCCESS} if it means another thing"
            for key in _OTHER_NAMES_OF_SUCCESS
            if key in self._keys_seen
        )

    def _value(self, info: Mapping[str, Any]) -> Any:
        """Return the flag in `info` or None, and record which of the success keys `info` has."""
        if info and self._key not in self._keys_seen:
            watched = (self._key, *_OTHER_NAMES_OF_SUCCESS)
            self._keys_seen.update({key: None for key in watched if key in info})
        return info.get(self._key)
