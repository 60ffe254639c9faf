"""Fixed policies to compare with.

Each function here makes a policy for one task. The policy takes a "features" observation and
returns an action, or takes a batch of shape (n, features) and returns n actions. The PettingZoo
forms' extra entry, `has_ball`, may be left on.

Each takes the task's `keepers`, `takers` and `field_size` in metres, and a `seed` for any choice
that it makes by chance.

Example:
    ```python
    env, policy = gym.make("stepstones/Keepaway-4v3-v0"), threshold(keepers=4, takers=3)
    action = policy(env.reset(seed=0)[0])
    ```
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import (
    DEGREES_A_METRE,
    OPEN_SCORE,
    SAFE_DISTANCE,
    STANDARD_FIELD,
)

__all__ = [
    "BASELINES",
    "Policy",
    "PolicyFactory",
    "always_hold",
    "hand_coded",
    "random",
    "threshold",
]

Policy = Callable[[Any], Any]

_HOLD = 0


class PolicyFactory(Protocol):
    """What the functions of this module have in common."""

    def __call__(
        self,
        *,
        keepers: int = ...,
        takers: int = ...,
        field_size: float = ...,
        seed: int | None = ...,
    ) -> Policy: ...


def _policy(settings: Settings, choose: Callable[[NDArray[Any]], NDArray[Any]]) -> Policy:
    size = settings.flat_size

    def policy(observation: ArrayLike) -> Any:
        features = np.asarray(observation)
        if features.ndim not in (1, 2) or features.shape[-1] not in (size, size + 1):
            raise ValueError(
                f"observation must be the {size} features of {settings.keepers} v "
                f"{settings.takers}, or a batch of them, not an array of shape {features.shape}"
            )
        actions = choose(features[..., :size])
        if features.shape[-1] > size:
            actions = np.where(features[..., size] > 0, actions, _HOLD)
        return int(actions) if features.ndim == 1 else actions

    return policy


def always_hold(
    *,
    keepers: int = 3,
    takers: int = 2,
    field_size: float = STANDARD_FIELD,
    seed: int | None = None,
) -> Policy:
    """Never pass."""
    settings = Settings(keepers=keepers, takers=takers, field_size=field_size)
    return _policy(settings, lambda features: np.full(features.shape[:-1], _HOLD))


def random(
    *,
    keepers: int = 3,
    takers: int = 2,
    field_size: float = STANDARD_FIELD,
    seed: int | None = None,
) -> Policy:
    """Choose evenly among holding and each pass, from a generator seeded with `seed`."""
    settings = Settings(keepers=keepers, takers=takers, field_size=field_size)
    generator = np.random.default_rng(seed)
    return _policy(settings, lambda features: generator.integers(keepers, size=features.shape[:-1]))


def threshold(
    *,
    keepers: int = 3,
    takers: int = 2,
    field_size: float = STANDARD_FIELD,
    seed: int | None = None,
) -> Policy:
    """Hold until a taker is within 5 m, then pass to the teammate with the widest opening."""
    nearest_taker = 2 * keepers + takers - 1

    def choose(features: NDArray[Any]) -> NDArray[Any]:
        widest = 1 + features[..., 1 - keepers :].argmax(axis=-1)
        return np.where(features[..., nearest_taker] * field_size > SAFE_DISTANCE, _HOLD, widest)

    return _policy(Settings(keepers=keepers, takers=takers, field_size=field_size), choose)


def hand_coded(
    *,
    keepers: int = 3,
    takers: int = 2,
    field_size: float = STANDARD_FIELD,
    seed: int | None = None,
) -> Policy:
    """The RoboCup benchmark's own policy, as Stone, Sutton and Kuhlmann's players have it.

    Hold until a taker is within 5 m. Then score each teammate: its opening in degrees, plus 4 for
    each metre to its nearest taker. Pass to the best if it scores above 90, and otherwise hold.
    """
    nearest_taker, teammates = 2 * keepers + takers - 1, keepers - 1

    def choose(features: NDArray[Any]) -> NDArray[Any]:
        room = features[..., -2 * teammates : -teammates] * field_size
        scores = DEGREES_A_METRE * room + 180 * features[..., -teammates:]
        is_safe = features[..., nearest_taker] * field_size > SAFE_DISTANCE
        holds = is_safe | (scores.max(axis=-1) <= OPEN_SCORE)
        return np.where(holds, _HOLD, 1 + scores.argmax(axis=-1))

    return _policy(Settings(keepers=keepers, takers=takers, field_size=field_size), choose)


BASELINES: dict[str, PolicyFactory] = {
    "always_hold": always_hold,
    "random": random,
    "threshold": threshold,
    "hand_coded": hand_coded,
}
