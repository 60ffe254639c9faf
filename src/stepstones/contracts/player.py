"""`Player`, which makes one genome a plain function, and a loop that plays an episode with it."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
import numpy as np

from stepstones.contracts.acting import Actor, Restartable, mask_in
from stepstones.contracts.interface import Interface

if TYPE_CHECKING:
    from stepstones.contracts.policy import Policy


# `stepstones export` copies this class, so it may use only NumPy and `acting`.
class Player:
    """A genome as a plain function from an observation to an action.

    `Run.policy` and `load_policy` return one. It chooses the same actions as the genome did in
    the search. A recurrent network remembers earlier calls, so call `reset()` before each episode.

    Args:
        policy: The policy that holds the genome.
        interface: The task's interface.
        agents: How many agents share the policy. Each has a memory of its own.
        genome: The index of the genome in the policy.

    Example:
        ```python
        player = stepstones.run(env="maze_medium", population=20, generations=2).policy()
        env = gym.make("stepstones/MazeMedium-v0")
        observation, info = env.reset(seed=0)
        player.reset()
        observation, reward, terminated, truncated, info = env.step(player(observation, info))
        ```
    """

    _restartable: Restartable | None

    def __init__(
        self, policy: "Policy", interface: Interface, agents: int = 1, genome: int = 0
    ) -> None:
        self._policy, self._interface = policy, interface
        self._agents, self._genome = agents, genome
        self._needs_agent_names = agents > 1 and self._has_memory()
        self.reset()

    def reset(self, rows: Any = None) -> None:
        """Clear the network's memory of earlier observations.

        Args:
            rows: When playing a vector environment, the rows to clear, such as those whose
                episodes have ended. Give indices, or a boolean for each row. None clears all.
        """
        if rows is None:
            self._slots: dict[Hashable, int] = {}
            self._slot_count = 0
        elif self._slot_count and len(rows) and len(slots := np.arange(self._slot_count)[rows]):
            if self._restartable is None:
                self._restartable = Restartable(self._policy, self._owners)
                self._actor = Actor(self._restartable, self._interface)
            self._restartable.restart(np.unique(slots))

    def __call__(self, observation: Any, info: Any = None, *, agent: Hashable = None) -> Any:
        """Choose an action.

        Args:
            observation: One observation, a vector environment's batch of observations, or
                PettingZoo's dict of observations by agent. Each row or agent has its own memory.
            info: The info that came with it, in the same form. It is needed only if it holds an
                `action_mask`.
            agent: When a team's agents are asked one at a time, the name of this agent.

        Returns:
            One action, a batch of actions or a dict of actions by agent, to match `observation`.

        Raises:
            ValueError: if an observation or a mask does not fit its space, or is not finite.
        """
        if self._interface.mask_in_info and info is None:
            self._lacks_masks()
        if self._is_by_agent(observation):
            masks = [mask_in(info.get(name)) for name in observation] if info else None
            actions = self._actions(list(observation), list(observation.values()), masks)
            return dict(zip(observation, actions, strict=True))
        if (rows := self._rows(observation)) is not None:
            self._start(rows)
            return self._interface.actions(self._actor.outputs(np.arange(rows), observation, info))
        if self._needs_agent_names and agent is None:
            message = (
                "this policy has a memory for each agent of a team: give it the dict of all "
                "observations, or call policy(observation, agent=name)"
            )
            warnings.warn(message, stacklevel=2)
        return self._actions([agent], [observation], None if info is None else [mask_in(info)])[0]

    def _actions(self, agents: list[Any], observations: list[Any], masks: Any) -> list[Any]:
        """Return an action for each of these agents, given its observation and its mask."""
        if not agents:
            return []
        slots = np.array([self._slot(agent) for agent in agents])
        self._start(self._agents)
        actions = self._actor.actions(slots, observations, masks)
        return list(map(int, actions)) if self._interface.action.choices else actions

    def _slot(self, agent: Hashable) -> int:
        """Return an agent's slot in the policy. A new agent gets the next free one."""
        if agent not in self._slots and len(self._slots) == self._agents:
            raise ValueError(f"this policy is for {self._agents} agents; {agent!r} is one too many")
        return self._slots.setdefault(agent, len(self._slots))

    def _start(self, slot_count: int) -> None:
        """Start the policy with this many slots, unless it has them since the last reset."""
        if slot_count != self._slot_count:
            self._slot_count, self._owners = slot_count, np.full(slot_count, self._genome, np.intp)
            self._policy.start(self._owners)
            self._actor, self._restartable = Actor(self._policy, self._interface), None

    def _lacks_masks(self) -> None:
        """Warn that the call lacked the `info` that holds the masks. An export raises instead."""
        message = "this environment masks actions in its info: call policy(observation, info)"
        warnings.warn(message, stacklevel=3)

    def _is_by_agent(self, observation: Any) -> bool:
        """Return True for a dict of observations by agent, and False for one Dict observation."""
        if type(observation) is np.ndarray or not isinstance(observation, Mapping):
            return False
        keys = [piece.key for piece in self._interface.observation]
        if self._agents == 1:
            return not any(key in observation for key in keys)
        return not all(isinstance(key, str) and key in observation for key in keys)

    def _rows(self, observation: Any) -> int | None:
        """Return the number of rows of a batch, or None for a single observation."""
        piece = self._interface.observation[0]
        try:
            values = observation if piece.key is None else observation[piece.key]
            while piece.parts:
                piece = piece.parts[0]
                values = values[piece.key]
            return len(values) if np.ndim(values) == len(piece.shape) + 1 else None
        except (ValueError, TypeError, LookupError):  # `Actor` reports the malformed observation.
            return None

    def _has_memory(self) -> bool:
        """Return True if the network gives two different outputs for the same input in a row."""
        inputs, slots = np.full((1, self._interface.inputs), 0.1, np.float32), np.zeros(1, np.intp)
        self._policy.start(slots + self._genome)
        first, second = (np.array(self._policy.act(inputs, slots)) for _ in range(2))
        return not np.array_equal(first, second)


class Moment(NamedTuple):
    """The result of one reset or one step of an environment."""

    observation: Any
    reward: float
    ended: bool
    info: dict[str, Any]


def moments(env: gymnasium.Env[Any, Any], player: Player, seed: int) -> Iterator[Moment]:
    """Play one episode of what `Environment.make` returns. Yield its reset, and then each step."""
    observation, info = env.reset(seed=seed)
    player.reset()
    yield (moment := Moment(observation, 0.0, False, info))
    while not moment.ended:
        if getattr(env.unwrapped, "is_team", False):
            action: Any = [None] * len(observation)
            for agent in info.get("present", range(len(observation))):
                action[agent] = player(observation[agent], info["agents"][agent], agent=agent)
        else:
            action = player(observation, info)
        observation, reward, terminated, truncated, info = env.step(action)
        ended = bool(terminated or truncated)
        yield (moment := Moment(observation, np.asarray(reward, float).item(), ended, info))
