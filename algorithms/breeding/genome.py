"""NEAT genomes that neat-python can breed, and conversions to and from its own genomes.

Both genome classes expose a network as *genes*: the array of shape (nodes + links, 4) that
`stepstones.networks.genes` describes. `genome_config` builds the config that both mutate by.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import neat
import numpy as np
from neat.genes import DefaultConnectionGene, DefaultNodeGene

from stepstones.algorithms.breeding import BreedingSettings, operators
from stepstones.algorithms.breeding.species import distances
from stepstones.networks import genes as layout
from stepstones.networks.genes import ACTIVATIONS, Genes
from stepstones.networks.policy import joined

__all__ = ["ArrayGenome", "Shape", "StockGenome", "genes_of", "genome_config"]

# For each of our activations that neat-python lacks: its equivalent there, and a steepness.
# Our function of z equals the equivalent's function of steepness × z.
_STOCK_NAMES = {"gaussian": ("gauss", 0.5**0.5), "sine": ("sin", 0.2), "bipolar": ("tanh", 0.98)}


@dataclass(frozen=True)
class Shape:
    """A description of the networks to breed: their inputs, outputs, activations and loops.

    Attributes:
        inputs: The number of inputs.
        outputs: The number of outputs.
        activations: The names of the activation functions that a new node may be given.
        first_hidden: The activation function of the hidden nodes in the first generation.
        output: The activation function of the output nodes.
        recurrent: Whether links may form loops.
        self_loops: Whether each node starts with a link to itself.

    Example:
        ```python
        from stepstones.algorithms.breeding.genome import Shape

        shape = Shape(3, 2, activations=("tanh", "relu"), first_hidden="tanh", output="tanh")
        ```
    """

    inputs: int
    outputs: int
    activations: tuple[str, ...]
    first_hidden: str
    output: str
    recurrent: bool = False
    self_loops: bool = False


def innovation(source: int, target: int) -> int:
    """Return a link's innovation number, which depends only on the ids of its two nodes.

    So the same link has the same number in every generation and every run.
    """
    return (target << 32) + source


class Innovations:
    """A replacement for neat-python's innovation tracker, whose numbers last one generation."""

    def get_innovation_number(self, source: int, target: int, mutation_type: str = "") -> int:
        return innovation(source, target)

    def reset_generation(self) -> None:
        """Do nothing, since the numbers do not depend on the generation."""


class ArrayGenome:
    """A genome for neat-python that keeps its genes in one array and has compiled operators.

    Args:
        key: The genome's id in its population. A new genome has no genes until
            `configure_crossover` is called. Use `of` to make one from existing genes.

    Attributes:
        genes: The network, as an array of shape (nodes + links, 4).
        fitness: The score that selection and crossover use. It starts at 0.

    Example:
        ```python
        from stepstones.algorithms.breeding.genome import ArrayGenome, Shape, genome_config
        from stepstones.algorithms.neat import NeatSettings
        from stepstones.networks.genes import layered

        shape = Shape(3, 2, activations=("tanh",), first_hidden="tanh", output="tanh")
        config = genome_config(NeatSettings(name="neat", add_node=1.0, add_link=0.0), shape)
        parent = ArrayGenome.of(0, layered([3, 2], "tanh", "tanh"))
        child = ArrayGenome.of(1, parent.genes.copy())
        child.mutate(config)
        assert len(child.genes) == len(parent.genes) + 3  # A new node and its two links.
        ```
    """

    __slots__ = ("fitness", "genes", "key")

    def __init__(self, key: int) -> None:
        self.key = key
        self.fitness: float = 0.0

    @classmethod
    def of(cls, key: int, genes: Genes) -> Self:
        """Make a genome from existing genes.

        Args:
            key: The genome's id in its population.
            genes: An array of shape (nodes + links, 4). It is not copied, and `mutate` may
                change it.

        Returns:
            The new genome.
        """
        genome = cls(key)
        genome.genes = genes
        return genome

    def configure_crossover(self, first: Self, second: Self, config: Any) -> None:
        """Set this genome's genes to a crossover of two parents.

        The child has the nodes and links of the fitter parent. A gene that both parents have
        takes its value from either at random.

        Args:
            first: One parent.
            second: The other parent, which counts as the fitter if their `fitness` is equal.
            config: The result of `genome_config`.
        """
        fitter, other = (first, second) if first.fitness > second.fitness else (second, first)
        self.genes: Genes = operators.cross(fitter.genes, other.genes, config.stream)

    def mutate(self, config: Any) -> None:
        """Mutate this genome's structure, and then its weights and biases.

        Args:
            config: The result of `genome_config`, which holds the mutation rates.
        """
        self.genes = operators.mutate(self.genes, config.rules, config.stream)

    def distance(self, other: Self, config: Any) -> float:
        """Return the compatibility distance to another genome, as `neat.DefaultGenome` defines it.

        Args:
            other: The genome to compare with.
            config: The result of `genome_config`, which holds the distance's coefficients.

        Returns:
            The distance, which is 0 for equal genomes.
        """
        pair = (*joined([self.genes]), *joined([other.genes]))
        return float(distances(*pair, config.coefficients)[0, 0])


class StockGenome(neat.DefaultGenome):
    """A `neat.DefaultGenome` that can be made from an array of genes and converted back.

    Use it to run or inspect an evolved network with neat-python's own tools.

    Example:
        ```python
        from stepstones.algorithms.breeding.genome import StockGenome
        from stepstones.networks.genes import ACTIVATIONS, assemble

        genes = assemble([(0, 0.0, ACTIVATIONS.index("tanh"))], [(-1, 0, 0.5, 1)])
        genome = StockGenome.of(0, genes)
        assert genome.connections[-1, 0].weight == 0.5
        assert np.array_equal(genome.genes, genes)
        ```
    """

    stock_names: ClassVar[Mapping[str, tuple[str, float]]] = _STOCK_NAMES

    @classmethod
    def of(cls, key: int, genes: Genes) -> Self:
        """Make a neat-python genome that computes the same function as an array of genes.

        A CPPN's `gaussian`, `sine` and `bipolar` become neat-python's `gauss`, `sin` and `tanh`.
        Those differ in steepness, so the node's `response` and `bias` are scaled to compensate.

        Args:
            key: The genome's id in its population.
            genes: An array of shape (nodes + links, 4).

        Returns:
            The new genome.
        """
        genome = cls(key)
        nodes, links = layout.split(genes).values()
        for node, bias, activation in nodes.tolist():
            gene = genome.nodes[int(node)] = DefaultNodeGene(int(node))
            name = ACTIVATIONS[int(activation)]
            gene.activation, gene.response = cls.stock_names.get(name, (name, 1.0))
            gene.bias, gene.unscaled_bias = bias * gene.response, bias
            gene.aggregation, gene.time_constant = "sum", 1.0
        for source, target, weight, enabled in links.tolist():
            ends = (int(source), int(target))
            gene = genome.connections[ends] = DefaultConnectionGene(ends, innovation(*ends))
            gene.weight, gene.enabled = weight, bool(enabled)
        return genome

    @property
    def genes(self) -> Genes:
        """This genome as a new array of shape (nodes + links, 4), as `genes_of` converts it."""
        return genes_of(self)

    def mutate(self, config: Any) -> None:
        """Mutate this genome with neat-python's operators, and then sort its nodes and links.

        Args:
            config: The result of `genome_config`, which holds the mutation rates.
        """
        super().mutate(config)
        # The order of genes affects later random draws. Sort them as `of` does, so that a run
        # restored from a checkpoint continues in the same way.
        self.nodes: dict[int, Any] = dict(sorted(self.nodes.items()))
        links = sorted(self.connections.items(), key=lambda item: item[0][::-1])
        self.connections: dict[tuple[int, int], Any] = dict(links)


class BredStockGenome(StockGenome):
    """The genome that `algorithm.classes=stock` breeds.

    neat-python never runs it as a network, so it keeps our activation names and unscaled values.
    """

    stock_names: ClassVar = {}


def genes_of(genome: Any) -> Genes:
    """Convert a neat-python genome to an array of genes that computes the same function.

    Args:
        genome: A `neat.DefaultGenome`.

    Returns:
        An array of shape (nodes + links, 4), as `stepstones.networks.genes` describes. Each
        node's `response` is multiplied into the weights of the links that lead to it.

    Raises:
        ValueError: If a node does not sum its inputs, or has an activation function that has no
            equivalent in `stepstones.networks.genes.ACTIVATIONS`.
    """
    nodes, gains = [], {}
    for key, node in genome.nodes.items():
        name, steepness = _our_activation(node)
        bias = getattr(node, "unscaled_bias", math.nan)  # Kept so that a round trip is exact.
        bias = bias if bias * steepness == node.bias else node.bias / steepness
        nodes.append((key, bias, ACTIVATIONS.index(name)))
        gains[key] = node.response / steepness
    links = [
        (source, target, link.weight * gains.get(target, 1), link.enabled)
        for (source, target), link in genome.connections.items()
    ]
    return layout.assemble(nodes, links)


def _our_activation(node: Any) -> tuple[str, float]:
    """Return our name for a neat-python node's activation, and its steepness.

    Our function of z equals neat-python's function of steepness × z.
    """
    if node.aggregation != "sum":
        raise ValueError(
            f"only nodes that sum their inputs can be converted, not {node.aggregation}"
        )
    for name, (theirs, steepness) in _STOCK_NAMES.items():
        if theirs == node.activation and (theirs not in ACTIVATIONS or steepness == node.response):
            return name, steepness
    if node.activation not in ACTIVATIONS:
        known = sorted({_STOCK_NAMES.get(name, [name])[0] for name in ACTIVATIONS})
        raise ValueError(f"the activation {node.activation} cannot be converted, only {known}")
    return node.activation, 1.0


def genome_config(settings: BreedingSettings, shape: Shape) -> Any:
    """Build the config that `ArrayGenome` and `StockGenome` need for mutation and crossover.

    Args:
        settings: The mutation rates and weight limits, such as a run's `settings.algorithm`.
        shape: The kind of network to breed.

    Returns:
        A `neat.DefaultGenomeConfig` with three more attributes for `ArrayGenome`: `rules` (the
        mutation rates), `stream` (the state of its random generator, which starts at 0) and
        `coefficients` (those of the compatibility distance).
    """
    values: dict[str, Any] = {
        "num_inputs": shape.inputs,
        "num_outputs": shape.outputs,
        "num_hidden": settings.hidden,
        "feed_forward": not shape.recurrent,
        "compatibility_disjoint_coefficient": settings.disjoint_coefficient,
        "compatibility_weight_coefficient": settings.weight_coefficient,
        "conn_add_prob": settings.add_link,
        "conn_delete_prob": settings.delete_link,
        "node_add_prob": settings.add_node,
        "node_delete_prob": settings.delete_node,
        "enabled_default": True,
        "enabled_mutate_rate": settings.toggle_rate,
        "activation_options": " ".join(shape.activations),
        "activation_mutate_rate": 0,
        "aggregation_options": "sum",
        "aggregation_mutate_rate": 0,
    }
    varying = {
        "init_mean": 0,
        "init_type": "uniform",
        "init_stdev": settings.initial_weight / 2,  # neat-python draws within ± 2 × this.
        "min_value": -settings.weight_limit,
        "max_value": settings.weight_limit,
        **settings.model_dump(include={"mutate_rate", "mutate_power", "replace_rate"}),
    }
    fixed = varying | {"init_mean": 1, "min_value": 1, "max_value": 1, "mutate_rate": 0}
    for attribute, rule in (("weight", varying), ("bias", varying), ("response", fixed)):
        values |= {f"{attribute}_{name}": value for name, value in rule.items()}
    config = neat.DefaultGenome.parse_config({name: str(value) for name, value in values.items()})
    config.innovation_tracker = Innovations()

    rules = settings.model_dump() | vars(shape)
    rules["activations"] = sum(1 << ACTIVATIONS.index(name) for name in shape.activations)
    rules["next_node"] = shape.outputs + settings.hidden
    row = tuple(rules[name] for name in operators.RULES.names or ())
    config.rules = np.array([row], operators.RULES)
    config.stream = np.zeros(1, np.uint64)
    config.coefficients = (settings.disjoint_coefficient, settings.weight_coefficient)
    set_next_node(config, rules["next_node"])
    return config


def set_next_node(config: Any, node: int) -> None:
    """Set the id that the next new node will get, for both genome classes."""
    config.node_indexer = itertools.count(node)
    config.rules["next_node"] = node


def next_node(config: Any) -> int:
    """Return the id that the next new node will get."""
    node = max(next(config.node_indexer), int(config.rules["next_node"][0]))
    set_next_node(config, node)
    return node
