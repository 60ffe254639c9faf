"""A maze as a native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.compiled.lanes import WIDTH
from stepstones.envs.maze import episodes, robots
from stepstones.envs.maze.catalogue import find_maze
from stepstones.envs.maze.options import PLACES, rearranged
from stepstones.envs.maze.simulation import SENSORS, Floats
from stepstones.envs.vector import (
    MAX_ENVS,
    checked_autoreset_mode,
    final_entries,
    known_options,
    masked_info,
    only_slots,
    reset_mask,
    slot_seeds,
    whole_number,
)

Flags = NDArray[np.bool_]


def _path_measure(paths: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Nothing, or "path" as (robots, 2 × samples), from (robots, samples, 2)."""
    return {"path": paths.reshape(len(paths), -1).astype(np.float64)} if paths.size else {}


class MazeVectorEnv(VectorEnv[Floats, Floats, NDArray[Any]]):
    """`num_envs` robots in one maze, stepped by one compiled call."""

    metadata = robots.METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    controller_width = WIDTH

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
        """The arguments of `MazeEnv`. `max_episode_steps` is as in `gym.make`.

        With `samples`, the measures include `path`: x and y after each of that many equal parts
        of `max_steps`. A robot that has reached the goal stays where it is.
        """
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.metadata = self.metadata | {"autoreset_mode": checked_autoreset_mode(autoreset_mode)}
        self.maze = self._own_maze = find_maze(**maze)  # The first follows a reset's options.
        self._name = maze.get("name")
        self.render_mode = render_mode
        self.single_observation_space = robots.observation_space()
        self.single_action_space = robots.action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        max_steps = robots.episode_steps(max_steps, max_episode_steps)
        self._robots = robots.Robots(self.maze, num_envs, max_steps, render_mode)
        self._own_table = self._robots.table
        self._everyone = np.ones(num_envs, np.bool_)
        self._ended = np.zeros(num_envs, np.bool_)
        whole_number("samples", samples, 0, max_steps)
        self._sample_steps = np.arange(1, samples + 1) * max_steps // max(samples, 1)
        self._paths = np.zeros((num_envs, samples, 2))
        self._steps = np.zeros(num_envs, np.int64)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """`options` are as for `MazeEnv`, but hold for all slots until all are reset again."""
        options = known_options(options, "reset_mask", *PLACES)
        chosen = reset_mask(options, self.num_envs)
        if chosen.all():
            self.maze = rearranged(self._own_maze, options, self._name)
            self._robots.move_to(self.maze)
        elif options.keys() & set(PLACES):
            raise ValueError("the slots share a start and a goal: choose those without reset_mask")
        super().reset(seed=slot_seeds(seed, self.num_envs)[0])
        self._restart(chosen)
        return self._observations(), only_slots(self._positions(), chosen)

    def step(
        self, actions: Floats
    ) -> tuple[Floats, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        mode = self.metadata["autoreset_mode"]
        restarts = self._ended & (mode == AutoresetMode.NEXT_STEP)
        self._robots.step(actions, (self.num_envs, 2), restarts)
        reports = self._robots.reports
        terminated = reports[:, episodes.TERMINATED] > 0
        truncated = reports[:, episodes.TRUNCATED] > 0
        just_ended = (terminated | truncated) & ~self._ended
        self._ended = terminated | truncated
        rewards, positions = reports[:, episodes.REWARD].copy(), reports[:, episodes.POSITION]
        if len(self._sample_steps):
            self._steps = (self._steps + 1) * ~restarts
            to_come = self._steps[:, None] <= self._sample_steps
            np.copyto(self._paths, positions[:, None], where=to_come[..., None])
        info = {}
        if just_ended.any():
            x, y = positions.T * just_ended
            measures = {"x": x, "y": y} | _path_measure(self._paths * just_ended[:, None, None])
            final = {"is_success": terminated & just_ended, "measures": measures}
            info = masked_info(final, just_ended)
            if mode == AutoresetMode.SAME_STEP:
                info |= only_slots(self._positions(), just_ended)
                info = final_entries(self.observation_space, self._observations(), info, just_ended)
                self._restart(just_ended)
        info = masked_info(self._positions(), self._everyone) | info
        return self._observations(), rewards, terminated, truncated, info

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """See `stepstones.envs.compiled.controller`. Nothing is random, so seeds play alike."""
        results, paths = self._play(controller, self._sample_steps)
        returns, successes, steps, x, y = np.repeat(results[..., None], len(seeds), axis=2)
        path = {k: v[:, None].repeat(len(seeds), axis=1) for k, v in _path_measure(paths).items()}
        return Played(returns, successes > 0, steps.astype(np.int64), {"x": x, "y": y} | path)

    def paths(self, controller: Controller) -> Floats:
        """(agents, max_steps + 1, 2): where each of a controller's robots is at every step."""
        return self._play(controller, np.arange(self._robots.max_steps + 1))[1]

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode != "rgb_array":
            return None
        return tuple(self._robots.frame(range(r, r + 1)) for r in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        self._robots.close()

    def _play(
        self, controller: Controller, steps: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], Floats]:
        paths = np.empty((len(controller.starts) * WIDTH, len(steps), 2), np.float32)
        return episodes.play(self._own_table, controller, steps, paths), paths

    def _restart(self, chosen: Flags) -> None:
        self._robots.restart(chosen)
        self._ended &= ~chosen
        self._steps[chosen] = 0

    def _observations(self) -> Floats:
        return self._robots.reports[:, :SENSORS].astype(np.float32)

    def _positions(self) -> dict[str, NDArray[np.float64]]:
        return {"position": self._robots.reports[:, episodes.POSITION].copy()}
