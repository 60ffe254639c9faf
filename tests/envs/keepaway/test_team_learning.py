"""What a multi-agent learner needs of team play: events, returns, masks and a critic's state."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import stats

from stepstones.envs import keepaway_team_v0 as team_play

EVENTS = ("pass_made", "pass_received", "pass_intercepted")
REACH = 1.085


def masked_steps(envs, steps):
    """The results of so many steps of random play."""
    envs.action_space.seed(0)
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        result = envs.step(envs.action_space.sample(info["action_mask"]))
        info = result[-1]
        yield result


def test_the_final_state_is_the_one_that_a_game_without_autoreset_ends_in():
    same, disabled = (
        team_play.vector_env(8, max_seconds=6, autoreset_mode=mode)
        for mode in ("SameStep", "Disabled")
    )
    same.reset(seed=0), disabled.reset(seed=0)
    endings = 0
    for _ in range(130):
        actions = same.scripted_actions()
        *_, info = same.step(actions)
        *_, terminated, truncated, plain_info = disabled.step(actions)
        assert_equal([info[name] for name in EVENTS], [plain_info[name] for name in EVENTS])
        ended = terminated | truncated
        assert ("final_state" in info) == ended.any()
        if ended.any():
            assert_array_equal(info["_final_state"], ended)
            assert_array_equal(info["final_state"], disabled.state() * ended[:, None])
            disabled.reset(options={"reset_mask": ended})
        assert_array_equal(same.state(), disabled.state())
        endings += ended.sum()
    assert endings >= 16


def test_one_call_samples_evenly_among_the_allowed_actions():
    envs = team_play.vector_env(2000, control="both")
    assert envs.action_space == batch_space(envs.single_action_space, 2000)
    masks = {"keepers": np.zeros((2000, 3, 29), np.int8), "takers": np.ones((2000, 2, 30), bool)}
    masks["keepers"][:, 0, [2, 7, 28]] = masks["keepers"][:, 1, 5] = 1
    envs.action_space.seed(1)
    actions = envs.action_space.sample(masks)
    assert actions in envs.action_space
    assert [set(column) for column in actions["keepers"].T] == [{2, 7, 28}, {5}, {0}]
    for chosen, count in ((actions["keepers"][:, 0], 3), (actions["takers"], 30)):
        counts = np.unique(chosen, return_counts=True)[1]
        assert len(counts) == count and stats.chisquare(counts).pvalue > 0.001
    envs.action_space.seed(1)
    assert_equal(envs.action_space.sample(masks), actions)
    with pytest.raises(ValueError, match=r"must have shape \(2000, 2, 30\)"):
        envs.action_space.sample(masks | {"takers": masks["keepers"]})


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 15])
def test_returns_are_the_sums_of_the_rewards(mode, limit):
    arguments = {"control": "both", "max_seconds": 3, "max_episode_steps": limit}
    envs, sums, count = team_play.vector_env(6, autoreset_mode=mode, **arguments), 0, 0
    for _, rewards, _, _, info in masked_steps(envs, 70):
        sums += np.array([rewards["keepers"][:, 0], rewards["takers"][:, 1]])
        if "returns" in info:
            ended = info["_returns"]
            assert_allclose([info["returns"]["keepers"], info["returns"]["takers"]], sums * ended)
            sums, count = sums * ~ended, count + ended.sum()
    assert count == 6 if mode == AutoresetMode.DISABLED else count >= 12


def test_events_follow_from_the_actions_and_the_true_state():
    envs = team_play.vector_env(40, control="both", sight=False, autoreset_mode="Disabled")
    info = envs.reset(seed=0)[1]
    passers, received, totals = np.full(40, -1), np.zeros(40), np.zeros(3)
    for _ in range(150):
        actions, is_free = envs.scripted_actions(), info["action_mask"]["keepers"][..., :3].all(-1)
        _, rewards, *_, info = envs.step(actions)
        is_free &= rewards["keepers"] > 0
        made, got, lost = (np.hstack([*info[name].values()]) for name in EVENTS)
        assert_array_equal(made[:, :3], is_free & (actions["keepers"] > 0))
        assert not (made | got)[:, 3:].any()
        places = envs.state().astype(float).view(complex)[:, ::3] * 20
        gaps = abs(places[:, :5] - places[:, 5:])
        assert (gaps[got] < REACH).all()
        passers[(is_free & (actions["keepers"] == 0)).any(axis=1)] = -1
        for game, keeper in np.argwhere(made):
            passers[game] = keeper
        passers[got.any(axis=1)] = -1
        expected = np.zeros_like(lost)
        for game in np.flatnonzero(passers >= 0):
            if gaps[game, 3:].min() < REACH <= gaps[game, :3].min():
                expected[game, [passers[game], 3 + gaps[game, 3:].argmin()]] = True
                passers[game] = -1
        assert_array_equal(lost, expected)
        received += got.sum(axis=1)
        totals += made.sum(), got.sum(), lost.sum()
        if "measures" in info:
            assert_array_equal(info["measures"]["passes"], received * info["_measures"])
    assert totals.min() > 10


def test_the_parallel_form_has_the_same_events():
    envs, env = team_play.vector_env(control="both"), team_play.parallel_env(control="both")
    seen = set()
    for seed in range(20):
        info, infos = envs.reset(seed=seed)[1], env.reset(seed=seed)[1]
        while env.agents and seen != set(EVENTS):
            for name in EVENTS:
                flags = [each[name] for each in infos.values()]
                assert flags == np.hstack([*info[name].values()])[0].tolist()
                seen |= {name} if any(flags) else set()
            info, infos = envs.step(envs.scripted_actions())[4], env.step(env.scripted_actions())[4]
    assert seen == set(EVENTS)


@pytest.mark.parametrize(
    "options", [{"copy": False}, {"threads": 3}, {"copy": False, "threads": 2}]
)
def test_buffers_and_threads_change_no_result(options):
    def results(**options):
        envs = team_play.vector_env(100, control="takers", max_seconds=2, **options)
        for *head, info in masked_steps(pickle.loads(pickle.dumps(envs)), 25):
            last = [each["takers"] for each in info.pop("final_obs", ()) if each]
            yield copy.deepcopy((head, info, last))

    usual = list(results(autoreset_mode="SameStep"))
    assert sum(len(last) for *_, last in usual) >= 100
    assert_equal(list(results(autoreset_mode="SameStep", **options)), usual)


def test_only_without_copies_do_steps_share_memory():
    for copies in (True, False):
        first, second = masked_steps(team_play.vector_env(2, copy=copies), 2)
        assert np.shares_memory(first[0]["keepers"], second[0]["keepers"]) != copies


@pytest.mark.parametrize(("name", "value"), [("threads", 0), ("threads", 1.5), ("copy", "no")])
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        team_play.vector_env(**{name: value})
