"""Lets a user's policy play the team that would otherwise be scripted."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.arguments import discrete_actions
from stepstones.envs.keepaway.team.simulation import Side
from stepstones.envs.slots import Flags, Info

Policy = Callable[[NDArray[np.float32], Info], Any]


class Opponent(ABC):
    """A source of actions for the team that agents do not control, in all games of a batch."""

    def seed(self, game: int, seed: int) -> None:  # noqa: B027
        """Receive the seed of the next episode of the game with index `game`."""

    @abstractmethod
    def begin(self, games: Flags) -> None:
        """Clear any memory of the games that the mask `games` marks, which start new episodes."""

    @abstractmethod
    def actions(self, side: Side) -> NDArray[np.int64]:
        """Return (games, players) actions. `SCRIPTED` makes a player choose as a scripted one."""


class PolicyOpponent(Opponent):
    """An opponent that calls a user's `policy(observations, info)`, with a row for each player.

    A policy with a `reset` method is taken to have memory, and is reset before each episode. If
    `reset` takes `rows`, as a champion's does, one copy of the policy serves all games. Otherwise
    each game of a batch gets its own copy. A policy without `reset` is called once for all games.

    Args:
        policy: The user's function or callable object.
        side: The buffers of its team's observations and masks, which give their shapes.
    """

    def __init__(self, policy: Any, side: Side) -> None:
        if not callable(policy):
            raise ValueError(
                "opponent must be a function policy(observations, info), such as "
                f"stepstones.load_policy(RUN) returns, not {policy!r:.80}"
            )
        games, self._players, self._choices = side.masks.shape
        self._entries = side.observations.shape[-1]
        self._has_memory = callable(getattr(policy, "reset", None))
        self._resets_rows = (
            self._has_memory and "rows" in inspect.signature(policy.reset).parameters
        )
        self._policies = [policy]
        if self._resets_rows:  # Copy it, so that no other environment shares its memory.
            self._policies = [copy.deepcopy(policy)]
            # A trial call refuses at once a champion that was evolved for another team.
            self.actions(Side(side.observations[:1], np.ones_like(side.masks[:1])))
        elif self._has_memory and games > 1:
            self._policies = [copy.deepcopy(policy) for _ in range(games)]

    def begin(self, games: Flags) -> None:
        if self._resets_rows and not games.all():
            self._policies[0].reset(rows=games.repeat(self._players))
        elif self._has_memory:
            for policy, begins in zip(self._policies, games, strict=False):
                if begins:
                    policy.reset()

    def actions(self, side: Side) -> NDArray[np.int64]:
        chosen = []
        # A single policy gets the rows of all games. Otherwise each copy gets one game's rows.
        observations: Any = side.observations.reshape(len(self._policies), -1, self._entries).copy()
        masks: Any = side.masks.reshape(len(self._policies), -1, self._choices).copy()
        for policy, rows, mask in zip(self._policies, observations, masks, strict=True):
            try:
                actions = policy(rows, {"action_mask": mask})
            except ValueError as error:
                raise ValueError(f"the opponent cannot play the other team: {error}") from error
            name = "the opponent's actions"
            chosen.append(discrete_actions(name, actions, mask.shape[:1], self._choices))
        return np.concatenate(chosen).reshape(-1, self._players)
