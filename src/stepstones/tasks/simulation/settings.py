"""The settings through which a search plays a `Simulation`."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from pydantic import Field, PrivateAttr

from stepstones.contracts import Task
from stepstones.contracts.environment import AnyVectorEnv, Environment
from stepstones.contracts.settings import merged, optional
from stepstones.contracts.task import columns_of
from stepstones.errors import UserError, describe, kind_of, unknown
from stepstones.tasks.outside import OutsideSettings, Sample
from stepstones.tasks.simulation.definition import Simulation
from stepstones.tasks.simulation.description import MAX_STEPS, interface_of

_OVERRIDES = ("max_steps", "floor", "noisy", "target")  # These override a simulation's values.
_RESET_REPEATS = 8  # How often `reset` is called with one seed, to check that it is deterministic.


class SimulationSettings(OutsideSettings):
    """The settings of `env.kind=simulation`, which is what a `stepstones.Simulation` becomes."""

    preset_file: ClassVar[str] = "gym"
    steps_in_python: ClassVar[bool] = False
    own_settings: ClassVar[tuple[str, ...]] = ("id", "kwargs", "measures", "axes", *_OVERRIDES)

    id: str
    """A `stepstones.Simulation`, or a function that returns one, as "module:name"."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments for `id`, if that is a function."""
    max_steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    """The steps after which an episode is truncated. The default is the simulation's own."""
    noisy: bool | None = None  # type: ignore[assignment]
    """Whether episodes differ by seed. The default is the simulation's own."""
    success: str | None = optional(None, min_length=1)
    """A simulation refuses this setting: its episodes succeed by reaching `target`."""
    target: float | None = None
    """The return at or above which an episode is a success. The default is the simulation's own."""

    _loaded: Simulation | None = PrivateAttr(None)

    def simulation(self) -> Simulation:
        """Return the simulation that `id` names, with any values that these settings override."""
        self._loaded = self._loaded or self._load()
        chosen = {name: getattr(self, name) for name in _OVERRIDES if name in self.model_fields_set}
        for name in ("max_steps", "noisy"):
            chosen[name] = getattr(self._loaded if getattr(self, name) is None else self, name)
        return dataclasses.replace(self._loaded, **chosen)

    def _load(self) -> Simulation:
        """Import the simulation that `id` names, or call the function that makes it."""
        try:
            found = self.registered() or getattr(self.imported(), self.id.rpartition(":")[2])
        except (ImportError, AttributeError) as error:
            raise UserError(f"env.id={self.id} must be module:name: {describe(error)}") from error
        if self.kwargs and (isinstance(found, Simulation) or self.registered()):
            raise UserError("env.kwargs needs env.id=module:function, which makes a Simulation")
        try:
            made = found(**self.kwargs) if callable(found) else found
        except Exception as error:
            raise UserError(f"cannot make env.id={self.id}: {describe(error)}") from error
        if not isinstance(made, Simulation):
            raise UserError(
                f"env.id={self.id} must be a stepstones.Simulation, or a function that returns "
                f"one, and gave {kind_of(made)}"
            )
        return made

    def take_sample(self) -> Sample:
        """Return the simulation's `Sample`, after checking that one seed gives one start state."""
        from stepstones.tasks.simulation.program import episode_name, fill_state

        simulation = self.simulation()
        first, again = np.empty((2, simulation.state_size))
        for state in (first, *[again] * (_RESET_REPEATS - 1)):
            fill_state(simulation, state, np.random.default_rng(0), episode_name(0))
            if not np.array_equal(state, first):
                raise UserError(
                    f"reset() of env {self.label} gives different states for one seed. It must "
                    "draw all its random numbers from the argument `rng`"
                )
        interface, measures = interface_of(simulation), simulation.measures.items()
        functions = filter(None, (simulation.reset, simulation.step, simulation.observe))
        entries = {name: np.ravel(indices).tolist() for name, indices in measures}
        shapes = simulation.state_size, str(simulation.observation_space), interface.model_dump()
        code = [*(getattr(each, "py_func", each) for each in functions), (shapes, entries)]
        code += filter(None, [sys.modules.get(self.imports() or "")])
        sizes = {name: int(np.size(at)) if np.ndim(at) else None for name, at in measures}
        return Sample(simulation.observation_space, interface, sizes=sizes, code=code)

    def risks(self) -> list[str]:
        return super().risks() + [f"pass {self.kwargs} to the simulation"] * bool(self.kwargs)

    def presets(self) -> Mapping[str, Any]:
        one_episode = {} if self.simulation().noisy else {"run": {"episodes": 1}}
        return merged(Environment.presets(self), one_episode)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        axes = self.simulation().axes
        return {
            name: ({"size": size} if size else {}) | dict(axes.get(name, {}))
            for name, size in self.sample().sizes.items()
        }

    def recording(self, names: Sequence[str]) -> Self:
        return self  # `task` already records every measure.

    def completed(self, observation: str | None) -> Self:
        simulation = self.simulation()
        if self.success is not None:
            raise UserError(
                "env.success has no effect on a simulation. Set env.target, the return at which "
                "an episode is a success"
            )
        for name in self.recorded:
            if name not in simulation.measures:
                raise UserError(unknown("measure", name, simulation.measures))
        filled = {name: getattr(simulation, name) for name in _OVERRIDES}
        filled |= {
            name: float(filled[name]) for name in ("floor", "target") if filled[name] is not None
        }
        filled |= {"max_steps": int(simulation.max_steps), "noisy": bool(simulation.noisy)}
        if "measures" not in self.model_fields_set:
            filled["measures"] = tuple(simulation.measures)
        self.sample()  # Cache the sample first, so that the copy below shares it.
        return OutsideSettings.completed(self.model_copy(update=filled), observation)

    def task(self) -> Task:
        simulation, sample = self.simulation(), self.sample()
        return Task(
            interface=sample.interface,
            measures=tuple(
                c for name, size in sample.sizes.items() for c in columns_of(name, size)
            ),
            axes=self.task_axes(),
            floor=simulation.floor,
            noisy=simulation.noisy,
            solvable=simulation.target is not None,
        )

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        return self.simulation().make(render_mode)

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        return self.simulation().make_vec(num_envs, autoreset_mode=AutoresetMode.DISABLED)
