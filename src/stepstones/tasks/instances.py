"""The instances of an outside environment that one process keeps between generations."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gymnasium.wrappers import OrderEnforcing, TimeLimit

from stepstones.errors import UserError
from stepstones.tasks.teams import Team


class Instance(NamedTuple):
    """An environment without the outer wrappers whose work a runner does itself, more cheaply."""

    env: Any
    own_limit: float  # The steps after which those would have ended an episode.


class Instances:
    """Lends up to `most` instances, made as they are needed."""

    def __init__(self, make: Callable[[], Any], most: int) -> None:
        self._make, self._most = make, most
        self._made: list[Instance] = []
        self.idle: list[Instance] = []
        self.caution: str | None = None

    def take(self) -> Instance | None:
        """None if all are in use.

        Some emulators allow one instance a process, and a function may give the same one again.
        """
        if self.idle or len(self._made) == self._most:
            return self.idle.pop() if self.idle else None
        try:
            env = self._make()
            if self._made and _innermost(env) is _innermost(self._made[0].env):
                raise UserError("it is the same one again")
        except UserError as error:
            if not self._made:
                raise
            self._most = len(self._made)
            self.caution = (
                f"another instance of the environment could not be had ({error}), so each process "
                f"holds {self._most}. env.instances={self._most} says so beforehand"
            )
            return None
        limit = float("inf")
        while type(env) in (TimeLimit, OrderEnforcing):
            env, limit = env.env, min(limit, vars(env).get("_max_episode_steps", limit))
        self._made.append(Instance(env, limit))
        return self._made[-1]

    def reclaim(self) -> None:
        """Count all as idle, even those whose episodes an error cut off."""
        self.idle = self._made[::-1]

    def close(self) -> None:
        self.idle.clear()
        while self._made:
            self._made.pop().env.close()


def _innermost(env: Any) -> Any:
    return env.parallel_env if isinstance(env, Team) else env.unwrapped
