"""The living genomes, their species and the run's innovations, as the kernels need them."""

from collections.abc import Sequence

import numpy as np

from stepstones.algorithms.breeding.randomness import new_stream
from stepstones.algorithms.rtneat import operators, reproduction
from stepstones.algorithms.rtneat.genes import (
    COLUMNS,
    NUMBER,
    SOURCE,
    TARGET,
    WEIGHT,
    Genes,
    Integers,
    output_ids,
)
from stepstones.algorithms.rtneat.settings import RtNeatSettings
from stepstones.algorithms.rtneat.species import NONE, SLOT, SPECIES, replace_worst, speciate
from stepstones.contracts import Floats, State

_THRESHOLD_STEP, _LOWEST_THRESHOLD = 0.1, 0.3


class Population:
    """A member's row is its rank by age, the oldest first. Every `fitness` has one for each row.

    Args:
        settings: The algorithm's.
        inputs: How many a network has beside the bias.
        outputs: And how many outputs.
        rng: Seeds the operators.

    Attributes:
        species: How many species there are.
    """

    _members: Integers  # As `species` describes it.
    _free: Integers  # The slots that the next children are bred into.
    _most_links: int  # That any genome has had.

    def __init__(
        self, settings: RtNeatSettings, inputs: int, outputs: int, rng: np.random.Generator
    ) -> None:
        self._settings, self._threshold, self.species = settings, settings.threshold, 0
        self._stream = new_stream(rng)
        rates = (getattr(settings, name) for name in operators.RATES)
        counts = inputs, outputs, 0, output_ids(inputs, outputs).stop
        self._rules = np.array([(*counts, *rates)], operators.RULES)

    def founders(self, genome: Genes, count: int) -> Genes:
        """(count, links, 6): copies of a genome, whose links become the run's first innovations."""
        copies = np.repeat(genome[None], count, axis=0)
        copies[..., NUMBER] = np.arange(len(genome))
        self._history = np.column_stack([genome[:, [SOURCE, TARGET, WEIGHT]], [0] * len(genome)])
        self._rules["innovations"] = len(genome)
        self._rules["next_neuron"] = max(self._rules["next_neuron"][0], genome[:, TARGET].max() + 1)
        return copies

    def vary_weights(self, genomes: Genes) -> None:
        """Mutate the weights of (genomes, links, 6), in place."""
        reproduction.vary_weights(genomes, self._rules, self._stream)

    def found(self, genomes: Sequence[Genes]) -> None:
        """Make these the members, and sort them into species."""
        self._hold(genomes)
        self._speciate()

    def review(self) -> None:
        """Move the threshold towards giving the wanted number of species; sort everyone anew."""
        wanted = self._settings.species
        step = _THRESHOLD_STEP * ((self.species > wanted) - (self.species < wanted))
        self._threshold = max(self._threshold + step, _LOWEST_THRESHOLD)
        self._speciate()

    def breed(
        self, count: int, elites: Sequence[Genes], fitness: Floats, ids: Integers
    ) -> tuple[list[Genes], Integers]:
        """Children, the first of which are mutants of `elites`, and their parents' (count, 2) ids.

        `ids` are the members'. In place of any other parent there is -1.
        """
        self._make_room(elites)
        (genes, sizes, _), slots = self._pool, self._free[:count]
        for slot, elite in zip(slots, elites, strict=False) if elites else ():
            genes[slot, : len(elite)], sizes[slot] = elite, len(elite)
        parents = reproduction.breed(
            *(self._pool, self._members, fitness, ids, slots, len(elites)),
            *(self._history, self._rules, self._stream),
        )
        born = zip(slots.tolist(), sizes[slots].tolist(), strict=True)
        children = [genes[slot, :size].copy() for slot, size in born]
        self._most_links = max(self._most_links, *map(len, children))
        return children, parents

    def replace(self, fitness: Floats) -> Integers:
        """Take in the last children, each in place of the worst. Returns the rows that live on.

        `fitness` and those rows run over the members and then over the children.
        """
        rows, self.species = replace_worst(
            self._pool, self._members, self._free, fitness, self._threshold
        )
        return rows

    def state(self) -> State:
        return {
            "species": self._members[:, SPECIES:].copy(),
            "threshold": self._threshold,
            "stream": self._stream.copy(),
            "history": self._history[: self._rules["innovations"][0]].copy(),
            "next_neuron": self._rules["next_neuron"][0],
        }

    def restore(self, state: State, genomes: Sequence[Genes]) -> None:
        self._hold(genomes)
        self._members[:, SPECIES:], self._threshold = state["species"], state["threshold"]
        self._history = np.array(state["history"], np.float64, order="C")
        self._rules["innovations"] = len(self._history)
        self._rules["next_neuron"] = state["next_neuron"]
        species, numbers = self._members[:, SPECIES], self._pool[0][..., NUMBER]
        self._stream[:], self.species = state["stream"], len(set(species.tolist()))
        splits = self._history[:, operators.SPLIT]
        if not (  # Kernels check no bounds.
            set(species.tolist()) == set(range(self.species))
            and numbers.max() < len(self._history)
            and 0 <= splits.min() <= splits.max() <= max(len(self._history) - 2, 0)
        ):
            raise ValueError("its species or innovations do not fit its genomes")

    def _hold(self, genomes: Sequence[Genes]) -> None:
        """Put genomes into the first slots, in no species."""
        slots = len(genomes) + self._settings.births_at_once
        genes, sizes = np.zeros((slots, max(map(len, genomes)), COLUMNS)), np.zeros(slots, np.int64)
        for slot, genome in enumerate(genomes):
            genes[slot, : len(genome)], sizes[slot] = genome, len(genome)
        self._pool = genes, sizes, np.full((slots, slots), -1, np.float32)
        self._most_links = genes.shape[1]
        self._members = np.full((len(genomes), 3), NONE)
        self._members[:, SLOT], self._free = range(len(genomes)), np.arange(len(genomes), slots)

    def _speciate(self) -> None:
        self.species = speciate(self._pool, self._members, np.empty(0), self._threshold, 0, False)

    def _make_room(self, elites: Sequence[Genes]) -> None:
        """For children with the links of two parents, and for what mutation may add."""
        (genes, sizes, known), births = self._pool, len(self._free)
        needed = 2 * max([self._most_links, *map(len, elites)]) + 2
        if genes.shape[1] < needed:
            more = needed * 3 // 2 - genes.shape[1]
            self._pool = np.pad(genes, [(0, 0), (0, more), (0, 0)]), sizes, known
        if len(self._history) < self._rules["innovations"][0] + 2 * births:
            more = len(self._history) + 2 * births
            self._history = np.ascontiguousarray(np.pad(self._history, [(0, more), (0, 0)]))
