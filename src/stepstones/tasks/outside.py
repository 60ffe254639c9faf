"""The base classes of *outside* environments: those whose code is a user's or another library's.

The spaces and measures of such an environment are not known in advance. They are found by making
one instance and trying it, and the findings are kept as a `Sample`.
"""

import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr

from stepstones.contracts import Environment, Interface, Policy, Task
from stepstones.contracts.registrar import REGISTERED_ID, require_maker
from stepstones.contracts.settings import merged, optional
from stepstones.contracts.task import columns_of
from stepstones.errors import UserError, unknown
from stepstones.registry import Registry, registry
from stepstones.tasks.measures import OBSERVATION, SUCCESS, Reduction, Successes, entry_of
from stepstones.tasks.registered_ids import RegisteredIds

DEFAULT_MAX_STEPS = 10_000
_WIDEST_RANGE = 1e6  # A bound of this size or more is treated as infinite.


@dataclass(frozen=True, eq=False)
class Sample:
    """The facts about an outside environment that were found by trying one instance of it.

    Attributes:
        observation_space: The observation space of one agent.
        interface: How observations become a network's inputs, and its outputs become actions.
        agents: The number of agents that share the policy.
        sizes: For each measure that was seen, its length if it is a vector, and otherwise None.
        env_step_limit: The environment's own limit on an episode's steps, if it declares one.
        code: The classes, functions and values from which a run's code fingerprint is computed.
        is_team: Whether it is a PettingZoo environment.
    """

    observation_space: spaces.Space[Any]
    interface: Interface
    agents: int = 1
    sizes: dict[str, int | None] = field(default_factory=dict)
    env_step_limit: int | None = None
    code: Sequence[object] = ()
    is_team: bool = False


class SamplingPolicy(Policy):
    """A fixed policy without weights to learn, which acts while an environment is sampled."""

    def __init__(self, interface: Interface) -> None:
        self._biases = np.linspace(-0.1, 0.2, interface.outputs)

    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        return np.asarray(np.tanh(0.1 * observations.mean(axis=1, keepdims=True) + self._biases))


class OutsideSettings(Environment):
    """The base of the settings of an environment whose code is a user's or another library's."""

    steps_in_python: ClassVar[bool] = True
    ranges_optional: ClassVar[bool] = True
    max_slots: ClassVar[int] = 2048
    measure_settings: ClassVar[tuple[str, ...]] = ("measures", "axes", "recorded")
    label_settings: ClassVar[tuple[str, ...]] = ("name", "id")
    own_settings: ClassVar[tuple[str, ...]] = ("id", "kwargs", "floor", "noisy", "success")

    id: str
    """The name of the environment, in a form that each subclass defines."""
    floor: float | None = None
    """The lowest possible objective, from which QD-scores are counted."""
    noisy: bool = optional(True)
    """Whether episodes differ by seed. If false, each genome plays one episode, and the best are
    not tested again at the end of the run.
    """
    success: str | None = optional(None, min_length=1)
    """The key of the success flag in an episode's last `info`. By default it is `is_success`."""
    recorded: tuple[str, ...] = optional(())
    """Further measures to record, which are not part of the behaviour. Any measure that
    `objectives` names is added for you.
    """

    _sample: Sample | None = PrivateAttr(None)
    _registered: Callable[..., Any] | None = PrivateAttr(None)

    def model_post_init(self, context: Registry | None) -> None:
        """Look up a registered `id` in `context`, the current call's registry, if there is one."""
        if context and self.id.startswith(REGISTERED_ID):
            entry = context.entries["env"].get(self.option())
            self._registered = entry.load() if entry else None

    @abstractmethod
    def take_sample(self) -> Sample:
        """Make the environment, try it, and return what was found."""

    def sample(self) -> Sample:
        """Return the environment's `Sample`, which is taken on the first call and then cached."""
        self._sample = self._sample or self.take_sample()
        return self._sample

    def registered(self) -> Callable[..., Any] | None:
        """Return the class or function behind a registered `id`, or None for any other `id`.

        A class or function that is passed from Python gets such an id. The result is cached.
        """
        if self._registered is None and self.id.startswith(REGISTERED_ID):
            self._registered = registry().require_stored("env", self.option()).load()
            require_maker(f"env {self.option()}", self._registered)
        return self._registered

    def option(self) -> str:
        return self.id[len(REGISTERED_ID) :] if self.id.startswith(REGISTERED_ID) else self.name

    def imports(self) -> str | None:
        names_module = ":" in self.id and not self.id.startswith(REGISTERED_ID)
        return self.id.partition(":")[0] if names_module else None

    def imported(self) -> ModuleType | None:
        """Import and return the module that `id` names, or return None if it names none.

        If the module is not installed, the working folder is added to `sys.path`.
        """
        if (module := self.imports()) is None:
            return None
        if module not in sys.modules and find_spec(module.partition(".")[0]) is None:
            sys.path.append(str(Path.cwd()))
        return import_module(module)

    def code(self) -> Sequence[object]:
        return self.sample().code

    def process_setup(self) -> Callable[[], object] | None:
        """Return a callback that registers this process's environment ids in a worker.

        The environment's code may need an id that only the user's script has registered.
        """
        return RegisteredIds(self.take_sample)

    def successes(self) -> Successes:
        """Return a new reader of the success flag that `env.success` names."""
        return Successes(self.success, f"env {self.label}")

    def presets(self) -> Mapping[str, Any]:
        return merged(super().presets(), {} if self.noisy else {"run": {"episodes": 1}})

    def recording(self, names: Sequence[str]) -> Self:
        """Return settings that also record those of `names` that the environment provides."""
        wanted = [name for name in names if name not in (*self.measures, *self.recorded)]
        if not wanted:
            return self
        trial = self.model_copy(update={"recorded": (*self.recorded, *wanted)})
        given = {*trial.sample().sizes, OBSERVATION}
        offered = [name for name in wanted if name in given or entry_of(name) is not None]
        return trial.model_copy(update={"recorded": (*self.recorded, *dict.fromkeys(offered))})

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Return every measure that the settings name, without a range.

        Any key of an info can be a measure, so there is no fixed list to choose from.
        """
        sizes = self.sample().sizes
        names = (*self.measures, *self.axes, *self.recorded)
        return {name: {"size": sizes[name]} if sizes.get(name) else {} for name in names}

    def task(self) -> Task:
        axes, sample, offered = self.task_axes(), self.sample(), self.default_axes()
        columns = [*axes]
        for name in self.recorded:
            if name not in offered:
                raise UserError(unknown("measure", name, offered))
            columns += columns_of(name, offered[name].get("size"))
        return Task(
            interface=sample.interface,
            measures=tuple(dict.fromkeys(columns)),
            axes=axes,
            floor=self.floor,
            noisy=self.noisy,
            solvable=self.success not in (None, SUCCESS),
            agents=sample.agents,
        )


class SteppedSettings(OutsideSettings):
    """The base of the settings of an outside environment that is played step by step."""

    preset_file: ClassVar[str] = "gym"
    measure_settings: ClassVar[tuple[str, ...]] = ("measures", "axes", "recorded", "reduce")

    kwargs: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments with which the environment is made."""
    max_steps: int = Field(default=DEFAULT_MAX_STEPS, ge=1, le=10_000_000)
    """The steps after which an episode is truncated, if the environment has not ended it."""
    reduce: dict[str, Reduction] = optional({})
    """For each measure, how its values at an episode's steps become one: `last` (the default),
    `mean`, `sum`, `min` or `max`.
    """

    @property
    def succeeds_at_any_step(self) -> bool:
        """True if a success at any step counts for the episode, and not only one at the last."""
        return self.success is not None and self.reduce.get(self.success) == "max"

    def risks(self) -> list[str]:
        """List what needs `--trust`. That includes `kwargs`, which could name any file to open."""
        return super().risks() + [f"pass {self.kwargs} to the environment"] * bool(self.kwargs)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Return every measure that the settings name, with a range where one is known.

        A measure that is taken from the observation gets the space's bounds as its range, unless it
        is unbounded or is summed over the steps.
        """
        used = {*self.measures, *self.recorded, self.success if self.succeeds_at_any_step else None}
        for name in self.reduce.keys() - used:
            raise UserError(f"env.reduce.{name} has no effect unless env.measures includes {name}")
        axes, sample = super().default_axes(), self.sample()
        for name in axes:
            entry, is_whole = entry_of(name), name == OBSERVATION and name not in sample.sizes
            if entry is None and not is_whole:
                continue
            space: Any = spaces.flatten_space(sample.observation_space)
            if (entry or 0) >= len(space.low):
                raise UserError(f"{name}: an observation has only {len(space.low)} entries")
            low, high = (np.asarray(b[entry], float).squeeze() for b in (space.low, space.high))
            axes[name] = {"size": low.size} if low.ndim else {}
            is_bounded = (low < high) & (low > -_WIDEST_RANGE) & (high < _WIDEST_RANGE)
            if is_bounded.all() and self.reduce.get(name) != "sum":
                axes[name] |= {"low": low.tolist(), "high": high.tolist()}
        return axes

    def cautions(self, *, was_cut: bool) -> tuple[str, ...]:
        """Return a warning if the default `max_steps` truncates episodes or could do so.

        It could if the environment's own limit is higher. `was_cut` says whether it has. A limit
        that the user chose gets no warning.
        """
        env_step_limit = self.sample().env_step_limit
        if "max_steps" in self.model_fields_set or not (
            was_cut or (env_step_limit or 0) > self.max_steps
        ):
            return ()
        though = f", though its own limit is {env_step_limit:,}" if env_step_limit else ""
        return (
            f"episodes of {self.id} are cut at {self.max_steps:,} steps{though}. Set env.max_steps "
            "to choose the limit",
        )
