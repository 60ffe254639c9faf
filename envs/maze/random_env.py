"""`MazeRandom-v0`: a generated maze, or a new one at each reset."""

import dataclasses
from typing import Any

import gymnasium

from stepstones.envs.maze import generator
from stepstones.envs.maze.env import MazeEnv
from stepstones.envs.maze.files import format_maze
from stepstones.envs.maze.layout import EPISODE_STEPS
from stepstones.envs.maze.simulation import Floats


class RandomMazeEnv(MazeEnv):
    """With `maze_seed=None` each reset draws one, unless its `options` have a `maze_seed`."""

    def __init__(
        self,
        *,
        maze_seed: int | None = 0,
        size: float = generator.SIZE,
        corridor: float = generator.CORRIDOR,
        curvature: float = 0.0,
        radar: bool = True,
        max_steps: int = EPISODE_STEPS,
        render_mode: str | None = None,
    ) -> None:
        self._own_seed, self._layout = maze_seed, (size, corridor, curvature)
        self.maze_seed = 0 if maze_seed is None else maze_seed  # Of the present maze.
        text = format_maze(generator.generate(self.maze_seed, *self._layout))
        super().__init__(text=text, radar=radar, max_steps=max_steps, render_mode=render_mode)
        self.deception = generator.deception(self.maze)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        gymnasium.Env.reset(self, seed=seed)
        wanted = (options or {}).get("maze_seed", self._own_seed)
        if wanted is None:
            wanted = int(self.np_random.integers(generator.MAX_SEED))
        if wanted != self.maze_seed:
            generated = generator.generate(wanted, *self._layout)
            self.maze = dataclasses.replace(generated, radar=self.maze.radar)
            self.maze_seed, self.deception = wanted, generator.deception(self.maze)
            self._robots.move_to(self.maze)
        observation, info = super().reset()
        return observation, info | {"maze_seed": self.maze_seed, "deception": self.deception}
