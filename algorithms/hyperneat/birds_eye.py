"""The bird's-eye-view substrate of Verbancsics & Stanley (2010).

A square sheet of input cells is fully linked to a sheet of output cells. An observation holds the
input grid, and the output cell that stands for each action. Only the links from non-zero inputs to
those few cells affect the action. So the CPPN is queried for those links at each decision, and the
full table of weights is never built.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stepstones.algorithms.hyperneat import cppn
from stepstones.compiled import Controller, address_of, inlined, lanes
from stepstones.contracts import Floats, Interface, Portable
from stepstones.networks import packing
from stepstones.networks.genes import Genes
from stepstones.networks.plain import Float32, Graph
from stepstones.networks.policy import CompiledPolicy, NetworkPolicy, joined
from stepstones.networks.running import propagate

WIDTH = lanes.WIDTH
# The indices of the parameters that come before a packed CPPN's own numbers.
_THRESHOLD, _LIMIT, _SIDE, _ACTIONS, _VALUES_SIZE, _PREFIX_SIZE = range(6)


@dataclass(frozen=True)
class BirdsEye:
    """A substrate of two sheets of `side` × `side` cells, each of which covers [-1, 1]²."""

    side: int
    actions: int
    rule: tuple[float, float]  # The link threshold and the greatest weight.
    cppn_outputs = 1

    @classmethod
    def of(cls, interface: Interface, rule: tuple[float, float]) -> Self | None:
        """Return the substrate for an interface, or None if it observes no bird's-eye view."""
        pieces = interface.observation
        if [piece.key for piece in pieces[:2]] != ["grid", "keeper_cells"]:
            return None
        side, actions = round(pieces[0].size ** 0.5), interface.outputs
        fits = pieces[0].shape == (side, side) and pieces[1].shape == (actions, 2)
        return cls(side, actions, rule) if fits and side * side % WIDTH == 0 else None

    def policy(self, genomes: Sequence[Genes], interface: Interface) -> CompiledPolicy:
        return _Policy(self, genomes, interface)

    def patterns(self, genome: Genes) -> dict[str, Floats]:
        """Return four maps of weights for a diagram, each indexed as [y, x], by their titles.

        Each shows the weights into one output cell: the centre, or one near a keeper's start.
        """
        centres = (2 * np.arange(self.side) + 1) / self.side - 1
        sources = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        near, middle = centres[self.side // 8], centres[self.side // 2]
        patterns = {}
        for target in ((near, near), (-near, near), (-near, -near), (middle, middle)):
            queries = np.column_stack([sources, np.broadcast_to(target, sources.shape)])
            found = cppn.weights([genome], 1, queries, self.rule).astype(np.float64)
            patterns[f"Into ({target[0]:.2f}, {target[1]:.2f})"] = found.reshape(self.side, -1)
        return patterns


class _Policy(CompiledPolicy):
    """A compiled policy that runs a batch of CPPNs on the bird's-eye-view substrate."""

    def __init__(self, substrate: BirdsEye, genomes: Sequence[Genes], interface: Interface) -> None:
        super().__init__(interface.inputs, interface.outputs)
        self._substrate = substrate
        self._genomes = joined(genomes)

    def controller(self, width: int) -> Controller | None:
        if width != 1:
            return None
        substrate, cells = self._substrate, self._substrate.side**2
        prefix = np.array([*substrate.rule, substrate.side, substrate.actions, 0], np.float32)
        code, numbers, starts, slots = packing.pack(
            *self._genomes, (1, cppn.INPUTS, 1), False, prefix
        )
        values_size = (cppn.INPUTS + slots) * substrate.actions * cells
        numbers[starts[:, 1] + _VALUES_SIZE] = values_size // WIDTH
        memory_size = values_size + 2 * (cells + WIDTH)
        return Controller(address_of(_decide), code, numbers, starts, memory_size)

    def portable(self) -> Portable:
        genes, bounds = self._genomes
        portable_cppn = NetworkPolicy([genes[: bounds[1]]], cppn.INPUTS, 1).portable()
        arguments = {"cppn": portable_cppn.arguments, **vars(self._substrate)}
        return Portable((*portable_cppn.classes, Sheets), arguments)


@inlined
def _centre(index: lanes.Lanes, side: int) -> lanes.Lanes:
    """Return the coordinate, from -1 to 1, of the centre of the cell with this row or column."""
    return lanes.multiply_add(index, 2 / side, 1 / side - 1)


def _decide(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Write each action's score to `output`: the weighted sum of the grid's non-zero cells.

    No activation function is applied, since it would not change which score is highest.
    """
    side, actions = int(numbers[_SIDE]), int(numbers[_ACTIONS])
    cells = side * side
    # `memory` holds the CPPN's node values, then the non-zero cells' indices, then their inputs.
    indices = int(numbers[_VALUES_SIZE]) * WIDTH
    inputs, count = indices + cells + WIDTH, 0
    for at in range(0, cells, WIDTH):
        remaining = lanes.mask_bits(lanes.absolute(lanes.load(observation, at)) > 0.0)
        while remaining:
            cell = at + lanes.lowest_bit(remaining)
            remaining &= remaining - 1
            memory[indices + count], memory[inputs + count] = cell, observation[cell]
            count += 1
    lanes.store(memory, inputs + count, lanes.spread(0.0))
    padded = -(-count // WIDTH) * WIDTH
    size = actions * padded

    for at in range(0, padded, WIDTH):
        cell = lanes.load(memory, indices + at)
        column = lanes.nearest_integer((cell + 0.5) * (1 / side) - 0.5)
        x, y = _centre(column, side), _centre(cell - column * side, side)
        for action in range(actions):
            sample = action * padded + at
            lanes.store(memory, sample, x)
            lanes.store(memory, size + sample, y)
            for axis in range(2):
                target = _centre(lanes.spread(observation[cells + 2 * action + axis]), side)
                lanes.store(memory, (2 + axis) * size + sample, target)
    first = propagate(code, numbers, _PREFIX_SIZE, memory, size)
    for action in range(actions):
        total = lanes.spread(0.0)
        for at in range(0, padded, WIDTH):
            found = lanes.load(memory, first + action * padded + at)
            weight = cppn.weight_of(found, numbers[_THRESHOLD], numbers[_LIMIT])
            total = lanes.multiply_add(weight, lanes.load(memory, inputs + at), total)
        output[action] = lanes.total(total)


# The same network in plain NumPy. `stepstones export` copies this class's source.
class Sheets:
    """A policy that scores each action by a sum of the grid's cells, with weights from a CPPN."""

    def __init__(self, cppn: Any, side: int, actions: int, rule: Any) -> None:
        self.cppn, self.side, self.actions = Graph(**cppn), side, actions
        self.threshold, limit = np.array(rule, np.float32)
        self.slope = np.float32(float(limit) / (1 - float(self.threshold)))

    def __call__(self, inputs: Any) -> Any:
        grid, rest, _ = np.split(inputs, [self.side**2, self.side**2 + 2 * self.actions])
        cells, targets = np.flatnonzero(grid), rest.reshape(-1, 2).T[..., None]
        places = np.array(np.broadcast_arrays(*np.divmod(cells, self.side), *targets), np.float32)
        (painted,) = self.cppn(Float32.series(places, 2 / self.side, 1 / self.side - 1))
        excess = np.maximum(np.minimum(np.abs(painted), 1) - self.threshold, 0)
        weights = excess * np.where(painted < 0, -self.slope, self.slope)
        # The compiled network keeps 16 partial sums, and then adds them in pairs.
        sums = np.zeros((16, self.actions), np.float32)
        for index, cell in enumerate(cells):
            sums[index % 16] = Float32.multiply_add(weights[:, index], grid[cell], sums[index % 16])
        while len(sums) > 1:
            sums = np.add(*np.split(sums, 2))
        return sums[0]
