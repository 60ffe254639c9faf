"""The NEAT algorithm and its encoding. `stepstones.algorithms.breeding` does the breeding."""

from collections.abc import Sequence

from stepstones.algorithms.breeding.algorithm import Breeder, GeneEncoding
from stepstones.algorithms.breeding.genome import Shape
from stepstones.algorithms.neat import NeatSettings
from stepstones.contracts import Policy
from stepstones.networks.genes import Genes
from stepstones.networks.policy import NetworkPolicy


class Network(GeneEncoding[NeatSettings]):
    """A direct encoding: the genome's nodes and links are the network that chooses actions."""

    phenotype_settings = ("activation", "recurrent")

    def network_shape(self) -> Shape:
        settings, interface = self.settings, self.task.interface
        return Shape(
            interface.inputs,
            interface.outputs,
            activations=(settings.activation,),
            first_hidden=settings.activation,
            output=settings.activation,
            recurrent=settings.recurrent,
            self_loops=settings.recurrent and settings.self_loops,
        )

    def policy(self, genomes: Sequence[Genes]) -> Policy:
        activation, interface = self.settings.activation, self.task.interface
        spans_a_range = interface.whole_range and not interface.action.choices
        return NetworkPolicy(
            genomes,
            self.shape.inputs,
            self.shape.outputs,
            recurrent=self.shape.recurrent,
            unipolar=activation == "sigmoid" or (activation == "relu" and spans_a_range),
        )


class Neat(Breeder[NeatSettings]):
    """The algorithm `neat`, which evolves the weights and topology of the policy's network."""

    encoding_type = Network
