"""The benchmark's learner, against a plain one and against the soccer server's run."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

from stepstones.envs.keepaway.sarsa import Sarsa

TASK = "stepstones/KeepawayRoboCup-3v2-v0"
WIDTHS = np.array([2, 2, 3, 3, 3, 2, 3, 2, 3, 4, 4, 10, 10]) / ([20] * 11 + [180] * 2)


def learner(seeds, task=TASK, **arguments):
    return Sarsa(gym.make_vec(task, len(seeds), autoreset_mode="Disabled", **arguments), seeds)


def plain_hold_times(seed, episodes):
    """Sarsa with 32 separate tilings of each feature, in a dict."""
    env, generator, weights = gym.make(TASK), np.random.default_rng(seed), defaultdict(float)

    def value(keeper, action, tiles):
        return sum(weights[keeper, action, tile] for tile in tiles)

    def update(keeper, action, tiles, target):
        change = 0.125 * (target - value(keeper, action, tiles)) / len(tiles)
        for tile in tiles:
            weights[keeper, action, tile] += change

    for episode in range(episodes):
        (observation, info), last = env.reset(seed=None if episode else seed), {}
        while "cycles" not in info:
            keeper, chance, places = info["keeper"], generator.random(), observation / WIDTHS
            tiles = [(f, k, int(places[f] + k / 32)) for f in range(13) for k in range(32)]
            values = np.array([value(keeper, action, tiles) for action in range(3)])
            options = range(3) if chance < 0.01 else np.flatnonzero(values == values.max())
            share = chance / 0.01 if chance < 0.01 else (chance - 0.01) / 0.99
            action = options[int(share * len(options))]
            if keeper in last:
                update(keeper, *last[keeper], info["since_touch"][keeper] + values[action])
            last[keeper] = action, tiles
            observation, *_, info = env.step(action)
        for keeper, step in last.items():
            update(keeper, *step, info["since_touch"][keeper])
        yield info["cycles"] / 10


def test_it_plays_as_a_plain_learner_does_whatever_shares_its_batch_or_interrupts_it():
    sarsa = learner([7, 3])
    for hours in (0.01, 0.025):
        sarsa.learn(hours)
    ours = [seconds for seconds, _ in sarsa.episodes[1]]
    assert sum(ours[:-1]) < 90 <= sum(ours)
    assert ours == list(plain_hold_times(3, len(ours)))


@pytest.mark.slow
def test_it_learns():
    sarsa = learner([0, 1])
    sarsa.learn(4.5)
    first, last = (
        np.mean([seconds for team in sarsa.episodes for seconds, _ in team[part]])
        for part in (slice(200), slice(-500, None))
    )
    assert first < 6.5 and last > 7.5  # The server's run had 5.3 s, and then 9.8 s.


def test_a_larger_team_can_be_tested_greedily():
    task = "stepstones/KeepawayRoboCup-4v3-v0"
    sarsa, (observations, info) = learner([0], task), gym.make_vec(task, 50).reset(seed=0)
    assert not sarsa.act(0, observations, info["keeper"]).any()
    sarsa.learn(0.05)
    assert set(sarsa.act(0, observations, info["keeper"])) - {0}


def test_an_environment_that_it_cannot_learn_in_is_refused():
    for arguments in ({"rules": "strict"}, {"observation": "bev"}):
        with pytest.raises(ValueError, match="rules='robocup' and features"):
            learner([0], **arguments)
    with pytest.raises(ValueError, match="autoreset_mode"):
        Sarsa(gym.make_vec(TASK), [0])
    with pytest.raises(ValueError, match="one per slot"):
        Sarsa(gym.make_vec(TASK, 2, autoreset_mode="Disabled"), [0])
