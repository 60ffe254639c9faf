"""Team play, in which every player decides."""

import copy
import itertools
import re
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_allclose, assert_array_equal
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test, state_test
from scipy import stats

from stepstones.envs import keepaway_team_v0 as team_play
from stepstones.envs.keepaway.baselines import hand_coded
from stepstones.envs.keepaway.players.positioning import SPOT_X, SPOT_Y
from stepstones.envs.keepaway.team import baselines, layout

PAGE = Path(__file__).parents[3] / "docs" / "team.md"
CONTROLS = ["keepers", "takers", "both"]


def cycles_of(choose, episodes=200, **settings):
    """Each game's first episode. `choose(envs, observations)` gives the actions."""
    envs = team_play.vector_env(episodes, autoreset_mode="Disabled", copy=False, **settings)
    observations, _ = envs.reset(seed=list(range(episodes)))
    cycles = np.zeros(episodes, int)
    while not cycles.all():
        observations, _, terminated, truncated, info = envs.step(choose(envs, observations))
        if (ended := (terminated | truncated) & (cycles == 0)).any():
            cycles[ended] = info["cycles"][ended]
    return cycles


def scripted(envs, observations):
    return envs.scripted_actions()


@pytest.fixture(scope="module")
def scripted_cycles():
    return cycles_of(scripted, 100, control="both", max_seconds=30)


@pytest.mark.parametrize("keepers", [3, 4, 5, 6])
def test_scripted_actions_play_the_benchmarks_episodes(keepers):
    teams = {"keepers": keepers, "takers": keepers - 1}
    env = gym.make(f"stepstones/KeepawayRoboCup-{keepers}v{keepers - 1}-v0")
    policy, expected = hand_coded(**teams), []
    for seed in range(24):
        observation, info = env.reset(seed=seed)
        while "outcome" not in info:
            observation, *_, info = env.step(policy(observation))
        expected.append(info["cycles"])
    for control in CONTROLS:
        assert cycles_of(scripted, 24, control=control, **teams).tolist() == expected


@pytest.mark.parametrize("control", CONTROLS)
def test_pettingzoos_own_checks(control):
    def make(form):
        return pettingzoo.make(form, "stepstones/KeepawayTeam-4v3-v0", control=control)

    parallel_api_test(make("parallel"), 60)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        api_test(make("aec"), 60)
        state_test(make("aec"), make("parallel"), 50)
    assert not [each for each in caught if re.search("NaN|infinit|outside", str(each.message))]
    parallel_seed_test(lambda: make("parallel"), 100)
    seed_test(lambda: make("aec"), 100)


@pytest.mark.parametrize(
    ("team", "player"), [*itertools.product(["keepers"], range(3)), ("takers", 0), ("takers", 1)]
)
def test_every_player_matters(team, player, scripted_cycles):
    settings = team_play.vector_env(control="both").settings
    by_chance = baselines.random(settings, team, seed=0)

    def choose(envs, observations):
        actions = envs.scripted_actions()
        actions[team][:, player] = by_chance(observations[team][:, player])
        return actions

    cycles = cycles_of(choose, 100, control="both", max_seconds=30)
    assert stats.mannwhitneyu(cycles, scripted_cycles).pvalue < 0.01


def test_all_forms_play_alike_and_a_copy_plays_on_alike():
    arguments = {"control": "both", "max_seconds": 4}
    envs = team_play.vector_env(2, **arguments)
    parallel, turns = team_play.parallel_env(**arguments), team_play.env(**arguments)
    batch, info = envs.reset(seed=[5, 9])
    views, infos = parallel.reset(seed=9)
    turns.reset(seed=9)
    rng = np.random.default_rng(0)
    while parallel.agents:
        for agent, view in views.items():
            team, index = f"{agent[:-2]}s", int(agent[-1])
            assert parallel.observation_space(agent).contains(view)
            assert_array_equal(view, batch[team][1, index])
            assert_array_equal(view, turns.observe(agent))
            assert_array_equal(infos[agent]["action_mask"], info["action_mask"][team][1, index])
        assert_array_equal(parallel.state(), envs.state()[1])
        actions = {agent: rng.integers(parallel.action_space(agent).n) for agent in views}
        row, twin = list(actions.values()), copy.deepcopy(parallel)
        batch, batch_rewards, *_, info = envs.step(
            {"keepers": [row[:3]] * 2, "takers": [row[3:]] * 2}
        )
        views, rewards, *_, infos = parallel.step(actions)
        for action in row:
            turns.step(action)
        assert_array_equal(twin.step(actions)[0]["taker_1"], views["taker_1"])
        assert list(rewards.values()) == [0.1] * 3 + [-0.1] * 2
        assert batch_rewards["takers"][1].tolist() == [-0.1] * 2


def test_asking_for_the_scripted_actions_changes_nothing():
    asked, unasked = (team_play.vector_env(8, control="both") for _ in range(2))
    asked.reset(seed=0), unasked.reset(seed=0)
    for _ in range(100):
        actions = asked.scripted_actions()
        asked.scripted_actions()
        observations, *_, info = asked.step(actions)
        assert_array_equal(observations["keepers"], unasked.step(actions)[0]["keepers"])
        for team, chosen in asked.scripted_actions().items():
            assert np.take_along_axis(info["action_mask"][team], chosen[..., None], -1).all()


def test_a_masked_action_holds_the_ball_or_stands():
    """So passing when off the ball, and running when on it, is the policy `still`."""

    def masked(envs, observations):
        return {"keepers": np.where(observations["keepers"][..., layout.HAS_BALL], 10, 1)}

    still = cycles_of(lambda envs, _: {"keepers": np.zeros((envs.num_envs, 3), int)}, 50)
    assert_array_equal(cycles_of(masked, 50), still)


def test_with_exact_knowledge_the_points_follow_from_the_rest_of_the_observation():
    envs = team_play.vector_env(16, sight=False)
    envs.reset(seed=0)
    for _ in range(20):
        views = envs.step(envs.scripted_actions())[0]["keepers"]
    blocks, spots = envs.settings.blocks("keepers"), (SPOT_X + 1j * SPOT_Y)[:25] / 2
    for own_views, state in zip(views.astype(float), envs.state(), strict=True):
        for index, view in enumerate(own_views):

            def places(name, view=view):
                return view[blocks[name]].view(complex)[::2]

            rows = dict(zip(layout.POINT_ROWS, view[blocks["points"]].reshape(8, 25), strict=True))
            (passer,), takers = places("passer"), places("opponents")
            assert_allclose(view[blocks["self"]][:2], state[6 * index : 6 * index + 2], atol=1e-6)
            for row, others in {
                "own_distance": places("self")[:1],
                "passer_distance": places("passer"),
                "keeper_distance": places("teammates"),
                "taker_distance": takers,
            }.items():
                assert_allclose(rows[row], abs(spots[:, None] - others).min(axis=1), atol=1e-5)
            angles = abs(np.angle((spots[:, None] - passer) / (takers - passer))).min(axis=1)
            assert_allclose(rows["opening"], np.sin(angles / 2), atol=2e-3)


def test_the_teams_measures_against_the_true_state():
    env = team_play.parallel_env(control="takers")
    env.reset(seed=3)
    gaps, distances = [], []
    while env.agents:
        places = env.state().astype(float).view(complex)[::3] * 20
        gaps.append(abs(places[3] - places[4]))
        distances.append(abs(places[3:5] - places[5]).min())
        *_, infos = env.step(env.scripted_actions())
    measures = infos["taker_0"]["measures"]
    assert measures["taker_dispersion"] == pytest.approx(np.mean(gaps), abs=1e-4)
    assert measures["taker_distance"] == pytest.approx(np.mean(distances), abs=1e-4)
    assert 1.8 < measures["takers_chasing"] <= 2 and measures["takers_marking"] == 0


@pytest.mark.parametrize("action", [-1, 29, 1.5, None, "hold"])
def test_an_action_outside_the_space_is_refused_and_loses_nothing(action):
    env, envs = team_play.parallel_env(), team_play.vector_env()
    with pytest.raises(ResetNeeded):
        env.step({})
    env.reset(seed=0), envs.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match="keeper_2's action"):
        env.step(env.scripted_actions() | {"keeper_2": action})
    with pytest.raises(ValueError, match="the keepers' actions"):
        envs.step({"keepers": [[0, 0, action]]})
    with pytest.raises(ValueError, match="a dict with the keys"):
        envs.step(np.zeros((1, 3), int))
    assert_array_equal(env.state(), before)
    assert_array_equal(envs.state()[0], before)


def test_the_page_has_the_live_spaces_and_its_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = PAGE.read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert all(f"`{name}`" in page for name in names["infos"]["keeper_0"]["measures"])
    for keepers in range(3, 7):
        name = f"stepstones/KeepawayTeam-{keepers}v{keepers - 1}-v0"
        env = pettingzoo.make("parallel", name, control="both")
        sizes = [env.observation_space(agent).shape[0] for agent in ("keeper_0", "taker_0")]
        sizes += [env.action_space(agent).n for agent in ("keeper_0", "taker_0")]
        assert f"| `{name}` | {' | '.join(map(str, sizes))} | {env.state_space.shape[0]} |" in page
    settings = team_play.parallel_env().settings
    for team in layout.TEAMS:
        for name, block in settings.blocks(team).items():
            assert re.search(rf"^\| `{name}` \|.* {block.start}–{block.stop - 1} \|", page, re.M)
    assert all(f"`{name}`" in page for name in layout.SITUATION + layout.POINT_ROWS)
