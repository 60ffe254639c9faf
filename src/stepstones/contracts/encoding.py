"""`Encoding`, which defines how a genome acts and how it is stored."""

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
    """A genome's network as a graph, which a report draws. `Encoding.diagram` returns one.

    The input nodes have the ids -1, -2, ... and the output nodes 0, 1, ... Hidden nodes follow.

    Attributes:
        title: What the graph shows, such as "Network".
        inputs: The name of each input node.
        outputs: The name of each output node.
        functions: The name of the activation function of each output and hidden node, by id.
        links: The source id, target id and weight of each link.
        patterns: For a network that generates weights, as a CPPN does, those weights as 2-D
            arrays by name. Otherwise it is empty.

    Example:
        ```python
        diagram = stepstones.Diagram(
            title="Network",
            inputs=["angle", "speed"],
            outputs=["force"],
            functions={0: "tanh"},
            links=[(-1, 0, 0.8), (-2, 0, -0.3)],
            patterns={},
        )
        ```
    """

    title: str
    inputs: list[str]
    outputs: list[str]
    functions: dict[int, str]
    links: list[tuple[int, int, float]]
    patterns: dict[str, Floats]


class Encoding(ABC, Generic[Own]):
    """A definition of a kind of genome: how it acts, and how it is stored and compared.

    Every `Algorithm` is also an encoding, so you can write these methods on the algorithm. Write
    a separate encoding to share it between algorithms, each of which names it in `encoding_type`.

    A subclass must write `policy`. If a genome is not a single NumPy array, it must also write
    `encode` and `decode`.

    Example:
        ```python
        class TwoLayers(stepstones.Encoding):
            def policy(self, genomes):
                interface = self.task.interface
                return stepstones.MlpPolicy(genomes, [interface.inputs, 8, interface.outputs])

        class RandomSearch(stepstones.Algorithm):
            encoding_type = TwoLayers

            def ask(self, count, parents):
                sizes = [self.task.interface.inputs, 8, self.task.interface.outputs]
                return list(self.rng.normal(size=(count, stepstones.MlpPolicy.weight_count(sizes))))

            def tell(self, batch, scores, improvements):
                pass

            def state(self):
                return {}

            def restore(self, state):
                pass

        stepstones.run(env="maze_medium", algorithm=RandomSearch, population=20, generations=3)
        ```

    All other members are optional. An encoding must not depend on the progress of a search,
    because a new one is built in each worker process, and to play a stored champion.

    If the task has `bounds`, as a `VectorProblem` does, the function is given the array that
    `encode` returns under "values". `policy` is then never called, and may be left out.

    Args:
        settings: The algorithm's settings.
        task: The task that the genomes will play.

    Attributes:
        phenotype_settings: The names of the settings that change how a given genome acts.
            `init_from` refuses a champion that was evolved with other values for them.
    """

    phenotype_settings: tuple[str, ...] = ()

    def __init__(self, settings: Own, task: Task) -> None:
        self.settings = settings
        self.task = task

    # Required, unless the task's genomes are plain vectors.

    def policy(self, genomes: Sequence[Any]) -> Policy:
        """Build one policy that plays all these genomes. It is called for each evaluation.

        The policy may depend only on the genomes, the settings and the task.

        Args:
            genomes: The genomes. The policy refers to each by its index in this sequence.

        Returns:
            An instance of `Policy`.
        """
        raise UserError(
            f"algorithm {self.settings.name} lacks policy(), so it can search only the plain "
            "vectors of a stepstones.VectorProblem"
        )

    # Required if a genome is not a single array.

    def encode(self, genome: Any) -> dict[str, NDArray[Any]]:
        """Convert a genome to arrays, for checkpoints, champion files and worker processes.

        Args:
            genome: One genome.

        Returns:
            Numeric arrays by name. Every genome must give the same names, and under each name
            the same number of dimensions. The default is `{"values": np.asarray(genome)}`.
        """
        return {"values": np.asarray(genome)}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Any:
        """Rebuild a genome from its arrays. This is the inverse of `encode`.

        Args:
            arrays: What `encode` returned. They may come from someone else's file, so an
                override should check their shapes and values.

        Returns:
            The genome.

        Raises:
            ValueError: if the arrays are not a valid genome.
        """
        return arrays["values"]

    # Helpers for writing `state` and `restore`.

    def pack(self, genomes: Sequence[Any]) -> State:
        """Convert many genomes to a few arrays, for use in a part's `state`.

        Args:
            genomes: Any number of genomes.

        Returns:
            A dict of arrays that `unpack` reads.
        """
        encoded = [self.encode(genome) for genome in genomes]
        return {
            name: {
                "shapes": np.array([arrays[name].shape for arrays in encoded], np.int64),
                "values": np.concatenate([arrays[name].ravel() for arrays in encoded]),
            }
            for name in (encoded[0] if encoded else ())
        }

    def unpack(self, packed: State) -> list[Any]:
        """Rebuild the genomes that were packed, for use in a part's `restore`.

        Args:
            packed: What `pack` returned.

        Returns:
            The genomes, in their original order.
        """
        columns = []
        for column in packed.values():
            pieces = np.split(column["values"], column["shapes"].prod(axis=1).cumsum()[:-1])
            columns.append(map(np.reshape, pieces, column["shapes"]))
        rows = zip(*columns, strict=True)
        return [self.decode(dict(zip(packed, row, strict=True))) for row in rows]

    def pack_batch(self, batch: Batch) -> State:
        """Convert a batch to arrays, for use in a part's `state`.

        Args:
            batch: The genomes and their results.

        Returns:
            A dict of arrays that `unpack_batch` reads.
        """
        return {"genomes": self.pack(batch.genomes), **batch.arrays()}

    def unpack_batch(self, packed: State) -> Batch:
        """Rebuild a batch that was packed, for use in a part's `restore`.

        Args:
            packed: What `pack_batch` returned.

        Returns:
            The batch.
        """
        fields: State = packed | {"genomes": self.unpack(packed["genomes"])}
        return Batch(**fields)

    # Optional: describing genomes.

    def size(self, genome: Any) -> int:
        """Measure a genome, for the logged column `genome_size` and for the objective `size`.

        Args:
            genome: One genome.

        Returns:
            Its number of parameters. The default counts the numbers that `encode` gives.
        """
        return sum(array.size for array in self.encode(genome).values())

    def diagram(self, genome: Any) -> Diagram | None:
        """Describe a genome's network, so that a report can draw the best champion.

        Args:
            genome: One genome.

        Returns:
            Its graph. With the default, None, nothing is drawn.
        """
        return None

    def distances(self, genomes: Sequence[Any], others: Sequence[Any]) -> Floats:
        """Compute the distances between genomes, which the variants `gns` and `ogns` need.

        The default refuses those variants.

        Args:
            genomes: The genomes of the rows.
            others: The genomes of the columns.

        Returns:
            (len(genomes), len(others)) distances, which are 0 between equal genomes.
        """
        raise UserError(f"algorithm {self.settings.name} has no distance between genomes")

    # Optional: matching genomes to tasks.

    def fits(self, interface: Interface) -> bool:
        """Say whether a stored genome can play this encoding's task.

        It is called before a champion is played or adopted.

        Args:
            interface: The interface of the task that the genome was evolved for.

        Returns:
            True if the genome can play. By default it can if both tasks have the same numbers
            of inputs and outputs.
        """
        current = self.task.interface
        return (interface.inputs, interface.outputs) == (current.inputs, current.outputs)

    @classmethod
    def observation(cls, settings: Own) -> str | None:
        """Choose among an environment's kinds of observation, before the task is built.

        Args:
            settings: The algorithm's settings.

        Returns:
            A name that `Environment.completed` understands, such as Keep-away's "bev". With the
            default, None, the environment chooses.
        """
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
    except (TypeError, ValueError):  # The rows differ in length, or are not numeric.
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
    """Return (rows, size) numbers clipped to the bounds. The result may be `rows` itself."""
    return rows if low.max() <= rows.min() and rows.max() <= high.min() else rows.clip(low, high)


def refuse_vectors(encoding: Encoding[Any]) -> None:
    """Raise a ValueError if the task needs plain vectors. Encodings of networks call this."""
    if encoding.task.bounds is not None:
        raise ValueError(
            f"algorithm {encoding.settings.name} evolves networks, and the genomes of this task "
            "are plain vectors. Use algorithm=ga or algorithm=cma_es"
        )
