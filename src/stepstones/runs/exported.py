"""The classes whose source `runs.export` copies to the end of every exported file."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from stepstones.contracts.acting import PlainInterface, PlainPiece
from stepstones.contracts.player import Player

Network: Any = None  # An exported file defines these two.
GENOME: Any = None


class Piece(PlainPiece):
    """An observation or action space, built from its description in `GENOME`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self.shape, self.parts = tuple(fields["shape"]), tuple(map(Piece, fields["parts"]))


class Interface(PlainInterface):
    """The observation and action spaces that the policy was evolved for."""

    def __init__(self) -> None:
        self.observation = tuple(map(Piece, GENOME["observation"]))
        self.action, self.mask_in_info = Piece(GENOME["action"]), GENOME["mask_in_info"]


class Networks:
    """A policy that keeps one copy of the network for each agent, or for each row of a batch."""

    def start(self, owners: Any) -> None:
        self._networks: dict[int, Any] = {}

    def act(self, inputs: Any, slots: Any) -> Any:
        for slot in set(slots) - set(self._networks):
            self._networks[slot] = Network(**GENOME["network"])
        rows = zip(slots, inputs.astype(float), strict=True)
        with np.errstate(over="ignore", invalid="ignore"):  # Activations saturate.
            return np.array([self._networks[slot](row) for slot, row in rows])


class Policy(Player):
    """The evolved policy. Call it with an observation to get an action.

    Call `reset()` before each episode. Pass `info` too if it holds an `action_mask`. A batch of
    observations also works. For a team, pass PettingZoo's dicts by agent, or one agent's
    observation and `agent=name`. Each row or agent has its own memory.
    """

    def __init__(self) -> None:
        super().__init__(Networks(), Interface(), GENOME["agents"])  # type: ignore[arg-type]

    def _slot(self, agent: Hashable) -> int:
        """Return the index of an agent's network. Any number of agents is allowed."""
        return self._slots.setdefault(agent, len(self._slots))

    def _lacks_masks(self) -> None:
        raise ValueError("this environment masks actions: call policy(observation, info)")
