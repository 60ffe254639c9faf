"""Policies that run as compiled code: their base class, and one for networks of any topology."""

import itertools
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import Controller, address_of, lanes
from stepstones.contracts import Policy, Portable
from stepstones.networks import packing, plain, running
from stepstones.networks.genes import ACTIVATIONS, Genes

__all__ = ["CompiledPolicy", "NetworkPolicy", "joined"]


def joined(genomes: Sequence[Genes]) -> tuple[Genes, NDArray[np.int64]]:
    """Concatenate the genes of several networks, as compiled code takes them.

    Args:
        genomes: The genes of each network.

    Returns:
        All the genes in one array, and (genomes + 1,) `bounds`. Network g is the rows from
        `bounds[g]` up to `bounds[g + 1]`.
    """
    return np.concatenate(genomes), np.array([0, *itertools.accumulate(map(len, genomes))])


class CompiledPolicy(Policy):
    """A base class for policies that exist only as compiled code.

    A subclass must write `controller`, and support at least width 1. `act` runs that controller,
    so the policy gives the same outputs from Python as inside a compiled simulation.

    Args:
        inputs: The length of a flattened observation.
        outputs: The number of outputs.

    Example:
        ```python
        from stepstones.compiled import Controller, address_of
        from stepstones.networks.policy import CompiledPolicy

        def scale(code, numbers, memory, observation, output):
            output[0] = numbers[0] * observation[0]

        class Gains(CompiledPolicy):  # A genome is one number, which multiplies the input.
            def __init__(self, genomes):
                super().__init__(inputs=1, outputs=1)
                self.gains = np.float32(genomes)

            def controller(self, width):
                if width != 1:
                    return None
                starts = np.array([(0, index) for index in range(len(self.gains))])
                return Controller(address_of(scale), np.zeros(1, np.int32), self.gains, starts, 1)

        policy = Gains([2.0, -1.0])
        policy.start(np.arange(2))
        assert policy.act(np.ones((2, 1)), np.arange(2)).tolist() == [[2], [-1]]
        ```
    """

    has_independent_slots = True
    _controller: Controller | None = None

    def __init__(self, inputs: int, outputs: int) -> None:
        self.inputs, self.outputs = inputs, outputs

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Rebuild the controller after unpickling, since an address is valid in one process."""
        vars(self).update(state)
        self._controller = self._controller and self.controller(1)

    @abstractmethod
    def controller(self, width: int) -> Controller | None: ...

    def start(self, owners: NDArray[np.intp]) -> None:
        super().start(owners)
        controller = self._controller or self.controller(1)
        assert controller is not None, "every compiled policy has a controller of width 1"
        self._controller = controller
        self._memories = np.zeros((len(owners), controller.memory_size), np.float32)

    def act(
        self, observations: NDArray[np.float32], slots: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        rows = np.ascontiguousarray(observations, np.float32)
        if rows.shape != (len(slots), self.inputs):
            raise ValueError(f"observations must be {(len(slots), self.inputs)}, not {rows.shape}")
        outputs = np.empty((len(slots), self.outputs), np.float32)
        assert self._controller is not None, "start() comes first"
        running.act(tuple(self._controller), self.owners, slots, self._memories, rows, outputs)
        return outputs


class NetworkPolicy(CompiledPolicy):
    """A compiled policy that runs networks of any topology, such as those that NEAT evolves.

    Args:
        genomes: The genes of each network, as `stepstones.networks.genes` describes.
        inputs: The length of a flattened observation.
        outputs: The number of outputs.
        recurrent: Whether nodes read the values of the previous step. A signal then crosses one
            link in each step.
        unipolar: Whether to stretch outputs from [0, 1], the range of a sigmoid, to [-1, 1].

    Example:
        ```python
        from stepstones.networks.genes import ACTIVATIONS, assemble
        from stepstones.networks.policy import NetworkPolicy

        genes = assemble([(0, 0.0, ACTIVATIONS.index("identity"))], [(-1, 0, 0.5, 1)])
        policy = NetworkPolicy([genes], inputs=1, outputs=1)
        policy.start(np.array([0]))
        assert policy.act(np.array([[0.5]]), np.array([0])).tolist() == [[0.25]]
        ```
    """

    def __init__(
        self,
        genomes: Sequence[Genes],
        inputs: int,
        outputs: int,
        *,
        recurrent: bool = False,
        unipolar: bool = False,
    ) -> None:
        super().__init__(inputs, outputs)
        self._genes, self._bounds = joined(genomes)
        self._recurrent = recurrent
        self._scaling = np.array((2, -1) if unipolar else (1, 0), np.float32)

    def controller(self, width: int) -> Controller:
        shape = (width, self.inputs, self.outputs)
        code, numbers, starts, neurons = packing.pack(
            self._genes, self._bounds, shape, self._recurrent, self._scaling
        )
        memory_size = (self.inputs + 2 * neurons) * lanes.WIDTH
        return Controller(
            address_of(running.network_controller), code, numbers, starts, memory_size
        )

    def portable(self) -> Portable:
        """Return the first genome as plain NumPy code, for `stepstones export`.

        It is read from the packed program, so that it adds up its sums in the same order.
        """
        _, code, numbers, *_ = self.controller(1)
        count, nodes = code[packing.NEURONS_AT], []
        code, numbers = code[packing.HEADER_SIZE :], numbers[len(self._scaling) :]
        for _ in range(count):
            end = 2 + code[1]
            bias, kind, *weights = numbers[:end].tolist()
            links = list(zip(code[2:end].tolist(), weights, strict=True))
            nodes.append((bias, (*ACTIVATIONS, "silent")[int(kind)], links))
            code, numbers = code[end:], numbers[end:]
        arguments = {
            "nodes": nodes,
            "outputs": self.outputs,
            "recurrent": self._recurrent,
            "unipolar": bool(self._scaling[1]),
        }
        return Portable((plain.Float32, plain.Graph), arguments)
