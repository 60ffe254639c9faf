"""Whole NEAT searches on other people's environments, against stepping those alone.

The baseline repeats the search's very episodes from recorded actions, so it pays for the same
resets and the same physics, and for nothing else.
"""

import contextlib
import functools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import neat
import numpy as np

import stepstones
from benchmarks.timing import Work, evolved, header, rate, row, seconds, spread

TASKS = ("Pendulum-v1", "LunarLander-v3", "Hopper-v5")
TIMED = 2  # Generations, after the first, which holds the start-up.


def _install(*packages: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *packages], check=True)


@contextlib.contextmanager
def _cores(count: int) -> Iterator[None]:
    every = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, every)


@contextlib.contextmanager
def _search(env: dict[str, Any], jobs: int) -> Iterator[Any]:
    """Yield a default NEAT run, which writes its files, after its first generation."""
    holdout = {"test_episodes": 2, "selection_episodes": 1}
    with (
        tempfile.TemporaryDirectory() as output,
        stepstones.start(env=env, jobs=jobs, output=output, holdout=holdout) as search,
    ):
        search.step()
        yield search


def _search_rate(env: dict[str, Any], jobs: int) -> float:
    with _search(env, jobs) as search:
        before = search.ticks
        return rate(lambda: [search.step() for _ in range(TIMED)] and search.ticks - before)


class _Recorder(gym.Wrapper):
    def __init__(self, name: str, episodes: list[tuple[int, list[Any]]]) -> None:
        super().__init__(gym.make(name, disable_env_checker=True))
        self._episodes = episodes

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self._actions: list[Any] = []
        self._episodes.append((seed, self._actions))
        return self.env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        self._actions.append(action)
        return self.env.step(action)


def _recorded(name: str) -> list[list[tuple[int, list[Any]]]]:
    """Return the seed and actions of each episode of each timed generation."""
    episodes: list[tuple[int, list[Any]]] = []
    search, generations = evolved(1, env=lambda: _Recorder(name, episodes)), []
    for _ in range(TIMED):
        episodes.clear()
        search.step()
        generations.append(episodes.copy())
    return generations


def _repeat(env: Any, episodes: list[tuple[int, list[Any]]]) -> None:
    for seed, actions in episodes:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)


def table(repeats: int) -> Iterator[str]:
    """Time the bare environment and the search on one and two cores, taking turns."""
    _install("box2d", "mujoco", "imageio")
    yield header(
        "Environment", "Bare steps a second", "Search over bare", "Two cores over one", "Same bytes"
    )
    for name in TASKS:
        generations, env = _recorded(name), gym.make(name, disable_env_checker=True)
        steps, figures, tables = (
            sum(len(a) for episodes in generations for _, a in episodes),
            [],
            set(),
        )
        for _ in range(repeats):
            bare = one = two = 0.0
            with _search({"id": name}, 1) as alone, _search({"id": name}, 2) as shared:
                for episodes in generations:
                    with _cores(1):
                        bare += seconds(functools.partial(_repeat, env, episodes))
                        one += seconds(alone.step)
                    two += seconds(shared.step)
            assert alone.ticks - alone.history[0]["ticks"] == steps
            figures.append((steps / bare, bare / one, one / two))
            tables |= {repr(alone.history), repr(shared.history)}
        yield row(
            name, *map(spread, zip(*figures, strict=True)), "yes" if len(tables) == 1 else "NO"
        )


def _bare_pool(name: str) -> Work:
    """Return work that steps one EnvPool of a generation's size, on one thread, at random."""
    import envpool

    pool, rng = (
        envpool.make(name, "gymnasium", num_envs=450, num_threads=1),
        np.random.default_rng(0),
    )
    space = pool.action_space
    actions = (
        rng.uniform(space.low, space.high, (300, 450, *space.shape))
        if space.shape
        else rng.integers(space.n, size=(300, 450))
    )

    def work() -> int:
        pool.reset()
        for batch in actions:
            pool.step(batch)
        return 300 * 450

    return work


def envpool_table(repeats: int) -> Iterator[str]:
    _install("envpool")
    yield header("Environment", "Bare steps a second", "Search, steps a second", "Search over bare")
    for name in TASKS:
        bare, env = _bare_pool(name), {"name": "envpool", "id": name}
        pairs = [(rate(bare), _search_rate(env, 1)) for _ in range(repeats)]
        yield row(name, *map(spread, zip(*pairs, strict=True)), spread([b / a for a, b in pairs]))


@functools.cache
def _own_env(name: str) -> Any:
    return gym.make(name, disable_env_checker=True)


def _play(name: str, seeds: list[int], genome: Any, config: Any) -> tuple[float, int]:
    """Return a genome's mean return and its steps, computed as a user of neat-python would."""
    env, network = _own_env(name), neat.nn.FeedForwardNetwork.create(genome, config)
    total, steps, space = 0.0, 0, _own_env(name).action_space
    for seed in seeds:
        (observation, _), ended = env.reset(seed=seed), False
        while not ended:
            outputs = network.activate(observation.tolist())
            action = np.array(outputs) * space.high if space.shape else outputs.index(max(outputs))
            observation, reward, terminated, truncated, _ = env.step(action)
            total, steps, ended = total + reward, steps + 1, terminated or truncated
    return total / len(seeds), steps


def _neat_python(name: str) -> float:
    """Return neat-python's steps a second, from our first genomes and with our mutation rates."""
    ours = evolved(1, env={"id": name}, algorithm="neat_stock").algorithm.population
    config = SimpleNamespace(
        genome_type=neat.DefaultGenome, genome_config=ours.config.genome_config
    )
    reporters = neat.reporting.ReporterSet()
    stagnation = neat.DefaultStagnation(neat.DefaultStagnation.parse_config({}), reporters)
    parsed = neat.DefaultReproduction.parse_config({"elitism": "1"})
    breeder = neat.DefaultReproduction(parsed, reporters, stagnation)
    threshold = SimpleNamespace(compatibility_threshold=ours.threshold)
    species, counts = neat.DefaultSpeciesSet(threshold, reporters), defaultdict(int)
    members = [
        ours.config.genome_type.of(next(breeder.genome_indexer), g.genes)
        for g in ours.members.values()
    ]
    population = {genome.key: genome for genome in members}
    random.seed(0)
    with neat.ParallelEvaluator(2, None) as evaluator:
        for generation in range(1 + TIMED):
            if generation == 1:
                start = time.perf_counter()
            evaluator.eval_function = functools.partial(_play, name, random.sample(range(10**6), 3))
            evaluator.evaluate(list(population.items()), config)
            for genome in population.values():
                genome.fitness, steps = genome.fitness
                counts[generation > 0] += steps
            species.speciate(config, population, generation)
            population = breeder.reproduce(config, species, len(members), generation)
        return counts[True] / (time.perf_counter() - start)


def against_neat_python(repeats: int) -> Iterator[str]:
    _install("box2d", "mujoco", "imageio")
    yield header("Environment", "Ours, steps a second", "neat-python's", "Ratio")
    for name in TASKS:
        pairs = [(_search_rate({"id": name}, 2), _neat_python(name)) for _ in range(repeats)]
        yield row(name, *map(spread, zip(*pairs, strict=True)), spread([a / b for a, b in pairs]))
