"""HyperNEAT's substrates against plain NumPy."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from stepstones.algorithms.hyperneat import cppn
from stepstones.networks import genes as layout

FUNCTIONS = {
    "identity": lambda x: x,
    "gaussian": lambda x: np.exp(-2.5 * x**2),
    "bipolar": lambda x: np.tanh(2.45 * x),
    "abs": np.abs,
    "sine": np.sin,
}
IDENTITY = layout.ACTIVATIONS.index("identity")


def plain_weights(genes, coordinates, output=0):
    """The weight rule on a CPPN's output, for four broadcastable arrays of coordinates."""
    nodes, links = layout.split(genes).values()
    values = {-1 - index: array for index, array in enumerate(coordinates)}

    def value(node):
        if node not in values:
            _, bias, function = nodes[nodes[:, 0] == node][0]
            inflow = sum(w * value(s) for s, t, w, enabled in links if t == node and enabled)
            values[node] = FUNCTIONS[layout.ACTIVATIONS[int(function)]](bias + inflow)
        return values[node]

    found = np.broadcast_to(np.clip(value(output), -1, 1), np.broadcast(*coordinates).shape)
    return np.where(np.abs(found) <= 0.2, 0, np.sign(found) * 5 * (np.abs(found) - 0.2) / 0.8)


@pytest.fixture(scope="module")
def evolved(searched):
    """A search whose 200 CPPNs have drifted to many shapes."""
    algorithm = {"name": "hyperneat", "add_node": 0.5, "add_link": 0.8, "weight_limit": 1.5}
    chosen = {"variant": "random", "population": 200, "episodes": 1, "env.max_seconds": 3}
    return searched(12, env="keepaway_3v2", algorithm=algorithm, **chosen)


def test_lazy_queries_decide_as_the_full_substrate_does(evolved):
    genomes, rng = evolved.latest.genomes, np.random.default_rng(0)
    assert len({int(f) for g in genomes for f in layout.split(g)["nodes"][:, 2]}) == 5
    envs = gym.make_vec("stepstones/Keepaway-3v2-v0", 200, observation="bev")
    envs.reset(seed=0)
    for _ in range(6):
        observations, *_ = envs.step(rng.integers(3, size=200))
    policy, slots = evolved.algorithm.policy(genomes), np.arange(200)
    policy.start(slots)
    outputs = policy.act(evolved.task.interface.flatten(observations, slots), slots)

    centres, decisions = (np.arange(20) - 9.5) / 10, []
    for genes, grid, cells, own in zip(genomes, *observations.values(), outputs, strict=True):
        weights = plain_weights(genes, np.ix_(centres, centres, centres, centres))
        sums = np.tensordot(grid, weights)[tuple(cells.T)]
        assert_allclose(own, sums, atol=2e-3)
        if np.diff(np.sort(sums))[-1] > 5e-3:
            decisions.append(sums.argmax())
            assert own.argmax() == sums.argmax()
    assert len(decisions) > 100 and set(decisions) == {0, 1, 2}


def test_a_hand_built_cppn_gives_hand_computed_weights():
    genes = layout.assemble([(0, 0.1, IDENTITY)], [(-1, 0, 1.0, 1), (-4, 0, -2.0, 1)])
    queries = np.array([[0.5, 9, 9, 0], [0, 9, 9, 0], [0, 9, 9, 0.25], [1, 9, 9, -1]])
    assert_allclose(cppn.weights([genes], 1, queries, (0.2, 5))[0, 0], [2.5, 0, -1.25, 5], 1e-5)


def test_random_cppns_behave_in_many_ways(searched):
    search = searched(1, env="keepaway_3v2", algorithm="hyperneat", population=50, episodes=2)
    assert len(np.unique(search.latest.objectives)) > 10


def test_a_layered_substrate_acts_as_plain_matrices(searched):
    places = [[(x, -1) for x in np.linspace(-1, 1, 10)], [(-0.5, 0.2), (0.1, 0), (0.7, 0.3)]]
    places.append([(-1, 1), (0.5, 0.9)])
    algorithm = {"name": "hyperneat", "layers": [3], "coordinates": places, "add_node": 0.5}
    search = searched(3, env="maze_medium", algorithm=algorithm, population=20)
    inputs, slots = np.random.default_rng(0).random((20, 10), np.float32), np.arange(20)
    policy = search.algorithm.policy(search.latest.genomes)
    policy.start(slots)
    outputs = policy.act(inputs, slots)
    for genes, values, own in zip(search.latest.genomes, inputs, outputs, strict=True):
        for depth in (0, 1):
            sources, targets = np.array(places[depth]).T[..., None], np.array(places[depth + 1]).T
            biases = plain_weights(genes, [0, 0, *targets], output=1)
            values = np.tanh(2.5 * (values @ plain_weights(genes, [*sources, *targets]) + biases))
        assert_allclose(own, values, atol=5e-3)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"coordinates": [[(0, 1.5)]]}, r"algorithm\.coordinates.*1\.5 should be less than or eq"),
        ({"coordinates": [[(0, 1)], [(0, 0)]]}, r"layers of \[1, 1\] nodes.*\[10, 2\]"),
        ({"substrate": "bev"}, "needs Keep-away's bird's-eye view"),
    ],
)
def test_a_substrate_that_cannot_be_is_refused(chosen, message, searched):
    with pytest.raises(ValueError, match=message):
        searched(0, env="maze_hard", algorithm={"name": "hyperneat", **chosen})


def test_each_algorithm_picks_its_observation(settings_for):
    algorithms = ["neat", "hyperneat", {"name": "hyperneat", "substrate": "layered"}]
    chosen = [settings_for(env="keepaway_3v2", algorithm=a).env.observation for a in algorithms]
    assert chosen == ["features", "bev", "features"]
