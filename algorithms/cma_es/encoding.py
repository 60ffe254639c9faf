"""A fixed network's weights as one vector."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.cma_es.settings import CmaSettings
from stepstones.contracts import Diagram, Encoding, Floats, Policy, Task
from stepstones.networks import genes as layout
from stepstones.networks.policy import NetworkPolicy


class WeightVector(Encoding[CmaSettings]):
    """A genome is the `length` weights and biases of a feed-forward tanh network."""

    phenotype_settings = ("layers",)

    def __init__(self, settings: CmaSettings, task: Task) -> None:
        super().__init__(settings, task)
        sizes = [task.interface.inputs, *settings.layers, task.interface.outputs]
        self._template = layout.layered(sizes, "tanh", "tanh")
        self.length = len(self._template)

    def policy(self, genomes: Sequence[Floats]) -> Policy:
        interface = self.task.interface
        return NetworkPolicy(self._networks(genomes), interface.inputs, interface.outputs)

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Floats:
        values = arrays["values"]
        if values.shape != (len(self._template),) or not (abs(values) <= layout.MAX_WEIGHT).all():
            raise ValueError(f"this network needs {len(self._template)} finite weights")
        return values.astype(np.float64)

    def distances(self, genomes: Sequence[Floats], others: Sequence[Floats]) -> Floats:
        from scipy.spatial.distance import cdist

        return np.asarray(cdist(genomes, others))

    def size(self, genome: Floats) -> int:
        return len(genome)

    def diagram(self, genome: Floats) -> Diagram:
        interface = self.task.interface
        return layout.diagram(self._networks([genome])[0], interface.inputs, interface.outputs)

    def _networks(self, genomes: Sequence[Floats]) -> list[layout.Genes]:
        networks = np.repeat(self._template[None], len(genomes), axis=0)
        networks[..., layout.VALUE] = genomes
        return list(networks)
