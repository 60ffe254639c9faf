"""Checks of environments' arguments. Each raises a ValueError that names the bad argument."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SEED = 2**63 - 1


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int, if it is an integer from `low` to `high`."""
    if type(value) is int and low <= value <= high:  # Ten times as fast as the test below.
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def real_number(name: str, value: Any, low: float, high: float) -> float:
    """Return `value` as a float, if it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:,} to {high:,}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, allowed: Sequence[Any]) -> Any:
    """Return `value`, if it is among `allowed`."""
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def known_options(options: Mapping[str, Any] | None, *known: str) -> dict[str, Any]:
    """Return the entries of a reset's `options` whose keys are `known`, and warn of the others."""
    if not options:
        return {}
    # PettingZoo's conformance tests pass the key "options", to see that the argument is taken.
    if unknown := [key for key in options if key not in (*known, "options")]:
        offer = f"only {', '.join(map(repr, known))}" if known else "none"
        names = ", ".join(map(repr, unknown))
        warnings.warn(f"reset() ignores {names}: of options, it takes {offer}", stacklevel=3)
    return {key: options[key] for key in known if key in options}


def step_limit(max_episode_steps: int | None) -> int | None:
    """Return `max_episode_steps` checked, or None for no limit, which None and -1 both mean."""
    if max_episode_steps is None or max_episode_steps == -1:
        return None
    return whole_number("max_episode_steps", max_episode_steps, 1, 2**63 - 1)


def discrete_action(name: str, action: Any, count: int, start: int = 0) -> int:
    """Return `action` as an int, if it is one of the `count` actions that begin at `start`."""
    if isinstance(action, np.ndarray | np.integer) and action.shape == ():
        action = action.item()
    return whole_number(name, action, start, start + count - 1)


def discrete_actions(
    name: str, actions: Any, shape: tuple[int, ...], count: int, start: int = 0
) -> NDArray[np.int64]:
    """Return a fresh array of `actions`, if it has `shape` and each passes `discrete_action`."""
    given = np.asarray(actions)
    if given.shape != shape or given.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be integers of shape {shape}, not {given.dtype} of shape {given.shape}"
        )
    if given.min() < start or given.max() >= start + count:
        place = tuple(np.argwhere((given < start) | (given >= start + count))[0])
        raise ValueError(
            f"{name} must be from {start} to {start + count - 1}, not {given[place]} in slot "
            f"{place[0]}"
        )
    return given.astype(np.int64)


def continuous_actions(actions: Any, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return `actions` as a contiguous array of `dtype`, if they are numbers of that `shape`."""
    try:
        array = np.ascontiguousarray(actions, dtype)
    except (TypeError, ValueError):
        raise ValueError(f"an action must be numbers, not {actions!r}") from None
    if array.shape != shape:
        raise ValueError(f"an action must have shape {shape}, not {array.shape}")
    return array


def episode_seeds(seeds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return `seeds` as a fresh int64 array, if they are a 1-D array of non-negative integers."""
    given = np.asarray(seeds)
    if given.ndim != 1 or given.dtype.kind not in "iu" or (given.astype(np.int64) < 0).any():
        raise ValueError(
            f"seeds must be a row of whole numbers from 0 to {MAX_SEED:,}, not {seeds}"
        )
    return given.astype(np.int64)
