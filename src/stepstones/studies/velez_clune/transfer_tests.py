"""The tests of a transferred network of Velez & Clune (2014), sections 3.3 and 3.4.

Each takes the settings of a novelty search in the new maze, and works in memory.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.files import format_maze, parse_maze
from stepstones.envs.maze.routes import Routes, area_covered, distance_traveled
from stepstones.search.loop import Loop
from stepstones.studies.base import Study
from stepstones.studies.velez_clune.stocks import Network, genome_of
from stepstones.tasks.maze import MazeSettings


@functools.lru_cache(maxsize=64)
def _routes(maze_text: str) -> Routes:
    """Return a maze's shortest paths. They are cached, since every network needs the same."""
    return Routes(parse_maze(maze_text))


def _from_clones(settings: RunSettings, seed: int, network: Network) -> Loop:
    """Return a search whose first population is exact copies of a network."""
    search = Study.search(settings, seed)
    search.algorithm.adopt(genome_of(search.algorithm, network), exact=True)
    return search


def _paths(search: Loop, genomes: Sequence[Any]) -> NDArray[np.float32]:
    """Return each genome's path through the search's maze, of shape (genomes, steps + 1, 2)."""
    env: Any = search.settings.env.make_vector(1)
    controller = search.algorithm.policy(genomes).controller(env.controller_width)
    return np.asarray(env.paths(controller)[: len(genomes)])


def first_paths(settings: RunSettings, networks: Iterable[Network]) -> NDArray[np.float32]:
    """Return each network's path before further evolution, of shape (networks, steps + 1, 2)."""
    search = Study.search(settings, 0)
    return _paths(search, [genome_of(search.algorithm, network) for network in networks])


def explore(
    settings: RunSettings, seed: int, network: Network, generations: int, every: int
) -> list[dict[str, float]]:
    """Evolve a network's clones, and return a row of measures for every `every` generations.

    A row has the "generation", and the living population's Area Covered ("area", as a share) and
    Distance Traveled ("distance"). Generation 0 is the network before any further evolution.
    """
    search = _from_clones(settings, seed, network)
    assert isinstance(settings.env, MazeSettings)
    maze = settings.env.layout()
    routes, rows = _routes(format_maze(maze)), []
    for generation in range(generations + 1):
        search.step()
        if generation % every == 0:
            paths = _paths(
                search, (search.algorithm.standing_population() or search.latest).genomes
            )
            area, distance = area_covered(maze, paths), distance_traveled(routes, paths)
            rows.append(
                {"generation": generation, "area": round(area, 7), "distance": round(distance, 2)}
            )
    return rows


def adapt(settings: RunSettings, seed: int, network: Network) -> int | None:
    """Return the evaluations until a descendant reaches the goal, or None if none does in time."""
    search = _from_clones(settings, seed, network)
    while search.solved_at is None and not search.done:
        search.step()
    return search.solved_at
