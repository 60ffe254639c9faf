"""The agents of a PettingZoo game that do not evolve."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from stepstones.contracts import Interface
from stepstones.contracts.player import Player
from stepstones.contracts.spaces import Piece
from stepstones.errors import UserError, refusals
from stepstones.networks.stored import StoredGenome
from stepstones.registry import registry
from stepstones.tasks.opponents import Mixture


class Opponents:
    """A mixture whose champions have been read, and found to fit the agents that they will play.

    Args:
        mixture: The opponents.
        env: An instance of the parallel environment.
        agents: The agents that they play.

    Attributes:
        champions: For each opponent, its genome, or None for random play.
        interfaces: For each agent, its space of actions, for random play.
    """

    def __init__(self, mixture: Mixture, env: Any, agents: Sequence[Any]) -> None:
        self.mixture, self.agents = mixture, agents
        rule = f"{mixture.fixed}, or a champion that fits the other side of this game"
        self.champions = mixture.built(lambda stored: self._fitting(stored, env), rule)
        with refusals():
            self.interfaces = {
                agent: Interface.of(spaces.Discrete(1), env.action_space(agent), scale=False)
                for agent in agents
            }

    def player(self, stored: StoredGenome) -> Player:
        """Return a champion with fresh memories. It scales observations as it did in its run."""
        task = stored.task.model_copy(update={"agents": len(self.agents)})
        return stored.player(task)

    def _fitting(self, stored: StoredGenome, env: Any) -> StoredGenome:
        had = stored.task.interface
        for agent in self.agents:
            observations, actions = env.observation_space(agent), env.action_space(agent)
            has = Interface.of(observations, actions, scale=False)
            if list(map(_layout, had.observation)) != list(map(_layout, has.observation)):
                raise UserError(
                    f"{stored.path} was evolved for other observations, of {had.inputs} inputs, "
                    f"than {agent}'s {observations}"
                )
            if _layout(had.action) != _layout(has.action):
                raise UserError(
                    f"{stored.path} was evolved for other actions than {agent}'s {actions}"
                )
        self.player(stored)
        # With its entry, it can be played in a process that does not know a script's algorithm.
        entry = registry().require_stored("algorithm", stored.algorithm.get("name"))
        return dataclasses.replace(stored, entry=entry)


class OtherSide:
    """Chooses the opponents' actions in one instance of the environment."""

    def __init__(self, opponents: Opponents) -> None:
        self.agents, self._opponents = opponents.agents, opponents
        self._players: dict[int, Player] = {}

    def begin(self, seed: int) -> None:
        """Pick the opponent of the episode with this seed."""
        pick = self._opponents.mixture.pick(seed)
        if (stored := self._opponents.champions[pick]) and pick not in self._players:
            self._players[pick] = self._opponents.player(stored)
        self._player = self._players.get(pick)
        if self._player:
            self._player.reset()
        else:
            self._rng = np.random.default_rng([seed, 1])  # The environment may use the seed alone.

    def actions(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return an action for each agent that has an observation. Random play obeys masks too."""
        if self._player:
            return dict(self._player(observations, infos))
        actions = {}
        for agent, observation in observations.items():
            interface = self._opponents.interfaces[agent]
            outputs = self._rng.uniform(-1, 1, interface.outputs)
            outputs = interface.masked(outputs, observation, infos[agent])
            (actions[agent],) = interface.action.unstack(interface.actions(outputs[None]))
        return actions


def _layout(piece: Piece) -> Any:
    """Return what must be the same of two spaces for one policy to serve both."""
    kind = piece.key, piece.shape, piece.choices, piece.start, piece.ranges, piece.is_binary
    is_float = (piece.dtype or "float").startswith("float") or bool(piece.choices)
    return kind, piece.bounds, is_float, list(map(_layout, piece.parts))
