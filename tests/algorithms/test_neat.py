"""NEAT's breeding, and the compiled classes against neat-python's own."""

import random
from types import SimpleNamespace

import neat
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neat.reporting import ReporterSet
from numpy.testing import assert_allclose, assert_array_equal

from stepstones.algorithms.breeding import genome as genomes
from stepstones.algorithms.breeding.genome import ArrayGenome, Shape, StockGenome
from stepstones.algorithms.breeding.reproduction import Reproduction
from stepstones.algorithms.breeding.species import CompiledSpeciesSet
from stepstones.algorithms.neat import NeatSettings
from stepstones.networks import genes as layout

LIVELY = {"add_link": 0.6, "add_node": 0.3, "delete_link": 0.2, "delete_node": 0.1}
SHORT = {"name": "maze_medium", "max_steps": 60}


def config_for(seed=0, *, recurrent=False, **rates):
    shape = Shape(3, 2, ("tanh", "relu"), "tanh", "tanh", recurrent)
    config = genomes.genome_config(NeatSettings(name="neat", hidden=1, **rates), shape)
    config.stream[0] = seed
    random.seed(seed)
    return config


def founder(kind, key=0, weight=0.0):
    genes = layout.layered([3, 1, 2], "tanh", "tanh")
    genes[:, layout.VALUE] = weight
    return kind.of(key, genes)


@given(st.integers(0, 2**32), st.booleans(), st.integers(0, 60))
def test_a_mutated_genome_is_sound_and_survives_every_round_trip(seed, recurrent, mutations):
    config, genome = config_for(seed, recurrent=recurrent, **LIVELY), founder(ArrayGenome)
    for _ in range(mutations):
        genome.mutate(config)
    assert np.abs(genome.genes[:, layout.VALUE]).max() <= 5
    loaded = layout.checked(layout.split(genome.genes), 3, 2, recurrent=recurrent)
    assert_array_equal(loaded, genome.genes)
    stock = StockGenome.of(0, genome.genes)
    assert isinstance(stock, neat.DefaultGenome)
    assert_array_equal(genomes.genes_of(stock), genome.genes)


def test_both_genome_classes_vary_alike():
    figures = {}
    for kind in (ArrayGenome, StockGenome):
        config, rows = config_for(toggle_rate=0.1, **LIVELY), []
        for _ in range(1500):
            first, second, child = founder(kind, 1, 0.5), founder(kind, 2, -0.5), kind(3)
            first.fitness, second.fitness = 1, 0
            for parent in (first, second, first, second):
                parent.mutate(config)
            child.configure_crossover(first, second, config)
            nodes, links = layout.split(child.genes).values()
            values = child.genes[:, layout.VALUE]
            rows.append([len(nodes), len(links), links[:, 3].sum(), values.mean(), values.std()])
        figures[kind] = np.array(rows)
    gaps = figures[ArrayGenome].mean(axis=0) - figures[StockGenome].mean(axis=0)
    errors = figures[StockGenome].std(axis=0) * np.sqrt(2 / 1500)
    assert (np.abs(gaps) < 4 * errors).all()


def test_distances_and_species_equal_neat_pythons(searched):
    search = searched(0, env=SHORT, population=60, algorithm=LIVELY, variant="random")
    config = search.algorithm.population.config
    compiled, stock = (
        kind(SimpleNamespace(compatibility_threshold=1.0), ReporterSet())
        for kind in (CompiledSpeciesSet, neat.DefaultSpeciesSet)
    )
    for generation in range(15):
        search.step()
        genes = dict(enumerate(search.latest.genomes, start=60 * generation))
        converted = {key: StockGenome.of(key, own) for key, own in genes.items()}
        compiled.speciate(config, {k: ArrayGenome.of(k, own) for k, own in genes.items()}, 0)
        stock.speciate(config, converted, 0)
        assert compiled.genome_to_species == stock.genome_to_species
    assert 3 < len(stock.species) < 50
    expected = [
        [one.distance(other, config.genome_config) for other in converted.values()]
        for one in converted.values()
    ]
    assert_allclose(search.algorithm.distances(*[search.latest.genomes] * 2), expected, atol=1e-12)


@pytest.mark.parametrize("classes", ["compiled", "stock"])
@pytest.mark.parametrize(
    "chosen",
    [
        {"population": 30, "algorithm.threshold": 1e-9},
        {"population": 30, "algorithm.threshold": 1e-9, "algorithm.species": 1000},
        {"population": 30, "variant.survivors": 1.0},
        {"population": 30, "variant.map_share": 1.0},
        {"population": 30, "variant.map_share": 0.97},
        {"population": 30, "env.goal": None, "algorithm.max_stagnation": 1},
        {"population": 2},
        {"population": 3, "variant": "me_ons"},
    ],
    ids=str,
)
def test_every_generation_has_its_size_and_new_genomes(chosen, classes, searched):
    search, seen = searched(0, env=SHORT, **chosen, **{"algorithm.classes": classes}), set()
    for _ in range(12):
        search.step()
        bred = {genes.tobytes() for genes in search.latest.genomes}
        assert len(search.latest) == chosen["population"] and bred - seen
        seen |= bred


@given(st.lists(st.integers(1, 200), min_size=1, max_size=12), st.integers(24, 300))
def test_offspring_add_up_whatever_the_species_ask_for(amounts, population):
    reproduction = Reproduction(NeatSettings(name="neat", species_size=30), 0.0)
    reproduction.stagnation.living = []
    adjusted = reproduction._adjust_spawn_exact(amounts, population, 1)
    assert sum(adjusted) == population and min(adjusted) >= 2
    assert max(adjusted) <= max(30, -(-population // len(amounts)))


def test_species_stay_near_their_target_under_a_shrinking_score(searched):
    history = searched(60, env="maze_hard", variant="ns", population=100).history
    assert history[-1]["mean_score"] < history[0]["best_score"]
    assert 12 <= np.median([row["species"] for row in history[20:]]) <= 20


@pytest.mark.parametrize(("survivors", "expected"), [(0.0, 1), (0.3, 12), (0.5, 20)])
def test_survivors_are_the_best_share_of_a_species(survivors, expected, searched):
    chosen = {"variant.survivors": survivors, "algorithm.species": 1}
    search = searched(1, env="maze_medium", population=40, **chosen)
    before = search.latest
    search.step()
    kept = np.array([any(g is new for new in search.latest.genomes) for g in before.genomes])
    assert kept.sum() == expected
    assert before.objectives[kept].min() >= before.objectives[~kept].max()
