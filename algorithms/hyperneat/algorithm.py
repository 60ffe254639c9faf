"""HyperNEAT as an `Algorithm`: a substrate over NEAT's genomes and breeding."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

from stepstones.algorithms.breeding.breeder import Breeder
from stepstones.algorithms.breeding.encoding import GeneEncoding
from stepstones.algorithms.breeding.genome import Shape
from stepstones.algorithms.hyperneat import cppn
from stepstones.algorithms.hyperneat.birds_eye import BirdsEye
from stepstones.algorithms.hyperneat.layered import Layered
from stepstones.algorithms.hyperneat.settings import HyperNeatSettings
from stepstones.contracts import Diagram, Interface, Policy
from stepstones.networks.genes import Genes


class Cppn(GeneEncoding[HyperNeatSettings]):
    """The genome is a feed-forward CPPN."""

    phenotype_settings = ("layers", "coordinates", "link_threshold", "substrate_weight")

    @classmethod
    def observation(cls, settings: HyperNeatSettings) -> str | None:
        wants_layers = settings.substrate == "layered" or settings.layers or settings.coordinates
        return None if wants_layers else "bev"

    @cached_property
    def substrate(self) -> BirdsEye | Layered:
        settings, interface = self.settings, self.task.interface
        view = BirdsEye.of(interface, (settings.link_threshold, settings.substrate_weight))
        if view and self.observation(settings):
            return view
        if settings.substrate == "bev":
            raise ValueError(
                "algorithm.substrate=bev needs Keep-away's bird's-eye view, and takes no "
                "algorithm.layers or algorithm.coordinates"
            )
        return Layered(settings, interface)

    def network_shape(self) -> Shape:
        outputs = self.substrate.cppn_outputs
        return Shape(
            cppn.INPUTS, outputs, cppn.FUNCTIONS, first_hidden="gaussian", output="bipolar"
        )

    def policy(self, genomes: Sequence[Genes]) -> Policy:
        return self.substrate.policy(genomes, self.task.interface)

    def fits(self, interface: Interface) -> bool:
        """One bird's-eye-view CPPN plays any number of players."""
        if isinstance(self.substrate, BirdsEye):
            return BirdsEye.of(interface, self.substrate.rule) is not None
        return super().fits(interface)

    def diagram(self, genome: Genes) -> Diagram:
        return dataclasses.replace(
            super().diagram(genome),
            title="CPPN",
            inputs=["source x", "source y", "target x", "target y"],
            outputs=["weight", "bias"][: self.shape.outputs],
            patterns=self.substrate.patterns(genome),
        )


class HyperNeat(Breeder[HyperNeatSettings]):
    """NEAT breeds the CPPN."""

    encoding_type = Cppn
