"""What RoboCup rules add: sight, the server's referee, and whose turn it is."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import stepstones
from stepstones.envs import keepaway_v0
from stepstones.envs.keepaway.baselines import hand_coded
from stepstones.envs.keepaway.game.simulation import CARRY_ON, RESTART
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.players.robocup.roles import SEARCH
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import NOBODY, PLAYING
from stepstones.runs.retest import baseline_scores

TASK = "stepstones/KeepawayRoboCup-3v2-v0"
FRAMES = np.array([1, 1, 1, -1, -1])[:, None]  # A taker's is turned by 180°.


def started(count, **task):
    games = Games(Settings(rules="robocup", **task), count)
    games.draw_from(np.random.default_rng(0))
    games.advance(np.full(count, RESTART), cycle_limit=0)
    return games


def hold_for_a_cycle(games):
    while (waiting := games.records["minds"]["undecided"].any(axis=1)).any():
        games.advance(np.where(waiting, 0, CARRY_ON), cycle_limit=0)
    games.advance(np.full(len(waiting), CARRY_ON), cycle_limit=1)


def rounded(values, step):
    return np.round(values / step) * step


def truth_and_beliefs(games, field):
    """(games, 1, bodies) and (games, players, bodies), both in the field's frame."""
    beliefs = games.records["beliefs"][:, :5]["bodies"][field][..., :6]
    return games.records["bodies"][field][:, None, :6].copy(), FRAMES * beliefs


@pytest.fixture(scope="module")
def running():
    games = started(300)
    for _ in range(9):
        hold_for_a_cycle(games)
    return games


def test_what_is_seen_is_rounded_as_by_the_server(running):
    sees = ~running.records["beliefs"]["blind"][:, :5, None] & ~np.eye(5, 6, dtype=bool)

    def relative(field):
        truth, beliefs = truth_and_beliefs(running, field)
        own = truth[:, 0, :5, None]
        return (truth - own)[sees], (beliefs - own)[sees]

    (offsets, seen), (motions, seen_motions) = relative("position"), relative("velocity")
    distances = rounded(np.exp(rounded(np.log(abs(offsets)), 0.1)), 0.1)
    assert abs(seen) == pytest.approx(distances)
    assert stats.kstest(np.angle(seen / offsets, deg=True), "uniform", (-0.5, 1)).pvalue > 0.001
    rates = motions / offsets
    expected = seen * (rounded(rates.real, 0.02) + 1j * rounded(rates.imag, np.radians(0.1)))
    is_player = np.broadcast_to(np.arange(6) < 5, sees.shape)[sees]
    assert seen_motions[is_player] == pytest.approx(expected[is_player])


def test_a_blind_player_knows_its_own_move_and_leaves_its_first_teammate_where_it_was(running):
    beliefs = running.records["beliefs"][:, :5]
    truth, believed = truth_and_beliefs(running, "position")
    errors = abs(believed - truth)[:, range(5), range(5)][beliefs["blind"]]
    assert np.mean(errors < 1e-9) > 0.9  # The rest have collided, or think so.
    second = beliefs[:, 1]["bodies"][beliefs["blind"][:, 1]]
    assert (second["position"][:, 0] == second["seen_position"][:, 0]).all()
    coasted = second["seen_position"][:, 2] + second["seen_velocity"][:, 2]
    assert second["position"][:, 2] == pytest.approx(coasted)
    guesses = abs(second["position"] - second["seen_position"])[:, 3:5]
    assert set(guesses.round(9).ravel()) <= {0.25, 0.3, 0.5}


def test_one_cycle_in_three_is_blind_and_a_player_who_starts_so_searches():
    games = started(300)
    beliefs, blind = games.records["beliefs"][:, :5], []
    assert ((beliefs["role"] == SEARCH) == beliefs["blind"]).all()
    assert set(beliefs["message"]["degrees"][beliefs["blind"]]) == {60}
    for _ in range(6):
        blind.append(beliefs["blind"].copy())
        hold_for_a_cycle(games)
    assert (sum(blind[:3]) == 1).all() and np.array_equal(blind[:3], blind[3:])
    assert stats.chisquare(np.sum(blind[:3], axis=(1, 2))).pvalue > 0.001


def test_without_sight_beliefs_are_the_truth():
    games = started(20, sight=False)
    for _ in range(20):
        hold_for_a_cycle(games)
        for field in ("position", "velocity", "heading"):
            assert np.equal(*truth_and_beliefs(games, field)).all()


@pytest.mark.parametrize("side", [20, 30])
def test_keepers_start_in_rotation_and_takers_inside_the_field(side):
    games, half = started(1500, keepers=4, takers=1, field_size=side), side / 2
    *keepers, taker, ball = games.records["bodies"]["position"][:, :6].T
    assert (ball == (4 - half) * (1 + 1j)).all()
    assert stats.kstest(taker.real, "uniform", (-half, 3)).pvalue > 0.001
    assert stats.kstest(taker.imag, "uniform", (half - 3, 3)).pvalue > 0.001
    centres = np.array([-1 - 1j, 1 - 1j, 1 + 1j, 0]) * (half - 1.5)
    offsets = np.array(keepers)[..., None] - centres
    there = np.maximum(abs(offsets.real), abs(offsets.imag)) <= [1.5, 1.5, 1.5, 1]
    slots = there.argmax(axis=-1)
    assert there.any(axis=-1).all() and (np.diff(slots, axis=0) % 4 == 1).all()
    assert stats.chisquare(np.bincount(slots[0])).pvalue > 0.001


def test_a_ball_that_stays_put_for_ten_seconds_is_dropped():
    games = started(10, sight=False)
    bodies = games.records["bodies"]
    for cycle in range(1, 101):
        bodies["position"][:, 3:5] = [30, 30j]  # The takers never come near.
        hold_for_a_cycle(games)
        nearest = abs(bodies["position"][:, :5] - bodies["position"][:, 5:6]).min(axis=1)
        assert nearest == pytest.approx(9.45) if cycle == 100 else (nearest < 6).all()
    assert (bodies["velocity"][:, 5] == 0).all() and (games.records["outcome"] == PLAYING).all()


def test_info_names_the_decider_and_each_keepers_time_since_its_touch():
    env, policy = keepaway_v0.env(rules="robocup", sight=False), hand_coded()
    env.reset(seed=3)
    games, touched_at, deciders = env.match, {}, set()
    twin = Games(env.settings)
    twin.seed(0, 3)
    twin.advance(np.array([RESTART]), cycle_limit=0)
    game = twin.records[0]
    while env.match.in_play:
        while game["on_ball"] == NOBODY:
            gaps = abs(game["bodies"]["position"][:3] - game["bodies"]["position"][5])
            touched_at |= dict.fromkeys(np.flatnonzero(gaps < 1.085), game["cycles"])
            twin.advance(np.array([CARRY_ON]), cycle_limit=1)
        observation, *_, info = env.last()
        keeper, now = info["keeper"], games.records["cycles"][0]
        assert env.agent_selection == f"keeper_{keeper}"
        assert info["since_touch"][keeper] == (now - touched_at.get(keeper, now)) / 10
        deciders.add(keeper)
        env.step(policy(observation))
        twin.advance(np.array([policy(observation)]), cycle_limit=0)
    assert deciders == {0, 1, 2}


def test_the_released_rules_have_no_info_until_the_end():
    for task in ("stepstones/Keepaway-3v2-v0", "stepstones/KeepawayStrict-3v2-v0"):
        env, envs = gym.make(task), gym.make_vec(task, 2)
        assert env.reset(seed=0)[1] == env.step(0)[4] == {}
        assert envs.reset(seed=0)[1] == envs.step([0, 0])[4] == {}


def test_hand_coded_passes_only_to_a_teammate_who_scores_above_ninety():
    features = np.ones(13, np.float32)
    features[7], features[9:] = 0.2, [5 / 20, 10 / 20, 69 / 180, 51 / 180]
    assert hand_coded()(features) == 2
    assert hand_coded(field_size=30)(features) == 0
    features[12] = 49 / 180
    assert hand_coded()(features) == 0


def test_a_search_plays_these_rules_and_its_report_has_the_hand_coded_policy(settings_for):
    def env(**chosen):
        return settings_for(env={"name": "keepaway_3v2"} | chosen).env

    seeing, knowing = (
        baseline_scores(env(rules="robocup", **own), 20) for own in ({}, {"sight": False})
    )
    assert knowing["always_hold"].objective > 3 * seeing["always_hold"].objective
    assert "hand_coded" in seeing and "hand_coded" not in env().baselines(0)
    assert "sight" not in env().model_dump()
    with pytest.raises(stepstones.UserError, match="sight must be"):
        stepstones.run(env={"name": "keepaway_3v2", "sight": True})
