"""`Scorer`, the base class of parts that turn results into the scores that selection uses."""

import copy
from abc import abstractmethod
from typing import Any

from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.encoding import Encoding
from stepstones.contracts.part import Context, Own, Part, State


class Scorer(Part[Own]):
    """A part that turns the results of new genomes into the scores that selection uses.

    A subclass must write `score`. If it remembers anything from one call to the next, it must
    also write `state` and `restore`.

    Example:
        ```python
        class Outlier(stepstones.Scorer):
            needs_measures = True

            def score(self, batch):
                return np.linalg.norm(batch.behaviours - batch.behaviours.mean(axis=0), axis=1)

        variant = {"scorer": Outlier}
        stepstones.run(env="maze_medium", variant=variant, population=20, generations=3)
        ```

    All other members are optional.

    Args:
        settings: The scorer's settings, already checked.
        context: The task, the population size and the other facts of the run.
        algorithm: The run's algorithm, kept as `self.algorithm`. Use it to compute `distances`
            between genomes, or to `pack` them in `state`.

    Attributes:
        needs_measures: Set it to True if `score` reads measures or behaviours. A run then
            refuses an environment that has none.
        is_objective: Set it to True if the score is the objective itself. CMA-ES ignores scores
            when it breeds from a map, so it then refuses any other scorer.
        is_final: Set it to True if a genome's score never changes as other genomes come and go.
            A steady-state search then calls neither `score_among` nor `rescore`.
        is_elitist: Set it to True if parents are to compete with their children, as in NSGA-II.
            `ga` then keeps its parents without evaluating them again, and ranks them together
            with the children by `rescore`.
    """

    needs_measures = False
    is_objective = False
    is_final = False
    is_elitist = False

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context)
        self.algorithm = algorithm

    # Required.

    @abstractmethod
    def score(self, batch: Batch) -> Floats:
        """Score newly evaluated genomes. It is called once for each `Algorithm.ask`.

        The scorer may also learn from them here, for example by adding them to an archive.

        Args:
            batch: The new genomes and their results.

        Returns:
            (genomes,) finite numbers. Higher is better.
        """

    # Required if the scorer remembers anything.

    def state(self) -> State:
        """Return what the scorer has learnt, as `Part.state` describes. By default, nothing."""
        return {}

    def restore(self, state: State) -> None:
        """Load what the scorer had learnt. The default does nothing.

        Args:
            state: What `state` returned.
        """

    # Optional: for algorithms that keep genomes alive, as steady-state search does.

    def score_among(self, batch: Batch, survivors: Batch) -> Floats:
        """Score new genomes as members of the living population of a steady-state search.

        It is called in place of `score` if the algorithm has a `standing_population`, unless
        `is_final` is true. The default calls `score` to learn from the new genomes, and then
        `rescore` on them and the survivors together.

        Args:
            batch: The new genomes.
            survivors: The living population that they join. It is empty at first.

        Returns:
            (len(batch),) scores that can be compared with those that `rescore` gives survivors.
        """
        scores = self.score(batch)
        if not len(survivors):
            return scores
        return self.rescore(survivors + batch)[len(survivors) :]

    def rescore(self, batch: Batch) -> Floats:
        """Compute up-to-date scores for genomes that were scored before, without learning.

        An algorithm that keeps genomes alive calls this with its survivors. The default copies
        the scorer by `state` and `restore`, and calls `score` on the copy. Override it for speed.

        Args:
            batch: The genomes and their results.

        Returns:
            (genomes,) finite numbers. Higher is better.
        """
        clone = type(self)(self.settings, self.context, self.algorithm)
        clone.restore(copy.deepcopy(self.state()))
        return clone.score(batch)

    # Optional: for descriptors that learn.

    def refile(self) -> None:
        """Recompute the behaviours that the scorer stores. It is called when a descriptor changes.

        `self.context.describe(measures)` gives the new behaviours. If a scorer has
        `needs_measures` and its own `state`, a run refuses to use it with a descriptor that
        learns unless it overrides this method.
        """
