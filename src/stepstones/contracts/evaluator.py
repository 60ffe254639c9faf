"""`Evaluator`, the base class of objects that play genomes and collect their results."""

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
    """Return the mean over axis 1, the episodes. With one episode it skips NumPy's slow `mean`."""
    return np.asarray(values[:, 0] / 1 if values.shape[1] == 1 else values.mean(axis=1))


class Evaluator(ABC):
    """An object that plays genomes on seeds, and returns their results as a `Batch`.

    Each run builds its own, which is `Search.evaluator`. Call its `evaluate` to test genomes on
    seeds of your choice. A subclass must write `play`, and the other methods are optional.

    Example:
        ```python
        with stepstones.start(env="maze_medium", population=20, generations=2) as search:
            genomes = search.step().genomes
            played = search.evaluator.play(search.algorithm, genomes, np.array([7, 8]))
        assert played.returns.shape == (20, 2)
        ```

    Args:
        env: The environment's settings, as `Environment.completed` returns them.
        task: The result of `env.task()`.

    Attributes:
        ticks: The number of time steps that `evaluate` has simulated so far.
        cautions: The warnings for the user that episodes have produced, each listed once.
    """

    def __init__(self, env: Environment, task: Task) -> None:
        self.env = env
        self.task = task
        self.ticks = 0
        self.cautions: list[str] = []
        self._measures = list(task.measure_sizes)

    # Required.

    @abstractmethod
    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> "Played":
        """Play each genome on each seed.

        A result must not depend on how the work is divided among threads or processes.

        Args:
            encoding: The encoding, or the algorithm, that turns the genomes into a policy.
            genomes: The genomes to play.
            seeds: (seeds,): the seed of each episode.

        Returns:
            The `returns`, `successes`, `ticks` and named `measures`, each of shape (genomes,
            seeds). A vector measure has a third dimension.
        """

    # Provided.

    def evaluate(
        self,
        encoding: Encoding[Any],
        genomes: Sequence[Any],
        seeds: NDArray[np.int64],
        first_id: int = 0,
    ) -> Batch:
        """Play each genome on each seed, and average over the episodes.

        Args:
            encoding: The encoding, or the algorithm, that turns the genomes into a policy.
            genomes: The genomes to play.
            seeds: (seeds,): the seed of each episode.
            first_id: The id of the first genome. The others are numbered on from it.

        Returns:
            A batch with each genome's mean results.
        """
        return self.batch_of(genomes, self.play(encoding, genomes, seeds), first_id)

    def batch_of(self, genomes: Sequence[Any], played: "Played", first_id: int = 0) -> Batch:
        """Average episodes that have been played, and add their time steps to `self.ticks`.

        Args:
            genomes: The genomes that played.
            played: What `play` returned for them.
            first_id: The id of the first genome. The others are numbered on from it.

        Returns:
            A batch with each genome's mean results.
        """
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

    # Optional.

    def for_env(self, env: Environment) -> "Evaluator":
        """Make a similar evaluator for shorter episodes. It is called if the run sets `cutoff`.

        Args:
            env: Other settings of the same task, from `Environment.shortened`.

        Returns:
            The new evaluator. It is closed when this one is.
        """
        raise UserError(f"{type(self).__name__} cannot play episodes with a cutoff")

    def close(self) -> None:  # noqa: B027  (most evaluators hold nothing)
        """Close the environments and worker processes that the evaluator holds."""
