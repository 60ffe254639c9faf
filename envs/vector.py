"""Seeding and autoreset rules that the native vector environments share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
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


def checked_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """`NEXT_STEP` or `DISABLED`, given as the enum or its value."""
    allowed = (AutoresetMode.NEXT_STEP.value, AutoresetMode.DISABLED.value)
    return AutoresetMode(one_of("autoreset_mode", getattr(mode, "value", mode), allowed))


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
