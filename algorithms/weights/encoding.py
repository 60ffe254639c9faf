"""Encodings whose genome is one vector of numbers."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.weights import LayerSettings
from stepstones.contracts import Diagram, Encoding, Floats, Own, Policy, Task
from stepstones.contracts.encoding import clipped
from stepstones.errors import UserError
from stepstones.networks import genes as layout
from stepstones.networks.mlp import MlpPolicy

GAIN = 2.5  # A node computes tanh(GAIN × its sum), as in NEAT's networks.


class Vector(Encoding[Own]):
    """A base class for encodings whose genome is a one-dimensional array of fixed length.

    Attributes:
        length: The number of entries in a genome. A subclass must set it.
        low: The lower bound of the entries: the task's bounds if it has any, and otherwise the
            lowest weight that a network may have.
        high: The upper bound, likewise.
    """

    length: int

    def __init__(self, settings: Own, task: Task) -> None:
        super().__init__(settings, task)
        limits = np.array([-layout.MAX_WEIGHT, layout.MAX_WEIGHT])
        self.low, self.high = limits if task.bounds is None else task.bounds

    @property
    def centre(self) -> Floats:
        """The (length,) midpoint of the bounds, where a search starts. It is zero for a network."""
        return np.asarray(np.zeros(self.length) + (self.low + self.high) / 2)

    def genomes(self, rows: Floats) -> list[Floats]:
        """Clip a (genomes, length) array to the bounds, and return a copy of each row.

        Rows are copied because an elite that was a view would keep its whole generation in memory.
        """
        return list(map(np.ndarray.copy, clipped(rows, self.low, self.high)))

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Floats:
        values = arrays["values"]
        limit = layout.MAX_WEIGHT if self.task.bounds is None else np.finfo(np.float64).max
        if values.shape != (self.length,) or not (abs(values) <= limit).all():
            raise ValueError(f"this genome needs {self.length} finite weights")
        return values.astype(np.float64)

    def distances(self, genomes: Sequence[Floats], others: Sequence[Floats]) -> Floats:
        from scipy.spatial.distance import cdist

        return np.asarray(cdist(genomes, others))

    def size(self, genome: Floats) -> int:
        return len(genome)


class WeightVector(Vector[LayerSettings]):
    """An encoding whose genome is a tanh network's weights, or a plain vector if the task is one.

    A feed-forward network's genome lists its nodes in turn: first the output nodes, and then the
    hidden ones, layer by layer. Each node has its bias and then its incoming weights. In the first
    layer, those weights run from the last input to the first. A recurrent network's genome is in
    the order that `MlpPolicy` uses.
    """

    phenotype_settings = ("layers", "recurrent")

    def __init__(self, settings: LayerSettings, task: Task) -> None:
        super().__init__(settings, task)
        if task.bounds is not None:
            if settings.layers or settings.recurrent:
                raise ValueError(
                    "algorithm.layers and algorithm.recurrent have no effect here, where a genome "
                    "is a plain vector and no network"
                )
            self.length = task.bounds.shape[1]
            return
        self._sizes = [task.interface.inputs, *settings.layers, task.interface.outputs]
        self.length = MlpPolicy.weight_count(self._sizes, recurrent=settings.recurrent)
        if self.length > layout.MAX_GENES:
            raise ValueError(
                f"algorithm.layers={list(settings.layers)} makes {self.length:,} weights here, and "
                f"a network may have at most {layout.MAX_GENES:,}"
            )
        self._order = np.arange(self.length) if settings.recurrent else _mlp_order(self._sizes)

    def policy(self, genomes: Sequence[Floats]) -> Policy:
        if self.task.bounds is not None:
            raise UserError("a genome is a plain vector here, and has no policy")
        weights = np.asarray(genomes)[:, self._order]
        return MlpPolicy(weights, self._sizes, gain=GAIN, recurrent=self.settings.recurrent)

    def diagram(self, genome: Floats) -> Diagram | None:
        if self.task.bounds is not None or sum(self._sizes[1:]) > layout.MAX_NODES:
            return None
        inputs, *hidden, outputs = self._sizes
        first_ids = outputs + np.cumsum([0, *hidden])
        layers = [
            [-1 - index for index in range(inputs)],
            *(list(range(start, stop)) for start, stop in itertools.pairwise(first_ids)),
            list(range(outputs)),
        ]
        weights, nodes, links = iter(genome[self._order].tolist()), [], []
        for sources, targets in itertools.pairwise(layers):
            ends = itertools.product(sources + targets * self.settings.recurrent, targets)
            links += [(source, target, next(weights), 1) for source, target in ends]
            nodes += [(node, next(weights), layout.ACTIVATIONS.index("tanh")) for node in targets]
        return layout.diagram(layout.assemble(nodes, links), inputs, outputs)


def _mlp_order(sizes: Sequence[int]) -> NDArray[np.intp]:
    """Return the indices that reorder a feed-forward genome into `MlpPolicy`'s order of weights."""
    shapes = [(nodes, 1 + sources) for sources, nodes in itertools.pairwise(sizes)]
    blocks, start = {}, 0
    for layer in (len(shapes) - 1, *range(len(shapes) - 1)):
        nodes = start + np.arange(np.prod(shapes[layer])).reshape(shapes[layer])
        weights = nodes[:, :0:-1] if layer == 0 else nodes[:, 1:]
        blocks[layer], start = np.append(weights.T, nodes[:, 0]), start + nodes.size
    return np.concatenate([blocks[layer] for layer in range(len(shapes))])
