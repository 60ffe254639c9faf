"""Rates on one core, each beside its baseline."""

import tempfile
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from benchmarks import peers
from benchmarks.timing import Work, compared, evolved, header, rate, row, settings_for, spread
from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.baselines import BASELINES
from stepstones.runs.execution import execute
from stepstones.runs.folder import RunFolder

HEADER = header("Work", "Ours, a second", "Baseline", "Its rate", "Ratio")


def novelty_search(algorithm: str = "neat") -> Work:
    settings = settings_for(env="maze_hard", algorithm=algorithm, variant="ns", generations=200)

    def work() -> int:
        with tempfile.TemporaryDirectory() as folder:
            execute(RunFolder(settings.model_copy(update={"output": folder})))
        return settings.population * settings.generations

    return work


def maze_episodes(batches: int = 100) -> Work:
    """Return work that packs and plays networks of generation 400, with no early ends."""
    search = evolved(400, env={"name": "maze_hard", "goal": None}, variant="ns")
    genomes, seeds = search.latest.genomes, np.zeros(1, np.int64)
    return lambda: sum(
        len(search.evaluator.evaluate(search.algorithm, genomes, seeds)) for _ in range(batches)
    )


def keepaway_cycles(rules: str, baseline: str, decisions: int = 300) -> Work:
    envs = gym.make_vec("stepstones/Keepaway-3v2-v0", 256, rules=rules)
    policy = BASELINES[baseline]()

    def work() -> float:
        (observations, _), seconds = envs.reset(seed=0), 0.0
        for _ in range(decisions):
            observations, rewards, *_ = envs.step(policy(observations))
            seconds += rewards.sum()
        return 10 * seconds

    return work


def table(repeats: int) -> Iterator[str]:
    yield HEADER
    alone, cart_pole = peers.neat_python(), peers.steps("CartPole-v1")
    yield compared("Novelty search, evaluations", novelty_search(), "neat-python", alone, repeats)
    yield compared("The same by `rtneat`", novelty_search("rtneat"), "neat-python", alone, repeats)
    for rules, baseline in (("robocup", "hand_coded"), ("thesis", "threshold")):
        cycles = keepaway_cycles(rules, baseline)
        yield compared(f"Keep-away cycles, `{rules}`", cycles, "CartPole steps", cart_pole, repeats)
    maze = peers.steps("stepstones/MazeHard-v0")
    yield compared("Maze steps, `gym.make`", maze, "CartPole steps", cart_pole, repeats)


def team_sizes(repeats: int) -> Iterator[str]:
    """Time a Keep-away cycle at several team sizes, in 128 games of random actions on 30 m."""
    yield header("Teams", "µs a cycle")
    for keepers in (2, 3, 6, 11):
        game = {"keepers": keepers, "takers": keepers if keepers == 11 else keepers - 1}
        envs = gym.make_vec("stepstones/Keepaway-3v2-v0", 128, field_size=30, **game)
        actions = np.random.default_rng(0).integers(keepers, size=(200, 128))

        def work(envs: gym.vector.VectorEnv = envs, actions: np.ndarray = actions) -> float:
            envs.reset(seed=0)
            return 10 * sum(envs.step(each)[1].sum() for each in actions)

        costs = [1e6 / rate(work) for _ in range(1 + repeats)][1:]
        yield row("{keepers} v {takers}".format(**game), spread(costs))


def against_kheperax(repeats: int) -> Iterator[str]:
    with peers.peer("kheperax") as theirs:
        yield HEADER
        yield compared("Maze episodes", maze_episodes(), "Kheperax", theirs, repeats)


def team_steps(games: int, steps: int = 100) -> Work:
    """Return work in which every player is controlled, by the scripted actions.

    Choosing those actions is timed too, and so are resets.
    """
    env = keepaway_team_v0.vector_env(games, control="both")
    env.reset(seed=0)

    def work() -> int:
        for _ in range(steps):
            env.step(env.scripted_actions())
        return games * steps

    return work


def against_vmas(repeats: int) -> Iterator[str]:
    yield header("Work", "Ours, a second", "Baseline", "Its rate", "Ratio")
    for games in (32, 1024):
        with peers.peer("vmas", games) as theirs:
            name = f"Team play, cycles of {games:,} games"
            yield compared(name, team_steps(games), "VMAS football", theirs, repeats)
