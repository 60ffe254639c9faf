"""What steps episodes from Python."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.policy import Policy

if TYPE_CHECKING:
    from stepstones.envs.compiled.controller import Played


class Runner(ABC):
    """Plays a policy's episodes in one process, for an environment without a vector form."""

    @abstractmethod
    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> "Played":
        """Play an episode for each of the (episodes,) genomes in `owners`, with its seed.

        Returns:
            Arrays with a row for each episode. None may depend on which others were played.
        """

    def close(self) -> None:  # noqa: B027  (some runners hold nothing)
        """Release the environments that it keeps between calls."""
