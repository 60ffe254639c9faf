"""`Part`, the common base class of algorithms, scorers, maps and descriptors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from stepstones.contracts.batch import Floats
from stepstones.contracts.settings import PartSettings
from stepstones.contracts.task import Task
from stepstones.contracts.variant import Variant

State: TypeAlias = dict[str, Any]
"""A checkpoint's content: nested dicts and lists of strings, numbers, None and numeric arrays."""
Own = TypeVar("Own", bound=PartSettings)
"""The class of a part's own settings, which it names in brackets: `Scorer[MySettings]`."""


class Describes(Protocol):
    """The members of the run's `Descriptor` that other parts may use."""

    @property
    def learns(self) -> bool: ...

    def describe(self, measures: Floats) -> Floats: ...


@dataclass(frozen=True)
class Context:
    """The facts about a run that each part is given when it is built.

    A part has it as `self.context`.

    Attributes:
        task: The environment's spaces, measures and axes.
        population: The number of evaluations in a generation.
        variant: The variant's settings, which include those of the scorer and the map.
        rng: The part's own random generator. The run saves and restores its state.
        descriptor: The run's `Descriptor`, or None if the variant has none.
        objectives: The quantities of a multi-objective run, and otherwise empty. Each is
            "objective", "size" or one of `task.measures`, with a leading "-" if it is minimised.
        reference: The reference point of the hypervolume, or None. It has the worst value that
            counts for each of `objectives`, not negated for those that are minimised.

    Example:
        ```python
        with stepstones.start(env="maze_medium", variant="me_os", population=20) as search:
            context = search.algorithm.context
        print(context.population, context.variant.map_share, list(context.task.axes))
        ```
    """

    task: Task
    population: int
    variant: Variant
    rng: np.random.Generator
    descriptor: Describes | None = None
    objectives: tuple[str, ...] = ()
    reference: tuple[float, ...] | None = None

    def describe(self, measures: Floats) -> Floats:
        """Compute behaviours as the run does at present, with its descriptor if it has one.

        Args:
            measures: (genomes, len(task.measures)): measures, each in its own unit.

        Returns:
            (genomes, len(task.axes)) behaviours.
        """
        if self.descriptor is None:
            return self.task.behaviours(measures)
        return self.descriptor.describe(measures)


class Part(ABC, Generic[Own]):
    """The common base class of `Algorithm`, `Scorer`, `EliteMap` and `Descriptor`.

    Extend one of those four, and follow these rules:

    - Return all that the part has learnt from `state`, and load it in `restore`.
    - Draw random numbers only from `self.rng`, so that one seed gives one result.
    - Keep `__init__` quick, because a run builds its parts before any work, to check them. Raise
      a ValueError there to refuse a task or a variant.

    To give a part settings, name their class in brackets: `class Mine(Scorer[MySettings])`.

    Example:
        ```python
        class Progress(stepstones.Scorer):
            report_curves = {"record": "The best objective so far."}
            record = -1e9

            def score(self, batch):
                self.record = max(self.record, batch.objectives.max())
                return batch.objectives

            def state(self):
                return {"record": self.record}

            def restore(self, state):
                self.record = state["record"]

            def statistics(self):
                return {"record": self.record}

        variant = {"scorer": Progress}
        run = stepstones.run(env="maze_medium", variant=variant, population=20, generations=3)
        print(run.generations["record"])
        ```

    Args:
        settings: The part's settings, already checked.
        context: The task, the population size and the other facts of the run.

    Attributes:
        settings: The same as the argument.
        context: The same as the argument.
        task: Short for `context.task`.
        rng: Short for `context.rng`.
        report_curves: The columns of `statistics` that a report always draws, each with its
            caption. It adds to the `report_curves` of the base classes.
        report_terms: A caption for each other column, which a report draws only if it varies.
            An algorithm may also explain the title, inputs and outputs of its `Diagram` here. It
            adds to the `report_terms` of the base classes.
    """

    report_curves: ClassVar[Mapping[str, str]] = {}
    report_terms: ClassVar[Mapping[str, str]] = {}

    def __init__(self, settings: Own, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.task = context.task
        self.rng = context.rng

    # Required, except in a scorer or a descriptor that learns nothing.

    @abstractmethod
    def state(self) -> State:
        """Return all that the part has learnt. It is called for a checkpoint, between generations.

        The run saves `self.rng` by itself.

        Returns:
            A dict of numbers, strings, numeric arrays, and lists and dicts of those. Convert
            genomes and batches with the algorithm's `pack` and `pack_batch`.
        """

    @abstractmethod
    def restore(self, state: State) -> None:
        """Load a checkpoint into a newly built part. It is called when a run resumes.

        The part must then continue exactly as the one that was saved would have.

        Args:
            state: What `state` returned.
        """

    # Optional.

    def prepare(self) -> None:
        """Do slow setup, such as imports. It is called once, before the run starts its clock."""

    def on_generation_start(self) -> None:
        """Prepare for a generation. It is called once in each, before its first `ask`."""

    def statistics(self) -> Mapping[str, float]:
        """Return extra columns for `generations.csv`. It is called after each generation.

        Returns:
            Finite numbers by name, with the same names every time. The run fails if a name is
            one that it logs itself, or that another part logs.
        """
        return {}
