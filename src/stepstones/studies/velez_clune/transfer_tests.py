"""The tests of a transferred network of Velez & Clune (2014), sections 3.3 and 3.4.

Each takes the settings of a novelty search in the new maze, and works in memory.
"""

from typing import Any

import numpy as np

from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.exploration import area_covered, distance_traveled
from stepstones.envs.maze.routes import Routes
from stepstones.runs.preparation import new_loop
from stepstones.search.loop import Loop
from stepstones.studies.velez_clune.stocks import Network
from stepstones.tasks.maze import MazeSettings


def _from_clones(settings: RunSettings, network: Network) -> Loop:
    search = new_loop(settings)
    genome = search.algorithm.decode({name: np.array(values) for name, values in network.items()})
    search.algorithm.adopt(genome, exact=True)
    return search


def paths_of(search: Loop) -> np.typing.NDArray[np.float32]:
    """(population, steps + 1, 2): where the last generation's robots went."""
    env: Any = search.settings.env.make_vector(1)
    controller = search.algorithm.policy(search.latest.genomes).controller(env.controller_width)
    return np.asarray(env.paths(controller)[: len(search.latest)])


def first_path(settings: RunSettings, network: Network) -> np.typing.NDArray[np.float32]:
    """(steps + 1, 2): where a network goes before any further evolution."""
    search = _from_clones(settings.model_copy(update={"population": 2}), network)
    search.step()
    return np.asarray(paths_of(search)[0])


def explore(
    settings: RunSettings, network: Network, generations: int, every: int
) -> list[dict[str, float]]:
    """Area Covered and Distance Traveled, from generation 0, which is the network as it came."""
    search = _from_clones(settings, network)
    assert isinstance(settings.env, MazeSettings)
    maze = settings.env.layout()
    routes, rows = Routes(maze), []
    for generation in range(generations + 1):
        search.step()
        if generation % every == 0:
            paths = paths_of(search)
            area, distance = area_covered(maze, paths), distance_traveled(routes, paths)
            rows.append(
                {"generation": generation, "area": round(area, 7), "distance": round(distance, 2)}
            )
    return rows


def adapt(settings: RunSettings, network: Network) -> int | None:
    """The evaluations until a descendant reaches the goal, or None if none does in time."""
    search = _from_clones(settings, network)
    while search.solved_at is None and not search.done:
        search.step()
    return search.solved_at
