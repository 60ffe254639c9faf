"""A policy in place of the scripted team."""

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
    """Chooses for the team that agents do not control, in every game of an environment."""

    def seed(self, game: int, seed: int) -> None:  # noqa: B027
        """Hear the seed of a game's next episode."""

    @abstractmethod
    def begin(self, games: Flags) -> None:
        """Forget all that happened in these games, which have begun new episodes."""

    @abstractmethod
    def actions(self, side: Side) -> NDArray[np.int64]:
        """Return (games, players) actions. `SCRIPTED` leaves a choice to the scripted player."""


class PolicyOpponent(Opponent):
    """A user's `policy(observations, info)`, which is given a row for each player in each game.

    A policy with a method `reset` has a memory, which is cleared for each episode. A champion's
    `reset` takes the `rows` to clear. Any other such policy is copied for each of several games.

    Args:
        policy: The policy.
        side: What its team will be shown.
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
        if self._resets_rows:  # Its memory must be this environment's alone.
            self._policies = [copy.deepcopy(policy)]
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
        # Each policy gets the rows of its games: all of them, or one.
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
