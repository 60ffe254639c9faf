"""What an `rtneat` genome is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.rtneat import genes, species
from stepstones.algorithms.rtneat.genes import ENABLED, SOURCE, TARGET, WEIGHT, Genes
from stepstones.algorithms.rtneat.network import UNSET, SweptPolicy
from stepstones.algorithms.rtneat.settings import RtNeatSettings
from stepstones.contracts import Diagram, Encoding, Floats, Policy, Task
from stepstones.networks.policy import joined


class SweptNetwork(Encoding[RtNeatSettings]):
    """A network of any shape, as `genes` describes, whose neurons have no bias of their own.

    Attributes:
        inputs: How many inputs it has beside the bias.
        outputs: And how many outputs.
    """

    phenotype_settings = ("inputs",)

    def __init__(self, settings: RtNeatSettings, task: Task) -> None:
        super().__init__(settings, task)
        self._observed, self.outputs = task.interface.inputs, task.interface.outputs
        chosen = settings.inputs or range(self._observed)
        entries = [UNSET if entry is None else entry for entry in chosen]
        if max(entries) >= self._observed:
            raise ValueError(
                f"algorithm.inputs names entry {max(entries)}, but an observation here has the "
                f"entries 0 to {self._observed - 1}"
            )
        self._entries, self.inputs = np.array(entries, np.int64), len(entries)

    def policy(self, genomes: Sequence[Genes]) -> Policy:
        return SweptPolicy(genomes, self._entries, self._observed, self.outputs)

    def encode(self, genome: Genes) -> dict[str, NDArray[Any]]:
        return {"links": genome}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Genes:
        return genes.checked(arrays["links"], self.inputs, self.outputs)

    def distances(self, genomes: Sequence[Genes], others: Sequence[Genes]) -> Floats:
        return species.distances(*joined(genomes), *joined(others))

    def size(self, genome: Genes) -> int:
        return len(genome)

    def diagram(self, genome: Genes) -> Diagram:
        outputs = genes.output_ids(self.inputs, self.outputs)
        hidden = sorted(set(genome[:, TARGET].tolist()) - set(outputs))
        neurons = {node: place for place, node in enumerate([*outputs, *hidden])}
        nodes = neurons | {node: -1 - node for node in range(1 + self.inputs)}
        links = genome[genome[:, ENABLED] > 0][:, [SOURCE, TARGET, WEIGHT]].tolist()
        return Diagram(
            title="Network",
            inputs=["bias", *("0" if entry == UNSET else f"in {entry}" for entry in self._entries)],
            outputs=[f"out {index}" for index in range(self.outputs)],
            functions=dict.fromkeys(neurons.values(), "sigmoid"),
            links=[(nodes[source], nodes[target], weight) for source, target, weight in links],
            patterns={},
        )
