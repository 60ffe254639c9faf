"""The two genome classes that neat-python's machinery can breed, and their common config."""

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

# Ours that neat-python lacks: f(z) is its function of this name at steepness × z.
_STOCK_NAMES = {"gaussian": ("gauss", 0.5**0.5), "sine": ("sin", 0.2), "bipolar": ("tanh", 0.98)}


@dataclass(frozen=True)
class Shape:
    """The kind of network that is bred.

    Attributes:
        inputs: How many inputs it has.
        outputs: How many outputs.
        activations: Those that a new node may take.
        first_hidden: The activation of the hidden nodes at the start.
        output: That of the outputs.
        recurrent: Whether links may form loops.
        self_loops: Whether each node starts with a link to itself.

    Example:
        ```python
        shape = Shape(3, 2, activations=("tanh",), first_hidden="tanh", output="tanh")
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
    """A link's innovation number. It follows from the link's ends, so all runs agree on it."""
    return (target << 32) + source


class Innovations:
    """Stands in for neat-python's tracker, which forgets its numbers in every generation."""

    def get_innovation_number(self, source: int, target: int, mutation_type: str = "") -> int:
        return innovation(source, target)

    def reset_generation(self) -> None:
        """There is nothing to forget."""


class ArrayGenome:
    """A neat-python genome whose genes are one array and whose operators are compiled."""

    __slots__ = ("fitness", "genes", "key")

    def __init__(self, key: int) -> None:
        self.key = key
        self.fitness: float = 0.0

    @classmethod
    def of(cls, key: int, genes: Genes) -> Self:
        """A genome with this key that shares these genes."""
        genome = cls(key)
        genome.genes = genes
        return genome

    def configure_crossover(self, first: Self, second: Self, config: Any) -> None:
        """Become a child with the fitter parent's structure, and values from both."""
        fitter, other = (first, second) if first.fitness > second.fitness else (second, first)
        self.genes: Genes = operators.cross(fitter.genes, other.genes, config.stream)

    def mutate(self, config: Any) -> None:
        """Mutate in place, at the rates in `config`, which is from `genome_config`."""
        self.genes = operators.mutate(self.genes, config.rules, config.stream)

    def distance(self, other: Self, config: Any) -> float:
        """The compatibility distance, as `neat.DefaultGenome` computes it."""
        pair = (*joined([self.genes]), *joined([other.genes]))
        return float(distances(*pair, config.coefficients)[0, 0])


class StockGenome(neat.DefaultGenome):
    """neat-python's own genome, with conversions from and to genes.

    Example:
        ```python
        genome = StockGenome.of(0, genes)
        network = neat.nn.FeedForwardNetwork.create(genome, config)
        ```
    """

    stock_names: ClassVar[Mapping[str, tuple[str, float]]] = _STOCK_NAMES

    @classmethod
    def of(cls, key: int, genes: Genes) -> Self:
        """A genome that computes the same function as `genes`, with neat-python's activations.

        A CPPN's `gaussian`, `sine` and `bipolar` are `gauss`, `sin` and `tanh` at another
        steepness, which goes into the node's `response` and `bias`.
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
        """What `genes_of` returns for this genome."""
        return genes_of(self)

    def mutate(self, config: Any) -> None:
        super().mutate(config)
        # The order of genes steers later random draws, so give them the one that `of` restores.
        self.nodes: dict[int, Any] = dict(sorted(self.nodes.items()))
        links = sorted(self.connections.items(), key=lambda item: item[0][::-1])
        self.connections: dict[tuple[int, int], Any] = dict(links)


class BredStockGenome(StockGenome):
    """For `classes=stock`. It is only bred, so it keeps our activations and unscaled values."""

    stock_names: ClassVar = {}


def genes_of(genome: Any) -> Genes:
    """The genes that compute the same function as a `neat.DefaultGenome`.

    Returns:
        (nodes + links, 4), as `stepstones.networks.genes` describes. A node's `response` goes
        into the weights that lead to it.

    Raises:
        ValueError: if a node does not sum its inputs, or has an activation that ours lack.
    """
    nodes, gains = [], {}
    for key, node in genome.nodes.items():
        name, steepness = _our_activation(node)
        bias = getattr(node, "unscaled_bias", math.nan)  # It spares a round trip any rounding.
        bias = bias if bias * steepness == node.bias else node.bias / steepness
        nodes.append((key, bias, ACTIVATIONS.index(name)))
        gains[key] = node.response / steepness
    links = [
        (source, target, link.weight * gains.get(target, 1), link.enabled)
        for (source, target), link in genome.connections.items()
    ]
    return layout.assemble(nodes, links)


def _our_activation(node: Any) -> tuple[str, float]:
    """Our name for a node's activation, and by what its argument is multiplied to get theirs."""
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
    """Build the config that both genome classes mutate by.

    Args:
        settings: The rates and limits of variation, such as a run's `settings.algorithm`.
        shape: The kind of network to breed.

    Returns:
        A `neat.DefaultGenomeConfig`, which also has the `rules`, `stream` and `coefficients` that
        `ArrayGenome` reads.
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
        "init_stdev": settings.initial_weight / 2,  # neat-python's uniform spans ± 2 of these.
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
    """Say which id the next new node gets, whichever class makes it."""
    config.node_indexer = itertools.count(node)
    config.rules["next_node"] = node


def next_node(config: Any) -> int:
    """Return the id that the next new node will get."""
    node = max(next(config.node_indexer), int(config.rules["next_node"][0]))
    set_next_node(config, node)
    return node
