"""A speciated population, bred by neat-python one generation at a time."""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import neat
import numpy as np
from neat.reporting import ReporterSet
from neat.species import Species

from stepstones.algorithms.breeding import genome as genomes
from stepstones.algorithms.breeding.reproduction import Reproduction
from stepstones.algorithms.breeding.settings import BreedingSettings
from stepstones.algorithms.breeding.species import CompiledSpeciesSet, assign
from stepstones.contracts import NO_PARENT, Floats, Ids, State
from stepstones.networks.genes import TARGET, Genes
from stepstones.networks.policy import joined

_THRESHOLD_STEP = 1.05  # Ours: a generation's change while there are too many or too few species.
_THRESHOLD_RANGE = (1e-3, 1e3)


class Population:
    """Call `found` once and `breed` after that, with `score` after each."""

    def __init__(
        self,
        settings: BreedingSettings,
        shape: genomes.Shape,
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
        # Of the last members to be scored: their keys, which rise, and their scores and ids.
        self._scored: tuple[Ids, Floats, Ids]
        self._scored = np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64)
        self._rng = rng

    def found(self, founders: Sequence[Genes]) -> None:
        self.members = {genome.key: genome for genome in map(self._new, founders)}
        config = self.config.genome_config
        highest = max(int(genes[-1, TARGET]) for genes in founders)
        genomes.set_next_node(config, max(genomes.next_node(config), highest + 1))

    def breed(self, count: int, elites: Sequence[Genes]) -> None:
        """Replace the members by `count` others: a mutant of each elite, the rest by species."""
        with self._own_randomness():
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
        """(members, 2): the ids of their parents, the fitter first. A survivor is its own."""
        parents, (keys, scores, ids) = np.full((len(self.members), 2), NO_PARENT), self._scored
        by_species = len(parents) - len(elite_ids)
        if len(keys):
            couples = self._reproduction.ancestors
            pairs = [couples.get(key) or (key, key) for key in self.members][:by_species]
            flat = np.fromiter(itertools.chain.from_iterable(pairs), np.int64, 2 * by_species)
            first, second = np.searchsorted(keys, flat).reshape(-1, 2).T
            first_leads = scores[first] > scores[second]  # As in crossover.
            parents[:by_species, 0] = ids[np.where(first_leads, first, second)]
            other = ids[np.where(first_leads, second, first)]
            parents[:by_species, 1] = np.where(first == second, NO_PARENT, other)
            parents[by_species:, 0] = elite_ids
        return parents

    def score(self, scores: Floats, ids: Ids) -> None:
        """Take the members' scores and ids, in their order, and divide them into species."""
        self._remember(np.fromiter(self.members, np.int64), scores, ids)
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
        """All but the members' genes."""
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
        for key, score, genes in zip(
            state["keys"].tolist(), state["scores"].tolist(), members, strict=True
        ):
            self.members[key] = self.config.genome_type.of(key, genes)
            self.members[key].fitness = score
        ids = state.get("ids", np.full(len(members), NO_PARENT))  # Release 0.1.0 kept none.
        self._remember(state["keys"], state["scores"], ids)
        for saved in state["species"]:
            species = self.species_set.species[saved["key"]] = Species(saved["key"], 0)
            own = {key: self.members[key] for key in saved["members"]}
            species.update(own[saved["representative"]], own)
            species.last_improved, species.fitness_history = saved["last_improved"], saved["peak"]
        self.threshold, self._generation = state["threshold"], state["generation"]
        self._reproduction.genome_indexer = itertools.count(state["next_genome"])
        self.species_set.indexer = itertools.count(state["next_species"])
        genomes.set_next_node(self.config.genome_config, state["next_node"])

    def _remember(self, keys: Ids, scores: Floats, ids: Ids) -> None:
        order = np.argsort(keys)
        self._scored = keys[order], scores[order], ids[order]

    def _new(self, genes: Genes) -> Any:
        return self.config.genome_type.of(next(self._reproduction.genome_indexer), genes)

    def _search_threshold(self) -> float | None:
        """The least threshold that gives at most the target; None while the members are clones."""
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
    def _own_randomness(self) -> Iterator[None]:
        """neat-python draws from the global `random`: seed it from ours, then put it back."""
        outside = random.getstate()
        python_seed, self.config.genome_config.stream[0] = self._rng.integers(
            2**63, size=2
        ).tolist()
        random.seed(python_seed)
        try:
            yield
        finally:
            random.setstate(outside)


def _peek(owner: Any, counter: str) -> int:
    """An `itertools.count`'s next value, without using it up."""
    value: int = next(getattr(owner, counter))
    setattr(owner, counter, itertools.count(value))
    return value
