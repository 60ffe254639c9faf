"""Steady-state NEAT: its encoding, the algorithm, and the population that the algorithm keeps."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.breeding.randomness import new_stream
from stepstones.algorithms.rtneat import RtNeatSettings, genes, reproduction, species
from stepstones.algorithms.rtneat.genes import (
    COLUMNS,
    ENABLED,
    MUTATED_WEIGHT,
    NUMBER,
    SOURCE,
    TARGET,
    WEIGHT,
    Genes,
    Integers,
    output_ids,
)
from stepstones.algorithms.rtneat.network import UNSET, SweptPolicy
from stepstones.algorithms.rtneat.species import BUFFER, NONE, SPECIES, replace_worst, speciate
from stepstones.contracts import (
    NO_PARENT,
    Algorithm,
    Batch,
    Context,
    Diagram,
    EliteMap,
    Encoding,
    Floats,
    Ids,
    Policy,
    Scorer,
    State,
    Task,
)
from stepstones.contracts.encoding import refuse_vectors
from stepstones.networks.columns import MAX_NODES
from stepstones.networks.policy import joined

MAX_POPULATION = 5000  # Memory grows with its square, since distances are cached.
MAX_LINKS = 5_000_000  # The most links in the whole first population.
_LEAST_FITNESS = 0.1
_THRESHOLD_STEP, _LOWEST_THRESHOLD = 0.1, 0.3


class SweptNetwork(Encoding[RtNeatSettings]):
    """An encoding of networks of any shape, whose neurons share one bias input.

    The module `genes` describes a genome, and `network` describes how it is run.

    Attributes:
        inputs: The number of inputs, not counting the bias.
        outputs: The number of outputs.
    """

    phenotype_settings = ("inputs",)

    def __init__(self, settings: RtNeatSettings, task: Task) -> None:
        super().__init__(settings, task)
        refuse_vectors(self)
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


class RtNeat(Algorithm[RtNeatSettings]):
    """An algorithm that breeds a few children at a time, each of which replaces the worst member.

    What a run calls a generation is `population` births.
    """

    report_curves: ClassVar = {
        "species": "The number of species: groups of like genomes, which compete within the group."
    }
    report_terms: ClassVar = {
        "enabled_links": "The mean number of enabled links in a living genome.",
        "0": "An input that always reads 0.",
    }
    encoding_type = SweptNetwork
    encoding: SweptNetwork

    def __init__(self, settings: RtNeatSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._check()
        self._population = Population(
            settings, self.encoding.inputs, self.encoding.outputs, self.rng
        )
        # The members' ids and scores. The batches hold the members, and some removed genomes too.
        self._ids, self._scores = np.empty(0, np.int64), np.empty(0)
        self._batches = [Batch.empty(len(self.task.measures), len(self.task.axes))]
        self._births = self._next_review = 0
        self._adopted: tuple[Genes, bool] | None = None

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        self._scorer = scorer

    def adopt(self, genome: Genes, *, exact: bool) -> None:
        self._adopted = genome, exact

    def standing_population(self) -> Batch:
        if len(self._batches) > 1:
            everyone = Batch.joined(self._batches)
            self._batches = [everyone.take(everyone.ids.searchsorted(self._ids))]
        descriptor, survivors = self.context.descriptor, self._batches[0]
        if descriptor is not None and descriptor.learns and len(survivors):
            behaviours = np.asarray(descriptor.describe(survivors.measures), np.float64)
            return dataclasses.replace(survivors, behaviours=behaviours)
        return survivors

    def ask(self, count: int, parents: Sequence[Genes]) -> list[Genes]:
        if not len(self._ids):
            self._parents = np.full((count, 2), NO_PARENT)
            return self._founders(count)
        if self._births >= self._next_review:
            self._next_review += self.settings.review_every
            self._population.review()
            if not self._scorer.is_final:
                scores = self._scorer.rescore(self.standing_population())
                self._scores = np.asarray(scores, np.float64).reshape(self._ids.shape)
        fitness = self._fitness(self._scores)
        children, self._parents = self._population.breed(count, parents, fitness, self._ids)
        return children

    def parent_ids(self, elite_ids: Ids) -> Ids:
        self._parents[: len(elite_ids), 0] = elite_ids
        return self._parents

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        if not len(self._ids):
            self._population.found(batch.genomes)
            self._set_members(batch, scores)
            return
        scores = np.concatenate([self._scores, scores])
        kept = self._population.replace(self._fitness(scores))
        self._scores, self._ids = scores[kept], np.concatenate([self._ids, batch.ids])[kept]
        self._batches.append(batch)
        self._births += len(batch)

    def statistics(self) -> dict[str, float]:
        genomes = self.standing_population().genomes
        enabled = np.concatenate(genomes)[:, ENABLED].sum() / len(genomes)
        return {"species": self._population.species, "enabled_links": enabled}

    def state(self) -> State:
        return self._population.state() | {
            "survivors": self.pack_batch(self.standing_population()),
            "scores": self._scores,
            "births": self._births,
            "next_review": self._next_review,
        }

    def restore(self, state: State) -> None:
        survivors = self.unpack_batch(state["survivors"])
        self._population.restore(state, survivors.genomes)
        self._set_members(survivors, state["scores"])
        self._births, self._next_review = state["births"], state["next_review"]

    def _set_members(self, survivors: Batch, scores: Floats) -> None:
        """Record the living population. Every later `ask` is for `births_at_once` children."""
        self._batches, self._ids = [survivors], survivors.ids
        self._scores = np.asarray(scores, np.float64).reshape(len(survivors))
        self.ask_size = self.settings.births_at_once  # Only the founders come all at once.

    def _fitness(self, scores: Floats) -> Floats:
        """Return the scores shifted so that none is negative, since selection uses their ratios."""
        best, task = self.settings.best_fitness, self.task
        if not self._scorer.is_objective:
            return scores - min(scores.min(), 0.0)
        if best is not None and task.ceiling is not None:
            return np.maximum(scores + (best - task.ceiling), _LEAST_FITNESS)
        return scores - min(scores.min(), np.inf if task.floor is None else task.floor)

    def _founders(self, count: int) -> list[Genes]:
        """Return the first population: random weights, or copies of the adopted genome."""
        shape = self.encoding.inputs, self.settings.hidden, self.encoding.outputs
        genome, exact = self._adopted or (genes.founder(*shape), False)
        founders = self._population.founders(genome, count)
        if self._adopted is None:
            weights = self.rng.uniform(-1, 1, founders.shape[:2])
            founders[..., WEIGHT] = founders[..., MUTATED_WEIGHT] = weights
        elif not exact:
            self._population.vary_weights(founders[1:])
        return [founder.copy() for founder in founders]

    def _check(self) -> None:
        """Raise a ValueError if the run is too large, or has a setting that cannot be obeyed."""
        settings, size, variant = self.settings, self.context.population, self.context.variant
        sources, outputs = self.encoding.inputs + 1, self.encoding.outputs
        links = settings.hidden * (sources + outputs) or sources * outputs
        if size > MAX_POPULATION or size * links > MAX_LINKS:
            raise ValueError(
                f"rtneat takes at most {MAX_POPULATION:,} genomes and {MAX_LINKS:,} links in all, "
                f"not population={size} with {links:,} links each"
            )
        if settings.births_at_once > MAX_POPULATION:
            raise ValueError(f"algorithm.births_at_once may be at most {MAX_POPULATION:,}")
        if settings.hidden + outputs > MAX_NODES:
            raise ValueError(f"an rtneat network may have {MAX_NODES:,} neurons at most")
        if variant.survivors:
            raise ValueError(
                f"variant.survivors={variant.survivors} has no meaning for rtneat, where everyone "
                "survives until a child takes their place"
            )
        if settings.best_fitness is not None and self.task.ceiling is None:
            raise ValueError(
                "algorithm.best_fitness needs the highest possible objective, which this "
                "environment does not state"
            )


class Population:
    """The living genomes, their species and the run's innovations, as arrays for the kernels.

    Members are in order of age, the oldest in row 0. Each `fitness` argument has a value per row.

    Args:
        settings: The algorithm's settings.
        inputs: The number of a network's inputs, not counting the bias.
        outputs: The number of its outputs.
        rng: The generator that seeds crossover and mutation.

    Attributes:
        species: The number of species.
    """

    _members: Integers  # The module `species` describes its columns.
    _free: Integers  # The buffers that the next children are bred into.
    _most_links: int  # The most links that any genome has had.

    def __init__(
        self, settings: RtNeatSettings, inputs: int, outputs: int, rng: np.random.Generator
    ) -> None:
        self._settings, self._threshold, self.species = settings, settings.threshold, 0
        self._stream = new_stream(rng)
        rates = (getattr(settings, name) for name in reproduction.RATES)
        counts = inputs, outputs, 0, output_ids(inputs, outputs).stop
        self._rules = np.array([(*counts, *rates)], reproduction.RULES)

    def founders(self, genome: Genes, count: int) -> Genes:
        """Return `count` copies of a genome, of shape (count, links, 6).

        Its links are numbered from 0, and recorded as the run's first innovations.
        """
        copies = np.repeat(genome[None], count, axis=0)
        copies[..., NUMBER] = np.arange(len(genome))
        self._innovations = np.column_stack(
            [genome[:, [SOURCE, TARGET, WEIGHT]], [0] * len(genome)]
        )
        self._rules["innovation_count"] = len(genome)
        self._rules["next_neuron"] = max(self._rules["next_neuron"][0], genome[:, TARGET].max() + 1)
        return copies

    def vary_weights(self, genomes: Genes) -> None:
        """Mutate the weights of an array of genomes, of shape (genomes, links, 6), in place."""
        reproduction.vary_weights(genomes, self._rules, self._stream)

    def found(self, genomes: Sequence[Genes]) -> None:
        """Make these genomes the first members, and sort them into species."""
        self._set_members(genomes)
        self._speciate()

    def review(self) -> None:
        """Move the threshold one step towards the wanted number of species, and sort all again."""
        wanted = self._settings.species
        step = _THRESHOLD_STEP * ((self.species > wanted) - (self.species < wanted))
        self._threshold = max(self._threshold + step, _LOWEST_THRESHOLD)
        self._speciate()

    def breed(
        self, count: int, elites: Sequence[Genes], fitness: Floats, ids: Integers
    ) -> tuple[list[Genes], Integers]:
        """Breed `count` children, the first of which are mutants of `elites`.

        Returns:
            The children, and the (count, 2) ids of their parents among the members' `ids`. In
            place of an elite, or of a second parent that a child lacks, there is -1.
        """
        self._make_room(elites)
        (links, sizes, _), buffers = self._pool, self._free[:count]
        for buffer, elite in zip(buffers, elites, strict=False) if elites else ():
            links[buffer, : len(elite)], sizes[buffer] = elite, len(elite)
        parents = reproduction.breed(
            *(self._pool, self._members, fitness, ids, buffers, len(elites)),
            *(self._innovations, self._rules, self._stream),
        )
        born = zip(buffers.tolist(), sizes[buffers].tolist(), strict=True)
        children = [links[buffer, :size].copy() for buffer, size in born]
        self._most_links = max(self._most_links, *map(len, children))
        return children, parents

    def replace(self, fitness: Floats) -> Integers:
        """Add the children of the last `breed`, each in place of the worst member.

        Args:
            fitness: A value for each member, followed by one for each child.

        Returns:
            The indices into `fitness` of the genomes that survive.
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
            "history": self._innovations[: self._rules["innovation_count"][0]].copy(),
            "next_neuron": self._rules["next_neuron"][0],
        }

    def restore(self, state: State, genomes: Sequence[Genes]) -> None:
        self._set_members(genomes)
        self._members[:, SPECIES:], self._threshold = state["species"], state["threshold"]
        self._innovations = np.array(state["history"], np.float64, order="C")
        self._rules["innovation_count"] = len(self._innovations)
        self._rules["next_neuron"] = state["next_neuron"]
        labels, numbers = self._members[:, SPECIES], self._pool[0][..., NUMBER]
        self._stream[:], self.species = state["stream"], len(set(labels.tolist()))
        splits = self._innovations[:, reproduction.SPLIT]
        if not (  # The kernels check no array bounds, so a damaged state must stop here.
            set(labels.tolist()) == set(range(self.species))
            and numbers.max() < len(self._innovations)
            and 0 <= splits.min() <= splits.max() <= max(len(self._innovations) - 2, 0)
        ):
            raise ValueError("its species or innovations do not fit its genomes")

    def _set_members(self, genomes: Sequence[Genes]) -> None:
        """Allocate the pool, and put these genomes into its first buffers, with no species yet."""
        buffers = len(genomes) + self._settings.births_at_once
        links, sizes = (
            np.zeros((buffers, max(map(len, genomes)), COLUMNS)),
            np.zeros(buffers, np.int64),
        )
        for buffer, genome in enumerate(genomes):
            links[buffer, : len(genome)], sizes[buffer] = genome, len(genome)
        self._pool = links, sizes, np.full((buffers, buffers), -1, np.float32)
        self._most_links = links.shape[1]
        self._members = np.full((len(genomes), 3), NONE)
        self._members[:, BUFFER], self._free = range(len(genomes)), np.arange(len(genomes), buffers)

    def _speciate(self) -> None:
        self.species = speciate(self._pool, self._members, np.empty(0), self._threshold, 0, False)

    def _make_room(self, elites: Sequence[Genes]) -> None:
        """Grow the arrays to hold children with the links of two parents, and their mutations."""
        (links, sizes, known), births = self._pool, len(self._free)
        needed = 2 * max([self._most_links, *map(len, elites)]) + 2
        if links.shape[1] < needed:
            more = needed * 3 // 2 - links.shape[1]
            self._pool = np.pad(links, [(0, 0), (0, more), (0, 0)]), sizes, known
        if len(self._innovations) < self._rules["innovation_count"][0] + 2 * births:
            more = len(self._innovations) + 2 * births
            self._innovations = np.ascontiguousarray(np.pad(self._innovations, [(0, more), (0, 0)]))
