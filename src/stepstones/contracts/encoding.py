"""What a genome is."""

from abc import ABC
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts.batch import Batch, Floats
from stepstones.contracts.interface import Interface
from stepstones.contracts.part import Own, State
from stepstones.contracts.policy import Policy
from stepstones.contracts.task import Task
from stepstones.errors import UserError


@dataclass(frozen=True)
class Diagram:
    """A genome as a graph, for reports. Inputs are the nodes -1, -2, ...; outputs 0, 1, ...

    Attributes:
        title: What the graph is, such as "Network".
        inputs: The input nodes' names.
        outputs: The output nodes' names.
        functions: The activation of each node but the inputs.
        links: Each link's source, target and weight.
        patterns: Named 2-D arrays of weights that the graph stands for, as a CPPN does.
    """

    title: str
    inputs: list[str]
    outputs: list[str]
    functions: dict[int, str]
    links: list[tuple[int, int, float]]
    patterns: dict[str, Floats]


class Encoding(ABC, Generic[Own]):
    """What a genome is: how it acts, how it is stored, and how it compares with another.

    It knows nothing of a search, so it is all that playing a stored genome needs. Only `policy`
    is required; the other defaults suit a genome that is one NumPy array.

    If the task has `bounds`, the genome is a plain vector: what `encode` gives under "values".
    Then `policy` is never called, and may be left out.

    Args:
        settings: The algorithm's settings.
        task: The task to play.

    Attributes:
        phenotype_settings: The settings that change how a genome acts. `init_from` refuses a
            champion that had other values for them.
    """

    phenotype_settings: tuple[str, ...] = ()

    def __init__(self, settings: Own, task: Task) -> None:
        self.settings = settings
        self.task = task

    # What a subclass must have, unless its genomes are plain vectors.

    def policy(self, genomes: Sequence[Any]) -> Policy:
        """Return one policy for all these genomes. It may depend only on them and the settings."""
        raise UserError(
            f"algorithm {self.settings.name} lacks policy(), so it can search only the plain "
            "vectors of a stepstones.VectorProblem"
        )

    # Storing genomes. One that is not a single array needs the first two.

    def encode(self, genome: Any) -> dict[str, NDArray[Any]]:
        """Return a genome as named numeric arrays, to be stored."""
        return {"values": np.asarray(genome)}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Any:
        """Undo `encode`.

        Raises:
            ValueError: if the arrays, which may come from a stranger's file, are no genome.
        """
        return arrays["values"]

    def pack(self, genomes: Sequence[Any]) -> State:
        """Return any number of genomes as a few arrays, to put in what `state` returns."""
        encoded = [self.encode(genome) for genome in genomes]
        return {
            name: {
                "shapes": np.array([arrays[name].shape for arrays in encoded], np.int64),
                "values": np.concatenate([arrays[name].ravel() for arrays in encoded]),
            }
            for name in (encoded[0] if encoded else ())
        }

    def unpack(self, packed: State) -> list[Any]:
        """Return the genomes that `pack` was given, in their order."""
        columns = []
        for column in packed.values():
            pieces = np.split(column["values"], column["shapes"].prod(axis=1).cumsum()[:-1])
            columns.append(map(np.reshape, pieces, column["shapes"]))
        rows = zip(*columns, strict=True)
        return [self.decode(dict(zip(packed, row, strict=True))) for row in rows]

    def pack_batch(self, batch: Batch) -> State:
        """Return a batch's genomes and figures, to put in what `state` returns."""
        return {"genomes": self.pack(batch.genomes), **batch.arrays()}

    def unpack_batch(self, packed: State) -> Batch:
        """Return the batch that `pack_batch` was given."""
        fields: State = packed | {"genomes": self.unpack(packed["genomes"])}
        return Batch(**fields)

    # Describing genomes.

    def size(self, genome: Any) -> int:
        """Return how many parameters a genome has. By default, the numbers that `encode` gives."""
        return sum(array.size for array in self.encode(genome).values())

    def diagram(self, genome: Any) -> Diagram | None:
        """Return a genome's network for the report, or None if there is nothing to draw."""
        return None

    def distances(self, genomes: Sequence[Any], others: Sequence[Any]) -> Floats:
        """Return how much each pair differs, as (genomes, others). Genotypic novelty needs this."""
        raise UserError(f"algorithm {self.settings.name} has no distance between genomes")

    # Fitting a task.

    def fits(self, interface: Interface) -> bool:
        """Return True if a genome that was evolved for `interface` can play this task."""
        mine = self.task.interface
        return (interface.inputs, interface.outputs) == (mine.inputs, mine.outputs)

    @classmethod
    def observation(cls, settings: Own) -> str | None:
        """Name the observation to ask of an environment that has several; None for its default."""
        return None


def vectors_of(encoding: Encoding[Any], genomes: Sequence[Any]) -> Floats:
    """Return the (genomes, size) vectors that genomes stand for, clipped to the task's bounds.

    Raises:
        UserError: if one is not a vector of that size, or holds NaN.
    """
    assert encoding.task.bounds is not None
    (low, high), author = encoding.task.bounds, f"algorithm {encoding.settings.name}"
    rows: Any = genomes
    if type(encoding).encode is not Encoding.encode:
        rows = [encoding.encode(genome).get("values") for genome in genomes]
    try:
        vectors = np.array(rows, np.float64)
    except (TypeError, ValueError):  # The rows differ in length, or are no numbers.
        vectors = np.empty(0)
    if vectors.shape[1:] != low.shape:
        raise UserError(
            f"{author} must give genomes that are vectors of shape {low.shape}, as task.bounds "
            'has, or whose encode() has one under "values"'
        )
    if np.isnan(vectors.min()):
        raise UserError(f"{author} gave a vector with NaN")
    return clipped(vectors, low, high)


def clipped(rows: Floats, low: Floats, high: Floats) -> Floats:
    """Return (rows, size) numbers within the bounds. They are not copied if all lie well inside."""
    return rows if low.max() <= rows.min() and rows.max() <= high.min() else rows.clip(low, high)


def refuse_vectors(encoding: Encoding[Any]) -> None:
    """Raise a ValueError if the task's genomes are plain vectors. Networks call this."""
    if encoding.task.bounds is not None:
        raise ValueError(
            f"algorithm {encoding.settings.name} evolves networks, and the genomes of this task "
            "are plain vectors. Use algorithm=ga or algorithm=cma_es"
        )
