"""The HyperNEAT algorithm and its encoding. `stepstones.algorithms.breeding` does the breeding."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from stepstones.algorithms.breeding.algorithm import Breeder, GeneEncoding
from stepstones.algorithms.breeding.genome import Shape
from stepstones.algorithms.hyperneat import HyperNeatSettings, cppn
from stepstones.algorithms.hyperneat.birds_eye import BirdsEye
from stepstones.algorithms.hyperneat.layered import Layered
from stepstones.contracts import Context, Diagram, Interface, Policy
from stepstones.networks.genes import Genes

MAX_SUBSTRATE_LINKS = 20_000_000  # In one generation. Each link takes about 100 bytes.


class Cppn(GeneEncoding[HyperNeatSettings]):
    """An encoding whose genome is a feed-forward CPPN, which computes a substrate's weights."""

    phenotype_settings = ("layers", "coordinates", "link_threshold", "substrate_weight")

    @classmethod
    def observation(cls, settings: HyperNeatSettings) -> str | None:
        wants_layers = settings.substrate == "layered" or settings.layers or settings.coordinates
        return None if wants_layers else "bev"

    @cached_property
    def substrate(self) -> BirdsEye | Layered:
        """The bird's-eye view if the task and settings allow it, or else a layered substrate."""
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
        """Return True if a CPPN that was evolved for `interface` can play this task.

        With the bird's-eye view, that holds for any team size.
        """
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
    """The algorithm `hyperneat`, which evolves a CPPN by NEAT."""

    report_terms: ClassVar = {
        "CPPN": "A CPPN is a small network that gives each weight of a larger one, from where the "
        "link's two nodes lie.",
        "source x": "The x coordinate of the node at which a painted link starts.",
        "source y": "The y coordinate of the node at which a painted link starts.",
        "target x": "The x coordinate of the node at which a painted link ends.",
        "target y": "The y coordinate of the node at which a painted link ends.",
        "weight": "The weight of that link.",
    }
    encoding_type = Cppn

    def __init__(self, settings: HyperNeatSettings, context: Context) -> None:
        interface = context.task.interface
        sizes = [interface.inputs, *settings.layers, interface.outputs]
        links = sum(a * b for a, b in itertools.pairwise(sizes))
        if links * context.population > MAX_SUBSTRATE_LINKS and not Cppn.observation(settings):
            raise ValueError(
                f"algorithm.layers={list(settings.layers)} makes {links:,} links, and population="
                f"{context.population} × that may be at most {MAX_SUBSTRATE_LINKS:,}"
            )
        super().__init__(settings, context)
