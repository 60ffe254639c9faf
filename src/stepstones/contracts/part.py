"""What algorithms, scorers, maps and descriptors have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from stepstones.contracts.batch import Floats
from stepstones.contracts.settings import PartSettings
from stepstones.contracts.task import Task
from stepstones.contracts.variant import Variant

# Dicts with text keys, lists, strings, numbers, booleans, None and numeric arrays, nested freely.
State: TypeAlias = dict[str, Any]
Own = TypeVar("Own", bound=PartSettings)


class Describes(Protocol):
    """What other parts may ask of the run's `Descriptor`."""

    @property
    def learns(self) -> bool: ...

    def describe(self, measures: Floats) -> Floats: ...


@dataclass(frozen=True)
class Context:
    """What a part is told about its run.

    Attributes:
        task: The environment's spaces, measures and axes.
        population: The evaluations in a generation.
        variant: The settings of the scorer and the map.
        rng: The part's own generator. The run saves and restores its state.
        descriptor: What turns measures into behaviours, if the variant names one.
        objectives: What the run's Pareto front is over, or nothing if it keeps none. Each is
            "objective", "size" or one of `task.measures`, after a minus if it is minimised.
        reference: The worst value of each that a hypervolume counts, in its own sign, or None.
    """

    task: Task
    population: int
    variant: Variant
    rng: np.random.Generator
    descriptor: Describes | None = None
    objectives: tuple[str, ...] = ()
    reference: tuple[float, ...] | None = None

    def describe(self, measures: Floats) -> Floats:
        """The (genomes, axes) behaviours that (genomes, measures) stand for at present."""
        if self.descriptor is None:
            return self.task.behaviours(measures)
        return self.descriptor.describe(measures)


class Part(ABC, Generic[Own]):
    """The base of algorithms, scorers, maps and descriptors.

    A run builds its parts once before any work, so a ValueError from `__init__` is how a part
    refuses a task or a variant. Keep `__init__` quick, and draw only from `self.rng`. To give a
    part settings, name their class in brackets, as in `class Mine(Scorer[MySettings])`.

    Attributes:
        settings: The part's own settings, checked.
        context: What it is told about its run.
        task: Short for `context.task`.
        rng: Short for `context.rng`.
        report_curves: Columns of `statistics` that a report should draw, each with its caption.
        report_terms: A sentence for each other column of `statistics`, which a report draws if it
            varies, and for the title, inputs and outputs of an algorithm's `Diagram`. Both add to
            those of the classes that the part extends.
    """

    report_curves: ClassVar[Mapping[str, str]] = {}
    report_terms: ClassVar[Mapping[str, str]] = {}

    def __init__(self, settings: Own, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.task = context.task
        self.rng = context.rng

    @abstractmethod
    def state(self) -> State:
        """Everything that the part has learnt, for a checkpoint between two generations.

        Returns:
            A dict of numbers, text, numeric arrays, and lists and dicts of those. For genomes and
            batches, use the algorithm's `pack` and `pack_batch`.
        """

    @abstractmethod
    def restore(self, state: State) -> None:
        """Make a newly built part go on exactly as the one that gave `state` would."""

    def prepare(self) -> None:
        """Import slow libraries. A run calls this before it starts its clock."""

    def on_generation_start(self) -> None:
        """Prepare for a generation, which may come in several rounds of `ask` and `tell`."""

    def statistics(self) -> Mapping[str, float]:
        """Further columns for `generations.csv`, asked for after each generation.

        Returns:
            Finite numbers by name, with the same names every time. A name that the run or another
            part logs is refused.
        """
        return {}
