"""Other people's Gymnasium and PettingZoo environments, for the search."""

import re
from importlib import import_module
from typing import Any, ClassVar

import gymnasium
from pydantic import Field

from stepstones.contracts.environment import AnyVectorEnv, EnvSettings
from stepstones.contracts.interface import Interface
from stepstones.contracts.task import Task
from stepstones.tasks.idling import IdlingVectorEnv, Team

OBSERVATION_MEASURE = re.compile(r"observation_(\d+)")


class GymSettings(EnvSettings):
    """`env.kind=gym`."""

    preset_file: ClassVar[str] = "gym"
    max_slots: ClassVar[int] = 256

    id: str
    """What `gymnasium.make` takes, "module:Id" included."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """More arguments for it."""
    floor: float | None = None
    """The lowest possible return, from which QD-scores are counted."""
    max_steps: int = Field(default=10_000, ge=1, le=10_000_000)
    """Cuts short an episode that the environment would not end."""

    def imports(self) -> str | None:
        return self.id.partition(":")[0] if ":" in self.id else None

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        arguments = self.kwargs | ({"render_mode": render_mode} if render_mode else {})
        try:
            return gymnasium.wrappers.TimeLimit(self._make(arguments), self.max_steps)
        except Exception as error:
            raise ValueError(f"cannot make env.id={self.id}: {error}") from error

    def _make(self, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
        return gymnasium.make(self.id, disable_env_checker=True, **arguments)

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        return IdlingVectorEnv([self.make() for _ in range(num_envs)], self._measure)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Any name is on offer. A bounded entry of the observation has its bounds as its range."""
        with self.make() as env:
            space = gymnasium.spaces.flatten_space(Team.spaces_of(env)[0])
        axes: dict[str, dict[str, Any]] = {name: {} for name in (*self.measures, *self.axes)}
        for name in axes:
            if isinstance(space, gymnasium.spaces.Box) and (entry := _entry(name)) is not None:
                if entry >= space.shape[0]:
                    raise ValueError(f"{name}: an observation has only {space.shape[0]} entries")
                if max(abs(space.low[entry]), abs(space.high[entry])) < 1e6:
                    axes[name] = {"low": float(space.low[entry]), "high": float(space.high[entry])}
        return axes

    def task(self) -> Task:
        with self.make() as env:
            observation, action, agents = Team.spaces_of(env)
        return Task(
            interface=Interface.of(observation, action, scale=True),
            measures=self.measures,
            axes=self.task_axes(),
            floor=self.floor,
            agents=agents,
        )

    def _measure(self, observation: Any, info: dict[str, Any]) -> dict[str, float]:
        """An episode's measures, from its last observation, flattened, and its last info."""
        known = info | info.get("measures", {})
        measures = {}
        for name in self.measures:
            if (entry := _entry(name)) is not None:
                measures[name] = float(observation[entry])
            elif name in known:
                measures[name] = float(known[name])
            else:
                raise ValueError(f"the last info of {self.id} has no {name!r}, only {list(known)}")
        return measures


class PettingZooSettings(GymSettings):
    """`env.kind=pettingzoo`: a parallel environment whose agents share one policy."""

    id: str
    """An id in PettingZoo's registry, "module:id", or a module that has `parallel_env`."""

    def imports(self) -> str | None:
        return super().imports() or (None if "/" in self.id else self.id)

    def _make(self, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
        import pettingzoo

        if module := self.imports():
            imported = import_module(module)
            if module == self.id:
                return Team(imported.parallel_env(**arguments))
        return Team(pettingzoo.make("parallel", self.id.rpartition(":")[2], **arguments))


def _entry(measure: str) -> int | None:
    match = OBSERVATION_MEASURE.fullmatch(measure)
    return int(match[1]) if match else None
