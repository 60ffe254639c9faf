"""`check_plugin`, which tests that your own parts keep their contracts."""

import contextlib
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from stepstones.config.composer import Composer
from stepstones.config.run_settings import RunSettings
from stepstones.runs import files
from stepstones.runs.champion import read_champion, write_champion
from stepstones.runs.episode import Episode
from stepstones.runs.preparation import new_loop, settings_from
from stepstones.runs.retest import retest_seeds
from stepstones.search import checks
from stepstones.search.loop import Loop
from stepstones.search.parts import build_parts, content_of

__all__ = ["check_plugin"]

_GENERATIONS = 6
_TASKS = (
    {"env": {"name": "maze_medium", "max_steps": 100}},
    {"env": {"name": "keepaway_3v2", "max_seconds": 10}, "episodes": 2},
)


def check_plugin(algorithm: Any = "neat", variant: Any = "os", **settings: Any) -> None:
    """Run your parts in short searches, and assert that they keep their contracts.

    - Every part must give one result for one seed, continue identically after `restore`, and
      leave the global random generators alone.
    - An algorithm must propose new genomes in every generation, and never change old ones. A
      genome that is stored and loaded must act as it did before.
    - A map must hold only genomes that it was offered, and one in each cell.
    - An environment must play the same episode for the same seed. Its observations must lie in
      their space, and its returns must not fall below its floor.

    Args:
        algorithm: A name, a class or a dict, as for `stepstones.run`.
        variant: A name or a dict, as for `stepstones.run`. To test a scorer, a map or a
            descriptor, give a variant that uses it.
        settings: Other arguments of `stepstones.run`. Without `env`, the checks run on a maze
            and then on Keep-away.

    Raises:
        AssertionError: if a check fails. The message says which.
        ValueError: if the run itself refuses a part, for example one that returns NaN.

    Example:
        ```python
        class Rightmost(stepstones.Scorer):
            def score(self, batch):
                return batch.behaviours[:, 0]

        stepstones.testing.check_plugin(variant={"scorer": Rightmost}, env="maze_medium")
        ```
    """
    defaults = {"algorithm": algorithm, "variant": variant, "population": 24, "seed": 1}
    for task in [{}] if "env" in settings else _TASKS:
        composer = Composer()
        config = composer.config_from_python(defaults | task | settings)
        resolved = settings_from(config, registry=composer.registry)
        with tempfile.TemporaryDirectory() as folder:
            loop = _check_search(resolved)
            with contextlib.closing(loop.evaluator):
                _check_seeds(loop)
                _check_repeats(loop, Path(folder))
                _check_genomes(loop, Path(folder))
                if resolved.env.can_be_watched:
                    _check_episode(loop, Path(folder))


def _require(condition: Any, settings: RunSettings, problem: str) -> None:
    """Raise an AssertionError that names the run and the `problem`, unless `condition` holds."""
    if not condition:
        names = f"{settings.algorithm.name} with {settings.variant.name} on {settings.env.name}"
        raise AssertionError(f"{names}: {problem}")


def _contents(loop: Loop, genomes: list[Any]) -> list[bytes]:
    """Return each genome's content as bytes, which are equal only for equal genomes."""
    return [content_of(loop.algorithm, genome) for genome in genomes]


def _check_search(settings: RunSettings) -> Loop:
    """Run a short search, check its genomes and its map, and return its loop."""
    loop, asked, seen = new_loop(settings), [], set[bytes]()
    for _ in range(_GENERATIONS):
        genomes = loop.step().genomes
        contents = _contents(loop, genomes)
        _require(set(contents) - seen, settings, "a generation had no new genome")
        seen |= set(contents)
        asked.append((genomes, contents))
    unchanged = all(_contents(loop, genomes) == contents for genomes, contents in asked)
    _require(unchanged, settings, "a genome changed after ask() returned it")
    if loop.map is not None:
        elites, name = loop.parts.elites(), f"map {loop.map.settings.name}"
        _require(len(elites), settings, f"{name} has no elite after {_GENERATIONS} generations")
        checks.cells(loop.map, elites, distinct=True)
        offered = set(_contents(loop, elites.genomes)) <= seen
        _require(offered, settings, f"{name} has an elite that it was never offered")
    return loop


def _check_seeds(loop: Loop) -> None:
    """Check that a seed fixes an episode, and that the task's `noisy` and `floor` are true."""
    settings, task, genomes = loop.settings, loop.task, loop.latest.genomes[:8]
    name, seeds = f"env {settings.env.name}", retest_seeds(0, 2)
    first, second = (loop.evaluator.evaluate(loop.algorithm, genomes, seeds[:1]) for _ in range(2))
    same = np.array_equal(first.objectives, second.objectives)
    _require(
        same and np.array_equal(first.measures, second.measures),
        settings,
        f"one seed gave two episodes. Have {name} draw from self.np_random, after "
        "super().reset(seed=seed), and keep nothing from one episode to the next",
    )
    if not task.noisy:
        other = loop.evaluator.evaluate(loop.algorithm, genomes, seeds[1:])
        same = np.array_equal(first.objectives, other.objectives)
        _require(same, settings, f"{name} is said to have no noise, but its seeds play differently")
    if task.floor is not None:
        lowest = min(first.objectives.min(), loop.latest.objectives.min())
        _require(lowest >= task.floor, settings, f"{name} returned {lowest:g}, below its floor")


def _check_episode(loop: Loop, folder: Path) -> None:
    """Check that an episode of `env.make()` keeps to its space, and matches the search's."""
    settings, name, genome = loop.settings, f"env {loop.settings.env.name}", loop.latest.genomes[0]
    batch = loop.evaluator.evaluate(loop.algorithm, [genome], retest_seeds(0, 1))
    loop.evaluator.close()  # Some environments allow one instance at a time.
    write_champion(folder / "champion.json", loop.algorithm, genome)
    episode = Episode(read_champion(folder), settings.env)
    with contextlib.closing(settings.env.make()) as env:
        for observation, _ in episode.steps(env):
            inside = env.observation_space.contains(observation)
            _require(inside, settings, f"{name} gave {observation}, outside its observation_space")
    same = np.isclose(episode.objective, batch.objectives[0], atol=0.1)
    _require(same, settings, f"a genome plays otherwise in one {name} than in a batch of them")


def _check_repeats(first: Loop, folder: Path) -> None:
    """Check that the search repeats, both as it is and when restored after each generation.

    It also checks that the global generators are untouched. The loop `first` has already run, so
    a library that draws random numbers on import is not blamed on the plugin.
    """
    settings, global_states = first.settings, (random.getstate(), str(np.random.get_state()))
    first.evaluator.close()
    for restores in (False, True):
        loop = new_loop(settings)
        for _ in range(_GENERATIONS):
            loop.step()
            files.write_state(folder / "state.npz", loop.state())
            if restores:
                loop = Loop(settings, build_parts(settings, loop.evaluator.task), loop.evaluator)
                loop.restore(files.read_state(folder / "state.npz"))
        loop.evaluator.close()
        untouched = global_states == (random.getstate(), str(np.random.get_state()))
        _require(untouched, settings, "it uses a global random generator; use self.rng")
        problem = "restore(state()) loses something" if restores else "one seed gave two results"
        _require(loop.history == first.history, settings, problem)


def _check_genomes(loop: Loop, folder: Path) -> None:
    """Check that a stored genome loads unchanged, and scores alone as it did in its batch."""
    settings, genomes, seeds = loop.settings, loop.latest.genomes[:8], retest_seeds(0, 2)
    together = loop.evaluator.evaluate(loop.algorithm, genomes, seeds).objectives
    for genome, objective in zip(genomes, together, strict=True):
        write_champion(folder / "champion.json", loop.algorithm, genome)
        champion = read_champion(folder)
        encoding = champion.encoding()
        loaded = champion.genome_for(encoding)
        same = _contents(loop, [loaded]) == _contents(loop, [genome])
        _require(same, settings, "decode(encode(genome)) is another genome")
        if loop.task.bounds is not None and loop.task.noisy:
            continue  # A function of many vectors may draw each one's noise by its row.
        alone = loop.evaluator.evaluate(encoding, [loaded], seeds).objectives[0]
        _require(
            np.isclose(alone, objective, atol=0.1),
            settings,
            "a stored genome, alone, acts otherwise than in its batch",
        )
