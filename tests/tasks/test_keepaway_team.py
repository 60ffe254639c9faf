"""Searches on team play."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones.envs import keepaway_team_v0
from stepstones.search.stepping import VectorRunner

SMALL = {
    "algorithm": "cma_es_shared",
    "population": 8,
    "episodes": 2,
    "generations": 2,
    "holdout": {"selection_episodes": 2, "test_episodes": 6, "map_episodes": 1},
    "progress": False,
}


def env_of(control, **more):
    return {"name": "keepaway_team", "control": control, "max_seconds": 8, **more}


@pytest.fixture(scope="module")
def keepers(tmp_path_factory):
    return stepstones.run(env=env_of("keepers"), output=tmp_path_factory.mktemp("team"), **SMALL)


@pytest.mark.parametrize(
    ("algorithm", "control", "has_opponent"),
    [
        ("cma_es_shared", "keepers", False),
        ({"name": "neat", "recurrent": True}, "takers", False),
        ("ga", "takers", True),
    ],
)
def test_compiled_episodes_are_the_stepped_ones(
    algorithm, control, has_opponent, keepers, searched
):
    env = env_of(control, opponent=str(keepers.folder) if has_opponent else None)
    search = searched(1, env=env, algorithm=algorithm, population=6, episodes=1)
    genomes, seeds = search.latest.genomes, np.arange(3)
    fused = search.evaluator.play(search.algorithm, genomes, seeds)
    stepped = VectorRunner(search.settings.env, search.task).play(
        search.algorithm.policy(genomes), np.arange(6).repeat(3), np.tile(seeds, 6)
    )
    assert_array_equal(fused.ticks.ravel(), stepped.ticks)
    assert_allclose(fused.returns.ravel(), stepped.returns)
    assert_allclose(fused.returns, fused.ticks / (10 if control == "keepers" else -10))
    for name, values in fused.measures.items():
        assert_allclose(values.ravel(), stepped.measures[name], err_msg=name)


def test_it_keeps_the_contracts(keepers):
    env = env_of("takers", opponent=str(keepers.folder))
    stepstones.testing.check_plugin("cma_es_shared", "me_os", env=env, population=8, episodes=1)


def test_a_champion_plays_pettingzoos_form_at_any_size(keepers):
    policy, env = keepers.policy(), keepaway_team_v0.parallel_env(max_seconds=8)
    observations, infos = env.reset(seed=0)
    while env.agents:
        actions = policy(observations, infos)
        assert all(infos[agent]["action_mask"][action] for agent, action in actions.items())
        observations, *_, infos = env.step(actions)
    larger = env_of("keepers", keepers=5, takers=4)
    output = keepers.folder.parents[3] / "larger"
    run = stepstones.run(env=larger, init_from=keepers.folder, output=output, **SMALL)
    assert run.summary["champion_size"] == keepers.summary["champion_size"]


def test_a_run_needs_no_file_of_its_opponent_to_be_shown(keepers, cli, tmp_path):
    shutil.copy(keepers.folder / "champion.json", tmp_path / "keepers.json")
    run = stepstones.run(env=env_of("takers", opponent="keepers.json"), output="runs", **SMALL)
    (tmp_path / "keepers.json").unlink()
    assert run.summary["holdout_objective"] < 0 and len(run.corrected_elites)
    assert cli("evaluate", run.folder, "--episodes", 4)[0] == 0
    page = stepstones.report("runs").read_text("utf-8")
    assert "baseline: scripted" in page and "cannot be shown" not in page


def test_an_opponent_of_the_wrong_team_is_refused(keepers, settings_for):
    with pytest.raises(ValueError, match=r"must be a champion of .* env.control=takers"):
        settings_for(env=env_of("keepers", opponent=str(keepers.folder)))
    with pytest.raises(ValueError, match="must be a finished run's folder"):
        settings_for(env=env_of("keepers", opponent="nowhere"))
