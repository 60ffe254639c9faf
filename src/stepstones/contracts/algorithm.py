"""What proposes genomes and learns from their scores."""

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
    """An optimiser: `ask` proposes genomes, and `tell` takes their scores.

    A genome is any object, and must not change once `ask` has returned it, since maps and scorers
    keep references to it.

    An algorithm is its own `Encoding`, so the smallest one has `ask`, `tell`, `policy`, `state`
    and `restore`. To share an encoding between optimisers, name it in `encoding_type`. The
    algorithm then has it as `self.encoding`, and answers with its methods.

    Attributes:
        encoding_type: The class of its encoding, or None if it is its own.
        ask_size: The most genomes to be asked for at once, for steady-state search. A generation
            then takes several rounds of `ask` and `tell`. None asks for all of it.
    """

    encoding_type: ClassVar[type[Encoding[Any]] | None] = None
    ask_size: int | None = None

    def __init__(self, settings: Own, context: Context) -> None:
        Part.__init__(self, settings, context)
        if self.encoding_type is not None:
            self.encoding: Any = self.encoding_type(settings, context.task)

    def __init_subclass__(cls, **options: Any) -> None:
        """Give a class that names an `encoding_type` that encoding's members.

        They are set on the class itself, since they must win over those of its ancestors.
        """
        super().__init_subclass__(**options)
        encoding_type = vars(cls).get("encoding_type")
        for name in _ENCODING_MEMBERS if encoding_type else ():
            if name not in vars(cls):
                setattr(cls, name, _delegated(encoding_type, name))

    # What a subclass must have, beside `policy`, `state` and `restore`.

    @abstractmethod
    def ask(self, count: int, parents: Sequence[Any]) -> Sequence[Any]:
        """Propose genomes to evaluate.

        Args:
            count: How many. It is the population, less what the map spends on evaluating elites
                again, and at most `ask_size`.
            parents: Elites from the map, one for each genome that is to be bred from the map. It
                is empty while the map is, and if the variant's `map_share` is 0.

        Returns:
            Exactly `count` genomes.
        """

    @abstractmethod
    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        """Take the results of the last `ask`, in its order.

        Args:
            batch: The genomes, with their objectives and measures.
            scores: (count,): what to select by, from the variant's scorer. Higher is better.
            improvements: (count,): what the map's `add` returned, or zeros if there is no map.
        """

    # Before and after a search.

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        """Meet the run's other parts, before any work.

        Keep the scorer to have survivors scored again by its `rescore`, or raise a ValueError to
        refuse a variant.
        """

    def adopt(self, genome: Any, *, exact: bool) -> None:
        """Start from `genome` and its mutants or, if `exact`, its copies. `init_from` calls it."""
        raise UserError(f"algorithm {self.settings.name} cannot start from init_from")

    def recommendations(self) -> Sequence[Any]:
        """Return genomes to vie for champion on a noisy task, beside the best that were evaluated.

        An evolution strategy gives the mean of its distribution, which it never asks for.
        """
        return ()

    # For lineages.

    def parent_ids(self, elite_ids: Ids) -> Ids | None:
        """Say whom the genomes of the last `ask` were bred from, for `Batch.parents`.

        Args:
            elite_ids: (len(parents),): the ids of the elites that `ask` was given. Other genomes'
                ids are in the batches that `tell` was given.

        Returns:
            (count, 2) ids, the fitter parent first and -1 for none. By default None: no parents.
        """
        return None

    def kept_ids(self) -> Sequence[int] | Ids:
        """Return the ids of genomes from before the last generation that it may still breed from.

        The run keeps their ancestors for `Run.lineage`. By default, `standing_population`'s.
        """
        survivors = self.standing_population()
        return () if survivors is None else survivors.ids

    # For steady-state search, with `ask_size`.

    def standing_population(self) -> Batch | None:
        """Return the evaluated genomes that live on in a steady-state search, the oldest first.

        New genomes are then scored among these, by the scorer's `score_among`. The default, None,
        says that the genomes of each `ask` are a whole population.
        """
        return None


def separate_encoding(algorithm_type: type[Algorithm[Any]]) -> type[Encoding[Any]] | None:
    """Return the class that can stand in for the algorithm's encoding, or None if none can."""
    encoding_type = algorithm_type.encoding_type
    unchanged = encoding_type and all(
        getattr(algorithm_type, name) == _delegated(encoding_type, name)
        for name in _ENCODING_MEMBERS
    )
    return encoding_type if unchanged else None


@functools.cache
def _delegated(encoding_type: type[Encoding[Any]], name: str) -> Any:
    """Return what an algorithm must have under `name`, so as to answer as its encoding does."""
    member = getattr(encoding_type, name)
    if member is getattr(Encoding, name) or not inspect.isfunction(member):
        return member  # A default, which calls the delegated methods; data; or a class method.
    return property(lambda algorithm: getattr(algorithm.encoding, name))
