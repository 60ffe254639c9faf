"""Computes link weights from CPPNs, whose inputs are (source x, source y, target x, target y)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import inlined, kernel, lanes
from stepstones.networks import packing
from stepstones.networks.columns import Genes
from stepstones.networks.policy import joined
from stepstones.networks.running import propagate

INPUTS = 4
# The activation functions in Table 6 of Breytenbach's thesis (2024).
FUNCTIONS = ("identity", "gaussian", "bipolar", "abs", "sine")
WIDTH = lanes.WIDTH

Floats = NDArray[np.float32]


@inlined
def weight_of(output: lanes.Lanes, threshold: float, limit: float) -> lanes.Lanes:
    """Convert CPPN outputs to weights.

    An output within ± `threshold` gives 0. Beyond that the weight grows linearly, and reaches
    ± `limit` at an output of ± 1.
    """
    excess = lanes.maximum(lanes.minimum(lanes.absolute(output), 1.0) - threshold, 0.0)
    return excess * lanes.where(output < 0.0, -limit / (1 - threshold), limit / (1 - threshold))


def weights(
    genomes: Sequence[Genes], outputs: int, queries: NDArray[np.floating], rule: tuple[float, float]
) -> Floats:
    """Query each CPPN at each pair of nodes, and return the weights.

    Args:
        genomes: The CPPNs.
        outputs: The number of outputs that each CPPN has.
        queries: (queries, 4): the x and y of each link's source, and then of its target.
        rule: The `threshold` and `limit` of `weight_of`.

    Returns:
        An array of shape (genomes, outputs, queries).
    """
    padded = np.zeros((INPUTS, -(-len(queries) // WIDTH) * WIDTH), np.float32)
    padded[:, : len(queries)] = queries.T
    prefix = np.array(rule, np.float32)
    code, numbers, starts, slots = packing.pack(
        *joined(genomes), (1, INPUTS, outputs), False, prefix
    )
    result = np.empty((len(genomes), outputs, padded.shape[1]), np.float32)
    _query(code, numbers, starts, padded, np.empty((INPUTS + slots) * WIDTH, np.float32), result)
    return result[..., : len(queries)]


@kernel
def _query(
    code: NDArray[np.int32],
    numbers: Floats,
    starts: NDArray[np.int64],
    queries: Floats,
    values: Floats,
    result: Floats,
) -> None:
    """Run the packed CPPNs on 16 queries at a time, and write the weights to `result`."""
    genomes, outputs, count = result.shape
    for genome in range(genomes):
        program, program_numbers = code[starts[genome, 0] :], numbers[starts[genome, 1] :]
        for at in range(0, count, WIDTH):
            for index in range(INPUTS):
                lanes.store(values, index * WIDTH, lanes.load(queries, index * count + at))
            first = propagate(program, program_numbers, 2, values, WIDTH)
            for index in range(outputs):
                weight = weight_of(
                    lanes.load(values, first + index * WIDTH), numbers[0], numbers[1]
                )
                lanes.store(result, (genome * outputs + index) * count + at, weight)
