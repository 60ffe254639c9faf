"""The three things that a plugin can add: an algorithm, a scorer and a map of elites.

A genome is whatever its algorithm likes. Maps and scorers keep references to genomes, so a genome
must not change once `ask` has returned it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.batch import Batch
from stepstones.contracts.interface import Interface
from stepstones.contracts.settings import PartSettings
from stepstones.contracts.task import Task

if TYPE_CHECKING:
    from stepstones.compiled import Controller
    from stepstones.config.run_settings import Variant

# Dicts, lists, strings, numbers, booleans, None and numeric arrays, nested in any way.
State: TypeAlias = dict[str, Any]
Floats: TypeAlias = NDArray[np.float64]
Own = TypeVar("Own", bound=PartSettings)


@dataclass(frozen=True)
class Context:
    """What a part is told about its run."""

    task: Task
    population: int
    variant: "Variant"
    rng: np.random.Generator  # The part's own. The run saves and restores its state.


@dataclass(frozen=True)
class Diagram:
    """A genome as a graph, for reports. Inputs are the nodes -1, -2, ...; outputs 0, 1, ..."""

    title: str
    inputs: list[str]
    outputs: list[str]
    functions: dict[int, str]  # The activation of each node but the inputs.
    links: list[tuple[int, int, float]]  # Source, target, weight.
    patterns: dict[str, Floats]  # Named 2-D arrays of weights that the graph stands for.


class Policy(ABC):
    """Several genomes' controllers, run as one batch."""

    def start(self, owners: NDArray[np.intp]) -> None:
        """Begin new episodes. `owners`, (slots,), says which genome plays in each slot."""
        self.owners = owners

    @abstractmethod
    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        """(live, outputs) for the slots that still play, from their (live, inputs) observations.

        `stepstones.interface.Interface` says what inputs and outputs mean.
        """

    def controller(self, width: int) -> "Controller | None":
        """The same policy as compiled code for `width` genomes a program, if there is such."""
        return None


class Part(ABC, Generic[Own]):
    """What the three contracts share.

    A run builds its parts once before any work, so a ValueError from `__init__` is how a part
    refuses a task or a variant. Keep `__init__` quick, and draw only from `self.rng`.
    """

    def __init__(self, settings: Own, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.task = context.task
        self.rng = context.rng

    @abstractmethod
    def state(self) -> State:
        """Everything that the part has learnt. It is called between generations."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Make a new part go on exactly as the one that gave `state` would."""

    def prepare(self) -> None:
        """Import slow libraries. A run calls it before it starts its clock."""

    def statistics(self) -> Mapping[str, float]:
        """Columns for `generations.csv`, the same ones in every generation."""
        return {}


class Algorithm(Part[Own]):
    """Owns the genomes: proposes them, makes them act, and learns from their scores."""

    # The settings that change how a genome acts. `init_from` refuses a champion that had others.
    phenotype_settings: tuple[str, ...] = ()

    @abstractmethod
    def ask(self, count: int, parents: Sequence[Any]) -> Sequence[Any]:
        """Exactly `count` genomes, of which one is to be bred from each elite in `parents`.

        `count` is the population, less what the map spends on evaluating elites again.
        """

    @abstractmethod
    def policy(self, genomes: Sequence[Any]) -> Policy:
        """One policy for these genomes. It must not depend on the algorithm's state."""

    @abstractmethod
    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        """Take the results of the last `ask`.

        `scores`, (count,), are the scorer's; higher is better. `improvements`, (count,), say by how
        much each genome beat its cell of the map, and are 0 if there is no map.
        """

    def encode(self, genome: Any) -> dict[str, NDArray[Any]]:
        """A genome as named numeric arrays. The default suits a genome that is one array."""
        return {"values": np.asarray(genome)}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Any:
        """Undo `encode`. The arrays may be a stranger's: raise a ValueError if they do not fit."""
        return arrays["values"]

    def distances(self, genomes: Sequence[Any], others: Sequence[Any]) -> Floats:
        """(genomes, others): how much each pair differs. Genotypic novelty needs it."""
        raise ValueError(f"algorithm {self.settings.name} has no distance between genomes")

    def adopt(self, genome: Any, *, exact: bool) -> None:
        """Make the first `ask` return `genome` and its mutants or, if `exact`, its copies."""
        raise ValueError(f"algorithm {self.settings.name} cannot start from init_from")

    def fits(self, interface: Interface) -> bool:
        """Whether a genome that was evolved for `interface` can play this task."""
        own = self.task.interface
        return (interface.inputs, interface.outputs) == (own.inputs, own.outputs)

    def size(self, genome: Any) -> int:
        """How many parameters a genome has."""
        return sum(array.size for array in self.encode(genome).values())

    def diagram(self, genome: Any) -> Diagram | None:
        """A genome's network, if it has one to draw."""
        return None

    @classmethod
    def observation(cls, settings: Own) -> str | None:
        """The observation to ask of an environment that offers several, such as "bev"."""
        return None

    def pack(self, genomes: Sequence[Any]) -> State:
        """Many genomes as a few arrays, for a `State`."""
        encoded = [self.encode(genome) for genome in genomes]
        return {
            name: {
                "shapes": np.array([arrays[name].shape for arrays in encoded], np.int64),
                "values": np.concatenate([arrays[name].ravel() for arrays in encoded]),
            }
            for name in (encoded[0] if encoded else ())
        }

    def unpack(self, packed: State) -> list[Any]:
        """Undo `pack`."""
        columns = []
        for column in packed.values():
            pieces = np.split(column["values"], column["shapes"].prod(axis=1).cumsum()[:-1])
            columns.append(map(np.reshape, pieces, column["shapes"]))
        rows = zip(*columns, strict=True)
        return [self.decode(dict(zip(packed, row, strict=True))) for row in rows]

    def pack_batch(self, batch: Batch) -> State:
        return {"genomes": self.pack(batch.genomes), **batch.arrays()}

    def unpack_batch(self, packed: State) -> Batch:
        fields: State = packed | {"genomes": self.unpack(packed["genomes"])}
        return Batch(**fields)


class _Observer(Part[Own]):
    """A part that sees genomes, and asks the algorithm whatever it needs to know about them."""

    needs_measures = False

    def __init__(self, settings: Own, context: Context, algorithm: Algorithm[Any]) -> None:
        super().__init__(settings, context)
        self.algorithm = algorithm


class Scorer(_Observer[Own]):
    """Turns results into the scores that selection uses."""

    @abstractmethod
    def score(self, batch: Batch) -> Floats:
        """(genomes,): higher is better. It is called once a generation."""

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """A scorer without memory has nothing to restore."""


class EliteMap(_Observer[Own]):
    """Keeps the best genome of each kind of behaviour."""

    needs_measures = True

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The number of cells along each axis."""

    @abstractmethod
    def cells(self, batch: Batch) -> NDArray[np.intp]:
        """(genomes,): the flat index, in C order, of the cell that each behaviour falls in."""

    @abstractmethod
    def add(self, batch: Batch) -> Floats:
        """Offer new genomes. Returns (genomes,): by how much each beat its cell."""

    @abstractmethod
    def elites(self) -> Batch:
        """One genome per filled cell, in the order of the cells."""

    def sample(self, count: int) -> list[Any]:
        """`count` parents, drawn uniformly from the elites; none while the map is empty."""
        genomes = self.elites().genomes if count else []
        return [genomes[i] for i in self.rng.integers(len(genomes), size=count)] if genomes else []

    def contenders(self) -> Batch | None:
        """Genomes to pick the champion from, the best first, if one evaluation is a worse guide."""
        return None

    def retests(self) -> list[Any]:
        """Genomes to evaluate again in this generation: at most the population less two."""
        return []

    def update(self, batch: Batch) -> None:
        """Take the new results of the last `retests`, in their order, if there were any."""
