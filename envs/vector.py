"""Checks of arguments, and the seeding and autoreset rules of the native vector environments."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

MAX_ENVS = 1_000_000


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value`, or raise a ValueError unless it is an integer in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def one_of(name: str, value: Any, allowed: Sequence[Any]) -> Any:
    """Return `value`, or raise a ValueError unless it is allowed."""
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def known_options(options: Mapping[str, Any] | None, *known: str) -> dict[str, Any]:
    """Those of a reset's `options` that are `known`. Any other gets a warning."""
    given = dict(options or {})
    # PettingZoo's conformance tests pass the key "options", to see that the argument is taken.
    if unknown := [key for key in given if key not in (*known, "options")]:
        offer = f"only {', '.join(map(repr, known))}" if known else "none"
        names = ", ".join(map(repr, unknown))
        warnings.warn(f"reset() ignores {names}: of options, it takes {offer}", stacklevel=3)
    return {key: given[key] for key in known if key in given}


def checked_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """Any mode, given as the enum or its value."""
    allowed = [each.value for each in AutoresetMode]
    return AutoresetMode(one_of("autoreset_mode", getattr(mode, "value", mode), allowed))


def step_limit(max_episode_steps: int | None) -> int | None:
    """The limit that this argument sets. As in `gym.make`, None and -1 set none."""
    if max_episode_steps is None or max_episode_steps == -1:
        return None
    return whole_number("max_episode_steps", max_episode_steps, 1, 2**63 - 1)


def slot_seeds(seed: int | Sequence[int | None] | None, num_envs: int) -> list[int | None]:
    """One seed per slot, as `SyncVectorEnv` deals them: slot i gets `seed + i`."""
    if seed is None:
        return [None] * num_envs
    if isinstance(seed, int | np.integer):
        return [int(seed) + slot for slot in range(num_envs)]
    if len(seed) != num_envs:
        raise ValueError(f"seed must have one entry per slot, {num_envs}, not {len(seed)}")
    return list(seed)


def reset_mask(options: dict[str, Any] | None, num_envs: int) -> NDArray[np.bool_]:
    """The slots that a reset applies to: `options["reset_mask"]`, or all."""
    mask = np.array((options or {}).get("reset_mask", np.ones(num_envs)), dtype=np.bool_)
    if mask.shape != (num_envs,):
        raise ValueError(f"reset_mask must have shape ({num_envs},), not {mask.shape}")
    return mask


def masked_info(entries: dict[str, Any], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """Gymnasium's vector `info`: beside each key, `_key` marks the slots that have it."""
    info: dict[str, Any] = {}
    for key, value in entries.items():
        info[key] = masked_info(value, mask) if isinstance(value, dict) else value
        info[f"_{key}"] = mask.copy()
    return info


def only_slots(entries: dict[str, Any], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """A vector `info` of arrays with a row for each slot, kept for `mask` and zero elsewhere."""
    kept = {key: np.zeros_like(values) for key, values in entries.items()}
    for key, values in entries.items():
        kept[key][mask] = values[mask]
    return masked_info(kept, mask)


def final_entries(
    space: Space[Any], observations: Any, info: dict[str, Any], ended: NDArray[np.bool_]
) -> dict[str, Any]:
    """What `SAME_STEP` adds to a step's `info`, for the `ended` slots that it resets at once.

    `observations`, in the batched `space`, and `info` are those from before the reset.
    """
    last = np.full(len(ended), None, object)
    for slot, observation in enumerate(iterate(space, observations)):
        if ended[slot]:
            last[slot] = observation
    return masked_info({"final_obs": last}, ended) | {
        "final_info": info,
        "_final_info": ended.copy(),
    }
