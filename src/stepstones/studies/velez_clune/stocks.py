"""The five stocks of networks of Velez & Clune (2014), section 3.2.

Each function takes the settings of a NEAT run in the maze that the networks come from. It works
in memory and writes nothing.
"""

import graphlib
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Encoding
from stepstones.errors import UserError
from stepstones.runs.preparation import new_loop
from stepstones.search.loop import Loop

Network = dict[str, Any]  # A genome's arrays, as lists.

STOCKS = ("Novelty", "Fitness", "Naive", "NCC", "Random Search")


def _network(search: Loop, genome: Any) -> Network:
    return {name: array.tolist() for name, array in search.algorithm.encode(genome).items()}


def genome_of(encoding: Encoding[Any], network: Network) -> Any:
    return encoding.decode({name: np.array(values) for name, values in network.items()})


def anatomy(settings: RunSettings, network: Network) -> dict[str, int]:
    """A network's "neurons", outputs included; its enabled "links"; and 1 if it has "loops"."""
    algorithm = new_loop(settings).algorithm
    diagram = algorithm.diagram(genome_of(algorithm, network))
    if diagram is None:
        raise UserError(
            f"this study needs networks, and algorithm {settings.algorithm.name} has none"
        )
    graph, loops = graphlib.TopologicalSorter[int](), 0
    for source, target, _ in diagram.links:
        graph.add(target, source)
    try:
        graph.prepare()
    except graphlib.CycleError:
        loops = 1
    return {"neurons": len(diagram.functions), "links": len(diagram.links), "loops": loops}


def to_text(network: Network) -> str:
    return json.dumps(network, separators=(",", ":"))


def solvers(runs: pd.DataFrame) -> list[tuple[Network, int]]:
    """The solvers in a table of source runs, in order, each with its evaluation's number."""
    solved = runs.dropna().sort_values("run")
    pairs = zip(solved["network"], solved["solved_at"], strict=True)
    return [(json.loads(text), int(cost)) for text, cost in pairs]


def first_solver(settings: RunSettings) -> tuple[Network | None, int | None]:
    """Novelty and Fitness: a run's first solver and its evaluation's number, or None twice."""
    search = new_loop(settings)
    while search.solved_at is None and not search.done:
        search.step()
    if search.solved_at is None:
        return None, None
    return _network(
        search, search.latest.genomes[search.latest.successes.argmax()]
    ), search.solved_at


def random_network(settings: RunSettings, like: Network | None = None) -> Network:
    """Naive: a network of a first generation. NCC: one with as many neurons as `like`."""
    if like is not None:
        hidden = anatomy(settings, like)["neurons"] - settings.env.task().interface.outputs
        algorithm = settings.algorithm.model_copy(update={"hidden": hidden})
        settings = settings.model_copy(update={"algorithm": algorithm})
    search = new_loop(settings)
    return _network(search, search.algorithm.ask(1, [])[0])


def nearest_to_goal(settings: RunSettings, evaluations: int) -> Network:
    """Random Search, given the `random` variant: the best robot of a run's first evaluations."""
    search, best, best_objective = new_loop(settings), None, -math.inf
    while search.evaluations < evaluations:
        search.step()
        objectives = np.where(search.latest.ids < evaluations, search.latest.objectives, -math.inf)
        if objectives.max() > best_objective:
            best, best_objective = search.latest.genomes[objectives.argmax()], objectives.max()
    return _network(search, best)
