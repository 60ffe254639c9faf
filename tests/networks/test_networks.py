"""Compiled networks against neat-python's own."""

import random
from types import SimpleNamespace

import neat
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stepstones.algorithms.breeding.genome import Shape, StockGenome, genes_of, genome_config
from stepstones.algorithms.neat import NeatSettings
from stepstones.networks import genes as layout
from stepstones.networks.policy import NetworkPolicy

INPUTS, OUTPUTS = 10, 2
RATES = {"add_link": 0.9, "add_node": 0.4, "delete_link": 0.5, "delete_node": 0.1}


def mutated_genomes(recurrent, activations, count=200):
    """Genomes of neat-python's own class, after up to 40 of its own mutations."""
    random.seed(0)
    shape = Shape(INPUTS, OUTPUTS, activations, "tanh", "tanh", recurrent)
    config = genome_config(NeatSettings(name="neat", toggle_rate=0.1, **RATES), shape)
    genomes = []
    for key in range(count):
        genomes.append(StockGenome.of(key, layout.layered([3, OUTPUTS], "tanh", "tanh")))
        for _ in range(1 + key % 40):
            genomes[-1].mutate(config)
    return genomes, SimpleNamespace(genome_config=config)


@pytest.mark.parametrize("recurrent", [False, True])
def test_outputs_equal_neat_pythons(recurrent):
    genomes, config = mutated_genomes(recurrent, ("sigmoid", "tanh", "relu", "identity"))
    links = [[ends for ends, link in g.connections.items() if link.enabled] for g in genomes]
    fed = [{target for _, target in own} for own in links]
    assert any(s >= 0 and s not in f for own, f in zip(links, fed, strict=True) for s, _ in own)
    assert any(source == target for own in links for source, target in own) == recurrent

    kind = neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork
    networks = [kind.create(genome, config) for genome in genomes]
    policy = NetworkPolicy([g.genes for g in genomes], INPUTS, OUTPUTS, recurrent=recurrent)
    slots = np.arange(len(genomes))
    policy.start(slots)
    for inputs in np.random.default_rng(0).uniform(-1, 1, (6, len(genomes), INPUTS)):
        expected = [net.activate(row) for net, row in zip(networks, inputs, strict=True)]
        assert_allclose(policy.act(inputs, slots), expected, atol=1e-3)


@pytest.mark.parametrize("recurrent", [False, True])
def test_sixteen_mixed_networks_at_a_time_drive_as_each_does_alone(recurrent, searched):
    genomes, _ = mutated_genomes(recurrent, ("sigmoid", "tanh", "relu"), count=50)
    genes = [genome.genes for genome in genomes]
    evaluator = searched(0, env="maze_hard").evaluator
    fused, stepped = (NetworkPolicy(genes, INPUTS, OUTPUTS, recurrent=recurrent) for _ in range(2))
    stepped.controller = lambda width: fused.controller(1) if width == 1 else None
    played = [
        evaluator.play_policy(policy, 50, np.zeros(1, int), "test") for policy in (fused, stepped)
    ]
    assert len(np.unique(played[0].returns)) > 25
    assert_array_equal(played[0].returns, played[1].returns)


NODES = [(0, 0.5, 1), (5, 0.0, 1)]


@pytest.mark.parametrize(
    ("nodes", "links", "message"),
    [
        (NODES, [(-1, 0, np.inf, 1)], "not finite"),
        (NODES, [(-1.5, 0, 1, 1)], "whole number"),
        (NODES, [(-1, 0, 1, 1), (-1, 0, 2, 1)], "twice"),
        (NODES, [(-3, 0, 1, 1)], "does not exist"),
        (NODES, [(4, 0, 1, 1)], "does not exist"),
        (NODES, [(-1, 7, 1, 1)], "does not exist"),
        ([(0, 0, 99)], [], "activation"),
        ([(5, 0, 1)], [], "output node is missing"),
        (NODES, [(5, 0, 1, 1), (5, 5, 1, 1)], "loop"),
        ([(node, 0, 1) for node in range(2001)], [], "2,000 nodes"),
    ],
)
def test_arrays_that_are_no_network_are_refused(nodes, links, message):
    with pytest.raises(ValueError, match=message):
        layout.checked({"nodes": np.array(nodes), "links": np.array(links)}, 2, 1, recurrent=False)


def test_a_cppn_converts_to_neat_python_and_back():
    bred, config = mutated_genomes(False, layout.ACTIVATIONS, count=60)
    inputs = np.random.default_rng(0).uniform(-1, 1, (1, INPUTS))
    for genes in (genome.genes for genome in bred):
        stock = StockGenome.of(0, genes)
        assert_array_equal(genes_of(stock), genes)
        expected = neat.nn.FeedForwardNetwork.create(stock, config).activate(inputs[0])
        assert_allclose(outputs_of(genes, inputs), expected, atol=1e-3)


@pytest.mark.parametrize("activation", ["gauss", "sin", "abs", "sigmoid", "tanh"])
def test_neat_pythons_own_nodes_convert(activation):
    (genome,), config = mutated_genomes(False, ("tanh",), count=1)
    for node in genome.nodes.values():
        node.activation, node.response, node.bias = activation, 0.7, 0.1
    inputs = np.random.default_rng(0).uniform(-1, 1, (1, INPUTS))
    expected = neat.nn.FeedForwardNetwork.create(genome, config).activate(inputs[0])
    assert_allclose(outputs_of(genes_of(genome), inputs), expected, atol=1e-4)
    genome.nodes[0].activation = "hat"
    with pytest.raises(ValueError, match="activation hat cannot be converted"):
        genes_of(genome)


def outputs_of(genes, inputs):
    policy, slots = NetworkPolicy([genes], INPUTS, OUTPUTS), np.arange(1)
    policy.start(slots)
    return policy.act(inputs, slots)[0]
