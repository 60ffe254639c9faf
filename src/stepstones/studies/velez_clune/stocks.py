"""The five stocks of networks of Velez & Clune (2014), section 3.2.

The functions take the settings of a NEAT run in the maze that the networks come from. They work in
memory and write nothing.
"""

import graphlib
import json
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Encoding
from stepstones.errors import UserError
from stepstones.studies.base import Study

Network = dict[str, Any]  # A genome's arrays, as lists.

STOCKS = ("Novelty", "Fitness", "Naive", "NCC", "Random Search")
EVOLVED = {"Novelty": "ns", "Fitness": "os"}  # The stocks of solvers, and the variant of each.


class Solver(NamedTuple):
    """A run's first solver, and the number of the evaluation that found it."""

    network: Network
    evaluations: int


class Member(NamedTuple):
    """One network of a stock, as the recipe for it.

    Attributes:
        source: The maze that it was evolved in, or "none" for a control.
        stock: One of `STOCKS`.
        number: Its place in the stock.
        solver: The network itself, or the Novelty solver that it is matched to. Naive has none.
        control: The settings of a run with random selection, from which a control is drawn.
    """

    source: str
    stock: str
    number: int
    solver: Solver | None
    control: RunSettings

    def network(self) -> Network:
        seed = seed_for("control", self.stock, self.number)
        if self.solver is None:
            return random_network(self.control, seed)
        if self.stock == "NCC":
            return random_network(self.control, seed, like=self.solver.network)
        if self.stock == "Random Search":
            return nearest_to_goal(self.control, seed, self.solver.evaluations)
        return self.solver.network


def seed_for(*labels: Any) -> int:
    """Return a seed that follows from a purpose and a network, so that samples are independent."""
    return int(np.random.SeedSequence(list(repr(labels).encode())).generate_state(1)[0])


def _network(encoding: Encoding[Any], genome: Any) -> Network:
    return {name: array.tolist() for name, array in encoding.encode(genome).items()}


def genome_of(encoding: Encoding[Any], network: Network) -> Any:
    return encoding.decode({name: np.array(values) for name, values in network.items()})


def anatomy(settings: RunSettings, network: Network) -> dict[str, int]:
    """Count a network's "neurons", outputs included, and enabled "links". "loops" is 0 or 1."""
    algorithm = Study.search(settings, 0).algorithm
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


def solvers(runs: pd.DataFrame) -> list[Solver]:
    """Return the solvers in a table of source runs, in the order of the runs."""
    solved = runs.dropna().sort_values("run")
    pairs = zip(solved["network"], solved["solved_at"], strict=True)
    return [Solver(json.loads(text), int(cost)) for text, cost in pairs]


def first_solver(settings: RunSettings, seed: int) -> Solver | None:
    """Return a network for Novelty or Fitness: a run's first solver, if it finds one."""
    search = Study.search(settings, seed)
    while search.solved_at is None and not search.done:
        search.step()
    if search.solved_at is None:
        return None
    genome = search.latest.genomes[search.latest.successes.argmax()]
    return Solver(_network(search.algorithm, genome), search.solved_at)


def random_network(settings: RunSettings, seed: int, like: Network | None = None) -> Network:
    """Return a network of a first generation: for Naive, or for NCC with the neurons of `like`."""
    if like is not None:
        hidden = anatomy(settings, like)["neurons"] - settings.env.task().interface.outputs
        algorithm = settings.algorithm.model_copy(update={"hidden": hidden})
        settings = settings.model_copy(update={"algorithm": algorithm})
    encoding = Study.search(settings, seed).algorithm
    return _network(encoding, encoding.ask(1, [])[0])


def nearest_to_goal(settings: RunSettings, seed: int, evaluations: int) -> Network:
    """Return a network for Random Search: the best of a run's first `evaluations`."""
    search, best, best_objective = Study.search(settings, seed), None, -math.inf
    while search.evaluations < evaluations:
        search.step()
        objectives = np.where(search.latest.ids < evaluations, search.latest.objectives, -math.inf)
        if objectives.max() > best_objective:
            best, best_objective = search.latest.genomes[objectives.argmax()], objectives.max()
    return _network(search.algorithm, best)
