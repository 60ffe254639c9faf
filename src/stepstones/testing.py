"""The contract test for plugins."""

import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from stepstones.config.composer import Composer
from stepstones.config.resolve import resolve
from stepstones.config.run_settings import RunSettings
from stepstones.runs import files
from stepstones.runs.champion import read_champion, write_champion
from stepstones.search.evaluation import episode_seeds
from stepstones.search.loop import Search

_GENERATIONS = 6
_TASKS = (
    {"env": {"name": "maze_medium", "max_steps": 100}},
    {"env": {"name": "keepaway_3v2", "max_seconds": 10}, "episodes": 2},
)


def check_plugin(algorithm: Any = "neat", variant: Any = "os", **settings: Any) -> None:
    """Run an installed algorithm and variant through short searches, and assert the contracts.

    The arguments are those of `stepstones.run`. Without `env`, both a maze and Keep-away are used.
    To test a scorer or a map, name a variant that has it.

    Raises:
        AssertionError: saying which promise was broken.
        ValueError: if the run itself refuses the plugin, as for NaN or a wrong number of genomes.
    """
    defaults = {"algorithm": algorithm, "variant": variant, "population": 24, "seed": 1}
    for task in [{}] if "env" in settings else _TASKS:
        resolved = resolve(Composer().config_from_python(defaults | task | settings))
        with tempfile.TemporaryDirectory() as folder:
            search = _check_search(resolved, Path(folder))
            _check_genomes(search, Path(folder))


def _require(condition: Any, settings: RunSettings, problem: str) -> None:
    if not condition:
        names = f"{settings.algorithm.name} with {settings.variant.name} on {settings.env.name}"
        raise AssertionError(f"{names}: {problem}")


def _fingerprints(search: Search, genomes: list[Any]) -> list[bytes]:
    encoded = map(search.algorithm.encode, genomes)
    return [b"".join(array.tobytes() for array in arrays.values()) for arrays in encoded]


def _check_search(settings: RunSettings, folder: Path) -> Search:
    plain, asked, seen = Search(settings), [], set[bytes]()
    outside = random.getstate(), str(np.random.get_state())
    for _ in range(_GENERATIONS):
        plain.step()
        prints = _fingerprints(plain, plain.latest.genomes)
        _require(set(prints) - seen, settings, "a generation had no new genome")
        seen |= set(prints)
        asked.append((plain.latest.genomes, prints))
    untouched = outside == (random.getstate(), str(np.random.get_state()))
    _require(untouched, settings, "it uses a global random generator; use self.rng")
    unchanged = all(_fingerprints(plain, genomes) == prints for genomes, prints in asked)
    _require(unchanged, settings, "a genome changed after ask() returned it")
    columns = {tuple(row) for row in plain.history}
    _require(len(columns) == 1, settings, "statistics() must give the same columns every time")
    figures = [list(row.values()) for row in plain.history]
    _require(np.isfinite(figures).all(), settings, "statistics() gave NaN or infinity")

    for restores in (False, True):
        search = Search(settings)
        for _ in range(_GENERATIONS):
            search.step()
            files.write_state(folder / "state.npz", search.state())
            if restores:
                search = Search(settings)
                search.restore(files.read_state(folder / "state.npz"))
        problem = "restore(state()) loses something" if restores else "one seed gave two results"
        _require(search.history == plain.history, settings, problem)
    return plain


def _check_genomes(search: Search, folder: Path) -> None:
    settings, genomes = search.settings, search.latest.genomes[:8]
    seeds = episode_seeds(0, "retest", 2)
    together = search.evaluator.evaluate(search.algorithm, genomes, seeds).objectives
    for genome, objective in zip(genomes, together, strict=True):
        write_champion(folder / "champion.json", search.algorithm, genome)
        champion = read_champion(folder)
        algorithm = champion.new_algorithm()
        loaded = champion.genome_for(algorithm)
        same = _fingerprints(search, [loaded]) == _fingerprints(search, [genome])
        _require(same, settings, "decode(encode(genome)) is another genome")
        alone = search.evaluator.evaluate(algorithm, [loaded], seeds).objectives[0]
        _require(
            np.isclose(alone, objective, atol=0.1),
            settings,
            "a stored genome, alone, acts otherwise than in its batch",
        )
