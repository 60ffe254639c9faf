"""Plays the opponents in a PettingZoo game: the agents that do not evolve."""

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
    """The members of a mixture, loaded and checked against the spaces of the agents they play.

    Args:
        mixture: The opponents and their weights.
        env: An instance of the parallel environment.
        agents: The names of the agents that the opponents play.

    Attributes:
        champions: For each opponent, its genome, or None for random play.
        interfaces: For each agent, the interface that turns random outputs into its actions.
    """

    def __init__(self, mixture: Mixture, env: Any, agents: Sequence[Any]) -> None:
        self.mixture, self.agents = mixture, agents
        rule = f"{mixture.fixed}, or a champion that fits the other side of this game"
        self.champions = mixture.built(lambda stored: self._checked(stored, env), rule)
        with refusals():
            self.interfaces = {
                agent: Interface.of(spaces.Discrete(1), env.action_space(agent), scale=False)
                for agent in agents
            }

    def player(self, stored: StoredGenome) -> Player:
        """Return a new player for a champion. It scales observations as it did in its own run."""
        task = stored.task.model_copy(update={"agents": len(self.agents)})
        return stored.player(task)

    def _checked(self, stored: StoredGenome, env: Any) -> StoredGenome:
        """Return a champion ready to play, or raise a UserError if it does not fit every agent."""
        evolved_for = stored.task.interface
        for agent in self.agents:
            observations, actions = env.observation_space(agent), env.action_space(agent)
            needed = Interface.of(observations, actions, scale=False)
            if list(map(_layout, evolved_for.observation)) != list(
                map(_layout, needed.observation)
            ):
                raise UserError(
                    f"{stored.path} was evolved for other observations, of {evolved_for.inputs} "
                    f"inputs, than {agent}'s {observations}"
                )
            if _layout(evolved_for.action) != _layout(needed.action):
                raise UserError(
                    f"{stored.path} was evolved for other actions than {agent}'s {actions}"
                )
        self.player(stored)  # Raises if no policy can be built from the genome.
        # Attach the registry entry, so that a worker can play a champion of a script's algorithm.
        entry = registry().require_stored("algorithm", stored.algorithm.get("name"))
        return dataclasses.replace(stored, entry=entry)


class OtherSide:
    """The player that chooses the opponents' actions in one instance of the environment."""

    def __init__(self, opponents: Opponents) -> None:
        self.agents, self._opponents = opponents.agents, opponents
        self._players: dict[int, Player] = {}

    def begin(self, seed: int) -> None:
        """Pick the opponent for the episode with this seed, and clear its memory."""
        pick = self._opponents.mixture.pick(seed)
        if (stored := self._opponents.champions[pick]) and pick not in self._players:
            self._players[pick] = self._opponents.player(stored)
        self._player = self._players.get(pick)
        if self._player:
            self._player.reset()
        else:
            # The 1 separates this stream from the environment's, which may use the same seed.
            self._rng = np.random.default_rng([seed, 1])

    def actions(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return an action for each agent in `observations`. Random play obeys masks too."""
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
    """Return the properties of a space that must be equal for a policy to fit another space."""
    kind = piece.key, piece.shape, piece.choices, piece.start, piece.ranges, piece.is_binary
    is_float = (piece.dtype or "float").startswith("float") or bool(piece.choices)
    return kind, piece.bounds, is_float, list(map(_layout, piece.parts))
