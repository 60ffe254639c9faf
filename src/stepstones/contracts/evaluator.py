"""What plays genomes' episodes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.batch import Batch
from stepstones.contracts.encoding import Encoding
from stepstones.contracts.environment import Environment
from stepstones.contracts.task import Task
from stepstones.errors import UserError

if TYPE_CHECKING:
    from stepstones.envs.compiled.controller import Played


def _mean(values: NDArray[Any]) -> NDArray[Any]:
    """Over the episodes. For a small batch of one each, NumPy's `mean` costs more than play."""
    return np.asarray(values[:, 0] / 1 if values.shape[1] == 1 else values.mean(axis=1))


class Evaluator(ABC):
    """Turns genomes and seeds into a `Batch`. The loop is handed one, and knows nothing more.

    Args:
        env: The environment's completed settings.
        task: What `env.task()` returns.

    Attributes:
        ticks: The time steps that `evaluate` has simulated so far.
        cautions: What the user should be warned of, as it came up.
    """

    def __init__(self, env: Environment, task: Task) -> None:
        self.env = env
        self.task = task
        self.ticks = 0
        self.cautions: list[str] = []
        self._measures = list(task.measure_sizes)

    @abstractmethod
    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> "Played":
        """Play each genome on each seed. How the work is shared out must not change a result.

        Returns:
            The `returns`, `successes`, `ticks` and named `measures`, each of shape (genomes,
            seeds). A vector measure has a third dimension.
        """

    def evaluate(
        self,
        encoding: Encoding[Any],
        genomes: Sequence[Any],
        seeds: NDArray[np.int64],
        first_id: int = 0,
    ) -> Batch:
        """Each genome's means over the episodes that `seeds` start, with ids from `first_id`."""
        return self.batch_of(genomes, self.play(encoding, genomes, seeds), first_id)

    def batch_of(self, genomes: Sequence[Any], played: "Played", first_id: int = 0) -> Batch:
        """What `evaluate` makes of these episodes. It counts their ticks."""
        self.ticks += int(played.ticks.sum())
        self.cautions += [each for each in played.cautions if each not in self.cautions]
        means = [_mean(played.measures[name]).reshape(len(genomes), -1) for name in self._measures]
        measures = np.concatenate([np.empty((len(genomes), 0)), *means], axis=1)
        return Batch(
            list(genomes),
            np.arange(first_id, first_id + len(genomes)),
            _mean(played.returns),
            _mean(played.successes),
            measures,
            self.task.behaviours(measures),
        )

    def for_env(self, env: Environment) -> "Evaluator":
        """One like this for other settings of the same task. Closing this one closes it too."""
        raise UserError(f"{type(self).__name__} cannot play episodes with a cutoff")

    def close(self) -> None:  # noqa: B027  (most evaluators hold nothing)
        """Release environments and processes."""
