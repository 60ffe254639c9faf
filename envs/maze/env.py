"""A maze as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from stepstones.envs.making import asked_episode_steps
from stepstones.envs.maze import robots
from stepstones.envs.maze.catalogue import find_maze
from stepstones.envs.maze.episodes import POSITION, REWARD
from stepstones.envs.maze.options import PLACES, rearranged
from stepstones.envs.maze.simulation import SENSORS, Floats
from stepstones.envs.vector import known_options


class MazeEnv(gymnasium.Env[Floats, Floats]):
    """One robot in a maze. `docs/mazes.md` has the spaces, the reward and the arguments."""

    metadata = robots.METADATA

    def __init__(
        self, *, max_steps: int | None = None, render_mode: str | None = None, **maze: Any
    ) -> None:
        """`maze` holds the arguments of `catalogue.find_maze`.

        An episode has `max_steps`, or the `max_episode_steps` of `gym.make` if that is less or is
        given alone. With neither it has 400.
        """
        self.maze = self._own_maze = find_maze(**maze)  # The first follows a reset's options.
        self._name = maze.get("name")
        self.render_mode = render_mode
        self.observation_space = robots.observation_space()
        self.action_space = robots.action_space()
        steps = robots.episode_steps(max_steps, asked_episode_steps(type(self)))
        self._robots = robots.Robots(self.maze, 1, steps, render_mode)
        self._nobody = np.zeros(1, np.bool_)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """`options` may choose this episode's `start`, `heading` and `goal`: see `rearranged`."""
        self.maze = rearranged(self._own_maze, known_options(options, *PLACES), self._name)
        super().reset(seed=seed)
        self._robots.move_to(self.maze)
        self._robots.restart(~self._nobody)
        report = self._robots.reports[0]
        return report[:SENSORS].astype(np.float32), {"position": report[POSITION].copy()}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self._robots.step(action, (2,), self._nobody)
        report = self._robots.reports[0]
        reward, terminated, truncated = report[REWARD:].tolist()
        info: dict[str, Any] = {"position": report[POSITION].copy()}
        if terminated or truncated:
            x, y = report[POSITION].tolist()
            info.update(is_success=bool(terminated), measures={"x": x, "y": y})
        return report[:SENSORS].astype(np.float32), reward, bool(terminated), bool(truncated), info

    def render(self) -> NDArray[np.uint8] | None:
        return self._robots.frame(range(1)) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._robots.close()
