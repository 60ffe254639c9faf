"""Networks as policies."""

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
    """Genomes end to end, and the (genomes + 1,) rows at which they begin and end."""
    return np.concatenate(genomes), np.array([0, *itertools.accumulate(map(len, genomes))])


class CompiledPolicy(Policy):
    """A policy that is a controller, and so plays alike whether it is stepped or fused.

    A subclass has `controller`, which must offer width 1, and gets `act` from it.

    Args:
        inputs: The length of a flattened observation.
        outputs: How many numbers make an action.
    """

    has_independent_slots = True
    _controller: Controller | None = None

    def __init__(self, inputs: int, outputs: int) -> None:
        self.inputs, self.outputs = inputs, outputs

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Build the controller anew, since its address holds only in the process that made it."""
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
    """Runs networks of any topology as compiled code, in our simulations or stepped from Python.

    Args:
        genomes: A network for each genome, as `stepstones.networks.genes` describes.
        inputs: The length of a flattened observation.
        outputs: How many numbers make an action.
        recurrent: Whether nodes remember. A signal then crosses one link a step.
        unipolar: Whether outputs lie in [0, 1], as a sigmoid's do, and are to become [-1, 1].

    Example:
        ```python
        def policy(self, genomes):
            return NetworkPolicy(genomes, self.task.interface.inputs, self.task.interface.outputs)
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
        code, numbers, starts, slots = packing.pack(
            self._genes, self._bounds, shape, self._recurrent, self._scaling
        )
        memory_size = (self.inputs + 2 * slots) * lanes.WIDTH
        return Controller(
            address_of(running.network_controller), code, numbers, starts, memory_size
        )

    def portable(self) -> Portable:
        """Read the first genome's program, so that sums are taken in the very same order."""
        _, code, numbers, *_ = self.controller(1)
        count, nodes = code[packing.SLOTS_AT], []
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
