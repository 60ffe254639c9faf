"""The settings that make a maze the task of a search."""

import functools
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import gymnasium
from gymnasium.vector import AutoresetMode
from pydantic import Field

from stepstones.contracts.environment import MAX_MEASURES, AnyVectorEnv, Environment, View
from stepstones.contracts.interface import Interface
from stepstones.contracts.settings import Settings, optional
from stepstones.contracts.task import Task, columns_of
from stepstones.envs.maze.catalogue import DEFAULT_GOAL, find_maze
from stepstones.envs.maze.files import format_maze
from stepstones.envs.maze.layout import EPISODE_STEPS, GOAL_RADIUS, Maze

_INPUTS = {
    f"wall at {angle}°": f"The distance to a wall, {angle}° from the robot's heading."
    for angle in (-90, -45, 0, 45, 90, 180)
} | {
    f"goal at {angle}°": f"1 if the goal is in the quarter centred {angle}° from the heading."
    for angle in (0, 90, 180, 270)
}
_OUTPUTS = {"turn": "The change in the robot's turn rate.", "speed": "The change in its speed."}


class RandomMaze(Settings):
    """The settings of a generated maze, which are the arguments of `MazeRandom-v0`."""

    maze_seed: int = 0
    """The seed that decides the walls, the start and the goal."""
    size: float = 200.0
    """The length of the square maze's side, in maze units."""
    corridor: float = 50.0
    """The least width of a corridor, in maze units."""
    curvature: float = 0.0
    """How far the inner walls are bent, from 0 (straight) to 1."""


@functools.lru_cache(maxsize=64)
def _generated_text(maze_seed: int, size: float, corridor: float, curvature: float) -> str:
    """Return the maze file of a generated maze."""
    from stepstones.envs.maze.generator import generate  # Imported late: it loads SciPy.

    return format_maze(generate(maze_seed, size, corridor, curvature))


class MazeSettings(Environment):
    """The settings of `env.kind=maze`: a maze that ships, one in a file, or a generated one."""

    preset_file: ClassVar[str] = "maze"
    file_settings: ClassVar[Mapping[str, str]] = {"path": "text"}
    measure_settings: ClassVar[tuple[str, ...]] = ("measures", "axes", "samples")
    own_settings: ClassVar[tuple[str, ...]] = ("maze", "goal", "path", "text", "random")

    measures: tuple[str, ...] = ("x", "y")
    """The measures of behaviour: `x` and `y` of the robot's last position, or its `path`."""
    maze: str | None = None
    """The name of a maze that ships with the package: `medium`, `hard` or `large`."""
    goal: str | None = DEFAULT_GOAL
    """Which of the Large Maze's goals to seek, from "A" to "N". In any maze, null means no goal."""
    radar: bool = optional(True)
    """Whether the robot senses the goal's direction. If not, those four inputs read 0."""
    path: str | None = None
    """The path of a maze file."""
    text: str | None = None
    """The content of the maze file. It is read from `path`, so that a stored run needs no file."""
    random: RandomMaze | None = None
    """The settings of a generated maze."""
    max_steps: int = Field(default=EPISODE_STEPS, ge=1, le=100_000)
    """The most steps in an episode."""
    samples: int = optional(10, ge=1, le=MAX_MEASURES // 2)
    """The number of positions in the measure `path`, taken at equal intervals of an episode."""

    def layout(self) -> Maze:
        """Return the maze's walls, start and goal."""
        return find_maze(**self._maze_arguments())

    def completed(self, observation: str | None) -> Self:
        if (self.maze or self.random) and (self.path or self.text):
            raise ValueError("env.path goes with env=maze_file")
        if self.maze and self.random:
            raise ValueError("env.random goes with env=maze_random")
        if "path" in self.measures and self.samples > self.max_steps:
            raise ValueError(f"env.samples={self.samples} may be at most env.max_steps")
        if "samples" in self.model_fields_set and "path" not in self.measures:
            raise ValueError("env.samples has no effect unless env.measures includes path")
        settings = self
        if self.maze is None and self.random is None and self.text is None:
            if self.path is None:
                raise ValueError("env=maze_file needs env.path=, a maze file")
            settings = self.model_copy(update={"text": format_maze(find_maze(path=self.path))})
        return Environment.completed(settings, observation)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        ranges = zip("xy", self.layout().bounds.T.tolist(), strict=True)
        axes: dict[str, dict[str, Any]] = {
            name: {"low": low, "high": max(high, low + 1), "unit": "maze units"}
            for name, (low, high) in ranges
        }
        ends = {end: [axes["x"][end], axes["y"][end]] * self.samples for end in ("low", "high")}
        return axes | {"path": {"size": 2 * self.samples, "unit": "maze units"} | ends}

    def task(self) -> Task:
        env, maze = self.make(), self.layout()
        return Task(
            interface=Interface.of(env.observation_space, env.action_space, scale=False),
            measures=("x", "y", *columns_of("path", 2 * self._samples)),
            axes=self.task_axes(),
            floor=-maze.diagonal,
            ceiling=math.dist(maze.start, maze.goal) * maze.goal_counts,
            noisy=False,
            solvable=maze.goal_counts,
            objective="progress to the goal (maze units)",
        )

    def view(self) -> View:
        maze = self.layout()
        return View(
            maze.bounds,
            maze.walls,
            maze.start,
            maze.goal if maze.goal_counts else None,
            GOAL_RADIUS,
            unit="maze units",
            agent="robot",
            downward=True,  # As in the papers.
            remark="The objective is nearness to the goal in a straight line, whatever walls lie "
            "between; that line is dotted where the best champion fell short.",
        )

    def terms(self) -> dict[str, str]:
        return {
            "task": "A robot with range sensors must reach a goal in a maze. Its objective is how "
            "much nearer it ends than it began, in a straight line, which leads into dead ends.",
            "x": "How far to the right the robot ended.",
            "y": "How far down the robot ended.",
            "path": "The robot's positions at even times along its way.",
            **_INPUTS,
            **_OUTPUTS,
        }

    def signal_names(self) -> tuple[list[str], list[str]]:
        return list(_INPUTS), list(_OUTPUTS)

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        from stepstones.envs.maze.env import MazeEnv

        return MazeEnv(max_steps=self.max_steps, render_mode=render_mode, **self._maze_arguments())

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        from stepstones.envs.maze.env import MazeVectorEnv

        return MazeVectorEnv(
            num_envs,
            autoreset_mode=AutoresetMode.DISABLED,
            max_steps=self.max_steps,
            samples=self._samples,
            **self._maze_arguments(),
        )

    @property
    def _samples(self) -> int:
        """The number of positions to record in an episode: 0 unless `path` is a measure."""
        return self.samples if "path" in self.measures else 0

    def _maze_arguments(self) -> dict[str, Any]:
        text = _generated_text(**self.random.model_dump()) if self.random else self.text
        return {"name": self.maze, "text": text, "goal": self.goal, "radar": self.radar}
