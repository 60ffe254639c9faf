"""What the kinds of environment that run other people's code have in common."""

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
_WIDEST_RANGE = 1e6  # A bound beyond this stands for none.


@dataclass(frozen=True, eq=False)
class Sample:
    """What one instance of an environment shows of itself."""

    observation_space: spaces.Space[Any]  # Of one agent.
    interface: Interface
    agents: int = 1
    sizes: dict[str, int | None] = field(default_factory=dict)  # Of the measures that it gave.
    own_limit: int | None = None  # The steps after which it ends an episode itself.
    code: Sequence[object] = ()
    is_team: bool = False  # Whether it is a PettingZoo environment.


class Idle(Policy):
    """A fixed linear policy, to take a sample with."""

    def __init__(self, interface: Interface) -> None:
        self._biases = np.linspace(-0.1, 0.2, interface.outputs)

    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        return np.asarray(np.tanh(0.1 * observations.mean(axis=1, keepdims=True) + self._biases))


class OutsideSettings(Environment):
    """An environment that is other people's code. A sample, taken once, shows its spaces."""

    steps_in_python: ClassVar[bool] = True
    ranges_optional: ClassVar[bool] = True
    max_slots: ClassVar[int] = 2048
    measure_settings: ClassVar[tuple[str, ...]] = ("measures", "axes", "recorded")
    label_settings: ClassVar[tuple[str, ...]] = ("name", "id")
    own_settings: ClassVar[tuple[str, ...]] = ("id", "kwargs", "floor", "noisy", "success")

    id: str
    """Which environment it is."""
    floor: float | None = None
    """The lowest possible objective, from which QD-scores are counted."""
    noisy: bool = optional(True)
    """False if every seed plays alike. One episode is then enough, and nothing is tested again."""
    success: str | None = optional(None, min_length=1)
    """The key of the last `info` that says if an episode succeeded; by default `is_success`."""
    recorded: tuple[str, ...] = optional(())
    """Measures that are recorded, but are no axes. Those among `objectives` are added for you."""

    _sample: Sample | None = PrivateAttr(None)
    _registered: Callable[..., Any] | None = PrivateAttr(None)

    def model_post_init(self, context: Registry | None) -> None:
        """Take the object that `id` stands for from the call's registry, if one was given."""
        if context and self.id.startswith(REGISTERED_ID):
            entry = context.entries["env"].get(self.option())
            self._registered = entry.load() if entry else None

    @abstractmethod
    def take_sample(self) -> Sample: ...

    def sample(self) -> Sample:
        self._sample = self._sample or self.take_sample()
        return self._sample

    def registered(self) -> Callable[..., Any] | None:
        """The class or function that `id` stands for, if it does. It is looked up only once."""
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
        """Import the module that `id` names, which may lie in the working folder."""
        if (module := self.imports()) is None:
            return None
        if module not in sys.modules and find_spec(module.partition(".")[0]) is None:
            sys.path.append(str(Path.cwd()))
        return import_module(module)

    def code(self) -> Sequence[object]:
        return self.sample().code

    def process_setup(self) -> Callable[[], object] | None:
        """Send the registered ids along, since its code may ask for one that a script added."""
        return RegisteredIds(self.take_sample)

    def successes(self) -> Successes:
        return Successes(self.success, f"env {self.label}")

    def presets(self) -> Mapping[str, Any]:
        return merged(super().presets(), {} if self.noisy else {"run": {"episodes": 1}})

    def recording(self, names: Sequence[str]) -> Self:
        wanted = [name for name in names if name not in (*self.measures, *self.recorded)]
        if not wanted:
            return self
        trial = self.model_copy(update={"recorded": (*self.recorded, *wanted)})
        given = {*trial.sample().sizes, OBSERVATION}
        offered = [name for name in wanted if name in given or entry_of(name) is not None]
        return trial.model_copy(update={"recorded": (*self.recorded, *dict.fromkeys(offered))})

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Offer every measure that the settings name, since any key of an info may be one."""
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
    """An outside environment whose episodes have steps."""

    preset_file: ClassVar[str] = "gym"
    measure_settings: ClassVar[tuple[str, ...]] = ("measures", "axes", "recorded", "reduce")

    kwargs: dict[str, Any] = Field(default_factory=dict)
    """More arguments for the environment."""
    max_steps: int = Field(default=DEFAULT_MAX_STEPS, ge=1, le=10_000_000)
    """Cuts short an episode that the environment would not end."""
    reduce: dict[str, Reduction] = optional({})
    """Per measure, what counts of an episode's steps: `last`, `mean`, `sum`, `min` or `max`."""

    @property
    def succeeds_at_any_step(self) -> bool:
        """Whether an episode counts as a success even if it is none by its last step."""
        return self.success is not None and self.reduce.get(self.success) == "max"

    def risks(self) -> list[str]:
        """Count `kwargs` as a risk, since they can tell an environment to open anything."""
        return super().risks() + [f"pass {self.kwargs} to the environment"] * bool(self.kwargs)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Give each bounded entry of the observation its bounds as a range, unless summed."""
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
        """Return a warning if our default limit on steps, which nobody chose, cuts episodes."""
        own_limit = self.sample().own_limit
        if "max_steps" in self.model_fields_set or not (
            was_cut or (own_limit or 0) > self.max_steps
        ):
            return ()
        though = f", though its own limit is {own_limit:,}" if own_limit else ""
        return (
            f"episodes of {self.id} are cut at {self.max_steps:,} steps{though}. Set env.max_steps "
            "to choose the limit",
        )
