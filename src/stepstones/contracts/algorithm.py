"""`Algorithm`, the base class of optimisers."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from stepstones.contracts.batch import Batch, Floats, Ids
from stepstones.contracts.elite_map import EliteMap
from stepstones.contracts.encoding import Encoding
from stepstones.contracts.part import Context, Own, Part
from stepstones.contracts.scorer import Scorer
from stepstones.errors import UserError

_ENCODING_MEMBERS = [name for name in vars(Encoding) if not name.startswith("_")]


class Algorithm(Part[Own], Encoding[Own]):
    """An optimiser that proposes genomes and learns from their scores.

    A subclass must write five methods:

    - `ask` proposes genomes.
    - `policy` turns genomes into a `Policy` that plays them. A `VectorProblem` needs none.
    - `tell` takes their scores.
    - `state` and `restore` save and load what it has learnt, so that a run can resume.

    A genome is any object. It must not change once `ask` has returned it, because maps and scorers
    keep references to it. If it is not a single NumPy array, also write `encode` and `decode`.

    Example:
        ```python
        class HillClimber(stepstones.Algorithm):
            def __init__(self, settings, context):
                super().__init__(settings, context)
                self.sizes = [self.task.interface.inputs, self.task.interface.outputs]
                self.best = np.zeros(stepstones.MlpPolicy.weight_count(self.sizes))

            def ask(self, count, parents):
                bases = [*parents, *[self.best] * (count - len(parents))]
                return [self.rng.normal(base, 0.3) for base in bases]

            def policy(self, genomes):
                return stepstones.MlpPolicy(genomes, self.sizes)

            def tell(self, batch, scores, improvements):
                self.best = batch.genomes[scores.argmax()]

            def state(self):
                return {"best": self.best}

            def restore(self, state):
                self.best = state["best"]

        stepstones.run(env="maze_medium", algorithm=HillClimber, population=20, generations=3)
        ```

    All other members are optional. An algorithm inherits those of `Part`, and those of `Encoding`,
    which say what a genome is.

    Args:
        settings: The algorithm's settings, already checked.
        context: The task, the population size and the other facts of the run.

    Attributes:
        encoding_type: A separate `Encoding` class, which several algorithms can then share. The
            algorithm gets an instance as `self.encoding`, and forwards `policy`, `encode` and
            the other methods of an encoding to it. With None, the algorithm has those itself.
        ask_size: For steady-state search, the most genomes that one `ask` is to propose. A
            generation then takes several rounds of `ask` and `tell`. With None it takes one.
    """

    encoding_type: ClassVar[type[Encoding[Any]] | None] = None
    ask_size: int | None = None

    def __init__(self, settings: Own, context: Context) -> None:
        Part.__init__(self, settings, context)
        if self.encoding_type is not None:
            self.encoding: Any = self.encoding_type(settings, context.task)

    # Required, together with `Encoding.policy`, `Part.state` and `Part.restore`.

    @abstractmethod
    def ask(self, count: int, parents: Sequence[Any]) -> Sequence[Any]:
        """Propose the genomes to evaluate next.

        Args:
            count: How many genomes to propose. It is the population size, minus any elites that
                the map re-tests in this generation, and at most `ask_size`.
            parents: Elites drawn from the map. Breed one of the new genomes from each. The list
                is empty if the map is empty, or if the variant's `map_share` is 0.

        Returns:
            Exactly `count` genomes.
        """

    @abstractmethod
    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        """Learn from the results of the genomes that the last `ask` proposed.

        Args:
            batch: Those genomes in the same order, with their objectives and measures.
            scores: (count,): the values to select by, from the run's scorer. Higher is better.
            improvements: (count,): by how much each genome beat the elite of its cell, as
                `EliteMap.add` returns it. All are 0 if the run has no map.
        """

    # Optional: before and after a search.

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        """Inspect the run's scorer and map. It is called once, after all parts are built.

        Raise a ValueError to refuse a variant that the algorithm cannot run. A steady-state
        algorithm can keep the scorer, and call its `rescore` later.

        Args:
            scorer: The run's scorer.
            elite_map: The run's map, or None if it has none.
        """

    def adopt(self, genome: Any, *, exact: bool) -> None:
        """Start the search from a stored genome. It is called before the first `ask`.

        Only a run with `init_from` calls it. The default refuses that setting.

        Args:
            genome: The champion that `init_from` names, as `decode` returned it.
            exact: The run's `init_exact`. If true, start from copies of the genome. Otherwise
                start from the genome and its mutants.
        """
        raise UserError(f"algorithm {self.settings.name} cannot start from init_from")

    def recommendations(self) -> Sequence[Any]:
        """Return extra candidates for champion, which need not have been evaluated.

        It is called when a run on a noisy task ends. The candidates then play fresh episodes
        beside the run's best genomes. An evolution strategy returns the mean of its distribution.

        Returns:
            At most 1,000 genomes. The default is none.
        """
        return ()

    # Optional: recording lineages.

    def parent_ids(self, elite_ids: Ids) -> Ids | None:
        """Return the parents of the genomes just proposed. It is called after each `ask`.

        The result becomes `Batch.parents`, from which `Run.lineage` is traced.

        Args:
            elite_ids: (len(parents),): the ids of the elites that `ask` was given. The ids of
                other genomes are in the batches that `tell` was given.

        Returns:
            (count, 2) ids, with the fitter parent first and -1 for a missing one. The default,
            None, records no parents.
        """
        return None

    def kept_ids(self) -> Sequence[int] | Ids:
        """Return the ids of genomes from before the last generation that may still breed.

        To save memory, a run discards the ancestry of genomes that can have no more children.
        It keeps that of these genomes. The default is the ids of `standing_population`.
        """
        survivors = self.standing_population()
        return () if survivors is None else survivors.ids

    # Optional: steady-state search, together with `ask_size`.

    def standing_population(self) -> Batch | None:
        """Return the evaluated genomes that are still alive in a steady-state search.

        It is called before each batch is scored. The scorer's `score_among` then compares the
        new genomes with these.

        Returns:
            The living genomes, oldest first. The default, None, means that each `ask` proposes
            a whole new population.
        """
        return None

    # The mechanism behind `encoding_type`.

    def __init_subclass__(cls, **options: Any) -> None:
        """Forward the members of `Encoding` to `self.encoding`, if `encoding_type` is set.

        They are set on the subclass itself, so that they override those of its base classes.
        """
        super().__init_subclass__(**options)
        encoding_type = vars(cls).get("encoding_type")
        for name in _ENCODING_MEMBERS if encoding_type else ():
            if name not in vars(cls):
                setattr(cls, name, _delegated(encoding_type, name))


def separate_encoding(algorithm_type: type[Algorithm[Any]]) -> type[Encoding[Any]] | None:
    """Return the algorithm's `encoding_type`, if that alone can play its genomes.

    The result is None if the algorithm has no `encoding_type`, or overrides one of its members.
    """
    encoding_type = algorithm_type.encoding_type
    unchanged = encoding_type and all(
        getattr(algorithm_type, name) == _delegated(encoding_type, name)
        for name in _ENCODING_MEMBERS
    )
    return encoding_type if unchanged else None


@functools.cache
def _delegated(encoding_type: type[Encoding[Any]], name: str) -> Any:
    """Return the class attribute that forwards the member `name` to an algorithm's encoding."""
    member = getattr(encoding_type, name)
    if member is getattr(Encoding, name) or not inspect.isfunction(member):
        # Data and class methods need no instance, and a default calls the forwarded methods.
        return member
    return property(lambda algorithm: getattr(algorithm.encoding, name))
