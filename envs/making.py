"""What Gymnasium's `make` and `make_vec` were asked for, and do not pass on to an environment.

Gymnasium has no hook for this, so it is read from the calls in progress. Only the mazes need it,
for `max_episode_steps` and for `make_vec(wrappers=)`. Should a later Gymnasium be arranged
otherwise, nothing is found, and the tests of both fail.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium


def _calls_of(function: Callable[..., Any]) -> Iterator[dict[str, Any]]:
    """Yield the variables of each call of `function` in progress, the innermost first."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code is function.__code__:
            yield frame.f_locals
        frame = frame.f_back


def asked_episode_steps(env_class: type, usual: int) -> int | None:
    """Return the `max_episode_steps` with which an environment is being made, or None.

    That of the innermost `gym.make` counts, or else that of the id which it was given. A factory in
    between may add wrappers that skip steps, so its limit is returned only if it is above `usual`,
    the environment's own. A lower one is left to Gymnasium's `TimeLimit`.
    """
    for call in _calls_of(gymnasium.make):
        steps: int | None = call.get("max_episode_steps")
        if steps is None:
            steps = getattr(call.get("env_spec"), "max_episode_steps", None)
        if steps is not None and steps != -1:
            return steps if call.get("env_creator") is env_class or steps > usual else None
    return None


class OptionalEntryPoint(str):
    """A `vector_entry_point` that gives way to Gymnasium's own vector form where it must.

    `make_vec` refuses `wrappers` and `vector_kwargs` if its copy of the spec has an entry point,
    and without one it cannot take `autoreset_mode`.
    """

    def __deepcopy__(self, memo: dict[int, Any]) -> "OptionalEntryPoint | None":
        call = next(_calls_of(gymnasium.make_vec), {})
        return None if call.get("wrappers") or call.get("vector_kwargs") else self
