"""One genome as a plain function, and an episode of it."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.interface import Interface
from stepstones.contracts.policy import Policy


class Player:
    """A genome as a plain function from an observation to an action.

    A recurrent network remembers earlier calls, so call `reset()` before each episode.

    Args:
        policy: The policy that has the genome.
        interface: The task's spaces.
        agents: How many agents share the policy. Each has a memory of its own.
        genome: Which of the policy's genomes plays.
    """

    def __init__(
        self, policy: Policy, interface: Interface, agents: int = 1, genome: int = 0
    ) -> None:
        self._policy, self._interface = policy, interface
        self._agents, self._genome = agents, genome
        self._shares_memory = agents > 1 and self._remembers()
        self.reset()

    def reset(self) -> None:
        """Forget all earlier observations."""
        self._slots: dict[Hashable, int] = {}
        self._rows = 0

    def __call__(self, observation: Any, info: Any = None, *, agent: Hashable = None) -> Any:
        """Choose an action.

        Args:
            observation: One observation. Or an array of n of them, each row with its own memory.
                Or, for a team, PettingZoo's dict of them by agent.
            info: What came with the observation; for a team, the dict of those by agent. It is
                needed if it holds an `action_mask`.
            agent: In a team, whose single observation it is.

        Returns:
            An action in the environment's space; or an array of n; or a dict of them by agent.
        """
        if self._is_by_agent(observation):
            infos = info or {}
            return {
                name: self(own, infos.get(name), agent=name) for name, own in observation.items()
            }
        interface, first = self._interface, self._interface.observation[0]
        if first.key is None and np.ndim(observation) == len(first.shape) + 1:
            inputs = interface.flatten(observation, slice(None))
            return interface.actions(self._act(inputs, np.arange(len(inputs)), len(inputs)))
        if interface.mask_in_info and info is None:
            message = "this environment masks actions in its info: call policy(observation, info)"
            warnings.warn(message, stacklevel=2)
        if self._shares_memory and agent is None:
            message = (
                "this policy has a memory for each agent of a team: give it the dict of all "
                "observations, or call policy(observation, agent=name)"
            )
            warnings.warn(message, stacklevel=2)
        slot = self._slots.setdefault(agent, len(self._slots))
        if slot >= self._agents:
            raise ValueError(f"this policy is for {self._agents} agents; {agent!r} is one too many")
        outputs = self._act(interface.flatten(observation, None), np.array([slot]), self._agents)
        outputs = interface.masked(outputs[0], observation, info)[None]
        action = interface.action.unstack(interface.actions(outputs))[0]
        return int(action) if interface.action.choices else action

    def _act(self, inputs: NDArray[np.float32], slots: NDArray[np.intp], rows: int) -> NDArray[Any]:
        """Memories start anew after a reset, and whenever their number, `rows`, changes."""
        if rows != self._rows:
            self._policy.start(np.full(rows, self._genome, np.intp))
            self._rows = rows
        return np.asarray(self._policy.act(inputs, slots))

    def _is_by_agent(self, observation: Any) -> bool:
        keys = [piece.key for piece in self._interface.observation]
        if self._agents == 1 or not isinstance(observation, Mapping):
            return False
        return not all(isinstance(key, str) and key in observation for key in keys)

    def _remembers(self) -> bool:
        self.reset()
        inputs, slots = np.full((1, self._interface.inputs), 0.1, np.float32), np.zeros(1, np.intp)
        first, second = (self._act(inputs, slots, 1).copy() for _ in range(2))
        return not np.array_equal(first, second)


class Moment(NamedTuple):
    """What a reset or a step gave."""

    observation: Any
    reward: float
    ended: bool
    info: dict[str, Any]


def moments(env: gymnasium.Env[Any, Any], player: Player, seed: int) -> Iterator[Moment]:
    """Play one episode of what `Environment.make` returns: its reset, and then each step."""
    observation, info = env.reset(seed=seed)
    player.reset()
    yield (moment := Moment(observation, 0.0, False, info))
    while not moment.ended:
        if getattr(env.unwrapped, "is_team", False):
            views = enumerate(zip(observation, info["agents"], strict=True))
            action = [player(own, own_info, agent=agent) for agent, (own, own_info) in views]
        else:
            action = player(observation, info)
        observation, reward, terminated, truncated, info = env.step(action)
        ended = bool(terminated or truncated)
        yield (moment := Moment(observation, np.asarray(reward, float).item(), ended, info))
