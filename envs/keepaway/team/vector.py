"""Team play as a Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from stepstones.envs.arguments import one_of
from stepstones.envs.forms import SlotsVectorEnv, masked_info
from stepstones.envs.keepaway.games import VECTOR_METADATA
from stepstones.envs.keepaway.team.games import SIGNS, TeamGames
from stepstones.envs.keepaway.team.measures import EVENTS
from stepstones.envs.keepaway.team.opponent import Opponent, Policy
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND
from stepstones.envs.slots import Flags, Info


class _TeamActions(spaces.Box):
    """The space of one team's (games, agents) actions: a Box that can be sampled under a mask."""

    def sample(self, mask: Any = None, probability: None = None) -> NDArray[Any]:
        """Return (games, agents) actions, each drawn evenly from those that `mask` allows.

        `mask` has shape (games, agents, actions). Where it allows nothing, the action is 0.
        """
        if mask is None or probability is not None:
            return super().sample(mask, probability)
        allowed, shape = np.asarray(mask) != 0, (*self.shape, int(self.high.flat[0]) + 1)
        if allowed.shape != shape:
            raise ValueError(f"a team's mask must have shape {shape}, not {allowed.shape}")
        counts = allowed.cumsum(axis=-1, dtype=np.int8)
        ranks = self.np_random.integers(np.maximum(counts[..., -1], 1))
        return np.asarray((counts > ranks[..., None]).argmax(axis=-1), self.dtype)


class TeamVectorEnv(SlotsVectorEnv):
    """A Gymnasium vector environment of team games, in which a step plays one cycle of each game.

    Observations, actions and rewards are dicts with a key for each controlled team, "keepers" or
    "takers". Their values have shape (num_envs, agents, ...). So do those of `info["action_mask"]`
    and of the events in `info`. `terminated` and `truncated` have shape (num_envs,).
    `docs/team.md` describes the rest of `info`.

    Args:
        num_envs: The number of games, up to 100,000.
        autoreset_mode: Any of Gymnasium's. With `DISABLED`, a finished game idles until its reset.
        max_episode_steps: Truncates an episode after this many cycles, with no outcome or measures.
        render_mode: None or "rgb_array".
        copy: If False, the observations and masks that you get are the environment's own buffers.
            The next step or reset overwrites them, and you must not write to them.
        threads: The number of threads that share the games of a step. It changes no result.
        opponent: A function `policy(observations, info)` that plays the team that you do not
            control. With None, the benchmark's scripted players do.
        **settings: Any of `keepers`, `takers`, `control`, `field_size`, `max_seconds` and `sight`.

    Attributes:
        settings: The checked settings, as for `parallel_env`.
        single_state_space: The space of one row of `state()`.

    Raises:
        ValueError: if an argument is not allowed, or there is an `opponent` with `control="both"`.

    Example:
        ```python
        from stepstones.envs import keepaway_team_v0

        games = keepaway_team_v0.vector_env(256, control="both")
        observations, info = games.reset(seed=0)
        actions = games.action_space.sample(info["action_mask"])
        observations, rewards, terminated, truncated, info = games.step(actions)
        ```
    """

    metadata = VECTOR_METADATA
    action_space: spaces.Dict
    _slots: TeamGames

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        copy: bool = True,
        threads: int = 1,
        opponent: Opponent | Policy | None = None,
        **settings: Any,
    ) -> None:
        self.settings = TeamSettings(**settings)
        self._copies = one_of("copy", copy, (True, False))
        games = TeamGames(self.settings, num_envs, render_mode, threads, opponent)
        super().__init__(games, autoreset_mode, max_episode_steps)
        for team in games.players:
            box: Any = self.action_space[team]
            self.action_space[team] = _TeamActions(box.low, box.high, dtype=box.dtype)
        self.single_state_space = self.settings.game.state_space()

    def state(self) -> NDArray[np.float32]:
        """Return the true state of each game, of shape (num_envs, 6 × players + 4).

        A row is laid out as `parallel_env`'s `state()` is. Its axes are the field's, which are
        also those of the keepers' observations.
        """
        return self._slots.states()

    def scripted_actions(self) -> dict[str, NDArray[np.int64]]:
        """Return the actions that the benchmark's scripted players would choose now.

        Returns:
            For each controlled team, an array of shape (num_envs, agents), as `step` takes it.
        """
        return self._slots.scripted_actions()

    def _observations(self) -> dict[str, NDArray[np.float32]]:
        games = self._slots
        if self._copies:
            return games.observe()
        return {team: games.sides[team].observations for team in games.players}

    def _info(self, chosen: Flags | None) -> Info:
        """Return the action masks and events of all games, even if only some are `chosen`."""
        games, info = self._slots, {}
        masks = {team: games.sides[team].masks for team in games.players}
        if self._copies or chosen is not None:  # Masks in `final_info` must survive the autoreset.
            masks = {team: mask.copy() for team, mask in masks.items()}
        events, marks = games.events.copy(), np.ones((1 + len(EVENTS), games.count), np.bool_)
        for row, name in enumerate(EVENTS):
            info[name] = {team: events[:, row, at] for team, at in games.players.items()}
            info[f"_{name}"] = marks[row]
        return {"action_mask": masks, "_action_mask": marks[-1], **info}

    def _end(self, ended: Flags, finished: Flags) -> Info:
        """Add each team's `returns` to the final info, and under `SAME_STEP` the `final_state`."""
        seconds = self._slots.records["cycles"] * ended / CYCLES_PER_SECOND
        returns = {team: SIGNS[team] * seconds + 0.0 for team in self._slots.players}
        info = {"returns": returns, "_returns": ended.copy()}
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            info |= masked_info({"final_state": np.where(ended[:, None], self.state(), 0)}, ended)
        return super()._end(ended, finished) | info
