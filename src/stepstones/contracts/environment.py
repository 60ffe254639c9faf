"""The settings that every kind of environment has, and what it must provide."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any, ClassVar, Self

import gymnasium
import yaml
from gymnasium.vector import VectorEnv
from pydantic import Field

from stepstones.contracts.settings import Settings, validated
from stepstones.contracts.task import Axis, Task
from stepstones.errors import unknown

AnyVectorEnv = VectorEnv[Any, Any, Any]


class EnvSettings(Settings):
    """The `env` group."""

    max_slots: ClassVar[int] = 16_384  # The most episodes to step side by side.
    preset_file: ClassVar[str] = ""  # In conf/presets.

    name: str
    """A label for folders and reports."""
    kind: str
    """Which adapter reads these settings."""
    measures: tuple[str, ...] = Field(default=(), max_length=8)
    """The measures that make up a behaviour: the axes of the map and of novelty."""
    axes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Per measure, `low`, `high`, `log` and `unit`, where they are to differ from the default."""

    @abstractmethod
    def task(self) -> Task: ...

    @abstractmethod
    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        """One environment, to watch."""

    @abstractmethod
    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        """A vector environment that does not autoreset, and whose finished slots idle."""

    @abstractmethod
    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Each measure on offer, with its `Axis` as far as that is known."""

    def task_axes(self) -> dict[str, Axis]:
        """The axes of completed settings."""
        return {name: validated(Axis, axis, f"env.axes.{name}") for name, axis in self.axes.items()}

    def baselines(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        """Fixed policies to compare with, each from a batch of default observations to actions."""
        return {}

    def imports(self) -> str | None:
        """The module that making the environment would import, if these settings name one."""
        return None

    def presets(self) -> Mapping[str, Any]:
        """This environment's defaults for the rest of a run: see `stepstones.resolve`."""
        file = files("stepstones.conf").joinpath("presets", f"{self.preset_file}.yaml")
        return yaml.safe_load(file.read_text("utf-8")) if file.is_file() else {}

    def completed(self, observation: str | None) -> Self:
        """A copy with nothing left open. `observation` is the one that the algorithm prefers."""
        defaults = self.default_axes()
        for name in (*self.measures, *self.axes):
            if name not in defaults:
                raise ValueError(unknown("measure", name, defaults))
        if len(set(self.measures)) < len(self.measures):
            raise ValueError(f"env.measures names a measure twice: {list(self.measures)}")
        for name in self.axes.keys() - set(self.measures):
            raise ValueError(f"env.axes.{name} has no effect unless env.measures includes {name}")
        axes = {
            name: validated(Axis, defaults[name] | self.axes.get(name, {}), f"env.axes.{name}")
            for name in self.measures
        }
        return self.model_copy(update={"axes": {n: axis.model_dump() for n, axis in axes.items()}})
