"""The evaluator against the public environments, and the held-out scores."""

import itertools
import random

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stepstones.contracts.player import Player
from stepstones.search import holdout
from stepstones.search.evaluators.local import SteppedEvaluator, local_evaluator
from stepstones.search.seeds import STREAMS, episode_seeds
from stepstones.search.stepping import VectorRunner

KEEPAWAY = {"env": {"name": "keepaway_3v2", "max_seconds": 30}, "population": 20, "episodes": 2}


@pytest.mark.parametrize(
    ("algorithm", "env", "task", "arguments"),
    [
        ("neat", "maze_hard", "MazeHard", {}),
        ("hyperneat", "maze_medium", "MazeMedium", {}),
        ("neat", "keepaway_3v2", "Keepaway-3v2", {}),
        ("cma_es", "keepaway_5v4", "Keepaway-5v4", {}),
        ("hyperneat", "keepaway_3v2", "Keepaway-3v2", {"observation": "bev"}),
    ],
)
def test_a_batch_equals_stepping_the_public_env(algorithm, env, task, arguments, searched):
    search = searched(4, env=env, algorithm=algorithm, variant="ns", population=20, episodes=2)
    genomes, seeds = search.latest.genomes, np.array([11, 12])
    batch = search.evaluator.evaluate(search.algorithm, genomes, seeds)
    public = gym.make(f"stepstones/{task}-v0", **arguments)
    for genome, objective, measures in zip(genomes, batch.objectives, batch.measures, strict=True):
        player, results = Player(search.algorithm.policy([genome]), search.task.interface), []
        for seed in seeds.tolist():
            player.reset()
            (observation, _), total, ended = public.reset(seed=seed), 0, []
            while not any(ended):
                observation, reward, *ended, info = public.step(player(observation))
                total += reward
            results.append([total, *(info["measures"][name] for name in search.task.measures)])
        assert_allclose([objective, *measures], np.mean(results, axis=0), atol=1e-4)


def test_threads_and_the_stepped_loop_change_nothing(searched):
    search = searched(2, algorithm="hyperneat", **KEEPAWAY)
    policy, seeds = search.algorithm.policy(search.latest.genomes), np.arange(3)
    env, task = search.settings.env, search.task
    threaded = local_evaluator(env, task, threads=3)
    stepped = SteppedEvaluator(env, task, VectorRunner(env, task))
    expected = search.evaluator.play_policy(policy, 20, seeds, "test")
    for evaluator in (threaded, stepped):
        played = evaluator.play_policy(policy, 20, seeds, "test")
        assert_array_equal(played.ticks, expected.ticks)
        assert_allclose(played.returns, expected.returns)
        assert_allclose(played.measures["dispersion"], expected.measures["dispersion"])


def test_other_codes_random_numbers_change_nothing(searched):
    quiet, disturbed = searched(5, **KEEPAWAY), searched(0, **KEEPAWAY)
    for _ in range(5):
        random.seed(), np.random.seed()
        disturbed.step()
    assert disturbed.history == quiet.history
    assert searched(5, seed=1, **KEEPAWAY).history != quiet.history


def test_no_two_streams_share_an_episode():
    ranges = [episode_seeds(0, stream, 100_000) for stream in STREAMS]
    assert all(first.max() < second.min() for first, second in itertools.pairwise(ranges))
    assert set(episode_seeds(0, "search", 10, 1)).isdisjoint(episode_seeds(0, "search", 10, 2))


def test_the_champion_is_chosen_on_fresh_episodes_and_tested_on_others(searched):
    sizes = {"candidates": 4, "selection_episodes": 15, "test_episodes": 25}
    search = searched(5, holdout=sizes, **KEEPAWAY)
    champion, score = holdout.choose_champion(search)

    def returns(genomes, stream, episodes):
        policy, seeds = search.algorithm.policy(genomes), episode_seeds(0, stream, episodes)
        return search.evaluator.play_policy(policy, len(genomes), seeds, "test").returns

    candidates = search.best.genomes + search.leaders(search.latest).genomes
    best = returns(candidates, "selection", 15).mean(axis=1).max()
    assert returns(champion.genomes, "selection", 15).mean() == pytest.approx(best)
    tested = returns(champion.genomes, "test", 25)
    assert (score.objective, score.se) == pytest.approx((tested.mean(), tested.std(ddof=1) / 5))


def test_the_corrected_map_files_every_elite_anew(searched):
    search = searched(5, holdout={"map_episodes": 4}, **KEEPAWAY)
    seeds, expected = episode_seeds(0, "correction", 4), {}
    again = search.evaluator.evaluate(search.algorithm, search.map.elites().genomes, seeds)
    for cell, objective in zip(search.map.cells(again), again.objectives, strict=True):
        expected[cell] = max(objective, expected.get(cell, 0))
    corrected = holdout.corrected_elites(search)
    assert dict(zip(search.map.cells(corrected), corrected.objectives, strict=True)) == expected
    assert len(corrected) < len(again)
