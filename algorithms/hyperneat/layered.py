"""A substrate of fully linked layers of tanh nodes, for any environment."""

from collections.abc import Sequence

import numpy as np

from stepstones.algorithms.hyperneat import HyperNeatSettings, cppn
from stepstones.contracts import Floats, Interface
from stepstones.networks import genes as layout
from stepstones.networks.genes import NODE, SOURCE, TARGET, VALUE, Genes
from stepstones.networks.policy import CompiledPolicy, NetworkPolicy


class Layered:
    """A substrate of fully linked layers, whose weights and biases come from a CPPN.

    The CPPN's first output is a link's weight. Its second output is a node's bias, and is queried
    with (0, 0) as the source.
    """

    cppn_outputs = 2

    def __init__(self, settings: HyperNeatSettings, interface: Interface) -> None:
        self._sizes = [interface.inputs, *settings.layers, interface.outputs]
        self._rule = (settings.link_threshold, settings.substrate_weight)
        self._template = layout.layered(self._sizes, "tanh", "tanh")
        depths = np.linspace(-1, 1, len(self._sizes))
        layers = settings.coordinates or [
            [(x, y) for x in (np.linspace(-1, 1, size) if size > 1 else [0.0])]
            for size, y in zip(self._sizes, depths, strict=True)
        ]
        if [len(layer) for layer in layers] != self._sizes:
            raise ValueError(
                f"algorithm.coordinates has layers of {[len(layer) for layer in layers]} nodes, "
                f"but the inputs, algorithm.layers and the outputs make {self._sizes}"
            )
        # Indexed by node id: outputs, then hidden nodes. Inputs have negative ids, so come last.
        positions = np.vstack([layers[-1], *layers[1:-1], layers[0][::-1]])
        self._is_bias = self._template[:, SOURCE] == NODE
        sources = positions[np.where(self._is_bias, 0, self._template[:, SOURCE]).astype(int)]
        targets = positions[self._template[:, TARGET].astype(int)]
        self._queries = np.hstack([sources * ~self._is_bias[:, None], targets])

    def networks(self, genomes: Sequence[Genes]) -> list[Genes]:
        """Return the genes of the substrate network that each CPPN describes."""
        weights = cppn.weights(genomes, self.cppn_outputs, self._queries, self._rule)
        networks = np.repeat(self._template[None], len(genomes), axis=0)
        networks[..., VALUE] = np.where(self._is_bias, weights[:, 1], weights[:, 0])
        return list(networks)

    def policy(self, genomes: Sequence[Genes], interface: Interface) -> CompiledPolicy:
        return NetworkPolicy(self.networks(genomes), interface.inputs, interface.outputs)

    def patterns(self, genome: Genes) -> dict[str, Floats]:
        """Return each layer's [target, source] weights for a diagram, keyed by title."""
        values = self.networks([genome])[0][~self._is_bias, VALUE]
        patterns = {}
        for layer in (len(self._sizes) - 1, *range(1, len(self._sizes) - 1)):
            block, values = np.split(values, [self._sizes[layer] * self._sizes[layer - 1]])
            matrix = block.reshape(self._sizes[layer], -1)
            patterns[f"Into layer {layer}"] = matrix[:, ::-1] if layer == 1 else matrix
        return dict(sorted(patterns.items()))
