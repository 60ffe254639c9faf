"""The optimiser behind NEAT and HyperNEAT."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

import numpy as np

from stepstones.algorithms.breeding.encoding import GeneEncoding
from stepstones.algorithms.breeding.population import Population
from stepstones.algorithms.breeding.settings import BreedingSettings
from stepstones.contracts import Algorithm, Batch, Context, Floats, Ids, State
from stepstones.networks import genes as layout
from stepstones.networks.genes import NODE, SOURCE, VALUE, Genes

Own = TypeVar("Own", bound=BreedingSettings)

MAX_GENES_A_GENERATION = 50_000_000


class Breeder(Algorithm[Own]):
    """NEAT's selection and variation. A subclass names the `GeneEncoding` that is bred."""

    report_curves: ClassVar = {"species": "The number of species."}
    encoding: GeneEncoding[Own]

    def __init__(self, settings: Own, context: Context) -> None:
        super().__init__(settings, context)
        self.shape = self.encoding.shape
        self._template = self._first_structure()
        self._adopted: tuple[Genes, bool] | None = None
        self.population = Population(settings, self.shape, context.variant.survivors, self.rng)

    def ask(self, count: int, parents: Sequence[Genes]) -> list[Genes]:
        if self.population.members:
            self.population.breed(count, parents)
        else:
            self.population.found(self._founders(count))
        return self._members()

    def parent_ids(self, elite_ids: Ids) -> Ids:
        return self.population.parent_ids(elite_ids)

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        self.population.score(scores, batch.ids)
        nodes = np.count_nonzero(np.concatenate(batch.genomes)[:, SOURCE] == NODE)
        self._hidden_nodes = nodes / len(batch) - self.shape.outputs

    def statistics(self) -> dict[str, float]:
        return {
            "species": len(self.population.species_set.species),
            "hidden_nodes": self._hidden_nodes,
        }

    def adopt(self, genome: Genes, *, exact: bool) -> None:
        self._adopted = genome, exact

    def state(self) -> State:
        return {"genomes": self.pack(self._members()), **self.population.state()}

    def restore(self, state: State) -> None:
        self.population.restore(state, self.unpack(state["genomes"]))

    def _members(self) -> list[Genes]:
        return [genome.genes for genome in self.population.members.values()]

    def _first_structure(self) -> Genes:
        """All founders share it, node ids included, so that their genes line up."""
        shape, hidden = self.shape, self.settings.hidden
        sizes = [shape.inputs, *([hidden] if hidden else []), shape.outputs]
        nodes, links = layout.split(
            layout.layered(sizes, shape.first_hidden, shape.output)
        ).values()
        if hidden and self.settings.direct_links:
            direct = layout.layered([shape.inputs, shape.outputs], shape.output, shape.output)
            links = np.vstack([links, layout.split(direct)["links"]])
        if shape.self_loops:
            links = np.vstack([links, [(node, node, 0, 1) for node in nodes[:, 0]]])
        if len(links) * self.context.population > MAX_GENES_A_GENERATION:
            raise ValueError(
                f"population={self.context.population} × {len(links):,} links a genome may be at "
                f"most {MAX_GENES_A_GENERATION:,}"
            )
        return layout.assemble(nodes, links)

    def _founders(self, count: int) -> list[Genes]:
        settings = self.settings
        genes, exact = self._adopted or (self._template, False)
        founders = np.repeat(genes[None], count, axis=0)
        values = founders[..., VALUE]
        if self._adopted is None:
            reach = min(settings.initial_weight, settings.weight_limit)
            values[:] = self.rng.uniform(-reach, reach, values.shape)
        elif not exact:
            noise = self.rng.normal(0, settings.mutate_power, values[1:].shape)
            noise *= self.rng.random(noise.shape) < settings.mutate_rate
            values[1:] = np.clip(values[1:] + noise, -settings.weight_limit, settings.weight_limit)
        return [founder.copy() for founder in founders]
