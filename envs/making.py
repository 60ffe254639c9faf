"""Reads the arguments that `gym.make` and `gym.make_vec` do not pass on to an environment.

Gymnasium has no hook for this, so they are read from the call stack. Only the mazes need them, for
`max_episode_steps` and for `make_vec(wrappers=)`. If a later Gymnasium renames its variables,
nothing is found, and the tests of both features fail.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium


def _calls_of(function: Callable[..., Any]) -> Iterator[dict[str, Any]]:
    """Yield the local variables of each call of `function` on the stack, the innermost first."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code is function.__code__:
            yield frame.f_locals
        frame = frame.f_back


def asked_episode_steps(env_class: type, default_steps: int) -> int | None:
    """Return the `max_episode_steps` of the `gym.make` call that is making an environment.

    The innermost call with a limit counts. Its limit is its argument, or else its id's registered
    one.

    Args:
        env_class: The class of the environment being made.
        default_steps: The environment's own episode length, in steps.

    Returns:
        The limit, or None if there is none. If the id's entry point is a factory rather than
        `env_class`, a limit of at most `default_steps` also gives None. The factory may add
        wrappers that skip steps, so such a limit is left to Gymnasium's `TimeLimit`.
    """
    for call in _calls_of(gymnasium.make):
        steps: int | None = call.get("max_episode_steps")
        if steps is None:
            steps = getattr(call.get("env_spec"), "max_episode_steps", None)
        if steps is not None and steps != -1:
            return steps if call.get("env_creator") is env_class or steps > default_steps else None
    return None


class OptionalEntryPoint(str):
    """A `vector_entry_point` that disappears if `make_vec` is given `wrappers` or `vector_kwargs`.

    `make_vec` refuses those two arguments if its deep copy of the spec has a vector entry point,
    but needs one to accept `autoreset_mode`. So a deep copy made in such a call is None, and
    Gymnasium then uses its own vector environment.
    """

    def __deepcopy__(self, memo: dict[int, Any]) -> "OptionalEntryPoint | None":
        call = next(_calls_of(gymnasium.make_vec), {})
        return None if call.get("wrappers") or call.get("vector_kwargs") else self
