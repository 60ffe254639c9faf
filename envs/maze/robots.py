"""The Python side of a batch of maze robots: the `Slots` that both Gymnasium forms wrap."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from stepstones.envs.arguments import continuous_actions, step_limit, whole_number
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.compiled.lanes import WIDTH
from stepstones.envs.maze import episodes
from stepstones.envs.maze.catalogue import PLACES, rearranged
from stepstones.envs.maze.episodes import POSITION, REWARD, TERMINATED, TRUNCATED
from stepstones.envs.maze.layout import EPISODE_STEPS, Maze
from stepstones.envs.maze.simulation import HEADING, SENSORS, Floats, world_table
from stepstones.envs.slots import Flags, Info, Outcomes, Slots, Step
from stepstones.envs.window import Frame

MAX_STEPS = 100_000


def episode_steps(max_steps: int | None, max_episode_steps: int | None) -> int:
    """Return the most steps in an episode: the smaller of the limits that are set, or else 400."""
    limit = step_limit(max_episode_steps)
    if max_steps is None:
        return whole_number("max_episode_steps", limit or EPISODE_STEPS, 1, MAX_STEPS)
    return min(whole_number("max_steps", max_steps, 1, MAX_STEPS), limit or MAX_STEPS)


def _path_measure(paths: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Return (robots, samples, 2) paths as {"path": (robots, 2 × samples)}, or {} if empty."""
    return {"path": paths.reshape(len(paths), -1).astype(np.float64)} if paths.size else {}


class Robots(Slots):
    """A batch of robots in the same maze, which neither sense nor block each other.

    Args:
        maze: The maze, before any options of a reset change it.
        name: The name under which that maze ships, or None.
        count: The number of robots.
        max_steps: The most steps in an episode.
        render_mode: As for `Slots`.
        samples: The number of positions in the measure `path`. With 0 there is no such measure.

    Attributes:
        default_maze: The maze that a reset without options uses.
        maze: The maze of the current episodes.
    """

    title, frames_per_second = "Maze", 50
    reset_options = PLACES
    idles_after_end = True

    def __init__(
        self,
        maze: Maze,
        name: str | None,
        count: int,
        max_steps: int,
        render_mode: str | None,
        samples: int = 0,
    ) -> None:
        super().__init__(count, render_mode)
        self.default_maze = self.maze = maze
        self._name, self._max_steps = name, max_steps
        self._default_table = self._table = world_table(maze, max_steps)
        self._reports = np.zeros((count, episodes.REPORT_SIZE))
        self._blocks = episodes.new_blocks(count)
        self._no_slots = ~self.everyone
        self._trails: list[list[Any]] = [[] for _ in range(count if render_mode else 0)]
        whole_number("samples", samples, 0, max_steps)
        self._sample_steps = np.arange(1, samples + 1) * max_steps // max(samples, 1)
        self._paths = np.zeros((count, samples, 2))
        self._steps = np.zeros(count, np.int64)  # Counted only if there are samples.

    def spaces(self) -> tuple[Box, Box]:
        return Box(0, 1, (SENSORS,), np.float32), Box(-1, 1, (2,), np.float32)

    def _apply_options(self, chosen: Flags, options: Info) -> None:
        if chosen is self.everyone or chosen.all():
            maze = rearranged(self.default_maze, options, self._name)
            if maze is not self.maze:
                self.maze, self._table = maze, world_table(maze, self._max_steps)
        elif options:
            raise ValueError("the slots share a start and a goal: choose those without reset_mask")

    def restart(self, chosen: Flags) -> None:
        idle = np.zeros((self.count, 2), np.float32)
        episodes.step(self._table, self._blocks, idle, chosen, self._reports, False)
        if self._paths.size:
            self._steps[chosen] = 0
        if self._trails:
            self._extend_trails(chosen)

    def _step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        restarted, reports = ended if restarts else self._no_slots, self._reports
        self._move(continuous_actions(actions, (self.count, 2), np.float32), restarted, actions)
        if self._paths.size:
            self._steps = (self._steps + 1) * ~restarted
            to_come = self._steps[:, None] <= self._sample_steps
            np.copyto(self._paths, reports[:, None, POSITION], where=to_come[..., None])
        return reports[:, REWARD].copy(), reports[:, TERMINATED] > 0, reports[:, TRUNCATED] > 0

    def _step_one(self, action: Any) -> Step:
        self._move(continuous_actions(action, (2,), np.float32)[None], self._no_slots, action)
        report = self._reports[0]
        reward, terminated, truncated = report[REWARD:].tolist()
        info: Info = {"position": report[POSITION].copy()}
        if terminated or truncated:
            x, y = report[POSITION].tolist()
            info.update(is_success=terminated > 0, measures={"x": x, "y": y})
        return report[:SENSORS].astype(np.float32), reward, terminated > 0, truncated > 0, info

    def _move(self, actions: Floats, restarted: Flags, as_given: Any) -> None:
        """Step all robots, or raise a ValueError that quotes the actions `as_given` by the user."""
        if not episodes.step(self._table, self._blocks, actions, restarted, self._reports, True):
            raise ValueError(f"an action must be finite, not {as_given!r}")
        if self._trails:
            self._extend_trails(restarted)

    def observe(self) -> Floats:
        return self._reports[:, :SENSORS].astype(np.float32)

    def observe_one(self) -> tuple[Floats, Info]:
        report = self._reports[0]
        return report[:SENSORS].astype(np.float32), {"position": report[POSITION].copy()}

    def info(self) -> Info:
        return {"position": self._reports[:, POSITION].copy()}

    def results(self, ended: Flags) -> Info:
        x, y = self._reports[:, POSITION].T * ended
        measures = {"x": x, "y": y} | _path_measure(self._paths * ended[:, None, None])
        return {"is_success": (self._reports[:, TERMINATED] > 0) & ended, "measures": measures}

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play whole episodes in `default_maze`. Nothing is random, so seeds do not matter."""
        results, paths = self._play(controller, self._sample_steps)
        returns, successes, steps, x, y = np.repeat(results[..., None], len(seeds), axis=2)
        path = {k: v[:, None].repeat(len(seeds), axis=1) for k, v in _path_measure(paths).items()}
        return Played(returns, successes > 0, steps.astype(np.int64), {"x": x, "y": y} | path)

    def paths(self, controller: Controller) -> Floats:
        """Return each agent's position at every step in `default_maze`: (agents, steps + 1, 2)."""
        return self._play(controller, np.arange(self._max_steps + 1))[1]

    def _play(
        self, controller: Controller, steps: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], Floats]:
        paths = np.empty((len(controller.starts) * WIDTH, len(steps), 2), np.float32)
        return episodes.play(self._default_table, controller, steps, paths), paths

    def draw(self, slot: int) -> Frame:
        return self._picture(range(slot, slot + 1))

    def latest_frames(self) -> list[Frame]:
        return [self._picture(range(self.count))]

    def _picture(self, robots: range) -> Frame:
        from stepstones.envs.maze.drawing import draw

        headings = self._blocks[:, HEADING : HEADING + WIDTH].ravel()
        return draw(self.maze, [(np.array(self._trails[r]), headings[r]) for r in robots])

    def _extend_trails(self, restarted: Flags) -> None:
        for robot, trail in enumerate(self._trails):
            if restarted[robot]:
                trail.clear()
            trail.append(self._reports[robot, POSITION].copy())
