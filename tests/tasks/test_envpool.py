"""EnvPool's environments."""

import numpy as np
import pytest

from stepstones.contracts.player import Player
from stepstones.testing import check_plugin

envpool = pytest.importorskip("envpool", reason="the envpool extra is not installed")


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_a_batch_equals_stepping_envpool(name, searched):
    env = {"name": "envpool", "id": name, "measures": ["observation_0", "elapsed_step"]}
    search = searched(2, env=env | {"reduce": {"observation_0": "max"}}, population=6)
    batch = search.evaluator.evaluate(search.algorithm, search.latest.genomes, np.array([5]))
    for genome, objective, measures in zip(
        batch.genomes, batch.objectives, batch.measures, strict=True
    ):
        player = Player(search.algorithm.policy([genome]), search.task.interface)
        pool = envpool.make(name, "gymnasium", seed=[5])
        (observations, _), rewards, firsts, ended = pool.reset(), [], [], []
        while not any(ended):
            observations, reward, *ended, _ = pool.step(player(observations))
            rewards.append(reward.item()), firsts.append(observations[0, 0])
        assert [objective, *measures] == pytest.approx([sum(rewards), max(firsts), len(rewards)])


def test_it_keeps_the_contract_and_replays(evolve, cli):
    env = {"name": "envpool", "id": "CartPole-v1"}
    check_plugin(env=env)
    assert cli("replay", evolve(env).folder, "--out", "a.gif", "--seconds", 1)[0] == 0
    assert "EnvPool has no such task" in cli("run", "env=envpool", "env.id=Nothing-v0")[2]
