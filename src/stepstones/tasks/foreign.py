"""Other people's Gymnasium and PettingZoo environments, for the search."""

import functools
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, ClassVar

import gymnasium
from gymnasium.envs.registration import EnvSpec
from pydantic import Field, PrivateAttr

from stepstones.contracts.environment import AnyVectorEnv, Environment
from stepstones.contracts.interface import Interface
from stepstones.contracts.registrar import REGISTERED_ID, require_maker
from stepstones.contracts.task import Task
from stepstones.errors import UserError, describe
from stepstones.registry import registry
from stepstones.tasks.idling import IdlingVectorEnv, Team, as_gymnasium, layers_of

OBSERVATION_MEASURE = re.compile(r"observation_(\d+)")


class GymSettings(Environment):
    """`env.kind=gym`."""

    preset_file: ClassVar[str] = "gym"
    max_slots: ClassVar[int] = 256
    label_settings: ClassVar[tuple[str, ...]] = ("name", "id")
    own_settings: ClassVar[tuple[str, ...]] = ("id", "kwargs", "floor")

    id: str
    """What `gymnasium.make` takes, "module:Id" included. From Python, also a class or function."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """More arguments for it."""
    floor: float | None = None
    """The lowest possible return, from which QD-scores are counted."""
    max_steps: int = Field(default=10_000, ge=1, le=10_000_000)
    """Cuts short an episode that the environment would not end."""

    _maker: Callable[..., Any] | None = PrivateAttr(None)

    def imports(self) -> str | None:
        return self.id.partition(":")[0] if ":" in self.id and not self._is_registered else None

    def risks(self) -> list[str]:
        """Other people's environments can be told through their arguments to open anything."""
        return super().risks() + [f"pass {self.kwargs} to the environment"] * bool(self.kwargs)

    def option(self) -> str:
        return self.id.removeprefix(REGISTERED_ID) if self._is_registered else self.name

    def code(self) -> Sequence[object]:
        with self.make() as env:
            layers = list(layers_of(env))
        spec = getattr(layers[-1], "spec", None)
        made_by = (self.maker(),) if self._is_registered else (self._registration(),)
        module = sys.modules.get(self.imports() or "")
        arguments = (spec.kwargs, spec.max_episode_steps) if spec else ()
        wrappers = tuple(map(type, layers[:-1]))
        return [type(layers[-1]), *filter(None, [module]), (made_by, wrappers, arguments)]

    def process_setup(self) -> Callable[[], object] | None:
        """An id that a script registered is unknown to other processes."""
        spec = gymnasium.registry.get(self.id)
        return functools.partial(_register_gym_spec, spec) if spec else None

    def maker(self) -> Callable[..., Any]:
        """The class or function behind an id that stands for one. It is looked up only once."""
        if self._maker is None:
            self._maker = registry().require_stored("env", self.option()).load()
            require_maker(f"env {self.option()}", self._maker)
        return self._maker

    @property
    def _is_registered(self) -> bool:
        return self.id.startswith(REGISTERED_ID)

    def _registration(self) -> object:
        spec = gymnasium.registry.get(self.id.rpartition(":")[2])
        return spec and (spec.entry_point, spec.max_episode_steps)

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        arguments = self.kwargs | ({"render_mode": render_mode} if render_mode else {})
        maker = self.maker() if self._is_registered else self._make
        try:
            env = maker(**arguments)
        except Exception as error:
            raise UserError(f"cannot make env.id={self.id}: {describe(error)}") from error
        return gymnasium.wrappers.TimeLimit(as_gymnasium(env, self.option()), self.max_steps)

    def _make(self, **arguments: Any) -> Any:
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
                    raise UserError(f"{name}: an observation has only {space.shape[0]} entries")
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
                raise UserError(f"the last info of {self.id} has no {name!r}, only {list(known)}")
        return measures


class PettingZooSettings(GymSettings):
    """`env.kind=pettingzoo`: a parallel environment whose agents share one policy."""

    id: str
    """An id in PettingZoo's registry, "module:id", or a module that has `parallel_env`."""

    def imports(self) -> str | None:
        return super().imports() or (None if "/" in self.id or self._is_registered else self.id)

    def _make(self, **arguments: Any) -> Any:
        import pettingzoo

        if module := self.imports():
            imported = import_module(module)
            if module == self.id:
                return imported.parallel_env(**arguments)
        return pettingzoo.make("parallel", self.id.rpartition(":")[2], **arguments)


def _register_gym_spec(spec: EnvSpec) -> None:
    gymnasium.registry[spec.id] = spec


def _entry(measure: str) -> int | None:
    match = OBSERVATION_MEASURE.fullmatch(measure)
    return int(match[1]) if match else None
