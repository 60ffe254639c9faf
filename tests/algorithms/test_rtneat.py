"""Steady-state NEAT, against recordings of the original and plain calculations."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from stepstones.algorithms.novelty import manhattan
from stepstones.algorithms.rtneat import RtNeatSettings, genes, species
from stepstones.algorithms.rtneat.algorithm import Population
from stepstones.algorithms.rtneat.genes import (
    ENABLED,
    MUTATED_WEIGHT,
    NUMBER,
    SOURCE,
    TARGET,
    WEIGHT,
)
from stepstones.algorithms.rtneat.network import UNSET, SweptPolicy
from stepstones.testing import check_plugin

TRACES = Path(__file__).parents[1] / "data" / "maze_traces"
SHORT = {"name": "maze_medium", "max_steps": 40}
MAZE = {"algorithm": "rtneat", "env": "maze_hard", "variant.map": None}


def genome(links):
    return np.array([(s, t, w, w, on, n) for n, (s, t, w, on) in enumerate(links)], float)


def act(policy, observations, genomes=1):
    policy.start(np.arange(genomes))
    return np.array([policy.act([o] * genomes, np.arange(genomes)) for o in observations])


@pytest.mark.parametrize("maze", ["hard", "medium"])
def test_the_originals_networks_act_as_they_did_and_reach_the_goal(searched, maze):
    loop = searched(0, algorithm="rtneat", env=f"maze_{maze}")
    links = json.loads((TRACES / f"{maze}_3_network.json").read_text())["links"]
    # These weights are rounded already, and the rounding moves a negative one by 0.001.
    network = genome([(s, t, w - 0.001 * (w < 0), 1) for s, t, w in links])
    rows = np.genfromtxt(TRACES / f"{maze}_3.csv", delimiter=",", names=True)
    sensors = np.array(rows[[f"r{i}" for i in range(6)] + [f"g{i}" for i in range(4)]].tolist())
    actions = (act(loop.algorithm.policy([network]), sensors[:-1])[:, 0] + 1) / 2
    assert_allclose(actions, rows[["turn", "thrust"]].tolist()[1:], atol=2e-6)
    played = loop.evaluator.play(loop.algorithm, [network], np.zeros(1, np.int64))
    assert played.successes.all() and played.ticks[0, 0] == rows["reached"].argmax()


def plain_outputs(network, observations):
    """Inputs 1 and 2 are observed and 3 is unset. The outputs are 5 and 6."""
    links = [(s, t, int(1000 * w + 0.5) / 1000) for s, t, w, _, on, _ in network if on]
    neurons = sorted({*network[:, TARGET], 5, 6})
    values, fed, fired, outputs = dict.fromkeys(neurons, 0.0), {}, set(), []
    for step, observation in enumerate([observations[0]] * 10 + list(observations)):
        values |= dict(enumerate([1, *observation, 0]))
        for _ in range(19):
            sums = {n: sum(w * values[s] for s, t, w in links if t == n) for n in neurons}
            for neuron in neurons:
                fed[neuron] = False
                fed[neuron] = any(s < 4 or fed.get(s) for s, t, _ in links if t == neuron)
            for neuron in filter(fed.get, neurons):
                values[neuron] = 1 / (1 + math.exp(-4.924273 * sums[neuron]))
                fired.add(neuron)
            if {5, 6} <= fired:
                break
        outputs += [[2 * values[5] - 1, 2 * values[6] - 1]] * (step >= 10)
    return outputs


def test_networks_of_any_shape_act_as_a_plain_one_does_alone_and_in_lanes(searched):
    rng, networks = np.random.default_rng(0), []
    for _ in range(150):
        ends = {(rng.integers(10), rng.integers(4, 10)) for _ in range(rng.integers(4, 22))}
        ends = [(s, t) for s, t in ends if s < 4 or s in {t for _, t in ends}]
        ends = [(s, t) for s, t in ends if s < 4 or s in {t for _, t in ends}] or [(0, 5)]
        ends += [(0, s) for s in {s for s, _ in ends if s > 3} - {t for _, t in ends}]
        networks.append(genome([(*e, rng.uniform(-0.7, 0.7), rng.random() < 0.85) for e in ends]))
    networks.append(genome([(1, 30, 1, 1), *[(n, n - 1, 0.7, 1) for n in range(30, 5, -1)]]))
    observations = rng.random((6, 2))
    policy = SweptPolicy(networks, np.array([0, 1, UNSET]), 2, 2)
    expected = np.array([plain_outputs(network, observations) for network in networks])
    assert_allclose(act(policy, observations, len(networks)).swapaxes(0, 1), expected, atol=1e-4)
    assert (expected == -1).all(axis=1).any(axis=1).sum() > 10  # Outputs that never fire.

    loop = searched(20, variant="ns", **MAZE)
    together = loop.evaluator.evaluate(loop.algorithm, loop.latest.genomes[::-1], np.zeros(1, int))
    assert (together.measures[::-1] == loop.latest.measures).all()


@given(st.integers(1, 70), st.integers(0, 90), st.integers(1, 4), st.integers(1, 15))
def test_manhattan_neighbours_are_those_of_a_plain_search(queries, others, axes, count):
    points = np.random.default_rng(others).integers(0, 20, (queries + others, axes)) * 1.5
    distances, count = cdist(points[others:], points, "cityblock") / axes, min(count, len(points))
    expected = np.sort(distances)[:, :count].mean(axis=1)
    assert_allclose(manhattan.sparseness(points, queries, 0, count), expected, atol=1e-5)
    gaps = distances[:, :others].min(axis=1, initial=np.inf)
    assert_allclose(manhattan.gaps(points[others:], points[:others]), gaps, atol=1e-5)


def test_novelty_follows_lehmans_rule_birth_by_birth(searched):
    one_by_one = {"algorithm": {"name": "rtneat", "births_at_once": 1}, "population": 40}
    loop = searched(0, variant="ns", **MAZE | one_by_one)
    archive, state, score_among = [], {"threshold": 6.0, "barren": 0}, loop.scorer.score_among

    def checked(batch, survivors):
        if batch.ids[0] % 40 == 0:
            before = len(archive)
            for point in (survivors or batch).measures:
                if all(abs(point - other).sum() / 2 > state["threshold"] for other in archive):
                    archive.append(point)
            state["barren"] = (state["barren"] + 1) * (len(archive) == before)
            state["threshold"] *= 1.2 if len(archive) - before > 4 else 1
            if state["barren"] == 10:
                state.update(threshold=max(state["threshold"] * 0.95, 0.25), barren=0)
        everyone = np.vstack([archive, survivors.measures, batch.measures])
        expected = np.sort(cdist(batch.measures, everyone, "cityblock") / 2)[:, :15].mean(axis=1)
        scores = score_among(batch, survivors)
        assert_allclose(scores, expected, atol=1e-4)
        return scores

    loop.scorer.score_among = checked
    for _ in range(40):
        loop.step()
    assert_allclose(loop.scorer.archive, archive)
    assert loop.scorer.threshold == pytest.approx(state["threshold"]) != 6


def test_fitness_is_300_less_the_distance_to_the_goal(searched):
    loop = searched(1, variant="os", **MAZE)
    distances = np.linalg.norm(loop.latest.measures - [31, 20], axis=1)
    assert_allclose(loop.algorithm._fitness(loop.latest.objectives), 300 - distances, atol=1e-3)


def plain_distance(one, other):
    first, second = ({row[NUMBER]: row[MUTATED_WEIGHT] for row in g} for g in (one, other))
    matching = [abs(first[number] - second[number]) for number in first.keys() & second.keys()]
    return np.float32(len(first.keys() ^ second.keys()) + 3 * np.mean(matching))


def test_species_and_removals_are_those_of_plain_lists():
    rng = np.random.default_rng(1)
    settings = RtNeatSettings(name="rtneat", species=5, threshold=1.5, add_link=0.4, add_node=0.05)
    population = Population(settings, 3, 2, rng)
    founders = population.founders(genes.founder(3, 1, 2), 30)
    founders[..., WEIGHT] = founders[..., MUTATED_WEIGHT] = rng.uniform(-1, 1, (30, 6))
    population.found(list(founders))
    genomes, fitness, alive = list(founders), list(rng.random(30)), list(range(30))
    groups, threshold = [], 1.5

    def join(member):
        near = (g for g in groups if plain_distance(genomes[g[0]], genomes[member]) < threshold)
        group = next(near, [])
        if member not in group:
            leave(member)
            groups.extend([] if group else [group])
            group.append(member)

    def leave(member):
        for group in (group for group in groups if member in group):
            group.remove(member)
        groups[:] = filter(None, groups)

    for member in alive:
        join(member)
    for _ in range(60):
        threshold = max(threshold + 0.1 * np.sign(len(groups) - 5), 0.3)
        population.review()
        for member in alive:
            join(member)
        children, parents = population.breed(12, [], np.take(fitness, alive), np.array(alive))
        for group in (group for group in groups if set(group) & set(parents.flat)):
            group.sort(key=lambda member: -fitness[member])
            assert set(group) & set(parents.flat) <= set(group[: int(0.4 * (len(group) - 1)) + 1])
        born = list(range(len(genomes), len(genomes) + 12))
        genomes, fitness = genomes + children, fitness + list(rng.random(12))
        kept = np.take(alive + born, population.replace(np.take(fitness, alive + born)))
        for child in born:
            join(child)
            sizes = {member: len(group) for group in groups for member in group}
            alive = [*alive, child]
            alive.remove(worst := min(alive, key=lambda member: fitness[member] / sizes[member]))
            leave(worst)
        assert kept.tolist() == alive
        labels = {member: label for label, group in enumerate(groups) for member in group}
        assert population.state()["species"][:, 0].tolist() == [labels[m] for m in alive]
    pair = (genomes[-1], np.array([0, len(genomes[-1])]), genomes[0], np.array([0, 6]))
    assert species.distances(*pair)[0, 0] == pytest.approx(plain_distance(genomes[-1], genomes[0]))


def children_of(parents, count, **settings):
    """Children of a species in which these are the only ones that may breed."""
    own = {"threshold": 1e3, "parents": 1, "births_at_once": count, "review_every": count}
    population = Population(
        RtNeatSettings(name="rtneat", **own | settings), 10, 2, np.random.default_rng(0)
    )
    population.founders(max(parents, key=len), 1)
    population.found(parents)
    return population.breed(count, [], np.ones(len(parents)), np.arange(len(parents)))


def test_each_mutation_comes_at_its_rate():
    parent = genes.founder(10, 1, 2)
    parent[:, WEIGHT] = 2.0
    children, counts = children_of([parent], 4000, add_node=0.1)[0], Counter()
    numbers, weights = {}, {}
    for child in children:
        genes.checked(child, 10, 2)
        for row in child:
            assert numbers.setdefault((row[SOURCE], row[TARGET]), row[NUMBER]) == row[NUMBER]
        new = child[13:]
        counts[len(new)] += 1
        if len(new) == 2:
            (split,) = child[child[:, ENABLED] == 0]
            assert split[SOURCE] == new[0, SOURCE] != 0 and split[TARGET] == new[1, TARGET]
            assert new[:, WEIGHT].tolist() == [1, 0.6]
        elif len(new) == 1:
            assert weights.setdefault(new[0, NUMBER], new[0, WEIGHT]) == new[0, WEIGHT]
            counts["loop"] += new[0, SOURCE] == new[0, TARGET] or new[0, TARGET] == 11
        else:
            counts["weights"] += (child[:, WEIGHT] != 2).any()
            counts["first replaced"] += abs(child[0, WEIGHT]) < 0.8
            counts["last replaced"] += abs(child[12, WEIGHT]) < 0.8
            counts["disabled"] += not child[:, ENABLED].all()
            assert child[:11, ENABLED].all()  # Each is its source's only link.
    assert counts[2] / 4000 == pytest.approx(0.1, abs=0.015)
    assert counts[1] / 4000 == pytest.approx(0.09, abs=0.015)
    assert counts["loop"] / counts[1] == pytest.approx(0.2, abs=0.06)
    assert counts["weights"] / counts[0] == pytest.approx(0.6, abs=0.025)
    assert counts["first replaced"] / counts["weights"] == pytest.approx(0.1, abs=0.025)
    assert counts["last replaced"] / counts["weights"] == pytest.approx(0.2, abs=0.025)
    assert counts["disabled"] / counts[0] == pytest.approx(0.1 * 2 / 13, abs=0.007)


def test_a_child_of_two_has_the_links_of_both():
    both = np.vstack([genes.founder(10, 1, 2), [(1, 12, 0, 0, 1, 13), (2, 13, 0, 0, 1, 14)]])
    one, other = both.copy(), np.delete(both, 13, axis=0)
    one[:, WEIGHT], other[:, WEIGHT], one[0, ENABLED] = 1, 2, 0
    children, parents = children_of([one, other], 4000, mutate_weights=0, add_node=0, add_link=0)
    assert (parents[:, 1] < 0).mean() == pytest.approx(0.3, abs=0.025)
    mixed = np.array([c for c, pair in zip(children, parents, strict=True) if set(pair) == {0, 1}])
    assert mixed.shape[1] == 15 and (mixed[:, 13, WEIGHT] == 1).all()
    shares = [(mixed[:, 5, WEIGHT] == weight).mean() for weight in (1, 1.5, 2)]
    assert shares == pytest.approx([0.3, 0.4, 0.3], abs=0.04)
    stays_off = (0.75 + 0.25 * 0.3) * (1 - 0.8 * 0.056)  # A mutation may enable it again.
    assert 1 - mixed[:, 0, ENABLED].mean() == pytest.approx(stays_off, abs=0.035)


@pytest.mark.parametrize("variant", ["os", "ns", "ons", "me_ons", "me_robust", "ogns", "random"])
def test_it_keeps_the_contracts_and_resumes_exactly(variant):
    env = {"name": "keepaway_3v2", "max_seconds": 5} if variant == "me_robust" else SHORT
    check_plugin("rtneat", variant, env=env, population=30)


def test_redrawn_random_scores_let_the_population_turn_over(searched):
    def newcomers(redraw):
        """Return the share of the living that were born in the last of 20 generations."""
        chosen = {"env": SHORT, "population": 48, "variant.scorer.redraw": redraw}
        loop = searched(20, variant="random", **MAZE | chosen)
        return (loop.algorithm.standing_population().ids >= 19 * 48).mean()

    assert newcomers(False) < 0.35 < newcomers(True)
    check_plugin("rtneat", {"name": "random", "scorer": {"redraw": True}}, env=SHORT, population=30)


def test_novelty_solves_the_medium_maze_with_parents_on_record(searched):
    loop = searched(1, variant="ns", **MAZE | {"env": "maze_medium"})
    while not loop.done:
        batch = loop.step()
        assert ((batch.parents[:, 0] >= 0) & (batch.parents.max(axis=1) < batch.ids)).all()
    assert loop.solved_at is not None


def test_what_falls_outside_the_map_is_counted_over_the_whole_generation(searched):
    loop = searched(2, algorithm="rtneat", env={"name": "maze_hard", "axes": {"x": {"high": 30}}})
    assert loop.history[-1]["map_outside"] == (loop.latest.measures[:, 0] > 30).sum() > 12


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"variant.survivors": 0.3}, "no meaning for rtneat"),
        ({"algorithm.inputs": [0, 10]}, "entries 0 to 9"),
        ({"algorithm.births_at_once": 13}, "review_every"),
        ({"population": 5001}, "at most 5,000"),
        ({"env": "keepaway_3v2", "algorithm.best_fitness": 9}, "highest possible objective"),
    ],
)
def test_what_it_cannot_obey_is_refused(searched, chosen, message):
    with pytest.raises(ValueError, match=message):
        searched(0, algorithm="rtneat", **chosen)


@pytest.mark.parametrize(
    ("row", "column", "value"),
    [
        (0, SOURCE, 99),
        (0, SOURCE, 1),
        (0, SOURCE, -1),
        (0, TARGET, 3),
        (0, TARGET, 11.5),
        (0, WEIGHT, np.nan),
        (0, ENABLED, 2),
        (5, NUMBER, 0),
    ],
)
def test_a_stored_genome_that_is_no_network_is_refused(row, column, value):
    links = genes.founder(10, 1, 2)
    links[row, column] = value
    with pytest.raises(ValueError, match=r"link|weight|number|flag"):
        genes.checked(links, 10, 2)
