"""The settings that every kind of environment has, and what it must provide."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray
from pydantic import Field

from stepstones.contracts.runner import Runner
from stepstones.contracts.settings import Settings, preset_values, validated
from stepstones.contracts.task import Axis, Task, columns_of
from stepstones.errors import UserError, unknown

__all__ = ["AnyVectorEnv", "Environment", "View"]

AnyVectorEnv = VectorEnv[Any, Any, Any]

MAX_MEASURES = 4096  # Numbers in a behaviour.


@dataclass(frozen=True, eq=False)
class View:
    """A plan of an environment from above, on which a report draws paths and end points.

    The environment gives the agent's (x, y) as `info["position"]`, at the reset and at each step.

    Attributes:
        bounds: (2, 2): the least and the greatest x, y to show.
        walls: (walls, 4): x1, y1, x2, y2 of each line to draw.
        start: Where the agent starts.
        goal: Where it should get to, if anywhere.
        goal_radius: How near to the goal is near enough.
        measures: The two measures that hold the last x and y.
        unit: Of x and y.
        agent: What captions call the agent.
        downward: Whether y grows downward.
        remark: Ends the caption of the end points.
    """

    bounds: NDArray[np.float64]
    walls: NDArray[np.float64]
    start: tuple[float, float]
    goal: tuple[float, float] | None = None
    goal_radius: float = 0.0
    measures: tuple[str, str] = ("x", "y")
    unit: str = "units"
    agent: str = "agent"
    downward: bool = False
    remark: str = ""


class Environment(Settings):
    """A kind of environment, as the search sees it. Its fields are the keys under `env`.

    A plain Gymnasium or PettingZoo environment needs no subclass: pass its class as `env=`.
    Subclass this for one with a native vector form, baselines, presets or a view.

    A subclass must have `task`, `default_axes`, and either `make_vector` or `runner`. The rest is
    optional. A ValueError from `completed` or `task` refuses the settings.

    Attributes:
        max_slots: The most episodes to step side by side.
        preset_file: The file in `conf/presets` that `presets` reads, without its ending.
        file_settings: Each setting that names a file, and the setting that keeps its content.
        steps_in_python: Whether its episodes are slow, and other people's code. A run then shares
            them among processes, checks that a seed repeats, and saves if one fails.
        ranges_optional: Whether a measure may have no range, as novelty search allows.
        can_be_watched: Whether `make` gives something to replay.
        measure_settings: Settings that say only what is measured.
        sensing_settings: Others that change what a search sees. Both kinds leave scores
            comparable, so a report compares runs that differ in them.
        label_settings: Settings whose values make up the environment's name in a report.
        own_settings: Settings that do not carry over when a champion plays another environment of
            this kind. All others do, unless that environment sets them.
    """

    max_slots: ClassVar[int] = 16_384
    preset_file: ClassVar[str] = ""
    file_settings: ClassVar[Mapping[str, str]] = {}
    steps_in_python: ClassVar[bool] = False
    ranges_optional: ClassVar[bool] = False
    can_be_watched: ClassVar[bool] = True
    measure_settings: ClassVar[tuple[str, ...]] = ("measures", "axes")
    sensing_settings: ClassVar[tuple[str, ...]] = ()
    label_settings: ClassVar[tuple[str, ...]] = ("name",)
    own_settings: ClassVar[tuple[str, ...]] = ()

    name: str
    """A label for folders and reports."""
    kind: str
    """Which subclass reads these settings."""
    measures: tuple[str, ...] = Field(default=(), max_length=MAX_MEASURES)
    """The measures that make up a behaviour: the axes of the map and of novelty."""
    axes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Per measure, `low`, `high`, `log` and `unit`, where they differ from the default."""

    # What a subclass must have: the first two, and either of the others.

    @abstractmethod
    def task(self) -> Task:
        """Return the spaces, measures and axes that these settings lead to."""

    @abstractmethod
    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Return each measure on offer, with the fields of its `Axis` as far as they are known.

        A vector measure also has its `size`, and its `low` and `high` may be lists.
        """

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        """Make a vector environment that does not autoreset, and whose finished slots idle.

        It is reset with a seed for each slot. The `info` of a slot's last step has `measures`, and
        may have `is_success` and `cycles`, the time steps simulated. With several agents,
        observations and actions have a row for each, those of slot 0 first. So has
        `info["action_mask"]`, if the interface has `mask_in_info`.
        """
        raise UserError(f"env {self.label} must have make_vector() or runner()")

    def runner(self, task: Task) -> Runner | None:
        """Return what plays the episodes, or None to use `make_vector`."""
        return None

    # Its settings.

    @property
    def label(self) -> str:
        """The name that messages use for this environment."""
        words = (str(getattr(self, key)).removeprefix("@") for key in self.label_settings)
        return " ".join(dict.fromkeys(words))

    def completed(self, observation: str | None) -> Self:
        """Return a copy with every default filled in. `observation` is the algorithm's choice."""
        defaults = self.default_axes()
        for name in (*self.measures, *self.axes):
            if name not in defaults:
                raise UserError(unknown("measure", name, defaults))
        if len(set(self.measures)) < len(self.measures):
            raise UserError(f"env.measures names a measure twice: {list(self.measures)}")
        for name in self.axes.keys() - set(self.measures):
            raise UserError(f"env.axes.{name} has no effect unless env.measures includes {name}")
        axes = {name: defaults[name] | self.axes.get(name, {}) for name in self.measures}
        for name, fields in axes.items():
            if fields.get("size") != defaults[name].get("size"):
                raise UserError(f"env.axes.{name}.size follows from the environment")
        settings = self.model_copy(update={"axes": axes})
        checked = settings.task_axes()
        axes |= {n: checked[n].model_dump() for n in axes if n in checked and checked[n].is_ranged}
        return settings

    def recording(self, names: Sequence[str]) -> Self:
        """Return settings whose task has these measures too, as far as they are on offer.

        A run calls this with the names of its `objectives`, before `completed`. Only an
        environment that records no more than `measures` needs to override it.
        """
        return self

    def task_axes(self) -> dict[str, Axis]:
        """Return the axes of completed settings, for `task`. A vector has one for each entry."""
        axes: dict[str, Axis] = {}
        for name, fields in self.axes.items():
            axes |= _axes_of(name, fields, self.ranges_optional)
        if len(axes) > MAX_MEASURES:
            raise UserError(f"env.measures may have {MAX_MEASURES:,} numbers, not {len(axes):,}")
        return axes

    def presets(self) -> Mapping[str, Any]:
        """Return this environment's defaults for the rest of a run.

        Returns:
            Any of `{"run": {key: value}}` and `{kind: {name: {key: value}}}`, where the kind is
            `algorithm`, `variant`, `scorer` or `map`. What the user sets wins over these.
        """
        return preset_values(self.preset_file)

    def shortened(self, ticks: int) -> Self:
        """Return a copy whose episodes end after at most `ticks` time steps, for `cutoff`.

        Only a task whose return is the time survived, or minus that, should offer it.
        """
        raise UserError(f"env {self.label} has no cutoff: its return is not a time survived")

    # For replays and reports.

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        """Make one environment, for a replay or a picture.

        If it has several agents, its `is_team` is true, and observations, actions and
        `info["agents"]` are tuples with an entry for each.
        """
        raise UserError(f"env {self.label} has nothing to watch")

    def frames(self, env: gymnasium.Env[Any, Any]) -> Iterator[Any] | None:
        """Return the pictures of `env`'s last step if a step spans many frames, else None."""
        frames = getattr(env.unwrapped, "frames", None)
        return frames() if callable(frames) else None

    def view(self) -> View | None:
        """Return a plan to draw paths on, or None if the agent has no position."""
        return None

    def baselines(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        """Return the fixed policies that a report compares with, by name.

        Each takes (n, inputs) flat observations, of the kind that `completed(None)` chooses by
        default, and returns n actions.
        """
        return {}

    def terms(self) -> Mapping[str, str]:
        """Return sentences for a report's reader, by what they explain.

        That is the `"task"`, what a `"replay"` shows, each measure, and each of `signal_names`.
        """
        return {}

    def signal_names(self) -> tuple[Sequence[str], Sequence[str]]:
        """Return short names for a network's inputs and outputs. By default they are numbered."""
        return (), ()

    # For one that runs other people's code.

    def option(self) -> str:
        """Return the name of the registered env that these settings need, if they need one."""
        return self.name

    def imports(self) -> str | None:
        """Return the module that making the environment would import, or None."""
        return None

    def risks(self) -> list[str]:
        """List what making the environment would do that needs `--trust` in a stranger's run."""
        return [f"import {self.imports()}"] if self.imports() else []

    def code(self) -> Sequence[object]:
        """Return the classes, functions and modules behind the environment, beside this class.

        A run refuses to go on if they have changed.
        """
        return ()

    def process_setup(self) -> Callable[[], object] | None:
        """Return what another process must call before it can make the environment, or None."""
        return None


def _axes_of(name: str, fields: Mapping[str, Any], range_is_optional: bool) -> dict[str, Axis]:
    key, given = f"env.axes.{name}", dict(fields)
    size = given.pop("size", None)
    if not (size is None or (isinstance(size, int) and 0 < size <= MAX_MEASURES)):
        raise UserError(f"the measure {name} may have 1 to {MAX_MEASURES:,} numbers, not {size}")
    if range_is_optional and not given.keys() & {"low", "high", "log"}:
        given |= {"low": 0, "high": 1, "is_ranged": False}
    columns = columns_of(name, size)
    lists = {
        end: given[end] for end in ("low", "high") if size and isinstance(given.get(end), list)
    }
    for end, values in lists.items():
        if len(values) != size:
            raise UserError(f"{key}.{end} must be one number or {size}, not {len(values)}")
    if not lists:
        return dict.fromkeys(columns, validated(Axis, given, key))
    return {
        column: validated(Axis, given | {end: values[index] for end, values in lists.items()}, key)
        for index, column in enumerate(columns)
    }
