"""EnvPool's environments."""

import numpy as np
import pytest

from stepstones.contracts.player import Player, moments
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
    env = {"name": "envpool", "id": "CartPole-v1", "max_steps": 5}
    check_plugin(env=env)
    assert cli("replay", evolve(env).folder, "--out", "a.gif", "--seconds", 1)[0] == 0
    assert "EnvPool has no such task" in cli("run", "env=envpool", "env.id=Nothing-v0")[2]


@pytest.mark.parametrize("name", ["BinPack-v2", "Tetris-v0", "Cleaner-v0", "Play2048-v1"])
def test_every_kind_of_mask_is_obeyed(name, searched):
    env = {"name": "envpool", "id": name, "max_steps": 6}
    search = searched(1, env=env, algorithm={"name": "ga", "layers": []}, population=2, episodes=1)
    genomes = search.latest.genomes[:1]
    played = search.evaluator.play(search.algorithm, genomes, np.array([5]))
    player, total = Player(search.algorithm.policy(genomes), search.task.interface), 0
    for moment in moments(search.settings.env.make(), player, 5):
        total += moment.reward
        if not moment.ended:
            action = player(moment.observation, moment.info)
            mask = (
                moment.info["legal_action_mask"]
                if "2048" in name
                else moment.observation["action_mask"]
            )
            assert mask[(range(3), action) if "Cleaner" in name else tuple(np.ravel(action))].all()
    assert played.ticks.item() > 1 and played.returns.item() == pytest.approx(total)


def test_success_may_have_another_key(searched):
    env = {"name": "envpool", "id": "CartPole-v1", "max_steps": 3, "success": "elapsed_step"}
    assert searched(1, env=env, population=2, episodes=1).latest.successes.tolist() == [1, 1]


def test_envpools_casting_of_its_bounds_warns_nobody(searched, recwarn):
    env = {"name": "envpool", "id": "Pendulum-v1", "max_steps": 3}
    single = searched(2, env=env, population=2, episodes=1).settings.env.make()
    single.reset(seed=0)
    assert [str(each.message) for each in recwarn if "precision" in str(each.message)] == []
