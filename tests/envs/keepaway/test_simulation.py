"""The compiled simulation, cycle by cycle, against invariants and plain calculations."""

import itertools
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from stepstones.envs import keepaway_v0
from stepstones.envs.keepaway import TASKS
from stepstones.envs.keepaway.game.simulation import CARRY_ON, RESTART
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import NOBODY, OUTCOMES, PLAYING

REACH = 1.085

quickly = settings(max_examples=60, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**63 - 1)
tasks = st.fixed_dictionaries(
    {
        "keepers": st.integers(2, 11),
        "takers": st.integers(1, 11),
        "rules": st.sampled_from(["thesis", "strict", "robocup"]),
        "field_size": st.floats(10, 50),
        "max_seconds": st.integers(1, 15),
    }
)


def started(count=1, seed=0, **task):
    games = Games(Settings(**task), count)
    for slot in range(count):
        games.seed(slot, seed + slot)
    games.advance(np.full(count, RESTART), cycle_limit=0)
    return games


def watch_episode(task, seed):
    """Play at random. Returns the games, the bodies as each cycle begins, and the decisions."""
    games, generator = started(seed=seed, sight=False, **task), np.random.default_rng(seed)
    game = games.records[0]
    history, decisions = [], []
    while game["outcome"] == PLAYING:
        bodies = game["bodies"][: game["players"] + 1].copy()
        if game["on_ball"] == NOBODY:
            history.append(bodies)
            games.advance(np.array([CARRY_ON]), cycle_limit=1)
        else:
            action = generator.integers(task["keepers"])
            decisions.append((len(history), int(game["on_ball"]), action))
            games.advance(np.array([action]), cycle_limit=0)
    return games, np.array(history), decisions


def judged(games, history):
    """The bodies that the referee saw. Under RoboCup rules it looks after the move, not before."""
    if games.settings.rules != "robocup":
        return history
    return np.concatenate([history[1:], games.records["bodies"][:, : history.shape[1]]])


def angle(first, second):
    return abs(np.angle(first * np.conj(second), deg=True))


def by_distance(points, origin):
    return sorted(points, key=lambda point: abs(point - origin))


@quickly
@given(tasks, seeds)
def test_bodies_obey_the_physics(task, seed):
    _, history, _ = watch_episode(task, seed)
    players, ball = history[:, :-1], history[:, -1]
    run_noise = 1 if task["rules"] == "thesis" else 1.1
    assert np.isfinite(history["position"]).all()
    assert abs(players["heading"]) == pytest.approx(1)
    assert (abs(players["velocity"]) <= 1.05 * run_noise * 0.4 + 1e-9).all()
    assert (abs(ball["velocity"]) <= 3 * 1.05 * 0.94 + 1e-9).all()

    # A body that is clear of all others after a move went exactly where its velocity says.
    positions, decay = history["position"], np.array([0.4] * players.shape[1] + [0.94])
    gaps = abs(positions[:, :, None] - positions[:, None]) + np.diag([np.inf] * len(decay))
    clear = gaps.min(axis=2)[1:] > 1.2
    clear[ball["velocity"][1:] == 0] &= task["rules"] != "robocup"  # A stuck ball may be dropped.
    errors = abs(np.diff(positions, axis=0) - history["velocity"][1:] / decay)
    assert (errors[clear] < 1e-9).all()


@quickly
@given(tasks, seeds)
def test_the_referee_ends_play_at_the_first_chance(task, seed):
    games, history, decisions = watch_episode(task, seed)
    keepers, take_count, outcomes = task["keepers"], 0, []
    for cycle, positions in enumerate(judged(games, history)["position"], start=1):
        ball = positions[-1]
        in_reach = abs(positions[:-1] - ball) < REACH
        if max(abs(ball.real), abs(ball.imag)) >= task["field_size"] / 2:
            outcomes.append("out")
        elif take_count >= (4 if task["rules"] == "robocup" else 5):
            outcomes.append("taken")
        else:
            outcomes.append("timeout" if cycle == 10 * task["max_seconds"] else None)
        if in_reach.any():
            take_count = take_count + 1 if in_reach[keepers:].any() else 0
    assert outcomes[:-1] == [None] * (len(history) - 1)
    assert outcomes[-1] == OUTCOMES[games.records["outcome"][0]]
    assert games.records["cycles"][0] == len(history)
    for cycle, keeper, _ in decisions:
        assert abs(history["position"][cycle, keeper] - history["position"][cycle, -1]) < REACH


@quickly
@given(tasks, seeds)
def test_measures_equal_a_plain_calculation(task, seed):
    games, history, decisions = watch_episode(task, seed)
    keepers, takers, ball = np.split(history["position"], [task["keepers"], -1], axis=1)
    gaps, seen = abs(keepers - ball), judged(games, history)["position"]
    seen_keepers, seen_ball = seen[:, : task["keepers"]], seen[:, -1:]
    seen_gaps = abs(seen_keepers - seen_ball)
    possessors = seen_gaps.argmin(axis=1)[seen_gaps.min(axis=1) < REACH]
    lengths, openings, touches = [], [], len(decisions)
    for cycle, keeper, action in decisions:
        if action > 0:
            passer = keepers[cycle, keeper]
            route = by_distance(keepers[cycle], passer)[action] - passer
            lengths.append(abs(route))
            openings.append(angle(takers[cycle] - passer, route).min())
            still_on_ball = gaps[cycle + 1 :, keeper] < REACH
            touches += len(list(itertools.takewhile(bool, still_on_ball)))

    pairs = itertools.combinations(seen_keepers.T, 2)
    expected = {
        "passes": np.count_nonzero(np.diff(possessors)),
        "ball_touches": touches,
        "dispersion": np.mean([abs(first - second) for first, second in pairs]),
        "ball_distance": abs(seen_ball).mean(),
        "distance_travelled": abs(np.diff(seen_keepers, axis=0, prepend=keepers[:1]))
        .sum(axis=0)
        .mean(),
        "pass_length": np.mean(lengths or [0]),
        "pass_opening": np.mean(openings or [0]),
    }
    measures = games.results(np.ones(1, bool))["measures"]
    assert {name: values[0] for name, values in measures.items()} == pytest.approx(expected)


def plain_features(keepers, takers, side):
    holder = keepers[0]
    distances = [abs(player) for player in keepers + takers]
    distances += [abs(player - holder) for player in keepers[1:] + takers]
    distances += [min(abs(taker - keeper) for taker in takers) for keeper in keepers[1:]]
    angles = [min(angle(k - holder, taker - holder) for taker in takers) for k in keepers[1:]]
    return [min(distance / side, 2) for distance in distances] + [a / 180 for a in angles]


def plain_birds_eye_view(keepers, takers, side):
    points = [player * 20 / side for player in keepers + takers]
    values = [1] + [0.5] * (len(keepers) - 1) + [-1] * len(takers)
    x, y = np.meshgrid(np.arange(-9.5, 10), np.arange(-9.5, 10), indexing="ij")
    grid, holder = np.zeros((20, 20)), points[0]
    for point, value in zip(points, values, strict=True):
        grid[(abs(x - point.real) < 0.5) & (abs(y - point.imag) < 0.5)] += value
        if point != holder:
            distance = abs(point - holder)
            path = abs(((x + 1j * y - holder) / (point - holder)).imag) * distance < 0.5
            for centres, ends in ((x, (holder.real, point.real)), (y, (holder.imag, point.imag))):
                path &= (math.trunc(min(ends)) - 1 < centres) & (
                    centres < math.trunc(max(ends)) + 1
                )
            grid[path] += np.sign(value) / (1 + distance)
    cells = [[math.floor(p.real + 10), math.floor(p.imag + 10)] for p in points[: len(keepers)]]
    return [*grid.ravel(), *np.clip(cells, 0, 19).ravel()]


@pytest.mark.parametrize(
    ("observation", "plain"), [("features", plain_features), ("bev", plain_birds_eye_view)]
)
@settings(quickly, max_examples=25)
@given(tasks, seeds)
def test_observations_equal_a_plain_calculation(observation, plain, task, seed):
    env = keepaway_v0.parallel_env(observation=observation, **task)
    observations, _ = env.reset(seed=seed)
    generator = np.random.default_rng(seed)
    for _ in range(4):
        game, players = env.match.records[0], task["keepers"] + task["takers"]
        assert env.state() in env.state_space
        for index, agent in enumerate(env.possible_agents):
            scene = game["beliefs"][index] if task["rules"] == "robocup" else game
            positions = scene["bodies"]["position"][: players + 1]
            keepers, takers, ball = np.split(positions, [task["keepers"], -1])
            own, undecided = keepers[index], game["minds"]["undecided"][index]
            if task["rules"] == "robocup" and observation == "features" and undecided:
                own = by_distance(keepers, ball[0])[0]
            if len(set(positions)) < len(positions):  # It has yet to see anybody.
                continue
            space = env.observation_space(agent)
            assert observations[agent] in space
            expected = plain(
                by_distance(keepers, own), by_distance(takers, own), task["field_size"]
            )
            flat = gym.spaces.flatten(space, observations[agent])
            np.testing.assert_allclose(flat[:-1], expected, atol=1e-5)
        if env.agents:
            observations, *_ = env.step(dict.fromkeys(env.agents, generator.integers(len(keepers))))


@pytest.mark.parametrize("task", TASKS)
def test_no_feature_is_constant_or_cut_off(task):
    envs = gym.make_vec(task, 50)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    seen = np.concatenate([envs.step(envs.action_space.sample())[0] for _ in range(30)])
    assert (seen.std(axis=0) > 0.01).all()
    assert (seen < envs.single_observation_space.high).all()


@pytest.mark.parametrize("side", [20, 40])
def test_start_places_are_dealt_evenly_and_scale_with_the_field(side):
    games = started(2000, keepers=4, takers=1, field_size=side)
    *keepers, taker, ball = games.records["bodies"]["position"][:, :6].T * 20 / side
    assert ball == pytest.approx(-6 - 6j)
    assert stats.kstest(taker.real, "uniform", (-13, 3)).pvalue > 0.001
    assert stats.kstest(taker.imag, "uniform", (7, 3)).pvalue > 0.001
    for centre, spread in ((-8.5 - 8.5j, 1.5), (8.5 - 8.5j, 1.5), (8.5 + 8.5j, 1.5), (0, 1)):
        offsets = np.array(keepers) - centre
        there = np.maximum(abs(offsets.real), abs(offsets.imag)) <= spread
        assert (there.sum(axis=0) == 1).all()
        assert stats.chisquare(there.sum(axis=1)).pvalue > 0.001


def test_keepers_get_open_on_a_lattice_that_scales_with_the_field():
    games = started(50, keepers=3, takers=1, field_size=50)
    bodies = games.records["bodies"]
    for _ in range(60):  # With the taker pinned far off, the holder can hold while others settle.
        bodies["position"][:, 3] = 100j
        games.advance(np.where(games.records["on_ball"] == NOBODY, CARRY_ON, 0), cycle_limit=1)
    keepers = bodies["position"][:, :3]
    off_ball = keepers[abs(keepers - bodies["position"][:, 4:5]) > 5]
    corners = 17.5 * (np.sign(off_ball.real) + 1j * np.sign(off_ball.imag))
    assert len(off_ball) == 100
    assert (abs(off_ball - corners) < 1.5).all()


def one_move(count=1, rules="thesis", **fields):
    """The bodies of 2 v 1 games after a cycle in which the only commands are those in `fields`."""
    games = started(count, keepers=2, takers=1, rules=rules)
    bodies = games.records["bodies"][:, :4]
    bodies["acceleration"], bodies["next_heading"] = 0, 1
    bodies["position"] = [-5, 0, 5, 5j]
    for name, values in fields.items():
        bodies[name] = values
    games.advance(np.full(count, CARRY_ON), cycle_limit=1)
    return bodies


def test_colliding_players_part_around_their_midpoint_and_rebound():
    (bodies,) = one_move(position=[-0.6, 0.2, 5, 5j], velocity=[0.4, 0, 0, 0])
    assert bodies["position"][:2] == pytest.approx([-0.3, 0.3])
    assert bodies["velocity"][:2] == pytest.approx([-0.1 * 0.4 * 0.4, 0])


def test_coincident_bodies_part_along_a_random_axis():
    bodies = one_move(20, position=[2, -5, 5, 2])
    player, ball = bodies["position"][:, 0], bodies["position"][:, 3]
    assert abs(player - ball) == pytest.approx(0.385)
    assert player + ball == pytest.approx(4)
    assert len(np.unique(ball)) == 20


@pytest.mark.parametrize("rules", ["thesis", "strict"])
def test_speeds_are_capped_and_noise_is_uniform_in_length_and_direction(rules):
    bodies = one_move(2000, rules, velocity=[0.4, 0, 0, 1], acceleration=[1, 0, 0, 5])
    player_noise = (bodies["position"][:, 0] - (-5 + 1.05)) / (0.1 * 1.05)
    ball_noise = (bodies["position"][:, 3] - (5j + 3)) / (0.05 * 3)
    if rules == "thesis":
        assert player_noise == pytest.approx(0)
    for noise in [ball_noise] + [player_noise] * (rules == "strict"):
        assert stats.kstest(abs(noise), "uniform").pvalue > 0.001
        assert stats.kstest(np.angle(noise), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.001


def test_strict_turns_slip_by_up_to_a_tenth():
    exact, noisy = (
        np.angle(started(1000, rules=rules).records["bodies"]["next_heading"][:, 3])
        for rules in ("thesis", "strict")
    )
    assert stats.kstest(noisy / exact, "uniform", (0.9, 0.2)).pvalue > 0.001
