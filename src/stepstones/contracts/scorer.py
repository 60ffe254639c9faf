"""What turns results into the scores that selection uses."""

import copy
from abc import abstractmethod
from typing import Any

from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.encoding import Encoding
from stepstones.contracts.part import Context, Own, Part, State


class Scorer(Part[Own]):
    """Turns results into the scores that selection uses.

    Only `score` is required. A scorer that remembers anything also needs `state` and `restore`.

    Args:
        settings: Its own settings.
        context: What it is told about its run.
        algorithm: The run's algorithm, to ask about genomes: their `distances`, or to `pack` them.

    Attributes:
        needs_measures: Whether to refuse an environment that has no measures.
        is_objective: Whether the score is the objective itself, so that an algorithm which ranks
            by the map's improvements ignores nothing.
        is_final: Whether a genome's score stands for good, whatever others come and go. Survivors
            are then never scored again.
        is_elitist: Whether parents are to compete with their children, as in NSGA-II. `ga` then
            keeps its parents without evaluating them again, and ranks both by `rescore`.
    """

    needs_measures = False
    is_objective = False
    is_final = False
    is_elitist = False

    def __init__(self, settings: Own, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context)
        self.algorithm = algorithm

    @abstractmethod
    def score(self, batch: Batch) -> Floats:
        """Score the genomes of one `ask`, and learn from them, as by adding to an archive.

        Returns:
            (genomes,) finite numbers. Higher is better.
        """

    def score_among(self, batch: Batch, survivors: Batch) -> Floats:
        """As `score`, in a steady-state search, where new genomes join a standing population.

        The default learns from them by `score`, and then has `rescore` compare them with the
        survivors. It is not called if scores are final.

        Args:
            batch: The new genomes.
            survivors: The population that they join. It is empty for the founders.

        Returns:
            (len(batch),), on the scale of what `rescore` gives the survivors.
        """
        scores = self.score(batch)
        if not len(survivors):
            return scores
        return self.rescore(survivors + batch)[len(survivors) :]

    def rescore(self, batch: Batch) -> Floats:
        """Score genomes that were scored before, as things stand now, and learn nothing.

        A steady-state algorithm calls this with its survivors. The default calls `score` on a new
        scorer that is restored from this one's state; override it for speed.

        Returns:
            (genomes,), as for `score`.
        """
        twin = type(self)(self.settings, self.context, self.algorithm)
        twin.restore(copy.deepcopy(self.state()))
        return twin.score(batch)

    def refile(self) -> None:
        """Bring stored behaviours up to date, after a descriptor has learnt.

        `self.context.describe` gives the new ones. A scorer that needs measures and has a state
        must override this to run with such a descriptor.
        """

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """A scorer without memory has nothing to restore."""
