"""The bird's-eye-view substrate of Verbancsics & Stanley (2010): one sheet linked to another.

An observation is a square grid and the cells whose outputs stand for the actions. Only links from
non-zero cells to those few matter, so they are queried at each decision and no table is ever built.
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
# A program's numbers start with these.
_THRESHOLD, _LIMIT, _SIDE, _ACTIONS, _VALUES_SIZE, _PREFIX_SIZE = range(6)


@dataclass(frozen=True)
class BirdsEye:
    """Two sheets of `side` × `side` cells, whose centres are spread over [-1, 1]²."""

    side: int
    actions: int
    rule: tuple[float, float]  # The link threshold and the greatest weight.
    cppn_outputs = 1

    @classmethod
    def of(cls, interface: Interface, rule: tuple[float, float]) -> Self | None:
        """The substrate for an interface, or None if its observation is no bird's-eye view."""
        pieces = interface.observation
        if [piece.key for piece in pieces[:2]] != ["grid", "keeper_cells"]:
            return None
        side, actions = round(pieces[0].size ** 0.5), interface.outputs
        fits = pieces[0].shape == (side, side) and pieces[1].shape == (actions, 2)
        return cls(side, actions, rule) if fits and side * side % WIDTH == 0 else None

    def policy(self, genomes: Sequence[Genes], interface: Interface) -> CompiledPolicy:
        return _Policy(self, genomes, interface)

    def patterns(self, genome: Genes) -> dict[str, Floats]:
        """The weights, as [y, x], into the centre and into a cell near each keeper's start."""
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
        painter = NetworkPolicy([genes[: bounds[1]]], cppn.INPUTS, 1).portable()
        arguments = {"cppn": painter.arguments, **vars(self._substrate)}
        return Portable((*painter.classes, Sheets), arguments)


@inlined
def _centre(index: lanes.Lanes, side: int) -> lanes.Lanes:
    return lanes.multiply_add(index, 2 / side, 1 / side - 1)


def _decide(
    code: lanes.Buffer,
    numbers: lanes.Buffer,
    memory: lanes.Buffer,
    observation: lanes.Buffer,
    output: lanes.Buffer,
) -> None:
    """Each action's weighted sum. An activation would keep their order, so there is none."""
    side, actions = int(numbers[_SIDE]), int(numbers[_ACTIONS])
    cells = side * side
    # After the CPPN's values come the non-zero cells: their indices and their inputs.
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


# The same network in plain NumPy, whose source an export copies.
class Sheets:
    """Each action's score is the sum of the grid's cells, by weights that a CPPN paints."""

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
