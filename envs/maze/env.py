"""A maze as a Gymnasium environment, and as a vector environment stepped in one call.

`docs/mazes.md` describes the spaces, the reward, the arguments and the options of a reset.
"""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from stepstones.envs.arguments import whole_number
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.compiled.lanes import WIDTH
from stepstones.envs.forms import MAX_ENVS, SlotEnv, SlotsVectorEnv
from stepstones.envs.making import asked_episode_steps
from stepstones.envs.maze.catalogue import find_maze
from stepstones.envs.maze.layout import Maze
from stepstones.envs.maze.robots import Robots, episode_steps
from stepstones.envs.maze.simulation import Floats

_METADATA = {"render_modes": ["rgb_array", "human"], "render_fps": Robots.frames_per_second}


class MazeEnv(SlotEnv):
    """A Gymnasium environment of one robot in a maze.

    Args:
        max_steps: The most steps in an episode. Gymnasium's `max_episode_steps` also sets this. If
            both are given, the smaller counts, and if neither is, the limit is 400.
        render_mode: None, "rgb_array" or "human".
        **maze: The arguments of `catalogue.find_maze`.
    """

    metadata = _METADATA
    _slots: Robots

    def __init__(
        self, *, max_steps: int | None = None, render_mode: str | None = None, **maze: Any
    ) -> None:
        asked = asked_episode_steps(type(self), default_steps=episode_steps(max_steps, None))
        steps = episode_steps(max_steps, asked)
        super().__init__(Robots(find_maze(**maze), maze.get("name"), 1, steps, render_mode))

    @property
    def maze(self) -> Maze:
        """The maze of the current episode, with the start and the goal that its reset chose."""
        return self._slots.maze


class MazeVectorEnv(SlotsVectorEnv):
    """A vector environment of `num_envs` robots in one maze, stepped by one compiled call.

    It takes the arguments of `MazeEnv` and of `SlotsVectorEnv`. The options of a reset apply to all
    slots, until all are reset again.

    Args:
        samples: If not 0, an episode's measures include `path`: the robot's x and y at this many
            evenly spaced steps, the last at `max_steps`. A robot stays put once at the goal.
    """

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    controller_width = WIDTH
    _slots: Robots

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_steps: int | None = None,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        samples: int = 0,
        **maze: Any,
    ) -> None:
        count = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        steps = episode_steps(max_steps, max_episode_steps)
        robots = Robots(find_maze(**maze), maze.get("name"), count, steps, render_mode, samples)
        super().__init__(robots, autoreset_mode)

    @property
    def maze(self) -> Maze:
        """The maze of the current episodes, with the start and the goal that their reset chose."""
        return self._slots.maze

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play one whole episode for each of a controller's agents and each of the `seeds`."""
        return self._slots.play(controller, seeds)

    def paths(self, controller: Controller) -> Floats:
        """Return each agent's position at every step, of shape (agents, max_steps + 1, 2)."""
        return self._slots.paths(controller)
