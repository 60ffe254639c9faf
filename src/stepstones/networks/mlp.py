"""`MlpPolicy`, which runs fully connected networks whose weights are one flat vector."""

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
# Positions in a program's code. `spare` is an offset into memory, or 0 if it is not recurrent.
_WIDTH_AT, _LAYERS_AT, _SPARE_AT, _SIZES_AT = range(4)


@inlined
def tanh(total: lanes.Lanes, gain: float) -> lanes.Lanes:
    """Return tanh(gain × total) in each lane."""
    return lanes.multiply_add(1.0 / (1.0 + functions.exp(total * (-2.0 * gain))), 2.0, -1.0)


def _controller(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Run one step of a program.

    At width 16 the lanes hold 16 networks. At width 1 they hold 16 nodes of one layer.

    `numbers[0]` is the gain. `memory` holds the inputs and then each layer's values, so a
    recurrent layer finds its previous values right after its other sources. Its new values are
    written at the offset `spare`, and copied into place once the whole layer is computed.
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
    """A compiled policy that runs flat weight vectors as networks of fully connected layers.

    Each layer, the last included, computes `tanh(gain * (x @ W + b))`. A vector holds the first
    layer's W, of shape (inputs, nodes) in C order, then its b, then the next layer's, and so on.
    In a recurrent network, each layer's x ends with that layer's own values from the previous
    step. Those are 0 when an episode begins.

    Args:
        genomes: (genomes, weights): the vectors. `weight_count` gives their length.
        sizes: The number of inputs, of nodes in each hidden layer, and of outputs.
        gain: The slope of each activation at 0.
        recurrent: Whether each layer also reads its own previous values.

    Raises:
        ValueError: if the weights have another shape, are not finite, or exceed 10⁶ in size.

    Example:
        ```python
        sizes = [4, 8, 2]
        length = stepstones.MlpPolicy.weight_count(sizes)
        genomes = np.random.default_rng(0).normal(size=(3, length))
        policy = stepstones.MlpPolicy(genomes, sizes)
        policy.start(np.arange(3))  # One slot for each genome.
        assert policy.act(np.ones((3, 4)), np.arange(3)).shape == (3, 2)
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
        """Compute the length of a genome.

        Args:
            sizes: The number of inputs, of nodes in each hidden layer, and of outputs.
            recurrent: Whether each layer also reads its own previous values.

        Returns:
            The number of weights and biases in such a network.

        Raises:
            ValueError: unless `sizes` is two or more positive integers.
        """
        if len(sizes) < 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in sizes):
            raise ValueError(f"sizes must be two or more positive whole numbers, not {sizes}")
        layers = itertools.pairwise(sizes)
        return sum((sources + recurrent * nodes + 1) * nodes for sources, nodes in layers)

    def controller(self, width: int) -> Controller:
        genomes, count = self._weights.shape
        programs = -(-genomes // width)
        weights = np.zeros((programs * width, count), np.float32)
        weights[:genomes] = self._weights
        # At width 1, a layer's last load of 16 lanes reads past its end, so pad each program.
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
