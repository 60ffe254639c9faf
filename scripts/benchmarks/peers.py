"""The other libraries' work, against which ours is timed."""

import contextlib
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import neat

from benchmarks.timing import Work, evolved

_PACKAGES = {
    "gymnax": ("gymnax==1.1.0", "evosax==0.3.2", "jax==0.10.2"),
    "kheperax": ("kheperax==0.2.0", "jax==0.10.2"),
    "vmas": ("vmas==1.5.2", "torch==2.13.0"),
}


def steps(name: str, count: int = 50_000) -> Work:
    """Return work that takes random steps through `gym.make`, including resets."""
    env = gym.make(name)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(count)]
    actions = [action if action.ndim else int(action) for action in actions]

    def work() -> int:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return count

    return work


def neat_python(generations: int = 4) -> Work:
    """Return work in which neat-python breeds genomes and activates each network 400 times.

    There is no simulator. The population is one that our Hard Maze settings have bred for 100
    generations.
    """
    bred = evolved(100, env="maze_hard", variant="ns", algorithm={"classes": "compiled"})
    ours = evolved(0, env="maze_hard", algorithm="neat_stock").algorithm.population.config
    threshold = bred.algorithm.population.threshold
    config = SimpleNamespace(genome_type=neat.DefaultGenome, genome_config=ours.genome_config)
    sensors, reporters = [0.5] * 10, neat.reporting.ReporterSet()
    stagnation = neat.DefaultStagnation(neat.DefaultStagnation.parse_config({}), reporters)

    def work() -> int:
        random.seed(0)
        parsed = neat.DefaultReproduction.parse_config({"elitism": "1"})
        reproduction = neat.DefaultReproduction(parsed, reporters, stagnation)
        species = neat.DefaultSpeciesSet(
            SimpleNamespace(compatibility_threshold=threshold), reporters
        )
        keys = reproduction.genome_indexer
        members = [ours.genome_type.of(next(keys), genes) for genes in bred.latest.genomes]
        population = {genome.key: genome for genome in members}
        for generation in range(generations):
            for genome in population.values():
                network = neat.nn.RecurrentNetwork.create(genome, config)
                for _ in range(400):
                    network.activate(sensors)
                genome.fitness = random.random()
            species.speciate(config, population, generation)
            population = reproduction.reproduce(config, species, len(members), generation)
        return generations * len(members)

    return work


@contextlib.contextmanager
def peer(name: str, *arguments: object) -> Iterator[Work]:
    """Yield work for gymnax, Kheperax or VMAS, each in its own process and virtual environment.

    GYMNAX_VENV, KHEPERAX_VENV and VMAS_VENV may name the folders of those environments.
    """
    folder = Path(os.environ.get(f"{name.upper()}_VENV", f".venv-{name}"))
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *_PACKAGES[name]], check=True)
    command = [python, Path(__file__).with_name(f"{name}_worker.py"), *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def work() -> int:
            print(file=process.stdin, flush=True)
            return next(
                int(line.split()[1]) for line in process.stdout if line.startswith("played")
            )

        yield work
