"""`Policy`, the base class of objects that turn observations into outputs for many genomes."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.portable import Portable

if TYPE_CHECKING:
    from stepstones.compiled import Controller


class Policy(ABC):
    """An object that computes the outputs of many genomes at once. `Encoding.policy` returns one.

    A run plays many episodes side by side, each in a numbered *slot*. With several agents, each
    agent has a slot of its own. A subclass must write `act`, in which `self.owners[slots]` gives
    the genome of each row.

    Example:
        ```python
        class Linear(stepstones.Policy):
            def __init__(self, genomes):
                self.weights = np.array(genomes)  # (genomes, inputs, outputs)

            def act(self, observations, slots):
                weights = self.weights[self.owners[slots]]
                return np.tanh(np.einsum("si,sio->so", observations, weights))

        policy = Linear([np.ones((3, 1)), -np.ones((3, 1))])
        policy.start(np.array([0, 0, 1, 1]))  # Each genome plays two episodes.
        outputs = policy.act(np.ones((2, 3), np.float32), np.array([1, 2]))  # Two still run.
        assert outputs[0, 0] > 0 > outputs[1, 0]
        ```

    All other members are optional. A policy with a memory must extend `start` to clear it.

    Attributes:
        owners: (slots,): the index of the genome that plays in each slot. `start` sets it.
        has_independent_slots: Set it to True if a slot's outputs depend only on that slot's own
            observations. Episodes of a Gymnasium or PettingZoo environment may then begin as
            soon as others end, which is faster.
    """

    has_independent_slots = False

    # Required.

    @abstractmethod
    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        """Compute the outputs for one step of each episode that is still running.

        Args:
            observations: (rows, inputs): observations, flattened as `Interface` describes.
            slots: (rows,): the slot of each row. Its genome is `self.owners[slot]`.

        Returns:
            (rows, outputs) finite numbers. For a Box of actions, -1 to 1 spans each entry's
            range. For a Discrete space, the action with the highest output is taken.
        """

    # Optional.

    def start(self, owners: NDArray[np.intp]) -> None:
        """Begin new episodes in all slots. It is called before their first `act`.

        A policy with a memory should call `super().start(owners)`, and then make a cleared
        memory with a row for each slot.

        Args:
            owners: (slots,): the index of the genome that plays in each slot.
        """
        self.owners = owners

    def controller(self, width: int) -> "Controller | None":
        """Provide the policy as compiled code, which a compiled simulation calls without Python.

        It is called before each evaluation in such a simulation. See `stepstones.compiled`.

        Args:
            width: How many genomes each of the controller's programs must run at once: 1 or 16.

        Returns:
            A controller that gives the same outputs as `act`. With the default, None, the run
            calls `act` at each step instead.
        """
        return None

    def portable(self) -> Portable | None:
        """Return the first genome as plain NumPy code, for `stepstones export`.

        With the default, None, the policy cannot be exported.
        """
        return None
