"""Fully linked networks whose weights are one flat vector."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from stepstones.compiled import Controller, address_of, functions, inlined, lanes
from stepstones.contracts import Portable
from stepstones.networks import plain
from stepstones.networks.columns import MAX_WEIGHT
from stepstones.networks.policy import CompiledPolicy

__all__ = ["MlpPolicy"]

WIDTH = lanes.WIDTH
_WIDTH_AT, _LAYERS_AT, _SPARE_AT, _SIZES_AT = range(4)  # In a program's code. No spare is 0.


@inlined
def tanh(total: lanes.Lanes, gain: float) -> lanes.Lanes:
    """tanh(gain × total), in each lane."""
    return lanes.multiply_add(1.0 / (1.0 + functions.exp(total * (-2.0 * gain))), 2.0, -1.0)


def _controller(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Run one step. The lanes are 16 networks or, at width 1, 16 nodes of a layer.

    numbers[0] is the gain. The memory holds the inputs and each layer end to end, so a recurrent
    layer's last values follow its other sources. Its new ones wait at `spare` until all are known.
    """
    width, layers, spare = code[_WIDTH_AT], code[_LAYERS_AT], np.int64(code[_SPARE_AT])
    for index in range(code[_SIZES_AT] * width):
        memory[index] = observation[index]
    at, read = np.int64(1), np.int64(0)
    for layer in range(layers):
        before, nodes = code[_SIZES_AT + layer], code[_SIZES_AT + layer + 1]
        sources, row, place = before + (nodes if spare else 0), nodes * width, read + before * width
        for node in range(0, row, WIDTH):
            total = lanes.load(numbers, at + sources * row + node)
            for source in range(sources):
                if width == 1:
                    value = lanes.spread(memory[read + source])
                else:
                    value = lanes.load(memory, read + source * WIDTH)
                total = lanes.multiply_add(
                    value, lanes.load(numbers, at + source * row + node), total
                )
            lanes.store(memory, (spare if spare else place) + node, tanh(total, numbers[0]))
        for index in range(row if spare else 0):
            memory[place + index] = memory[spare + index]
        at, read = at + (sources + 1) * row, place
    for index in range(code[_SIZES_AT + layers] * width):
        output[index] = memory[read + index]


class MlpPolicy(CompiledPolicy):
    """Runs flat weight vectors as compiled networks of fully linked layers.

    Each layer, the last included, computes `tanh(gain * (x @ W + b))`. A vector holds the first
    layer's W, of shape (inputs, nodes) in C order, then its b, then the next layer's, and so on.
    In a recurrent network, each layer's x ends with its own values of the step before, which are 0
    as an episode begins.

    Args:
        genomes: (genomes, `MlpPolicy.weight_count(sizes, recurrent=recurrent)`): the weights.
        sizes: The number of inputs, of nodes in each hidden layer, and of outputs.
        gain: The slope of each activation at 0.
        recurrent: Whether the layers remember.

    Raises:
        ValueError: if the weights have another shape, or are not finite and at most 10⁶ in size.

    Example:
        ```python
        def policy(self, genomes):
            return MlpPolicy(genomes, [self.task.interface.inputs, 8, self.task.interface.outputs])
        ```
    """

    def __init__(
        self,
        genomes: ArrayLike,
        sizes: Sequence[int],
        *,
        gain: float = 1.0,
        recurrent: bool = False,
    ) -> None:
        count, self._recurrent = self.weight_count(sizes, recurrent=recurrent), recurrent
        super().__init__(sizes[0], sizes[-1])
        self._sizes, self._gain, self._weights = list(sizes), gain, np.asarray(genomes, np.float32)
        if self._weights.shape[1:] != (count,):
            raise ValueError(
                f"genomes must have shape (genomes, {count}) for the sizes {self._sizes}, not "
                f"{self._weights.shape}"
            )
        if not (abs(self._weights) <= MAX_WEIGHT).all():
            raise ValueError(f"weights must be finite, and at most {MAX_WEIGHT:,.0f} in size")

    @staticmethod
    def weight_count(sizes: Sequence[int], *, recurrent: bool = False) -> int:
        """Return how many weights and biases a network of these `sizes` has."""
        if len(sizes) < 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in sizes):
            raise ValueError(f"sizes must be two or more positive whole numbers, not {sizes}")
        layers = itertools.pairwise(sizes)
        return sum((sources + recurrent * nodes + 1) * nodes for sources, nodes in layers)

    def controller(self, width: int) -> Controller:
        genomes, count = self._weights.shape
        programs = -(-genomes // width)
        weights = np.zeros((programs * width, count), np.float32)
        weights[:genomes] = self._weights
        # At width 1 the spare lanes of a layer's last block read on, so each program ends in zeros.
        numbers = np.zeros((programs, 1 + count * width + WIDTH), np.float32)
        numbers[:, 0] = self._gain
        numbers[:, 1:-WIDTH] = weights.reshape(programs, width, -1).mT.reshape(programs, -1)
        room = sum(self._sizes) * width + WIDTH
        spare = room if self._recurrent else 0
        code = np.array([width, len(self._sizes) - 1, spare, *self._sizes], np.int32)
        starts = np.outer(np.arange(programs), [0, numbers.shape[1]])
        return Controller(address_of(_controller), code, numbers.ravel(), starts, room + spare)

    def portable(self) -> Portable:
        sizes, weights = list(map(int, self._sizes)), self._weights[0].tolist()
        arguments = {"weights": weights, "sizes": sizes, "gain": float(self._gain)}
        return Portable((plain.Float32, plain.Layers), arguments | {"recurrent": self._recurrent})
