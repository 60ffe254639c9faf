"""`Environment`, the base class that describes a kind of environment to the search."""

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
"""A Gymnasium vector environment with any spaces."""

MAX_MEASURES = 4096  # The most entries that a behaviour may have.


@dataclass(frozen=True, eq=False)
class View:
    """A plan of an environment from above, on which a report draws paths and end points.

    `Environment.view` returns one. The environment that `Environment.make` returns must give the
    agent's (x, y) as `info["position"]`, at the reset and at each step.

    Attributes:
        bounds: (2, 2): the area to show, as `[[least x, least y], [greatest x, greatest y]]`.
        walls: (walls, 4): the x1, y1, x2 and y2 of each line to draw.
        start: The (x, y) where the agent starts.
        goal: The (x, y) that it should reach, or None if there is no goal.
        goal_radius: The distance from the goal within which it counts as reached.
        measures: The names of the two measures that hold the agent's final x and y.
        unit: The unit of x and y, for the axis labels.
        agent: What captions call the agent, such as "robot".
        downward: Whether y grows downward in the picture.
        remark: A sentence to add to the picture's caption.

    Example:
        ```python
        view = stepstones.View(
            bounds=np.array([[0.0, 0.0], [10.0, 10.0]]),
            walls=np.array([[5.0, 0.0, 5.0, 7.0]]),
            start=(1.0, 1.0),
            goal=(9.0, 1.0),
            goal_radius=0.5,
            unit="m",
        )
        ```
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
    """The settings of a kind of environment, with the methods that the search needs to run it.

    A plain Gymnasium or PettingZoo environment needs no subclass: pass its class as `env=`.
    Subclass this for an environment that steps many episodes at once, or that has baselines,
    presets or a view. It is a frozen pydantic model, and each field becomes a key under `env`.

    A subclass must write three methods:

    - `task` describes the spaces and the measures.
    - `default_axes` gives the range of each measure.
    - `make_vector` makes a vector environment. Or else `runner` returns a `Runner`, which plays
      whole episodes in any way that it likes.

    Example:
        ```python
        LINE = gym.spaces.Box(-1, 1, (1,))

        class Walkers(gym.vector.VectorEnv):
            def reset(self, *, seed=None, options=None):
                self.x = np.array([np.random.default_rng(s).uniform(-0.1, 0.1) for s in seed])
                self.steps = 0
                return self.x[:, None], {}

            def step(self, actions):
                self.x, self.steps = np.clip(self.x + 0.1 * actions[:, 0], -1, 1), self.steps + 1
                ended = np.full(len(self.x), self.steps == 10)
                info = {"measures": {"x": self.x}}
                return self.x[:, None], self.x + 1, np.zeros_like(ended), ended, info

        class Walk(stepstones.Environment):
            measures: tuple[str, ...] = ("x",)
            can_be_watched = False  # It has no `make`.

            def task(self):
                interface = stepstones.Interface.of(LINE, LINE, scale=False)
                return stepstones.Task(interface=interface, measures=("x",), axes=self.task_axes())

            def default_axes(self):
                return {"x": {"low": -1, "high": 1}}

            def make_vector(self, num_envs):
                return Walkers()

        stepstones.run(env=Walk, population=20, generations=3)
        ```

    All other members are optional. To refuse a combination of settings, raise a ValueError from
    `completed` or `task`.

    Attributes:
        can_be_watched: Whether `make` returns an environment to replay. Set it to False if the
            subclass has no `make`.
        steps_in_python: Whether episodes are stepped by slow Python code. A run then shares them
            among processes, checks that a seed repeats, and saves a checkpoint if one fails.
        max_slots: The most episodes to step side by side. Larger batches are split.
        ranges_optional: Whether a measure may lack a range. Novelty search can use such a
            measure, and a map cannot.
        preset_file: The name, without ".yaml", of the file in stepstones' own `conf/presets`
            that the default `presets` reads.
        file_settings: For each setting that holds a file's path, the setting that `completed`
            fills with the file's content. A run is identified by the content, not the path.
        label_settings: The settings whose values make up the environment's name in messages and
            reports.
        measure_settings: The settings that only choose what is measured. Scores stay comparable,
            so a report compares runs that differ in them.
        sensing_settings: Other settings that change what the search sees and leave scores
            comparable, such as the kind of observation. A report treats them in the same way.
        own_settings: The settings to drop when a champion is tested on another env of this kind,
            such as a maze's layout. The rest carry over, unless that env sets them.
    """

    name: str
    """The environment's name in folders and reports."""
    kind: str
    """The registered kind of environment, which decides what other keys `env` has."""
    measures: tuple[str, ...] = Field(default=(), max_length=MAX_MEASURES)
    """The measures that make up a behaviour, for the map and for novelty."""
    axes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For each measure, any of `low`, `high`, `log` and `unit` that differ from its default."""

    # Required: `task`, `default_axes`, and either `make_vector` or `runner`.

    @abstractmethod
    def task(self) -> Task:
        """Return the environment's spaces, measures and axes. It is called after `completed`.

        Build the task's `interface` with `Interface.of`, and its `axes` with `self.task_axes()`.
        """

    @abstractmethod
    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Return every measure that the environment offers, with its default range.

        Returns:
            For each measure's name, a dict with any of `low`, `high`, `log` and `unit`, as in
            `Axis`. The user's `env.axes` overrides them. A measure that is a vector also has
            its `size`, and its `low` and `high` may be lists.
        """

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        """Make a vector environment that plays one episode in each of its slots.

        The run calls `reset(seed=seeds)` with a list of one seed for each slot, and then `step`
        until every episode has ended. The environment must not reset a slot by itself. It must
        accept actions for slots that have finished, and what it returns for those is ignored.

        When a slot's episode ends, the run reads its row of these arrays:

        - `info["measures"][name]`, for each of the task's measures;
        - `info["is_success"]`, if present;
        - `info["cycles"]`, the time steps simulated, if present. Otherwise it counts the steps.

        With several agents, observations and actions have a row for each agent, starting with
        the agents of slot 0. So does `info["action_mask"]`, if the interface has `mask_in_info`.

        Args:
            num_envs: The number of slots.

        Returns:
            A Gymnasium vector environment. The run may reset it many times, and closes it.
        """
        raise UserError(f"env {self.label} must have make_vector() or runner()")

    def runner(self, task: Task) -> Runner | None:
        """Make a `Runner`, for an environment that has no vector form.

        Args:
            task: The result of `task()`.

        Returns:
            The runner that is to play all episodes. With the default, None, the run uses
            `make_vector`.
        """
        return None

    # A helper for writing `task`.

    def task_axes(self) -> dict[str, Axis]:
        """Return the `axes` to give to `Task`. A vector measure has one axis for each entry."""
        axes: dict[str, Axis] = {}
        for name, fields in self.axes.items():
            axes |= _axes_of(name, fields, self.ranges_optional)
        if len(axes) > MAX_MEASURES:
            raise UserError(f"env.measures may have {MAX_MEASURES:,} numbers, not {len(axes):,}")
        return axes

    # Optional: class attributes, which the class's docstring explains.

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

    # Optional: completing the settings.

    @property
    def label(self) -> str:
        """The environment's name in messages: the values of its `label_settings`."""
        words = (str(getattr(self, key)).removeprefix("@") for key in self.label_settings)
        return " ".join(dict.fromkeys(words))

    def completed(self, observation: str | None) -> Self:
        """Check the settings, and fill in the defaults that depend on other settings.

        It is called before any work, and the run stores the result. The default checks
        `measures` and fills in `axes`, so an override should end by calling it.

        Args:
            observation: The kind of observation that the algorithm asks for in
                `Encoding.observation`, or None if it has no preference.

        Returns:
            A completed copy of the settings.

        Raises:
            ValueError: if the settings are not valid.
        """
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
        """Make sure that the measures which a run's `objectives` name are recorded.

        It is called before `completed`. Override it only if the environment records nothing
        but the measures in `self.measures`.

        Args:
            names: The names in `objectives`. Ignore any that the environment does not offer.

        Returns:
            Settings whose task also has those measures. The default returns `self`.
        """
        return self

    def presets(self) -> Mapping[str, Any]:
        """Return this environment's defaults for the run's other settings.

        Returns:
            A dict with any of the keys "run", "algorithm", "variant", "scorer" and "map". "run"
            holds settings directly, and the others hold them by the part's name, as in
            `{"run": {"episodes": 5}, "algorithm": {"neat": {"hidden": 1}}}`. The user's own
            settings override these.
        """
        return preset_values(self.preset_file)

    def shortened(self, ticks: int) -> Self:
        """Limit the length of episodes. It is called if the run sets `cutoff`.

        Override it only if an episode's return is the time survived, or minus that time. The
        default refuses `cutoff`.

        Args:
            ticks: The most time steps that an episode may last.

        Returns:
            A copy of the settings with that limit.
        """
        raise UserError(f"env {self.label} has no cutoff: its return is not a time survived")

    # Optional: replays and reports.

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        """Make a single environment, for replays, pictures and `check_plugin`.

        For a given seed it must play the same episode as the search did. If it has several
        agents, its attribute `is_team` must be true. Observations, actions and `info["agents"]`
        are then tuples with an entry for each agent.

        Args:
            render_mode: A Gymnasium render mode, such as "rgb_array", or None for no drawing.

        Returns:
            A Gymnasium environment.
        """
        raise UserError(f"env {self.label} has nothing to watch")

    def frames(self, env: gymnasium.Env[Any, Any]) -> Iterator[Any] | None:
        """Draw a step that spans several time steps. A replay calls this after each step.

        Args:
            env: The environment that `make("rgb_array")` returned.

        Returns:
            An RGB picture for each time step of the last step, or None to have the replay call
            `env.render()` once. The default calls `env.unwrapped.frames()` if that exists.
        """
        frames = getattr(env.unwrapped, "frames", None)
        return frames() if callable(frames) else None

    def view(self) -> View | None:
        """Return the plan on which a report draws paths. With the default, None, it draws none."""
        return None

    def baselines(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        """Provide the fixed policies that a report compares champions with.

        Args:
            seed: The seed for any policy that acts at random.

        Returns:
            Functions by name. Each takes (n, inputs) flattened observations, of the
            environment's default kind, and returns n actions. By default there are none.
        """
        return {}

    def terms(self) -> Mapping[str, str]:
        """Return sentences that explain the environment to a report's reader.

        Returns:
            A sentence under any of these keys: "task" for the task itself, "replay" for what a
            replay shows, the name of a measure, or a name from `signal_names`.
        """
        return {}

    def signal_names(self) -> tuple[Sequence[str], Sequence[str]]:
        """Return the names of a network's inputs and of its outputs, for a report's diagram.

        The default is two empty sequences, and the diagram then numbers them.
        """
        return (), ()

    # Optional: for an environment that loads code which its settings name.

    def option(self) -> str:
        """Return the name of the registered env that these settings refer to.

        The run looks that env up when it starts, and passes it on to worker processes. The
        default is `self.name`.
        """
        return self.name

    def imports(self) -> str | None:
        """Return the module that the settings tell the environment to import, or None."""
        return None

    def risks(self) -> list[str]:
        """Return what making the environment would do that is unsafe with untrusted settings.

        If the list is not empty, a stored run's environment is made only with `--trust`. Each
        entry completes the sentence "making the environment would ...". The default lists the
        import of `imports()`, if there is one.
        """
        return [f"import {self.imports()}"] if self.imports() else []

    def code(self) -> Sequence[object]:
        """Return the classes, functions and modules that the results depend on, besides this class.

        A run records their fingerprint, and refuses to resume if they have changed.
        """
        return ()

    def process_setup(self) -> Callable[[], object] | None:
        """Return a function that a worker process must call before it makes the environment.

        The function takes no arguments. The default, None, means that no setup is needed.
        """
        return None


def _axes_of(name: str, fields: Mapping[str, Any], range_is_optional: bool) -> dict[str, Axis]:
    """Return the checked `Axis` of each column that the measure `name` fills."""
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
