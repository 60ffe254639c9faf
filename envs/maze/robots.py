"""The robots of one environment: what the single and the vector form share."""

import contextlib
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from stepstones.envs.compiled.lanes import WIDTH
from stepstones.envs.compiled.notice import telling_of_compiles
from stepstones.envs.maze import episodes
from stepstones.envs.maze.layout import EPISODE_STEPS, Maze
from stepstones.envs.maze.simulation import HEADING, SENSORS, world_table
from stepstones.envs.vector import one_of, step_limit, whole_number
from stepstones.envs.window import Window

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 50}
MAX_STEPS = 100_000


def observation_space() -> spaces.Space[Any]:
    return spaces.Box(0, 1, (SENSORS,), np.float32)


def action_space() -> spaces.Space[Any]:
    return spaces.Box(-1, 1, (2,), np.float32)


def episode_steps(max_steps: int | None, max_episode_steps: int | None) -> int:
    """An episode's length: the lesser of the two limits as far as they are set, or else 400."""
    limit = step_limit(max_episode_steps)
    if max_steps is None:
        return whole_number("max_episode_steps", limit or EPISODE_STEPS, 1, MAX_STEPS)
    return min(whole_number("max_steps", max_steps, 1, MAX_STEPS), limit or MAX_STEPS)


class Robots:
    """Robots that share a maze but never meet. `reports` has a row on each: see `episodes`."""

    def __init__(self, maze: Maze, count: int, max_steps: int, render_mode: str | None) -> None:
        self.maze = maze
        self.max_steps = max_steps
        self.table = world_table(maze, max_steps)
        self.reports = np.zeros((count, episodes.REPORT_SIZE))
        self._blocks = episodes.new_blocks(count)
        self._started = False
        self._render_mode = one_of("render_mode", render_mode, [None, *METADATA["render_modes"]])
        self._window = Window("Maze", METADATA["render_fps"])
        self._trails: list[list[NDArray[np.float64]]] = [
            [] for _ in range(count * bool(render_mode))
        ]

    def move_to(self, maze: Maze) -> None:
        """Change the maze. If it is another, every robot must be restarted."""
        if maze is not self.maze:
            self.maze, self.table, self._started = maze, world_table(maze, self.max_steps), False

    def restart(self, chosen: NDArray[np.bool_]) -> None:
        """Put the chosen robots, (count,), at the start."""
        if not self._started and not chosen.all():
            raise ResetNeeded("the first reset() must reset every slot")
        idle = np.zeros((len(chosen), 2), np.float32)
        with contextlib.nullcontext() if self._started else telling_of_compiles():
            episodes.step(self.table, self._blocks, idle, chosen, self.reports, False)
        self._started = True
        if self._render_mode:
            self._trace(chosen)

    def step(self, actions: Any, shape: tuple[int, ...], restarts: NDArray[np.bool_]) -> None:
        """Apply actions, which must have `shape`, to all but the robots in `restarts`."""
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        try:
            array = np.ascontiguousarray(actions, np.float32)
        except (TypeError, ValueError):
            raise ValueError(f"an action must be numbers, not {actions!r}") from None
        if array.shape != shape:
            raise ValueError(f"an action must have shape {shape}, not {array.shape}")
        array = array.reshape(-1, 2)
        if not episodes.step(self.table, self._blocks, array, restarts, self.reports, True):
            raise ValueError(f"an action must be finite, not {actions!r}")
        if self._render_mode:
            self._trace(restarts)

    def frame(self, robots: range) -> NDArray[np.uint8]:
        """A (height, width, 3) picture of some robots and their trails."""
        from stepstones.envs.maze.drawing import draw

        headings = self._blocks[:, HEADING : HEADING + WIDTH].ravel()
        return draw(self.maze, [(np.array(self._trails[r]), headings[r]) for r in robots])

    def close(self) -> None:
        self._window.close()

    def _trace(self, restarted: NDArray[np.bool_]) -> None:
        for robot, trail in enumerate(self._trails):
            if restarted[robot]:
                trail.clear()
            trail.append(self.reports[robot, episodes.POSITION].copy())
        if self._render_mode == "human":
            self._window.show(self.frame(range(len(self._trails))))
