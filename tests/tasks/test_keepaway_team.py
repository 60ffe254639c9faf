"""Searches on team play."""

import copy
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stepstones
from stepstones.contracts.player import Player, moments
from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.team import baselines
from stepstones.search.stepping import VectorRunner
from stepstones.tasks.opponents import Mixture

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


@pytest.fixture(scope="module")
def remembering(tmp_path_factory):
    """Keepers with a memory."""
    settings = SMALL | {"algorithm": {"name": "neat", "recurrent": True, "self_loops": True}}
    return stepstones.run(env=env_of("keepers"), output=tmp_path_factory.mktemp("team"), **settings)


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
    run = stepstones.run(
        env=env_of("takers", opponent=["scripted", "keepers.json"]), output="runs", **SMALL
    )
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
    with pytest.raises(ValueError, match=r"champion of .* does not fit"):
        settings_for(env=env_of("keepers", opponent=["scripted", keepers.folder]))


def test_a_mixture_plays_each_seed_as_its_pick_alone_would(keepers, remembering, searched):
    opponents, seeds = ["scripted", keepers.folder, remembering.folder], np.arange(10)
    small = {"algorithm": "cma_es_shared", "population": 4, "episodes": 1}
    search = searched(
        1, env=env_of("takers", opponent=opponents, opponent_weights=[1, 1, 2]), **small
    )
    env, genomes = search.settings.env, search.latest.genomes[:2]
    picks = [Mixture.of(env, "scripted").pick(seed) for seed in seeds]
    alone = [searched(0, env=env_of("takers", opponent=each), **small) for each in opponents]
    ticks = np.array(
        [each.evaluator.play(search.algorithm, genomes, seeds).ticks for each in alone]
    )
    fused = search.evaluator.play(search.algorithm, genomes, seeds)
    assert set(picks) == {0, 1, 2} and np.ptp(ticks, axis=0).any()
    assert_array_equal(fused.ticks, ticks[picks, :, seeds].T)

    policy = search.algorithm.policy(genomes)
    stepped = VectorRunner(env, search.task).play(
        policy, np.arange(2).repeat(10), np.tile(seeds, 2)
    )
    assert_array_equal(fused.ticks.ravel(), stepped.ticks)
    for name, values in fused.measures.items():
        assert_allclose(values.ravel(), stepped.measures[name], err_msg=name)
    player, watched = Player(policy, search.task.interface, 2), env.make()
    for seed in map(picks.index, range(3)):
        assert len(list(moments(watched, player, seed))) == 1 + fused.ticks[0, seed]


def test_the_scripted_opponent_by_name_is_the_default_run(keepers, settings_for):
    def folder(opponent):
        return settings_for(env=env_of("takers", opponent=opponent)).folder

    assert folder(None) == folder("scripted") == folder(["scripted"]) != folder(keepers.folder)
    assert folder(keepers.folder) == folder([keepers.folder])


@pytest.mark.parametrize(("control", "other"), [("keepers", "takers"), ("takers", "keepers")])
def test_league_by_name_is_the_shipped_team_alone_and_in_a_mixture(control, other, searched):
    small, seeds = {"algorithm": "cma_es_shared", "population": 4, "episodes": 1}, np.arange(8)
    search = searched(1, env=env_of(control, opponent="league"), **small)
    mixed = searched(0, env=env_of(control, opponent=["scripted", "league"]), **small)
    scripted = searched(0, env=env_of(control), **small)
    champion = search.latest.genomes[:1]
    by_name, in_mixture, by_default = (
        each.evaluator.play(search.algorithm, champion, seeds).measures["distance_travelled"][0]
        for each in (search, mixed, scripted)
    )
    shipped = baselines.league(keepaway_team_v0.parallel_env().settings, other)
    env = keepaway_team_v0.parallel_env(control=control, max_seconds=8, opponent=shipped)
    player = Player(search.algorithm.policy(champion), search.task.interface, search.task.agents)
    for seed in seeds:
        observations, infos = env.reset(seed=int(seed))
        while env.agents:
            observations, *_, infos = env.step(player(observations, infos))
        expected = infos[env.possible_agents[0]]["measures"]["distance_travelled"]
        assert by_name[seed] == pytest.approx(expected)
    picks = [Mixture.of(mixed.settings.env, "scripted").pick(seed) for seed in seeds]
    assert set(picks) == {0, 1} and (by_name != by_default).all()
    assert_array_equal(in_mixture, np.where(picks, by_name, by_default))


def test_league_is_refused_at_other_sizes(cli, tmp_path):
    larger = "env.keepers=4", "env.takers=3"
    for opponent in ("league", "[scripted,league]"):
        code, _, errors = cli("run", "env=keepaway_team", f"env.opponent={opponent}", *larger)
        assert code and "do not play 4 v 3" in errors and not (tmp_path / "runs").exists()
    run = stepstones.run(env=env_of("takers", opponent="league"), output="runs", **SMALL)
    assert cli("evaluate", run.folder, "--episodes", 2)[0] == 0
    code, _, errors = cli("evaluate", run.folder, *larger)
    assert code and "do not play 4 v 3" in errors


def test_a_run_folder_called_league_keeps_its_meaning(keepers, settings_for, tmp_path, monkeypatch):
    def env(opponent, **more):
        return settings_for(env=env_of("takers", opponent=opponent, **more)).env

    monkeypatch.chdir(tmp_path)
    (tmp_path / "league").mkdir()
    assert env("league").opponent_text == "league"  # A folder with no champion hides nothing.
    shutil.copy(keepers.folder / "champion.json", tmp_path / "league")
    text = env(keepers.folder).opponent_text
    assert env("league").opponent_text == text
    shutil.rmtree(tmp_path / "league")
    assert env("league", opponent_text=text, keepers=4, takers=3).opponent_text == text
    with pytest.raises(ValueError, match="or scripted or league; and league is none"):
        env("./league")


GAME = {"control": "takers", "max_seconds": 3}


def last_states(env, seed, episodes):
    """How some episodes of the parallel form end, under scripted takers."""
    for episode in range(episodes):
        env.reset(seed=None if episode else seed)
        while env.agents:
            env.step(env.scripted_actions())
        yield env.state()


def test_every_form_plays_an_opponent_as_if_it_controlled_that_team(remembering):
    both, policy, expected = (
        keepaway_team_v0.parallel_env(**GAME | {"control": "both"}),
        remembering.policy(),
        [],
    )
    for seed in (5, None):
        observations, infos = both.reset(seed=seed)
        policy.reset()
        while both.agents:
            views = {agent: observations[agent] for agent in both.settings.agents("keepers")}
            observations, *_, infos = both.step(both.scripted_actions() | policy(views, infos))
        expected.append(both.state())

    env = keepaway_team_v0.parallel_env(opponent=policy, **GAME)
    assert env.possible_agents == ["taker_0", "taker_1"]
    for twin in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert_array_equal(list(last_states(twin, 5, 2)), expected)
    turns = keepaway_team_v0.env(opponent=policy, **GAME)
    turns.reset(seed=5)
    for agent in turns.agent_iter():
        turns.step(turns.scripted_actions().get(agent))
    assert_array_equal(turns.state(), expected[0])


class Counting:
    """An opponent whose choices depend on how long it has played."""

    def reset(self):
        self.steps = 0

    def __call__(self, observations, info):
        self.steps += 1
        return np.full(len(observations), self.steps // 3 % 29)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("kind", ["champion", "object", "function"])
def test_an_opponent_starts_each_game_of_a_batch_with_a_fresh_memory(kind, mode, remembering):
    def last_allowed(observations, info):
        return info["action_mask"].cumsum(axis=1).argmax(axis=1)

    opponent = {"champion": remembering.policy(), "object": Counting(), "function": last_allowed}[
        kind
    ]
    games = keepaway_team_v0.vector_env(3, autoreset_mode=mode, opponent=opponent, **GAME)
    games.reset(seed=[0, 1, 2])
    found, ends_at_once = [[], [], []], set()
    while min(map(len, found)) < 3:
        *_, terminated, truncated, info = games.step(games.scripted_actions())
        ends_at_once.add((terminated | truncated).sum())
        for game in np.flatnonzero(terminated | truncated):
            found[game].append(info.get("final_state", games.state())[game])
    single = keepaway_team_v0.parallel_env(opponent=opponent, **GAME)
    for seed, states in enumerate(found):
        assert_array_equal(states[:3], list(last_states(single, seed, 3)))
    assert 1 in ends_at_once  # Some game began anew by itself.


def test_an_opponent_that_cannot_play_is_refused(keepers):
    for arguments, message in [
        ({"opponent": keepers.policy()}, r"cannot play the other team.*\(249,\), not \(248,\)"),
        ({"opponent": keepers.policy(), "control": "both"}, 'not "both"'),
        ({"opponent": keepers.folder}, "load_policy"),
    ]:
        with pytest.raises(ValueError, match=message):
            keepaway_team_v0.vector_env(2, **arguments)
    env = keepaway_team_v0.parallel_env(opponent=lambda observations, info: [-1, 0])
    with pytest.raises(ValueError, match="the opponent's actions must be from 0 to 29, not -1"):
        list(last_states(env, 0, 1))
