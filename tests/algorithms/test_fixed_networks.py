"""The searches over a fixed network's weights: `ga`, `cma_es` and `cma_es_shared`."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones.networks import genes
from stepstones.networks.policy import NetworkPolicy
from stepstones.search.seeds import episode_seeds

MAZE = {"name": "maze_medium", "max_steps": 100}
GAME = {"name": "keepaway_3v2", "max_seconds": 10}


def outputs_of(policy, observations):
    slots = np.arange(len(observations))
    policy.start(slots)
    return policy.act(observations.astype(np.float32), slots)


@pytest.mark.parametrize("sizes", [(3, 2), (10, 4, 2), (7, 20, 33, 17)])
def test_an_mlp_is_its_plain_calculation(sizes):
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.4, (19, stepstones.MlpPolicy.weight_count(sizes)))
    observations, expected = rng.normal(size=(19, sizes[0])), []
    for rest, values in zip(weights, observations, strict=True):
        for sources, nodes in itertools.pairwise(sizes):
            matrix, biases, rest = np.split(rest, [sources * nodes, (sources + 1) * nodes])
            values = np.tanh(values @ matrix.reshape(sources, nodes) + biases)
        expected.append(values)
    assert_allclose(
        outputs_of(stepstones.MlpPolicy(weights, sizes), observations), expected, 0, 1e-5
    )


@pytest.mark.parametrize("sizes", [(3, 2), (10, 4, 2), (7, 20, 3, 17)])
def test_a_recurrent_mlp_is_its_plain_calculation_and_its_export(sizes):
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.3, (3, stepstones.MlpPolicy.weight_count(sizes, recurrent=True)))
    policy, slots = stepstones.MlpPolicy(weights, sizes, recurrent=True), np.arange(3)
    exported = policy.portable().classes[-1](**policy.portable().arguments)
    policy.start(slots)
    lasts = [[np.zeros(nodes) for nodes in sizes[1:]] for _ in slots]
    for observations in rng.normal(size=(4, 3, sizes[0])).astype(np.float32):
        for rest, values, last in zip(weights, observations, lasts, strict=True):
            for layer, nodes in enumerate(sizes[1:]):
                seen = np.concatenate([values, last[layer], [1]])
                matrix, rest = np.split(rest, [len(seen) * nodes])
                values = last[layer] = np.tanh(seen @ matrix.reshape(-1, nodes))
        outputs = policy.act(observations, slots)
        assert_allclose(outputs, [last[-1] for last in lasts], 0, 1e-5)
        assert_array_equal(exported(observations[0]), outputs[0])


def test_a_recurrent_genome_drives_alike_in_lanes_and_alone_and_has_loops(searched):
    search = searched(1, env=MAZE, algorithm={"name": "ga", "recurrent": True}, population=20)
    genomes = search.latest.genomes
    fused, stepped = search.algorithm.policy(genomes), search.algorithm.policy(genomes)
    stepped.controller = lambda width: fused.controller(1) if width == 1 else None
    played = search.evaluator.play_policy(stepped, 20, np.zeros(1, int), "")
    assert_array_equal(played.returns[:, 0], search.latest.objectives)
    links = {link[:2]: link[2] for link in search.algorithm.diagram(genomes[0]).links}
    assert len(links) == len(genomes[0]) - 6 and links[2, 3] == genomes[0][10 * 4 + 1]


def test_a_feed_forward_champion_does_not_seed_a_recurrent_search(tmp_path):
    chosen = {"env": MAZE, "algorithm": "ga", "population": 4, "generations": 1}
    chosen |= {"output": tmp_path, "progress": False}
    first = stepstones.run(**chosen).folder
    with pytest.raises(ValueError, match=r"algorithm\.recurrent=False, and would not act"):
        stepstones.run(**chosen, init_from=str(first), **{"algorithm.recurrent": True})


def test_an_mlp_refuses_other_shapes_and_nan():
    with pytest.raises(ValueError, match=r"must have shape \(genomes, 8\)"):
        stepstones.MlpPolicy(np.zeros((2, 9)), [3, 2])
    with pytest.raises(ValueError, match="must be finite"):
        stepstones.MlpPolicy(np.full((2, 8), np.nan), [3, 2])


@pytest.mark.parametrize("layers", [[], [4], [5, 3]])
@pytest.mark.parametrize("env", [MAZE, {"name": "keepaway_3v2", "max_seconds": 20}])
def test_a_weight_vector_plays_as_the_network_of_its_diagram(env, layers, searched):
    """That is how release 0.1.0 ran it."""
    search = searched(1, env=env, algorithm={"name": "cma_es", "layers": layers}, population=20)
    interface, genomes, seeds = search.task.interface, search.latest.genomes, np.arange(2)
    networks = [genes.layered([interface.inputs, *layers, interface.outputs], "tanh", "tanh")] * 20
    networks = [
        np.column_stack([n[:, :2], w, n[:, 3]]) for n, w in zip(networks, genomes, strict=True)
    ]
    drawn = genes.diagram(networks[0], interface.inputs, interface.outputs)
    assert search.algorithm.diagram(genomes[0]).links == drawn.links
    released = NetworkPolicy(networks, interface.inputs, interface.outputs)
    expected = search.evaluator.play_policy(released, 20, seeds, "").returns
    assert_array_equal(search.evaluator.play(search.algorithm, genomes, seeds).returns, expected)


def test_the_shared_network_scores_each_pass_by_its_own_features(searched):
    search = searched(0, env="keepaway_4v3", algorithm="cma_es_shared")
    rng, interface = np.random.default_rng(0), search.task.interface
    genomes = rng.normal(size=(5, search.algorithm.encoding.length))
    observations = rng.random((5, interface.inputs))
    found = outputs_of(search.algorithm.policy(genomes), observations)
    for genome, observation, outputs in zip(genomes, observations, found, strict=True):
        first, last = genome[:72].reshape(9, 8), genome[72:]
        for action in (1, 2, 3):
            features = (observation[list(interface.action_features[action].inputs)] - 0.3) * 5
            sums = first @ np.append(features, 1)
            assert outputs[action] == pytest.approx(sums[0] + last @ np.tanh(sums[1:]), abs=1e-4)
        assert outputs[0] == 0


@pytest.mark.parametrize(
    ("algorithm", "variant", "env"),
    [
        ("ga", "os", GAME),
        ("ga", {"name": "me_os", "map_share": 1, "map": {"name": "cvt", "cells": 50}}, MAZE),
        ({"name": "cma_es", "strategy": "separable"}, {"name": "me_os", "map": {"cells": 7}}, MAZE),
        ({"name": "cma_es", "strategy": "openai"}, "os", GAME),
        ("neat", "nslc", GAME),
        ("neat", {"name": "me_ns", "map": {"name": "unstructured"}}, MAZE),
    ],
    ids=["ga", "cvt", "separable", "openai", "nslc", "unstructured"],
)
def test_each_method_keeps_the_contracts_and_resumes_exactly(algorithm, variant, env):
    stepstones.testing.check_plugin(algorithm, variant, env=env, episodes=1 + (env is GAME))


def test_the_shared_search_keeps_the_contracts_and_refuses_a_maze(searched):
    env = {"name": "keepaway_4v3", "max_seconds": 20}
    stepstones.testing.check_plugin("cma_es_shared", env=env, episodes=2, cutoff=50)
    with pytest.raises(ValueError, match="needs a task that names each action's features"):
        searched(0, algorithm="cma_es_shared")


@pytest.mark.slow
def test_the_shared_search_beats_every_fixed_policy_on_strict_rules(tmp_path):
    """The best of them holds the ball for 26 s."""
    env = {"name": "keepaway_3v2", "rules": "strict"}
    holdout = {"selection_episodes": 10, "test_episodes": 100, "map_episodes": 1}
    chosen = {"algorithm": "cma_es_shared", "ticks": 1_000_000, "holdout": holdout}
    run = stepstones.run(env=env, output=tmp_path, progress=False, **chosen)
    assert run.summary["holdout_objective"] > 40


def test_only_a_full_covariance_limits_the_weights(searched):
    large = {"name": "cma_es", "layers": [300]}
    with pytest.raises(ValueError, match=r"Set algorithm\.strategy=separable or openai"):
        searched(0, algorithm=large)
    for strategy in ("separable", "openai"):
        search = searched(2, env=MAZE, algorithm=large | {"strategy": strategy}, population=8)
        assert search.history[-1]["genome_size"] == 3902


def test_a_child_lies_on_the_line_between_its_parents(searched):
    algorithm = {"name": "ga", "iso_sigma": 0}
    variant = {"name": "me_os", "map_share": 1}
    search = searched(0, env=MAZE, algorithm=algorithm, variant=variant, population=400)
    founders, children, steps = np.array(search.step().genomes), search.step(), []
    for child, (first, second) in zip(children.genomes, children.parents, strict=True):
        if second >= 0:
            shares = (child - founders[first]) / (founders[second] - founders[first])
            assert np.ptp(shares) < 1e-6
            steps.append(shares[0])
    assert np.std(steps) == pytest.approx(0.2, abs=0.03)


def test_a_cut_search_ranks_by_seconds_played_per_ball_lost(searched):
    chosen = {"env": "keepaway_3v2", "algorithm": "ga", "population": 12, "episodes": 8}
    search = searched(1, cutoff=40, **chosen)
    seeds = episode_seeds(0, "search", 8, 0)
    whole = search.evaluator.play(search.algorithm, search.latest.genomes, seeds).ticks
    lost = (whole < 40).sum(axis=1)
    assert 0 < lost.sum() < whole.size
    assert_allclose(search.latest.objectives, whole.clip(0, 40).sum(axis=1) / 10 / lost.clip(1))
    assert search.ticks == whole.clip(0, 40).sum()
    with pytest.raises(ValueError, match="cutoff"):
        searched(0, cutoff=40)
