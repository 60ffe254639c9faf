"""What Gymnasium's `make` and `make_vec` were asked for, and do not pass on to an environment.

Gymnasium has no hook for this, so it is read from the call in progress. Should a later version be
arranged otherwise, nothing is found, and the tests of both uses fail.
"""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium


def _argument_of(function: Callable[..., Any], name: str) -> Any:
    """An argument of the innermost call of `function` in progress, or None."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not function.__code__:
        frame = frame.f_back
    return frame.f_locals.get(name) if frame else None


def asked_episode_steps(entry_point: type) -> int | None:
    """The `max_episode_steps` of the `gym.make` call, if any, that is making this class."""
    if _argument_of(gymnasium.make, "env_creator") is not entry_point:
        return None
    steps: int | None = _argument_of(gymnasium.make, "max_episode_steps")
    return steps


class OptionalEntryPoint(str):
    """A `vector_entry_point` that gives way to Gymnasium's own vector form where it must.

    `make_vec` refuses `wrappers` and `vector_kwargs` if its copy of the spec has an entry point.
    """

    def __deepcopy__(self, memo: dict[int, Any]) -> "OptionalEntryPoint | None":
        refused = (_argument_of(gymnasium.make_vec, name) for name in ("wrappers", "vector_kwargs"))
        return None if any(refused) else self
