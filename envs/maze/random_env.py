"""`MazeRandom-v0`: a robot in one generated maze, or in a new one at each reset."""

import dataclasses
import functools
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from stepstones.envs.arguments import MAX_SEED, known_options, whole_number
from stepstones.envs.forms import MAX_ENVS, checked_autoreset_mode
from stepstones.envs.maze import generator
from stepstones.envs.maze.catalogue import PLACES
from stepstones.envs.maze.env import MazeEnv
from stepstones.envs.maze.files import format_maze
from stepstones.envs.maze.simulation import Floats


class RandomMazeEnv(MazeEnv):
    """A Gymnasium environment of one robot in a generated maze.

    It takes the arguments of `generator.generate` and of `MazeEnv`. With `maze_seed=None`, each
    reset draws a new maze. A reset's `options["maze_seed"]` chooses the maze for that episode.
    """

    def __init__(
        self,
        *,
        maze_seed: int | None = 0,
        size: float = generator.SIZE,
        corridor: float = generator.CORRIDOR,
        curvature: float = 0.0,
        radar: bool = True,
        max_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._default_seed, self._layout = maze_seed, (size, corridor, curvature)
        self.maze_seed = 0 if maze_seed is None else maze_seed  # The current maze's seed.
        text = format_maze(generator.generate(self.maze_seed, *self._layout))
        super().__init__(text=text, radar=radar, max_steps=max_steps, render_mode=render_mode)
        self.deception = generator.deception(self.maze)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        gymnasium.Env.reset(self, seed=seed)
        places = known_options(options, "maze_seed", *PLACES)
        wanted = places.pop("maze_seed", self._default_seed)
        if wanted is None:
            wanted = int(self.np_random.integers(MAX_SEED))
        if wanted != self.maze_seed:
            generated = generator.generate(wanted, *self._layout)
            self._slots.default_maze = dataclasses.replace(generated, radar=self.maze.radar)
            self.maze_seed, self.deception = wanted, generator.deception(generated)
        observation, info = super().reset(options=places)
        info["maze_seed"] = self.maze_seed
        if not places.keys() & {"start", "goal"}:  # It holds only for the generated start and goal.
            info["deception"] = self.deception
        return observation, info


def vector_env(
    num_envs: int = 1,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **arguments: Any,
) -> SyncVectorEnv:
    """Return a `SyncVectorEnv` of generated mazes. Our compiled form needs one shared maze."""
    make = functools.partial(gymnasium.make, "stepstones/MazeRandom-v0", **arguments)
    makers = [make] * whole_number("num_envs", num_envs, 1, MAX_ENVS)
    return SyncVectorEnv(makers, autoreset_mode=checked_autoreset_mode(autoreset_mode))
