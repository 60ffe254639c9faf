"""NEAT's encoding, its ask-and-tell algorithm, and its population of species."""

import itertools
import random
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

import neat
import numpy as np
from neat.reporting import ReporterSet
from neat.species import Species
from numpy.typing import NDArray

from stepstones.algorithms.breeding import BreedingSettings
from stepstones.algorithms.breeding import genome as genomes
from stepstones.algorithms.breeding.genome import Shape
from stepstones.algorithms.breeding.reproduction import Reproduction
from stepstones.algorithms.breeding.species import CompiledSpeciesSet, assign, distances
from stepstones.contracts import (
    NO_PARENT,
    Algorithm,
    Batch,
    Context,
    Diagram,
    Encoding,
    Floats,
    Ids,
    State,
    Task,
)
from stepstones.contracts.encoding import refuse_vectors
from stepstones.networks import genes as layout
from stepstones.networks.genes import NODE, SOURCE, TARGET, VALUE, Genes
from stepstones.networks.policy import joined

SettingsT = TypeVar("SettingsT", bound=BreedingSettings)

MAX_GENES_A_GENERATION = 50_000_000
# Our choice: the factor by which the compatibility threshold changes in each generation that has
# too many or too few species.
_THRESHOLD_STEP = 1.05
_THRESHOLD_RANGE = (1e-3, 1e3)


class GeneEncoding(Encoding[SettingsT]):
    """An encoding whose genome is the array of genes that `stepstones.networks.genes` describes.

    A subclass implements `network_shape`, which describes the networks to breed, and `policy`,
    which turns them into a policy.
    """

    def __init__(self, settings: SettingsT, task: Task) -> None:
        super().__init__(settings, task)
        refuse_vectors(self)
        self.shape = self.network_shape()

    @abstractmethod
    def network_shape(self) -> Shape:
        """Return the inputs, outputs and activations of the networks to breed."""

    def distances(self, genomes: Sequence[Genes], others: Sequence[Genes]) -> Floats:
        coefficients = self.settings.disjoint_coefficient, self.settings.weight_coefficient
        return distances(*joined(genomes), *joined(others), coefficients)

    def size(self, genome: Genes) -> int:
        return len(genome)

    def encode(self, genome: Genes) -> dict[str, NDArray[Any]]:
        return layout.split(genome)

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Genes:
        shape = self.shape
        return layout.checked(arrays, shape.inputs, shape.outputs, recurrent=shape.recurrent)

    def diagram(self, genome: Genes) -> Diagram:
        return layout.diagram(genome, self.shape.inputs, self.shape.outputs)


class Breeder(Algorithm[SettingsT]):
    """An algorithm that breeds networks by NEAT.

    A subclass sets `encoding_type` to a subclass of `GeneEncoding`.
    """

    report_curves: ClassVar = {
        "species": "The number of species: groups of like genomes, which compete within the group."
    }
    report_terms: ClassVar = {
        "hidden_nodes": "The mean number of hidden nodes in a genome.",
    }
    encoding: GeneEncoding[SettingsT]

    def __init__(self, settings: SettingsT, context: Context) -> None:
        super().__init__(settings, context)
        self.shape = self.encoding.shape
        self._template = self._first_structure()
        self._adopted: tuple[Genes, bool] | None = None
        self.population = Population(settings, self.shape, context.variant.survivors, self.rng)

    def ask(self, count: int, parents: Sequence[Genes]) -> list[Genes]:
        if self.population.members:
            self.population.breed(count, parents)
        else:
            self.population.initialise(self._founders(count))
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
        """Return the genes that all genomes of the first generation start from, with zero weights.

        They share node ids, so crossover can match their genes.
        """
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
        """Return the first generation.

        Its weights are random, unless a genome was adopted. Then it is copies of that genome, of
        which all but the first have their weights perturbed unless exact copies were asked for.
        """
        settings = self.settings
        genes, exact = self._adopted or (self._template, False)
        founders = np.repeat(genes[None], count, axis=0)
        values = founders[..., VALUE]
        if self._adopted is None:
            limit = min(settings.initial_weight, settings.weight_limit)
            values[:] = self.rng.uniform(-limit, limit, values.shape)
        elif not exact:
            noise = self.rng.normal(0, settings.mutate_power, values[1:].shape)
            noise *= self.rng.random(noise.shape) < settings.mutate_rate
            values[1:] = np.clip(values[1:] + noise, -settings.weight_limit, settings.weight_limit)
        return [founder.copy() for founder in founders]


class Population:
    """A population divided into species, which neat-python breeds one generation at a time.

    Call `initialise` for the first generation and `breed` for each later one. Call `score` after
    either. A member's *key* is neat-python's number for it, and its *id* is the run's.

    Args:
        settings: The settings for mutation and selection.
        shape: The kind of network to breed.
        survivors: The share of each species that passes to the next generation unchanged.
        rng: The generator that seeds all mutation and crossover.
    """

    def __init__(
        self,
        settings: BreedingSettings,
        shape: Shape,
        survivors: float,
        rng: np.random.Generator,
    ) -> None:
        stock = settings.classes == "stock"
        self.config = SimpleNamespace(
            genome_type=genomes.BredStockGenome if stock else genomes.ArrayGenome,
            genome_config=genomes.genome_config(settings, shape),
        )
        self.members: dict[int, Any] = {}
        self.threshold = settings.threshold
        self.species_set = (neat.DefaultSpeciesSet if stock else CompiledSpeciesSet)(
            SimpleNamespace(), ReporterSet()
        )
        self._reproduction = Reproduction(settings, survivors)
        self._target = settings.species
        self._generation = 0
        # The keys, scores and ids of the last generation that was scored, sorted by key.
        self._scored: tuple[Ids, Floats, Ids]
        self._scored = np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64)
        self._rng = rng

    def initialise(self, founders: Sequence[Genes]) -> None:
        """Make these genomes the first generation."""
        self.members = {genome.key: genome for genome in map(self._new, founders)}
        config = self.config.genome_config
        highest = max(int(genes[-1, TARGET]) for genes in founders)
        genomes.set_next_node(config, max(genomes.next_node(config), highest + 1))

    def breed(self, count: int, elites: Sequence[Genes]) -> None:
        """Replace the members with `count` new ones.

        Each of the `elites` gives one mutated copy, and the rest are bred within species.
        """
        with self._seeded_randomness():
            by_species = count - len(elites)
            if by_species:
                self.members = self._reproduction.reproduce(
                    self.config, self.species_set, by_species, self._generation
                )
            else:
                self.members, self.species_set.species = {}, {}
            for elite in elites:
                child = self._new(elite.copy())
                child.mutate(self.config.genome_config)
                self.members[child.key] = child
        self._generation += 1

    def parent_ids(self, elite_ids: Ids) -> Ids:
        """Return the ids of each member's parents, as (members, 2), with the fitter parent first.

        A survivor is its own parent. A missing parent is `NO_PARENT`. `elite_ids` are the ids of
        the elites that `breed` was given.
        """
        parents, (keys, scores, ids) = np.full((len(self.members), 2), NO_PARENT), self._scored
        by_species = len(parents) - len(elite_ids)
        if len(keys):
            couples = self._reproduction.ancestors
            pairs = [couples.get(key) or (key, key) for key in self.members][:by_species]
            flat = np.fromiter(itertools.chain.from_iterable(pairs), np.int64, 2 * by_species)
            first, second = np.searchsorted(keys, flat).reshape(-1, 2).T
            first_is_fitter = scores[first] > scores[second]  # Crossover breaks ties alike.
            parents[:by_species, 0] = ids[np.where(first_is_fitter, first, second)]
            other = ids[np.where(first_is_fitter, second, first)]
            parents[:by_species, 1] = np.where(first == second, NO_PARENT, other)
            parents[by_species:, 0] = elite_ids
        return parents

    def score(self, scores: Floats, ids: Ids) -> None:
        """Record the members' scores and ids, and divide the members into species.

        Both arrays are in the order of `members`. The compatibility threshold then moves one step
        towards the target number of species.
        """
        self._record_scored(np.fromiter(self.members, np.int64), scores, ids)
        for genome, score in zip(self.members.values(), scores.tolist(), strict=True):
            genome.fitness = score
        self.threshold = self.threshold or self._search_threshold()
        low, high = _THRESHOLD_RANGE
        self.species_set.species_set_config.compatibility_threshold = self.threshold or high
        self.species_set.speciate(self.config, self.members, self._generation)
        if self.threshold:
            excess = int(np.sign(len(self.species_set.species) - self._target))
            self.threshold = min(max(self.threshold * _THRESHOLD_STEP**excess, low), high)

    def state(self) -> State:
        """Return the state for a checkpoint, except the members' genes, which the caller stores."""
        return {
            "ids": self._scored[2][np.searchsorted(self._scored[0], list(self.members))],
            "keys": np.array(list(self.members), np.int64),
            "scores": np.array([genome.fitness for genome in self.members.values()]),
            "species": [
                {
                    "key": species.key,
                    "representative": species.representative.key,
                    "members": list(species.members),
                    "last_improved": species.last_improved,
                    "peak": species.fitness_history,
                }
                for species in self.species_set.species.values()
            ],
            "threshold": self.threshold,
            "generation": self._generation,
            "next_genome": _peek(self._reproduction, "genome_indexer"),
            "next_species": _peek(self.species_set, "indexer"),
            "next_node": genomes.next_node(self.config.genome_config),
        }

    def restore(self, state: State, members: Sequence[Genes]) -> None:
        """Restore the population from the result of `state` and the members' genes."""
        for key, score, genes in zip(
            state["keys"].tolist(), state["scores"].tolist(), members, strict=True
        ):
            self.members[key] = self.config.genome_type.of(key, genes)
            self.members[key].fitness = score
        ids = state.get("ids", np.full(len(members), NO_PARENT))  # 0.1.0 stored no ids.
        self._record_scored(state["keys"], state["scores"], ids)
        for saved in state["species"]:
            species = self.species_set.species[saved["key"]] = Species(saved["key"], 0)
            in_species = {key: self.members[key] for key in saved["members"]}
            species.update(in_species[saved["representative"]], in_species)
            species.last_improved, species.fitness_history = saved["last_improved"], saved["peak"]
        self.threshold, self._generation = state["threshold"], state["generation"]
        self._reproduction.genome_indexer = itertools.count(state["next_genome"])
        self.species_set.indexer = itertools.count(state["next_species"])
        genomes.set_next_node(self.config.genome_config, state["next_node"])

    def _record_scored(self, keys: Ids, scores: Floats, ids: Ids) -> None:
        order = np.argsort(keys)
        self._scored = keys[order], scores[order], ids[order]

    def _new(self, genes: Genes) -> Any:
        return self.config.genome_type.of(next(self._reproduction.genome_indexer), genes)

    def _search_threshold(self) -> float | None:
        """Find by bisection the lowest threshold that gives at most the target number of species.

        Return None if all members are identical, since every threshold then gives one species.
        """
        packed = joined([genome.genes for genome in self.members.values()])
        no_species = np.empty((0, len(self.members)))
        coefficients = self.config.genome_config.coefficients
        if all(np.array_equal(g.genes, packed[0][: packed[1][1]]) for g in self.members.values()):
            return None
        low, high = _THRESHOLD_RANGE
        for _ in range(12):
            middle = (low * high) ** 0.5
            count = len(assign(*packed, no_species, middle, coefficients, self._target + 1)[1])
            low, high = (middle, high) if count > self._target else (low, middle)
        return high

    @contextmanager
    def _seeded_randomness(self) -> Iterator[None]:
        """Seed the global `random`, which neat-python draws from, and restore it afterwards."""
        saved_state = random.getstate()
        python_seed, self.config.genome_config.stream[0] = self._rng.integers(
            2**63, size=2
        ).tolist()
        random.seed(python_seed)
        try:
            yield
        finally:
            random.setstate(saved_state)


def _peek(owner: Any, counter: str) -> int:
    """Return the next value of an attribute that is an `itertools.count`, without using it up."""
    value: int = next(getattr(owner, counter))
    setattr(owner, counter, itertools.count(value))
    return value
