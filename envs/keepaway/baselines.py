"""Fixed Keep-away policies, to compare learnt ones with.

Each function here returns a policy for one size of game. The policy takes a "features" observation
and returns an action, or takes a batch of shape (n, features) and returns n actions. It also takes
the observations of the PettingZoo forms, which end in `has_ball`. It then returns 0 for a keeper
without the ball.

`BASELINES` maps each function's name to the function.

Example:
    ```python
    from stepstones.envs.keepaway.baselines import threshold

    env = gym.make("stepstones/Keepaway-4v3-v0")
    policy = threshold(keepers=4, takers=3)
    observation, info = env.reset(seed=0)
    action = policy(observation)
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
    """The type of this module's functions, which take a game's sizes and return a policy.

    Example:
        ```python
        from stepstones.envs.keepaway.baselines import BASELINES, PolicyFactory

        make_policy: PolicyFactory = BASELINES["threshold"]
        policy = make_policy(keepers=4, takers=3, field_size=25, seed=0)
        ```
    """

    def __call__(
        self,
        *,
        keepers: int = ...,
        takers: int = ...,
        field_size: float = ...,
        seed: int | None = ...,
    ) -> Policy: ...


def _policy(settings: Settings, choose: Callable[[NDArray[Any]], NDArray[Any]]) -> Policy:
    """Return `choose` as a policy that checks the features' shape and obeys `has_ball`."""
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
    """Return a policy that always holds the ball, and never passes.

    Args:
        keepers: The number of keepers in the task, from 2 to 11.
        takers: The number of takers, from 1 to 11.
        field_size: The side of the field in metres, from 10 to 50. It does not affect the choice.
        seed: Ignored, because this policy makes no random choice.

    Returns:
        A function from one "features" observation to an action, or from a batch of shape
        (n, features) to n actions.

    Raises:
        ValueError: if a team size or the field size is out of range.
    """
    settings = Settings(keepers=keepers, takers=takers, field_size=field_size)
    return _policy(settings, lambda features: np.full(features.shape[:-1], _HOLD))


def random(
    *,
    keepers: int = 3,
    takers: int = 2,
    field_size: float = STANDARD_FIELD,
    seed: int | None = None,
) -> Policy:
    """Return a policy that chooses uniformly among holding and each of the passes.

    Args:
        keepers: The number of keepers in the task, from 2 to 11.
        takers: The number of takers, from 1 to 11.
        field_size: The side of the field in metres, from 10 to 50. It does not affect the choice.
        seed: The seed of the policy's random generator. With None, it is not repeatable.

    Returns:
        A function from one "features" observation to an action, or from a batch of shape
        (n, features) to n actions.

    Raises:
        ValueError: if a team size or the field size is out of range.
    """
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
    """Return a policy that holds the ball until a taker is within 5 m, and then passes.

    It passes to the teammate with the widest *opening*, which is the smallest angle at the passer
    between that teammate and any taker.

    Args:
        keepers: The number of keepers in the task, from 2 to 11.
        takers: The number of takers, from 1 to 11.
        field_size: The side of the field in metres, from 10 to 50. It must be the environment's,
            because the features are in units of it.
        seed: Ignored, because this policy makes no random choice.

    Returns:
        A function from one "features" observation to an action, or from a batch of shape
        (n, features) to n actions.

    Raises:
        ValueError: if a team size or the field size is out of range.
    """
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
    """Return the hand-coded policy of the RoboCup benchmark (Stone, Sutton and Kuhlmann, 2005).

    It holds the ball until a taker is within 5 m. It then scores each teammate: the smallest angle
    in degrees at the passer between that teammate and any taker, plus 4 for each metre from the
    teammate to its nearest taker. It passes to the best teammate if that score is above 90, and
    otherwise holds.

    Args:
        keepers: The number of keepers in the task, from 2 to 11.
        takers: The number of takers, from 1 to 11.
        field_size: The side of the field in metres, from 10 to 50. It must be the environment's,
            because the features are in units of it.
        seed: Ignored, because this policy makes no random choice.

    Returns:
        A function from one "features" observation to an action, or from a batch of shape
        (n, features) to n actions.

    Raises:
        ValueError: if a team size or the field size is out of range.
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
