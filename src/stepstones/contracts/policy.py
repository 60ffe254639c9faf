"""How genomes act."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.portable import Portable

if TYPE_CHECKING:
    from stepstones.compiled import Controller


class Policy(ABC):
    """Several genomes' controllers, run as one batch.

    Episodes are played side by side, each in a numbered *slot*.

    Attributes:
        owners: (slots,): for each slot, the index of the genome that plays in it.
        has_independent_slots: Whether a slot's outputs depend on nothing but its own observations,
            so that its episode may begin later than the others. That keeps batches full.
    """

    has_independent_slots = False

    def start(self, owners: NDArray[np.intp]) -> None:
        """Begin new episodes. Extend this to clear a memory, which needs a row per slot."""
        self.owners = owners

    @abstractmethod
    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        """Choose the next action in each episode that is still running.

        Args:
            observations: (live, inputs), flattened as `stepstones.Interface` describes.
            slots: (live,): the slot of each row. Its genome is `self.owners[slot]`.

        Returns:
            (live, outputs) finite numbers. For a Box action, -1 to 1 spans each entry's range.
            For a Discrete one, the highest output wins.
        """

    def controller(self, width: int) -> "Controller | None":
        """Return the same policy as compiled code, which our simulations call without Python.

        Args:
            width: How many genomes each of the controller's programs is to drive at once.

        Returns:
            None, as by default, if there is none for that width. `act` is then used.
        """
        return None

    def portable(self) -> Portable | None:
        """Return its first genome as plain NumPy code for `stepstones export`, or else None."""
        return None
