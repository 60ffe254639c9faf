"""NEAT's genome: a network as an array of genes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from numpy.typing import NDArray

from stepstones.algorithms.breeding import distance
from stepstones.algorithms.breeding.genome import Shape
from stepstones.algorithms.breeding.settings import BreedingSettings
from stepstones.contracts import Diagram, Encoding, Floats, Task
from stepstones.networks import genes as layout
from stepstones.networks.genes import Genes
from stepstones.networks.policy import joined

Own = TypeVar("Own", bound=BreedingSettings)


class GeneEncoding(Encoding[Own]):
    """A subclass says what kind of network the genes are, and how it acts."""

    def __init__(self, settings: Own, task: Task) -> None:
        super().__init__(settings, task)
        self.shape = self.network_shape()

    @abstractmethod
    def network_shape(self) -> Shape: ...

    def distances(self, genomes: Sequence[Genes], others: Sequence[Genes]) -> Floats:
        coefficients = self.settings.disjoint_coefficient, self.settings.weight_coefficient
        return distance.distances(*joined(genomes), *joined(others), coefficients)

    def size(self, genome: Genes) -> int:
        return len(genome)

    def encode(self, genome: Genes) -> dict[str, NDArray[Any]]:
        return layout.split(genome)

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Genes:
        shape = self.shape
        return layout.checked(arrays, shape.inputs, shape.outputs, recurrent=shape.recurrent)

    def diagram(self, genome: Genes) -> Diagram:
        return layout.diagram(genome, self.shape.inputs, self.shape.outputs)
