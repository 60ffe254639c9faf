"""The stocks of networks: the five of Velez & Clune (2014), section 3.2, and three of ours.

The functions take the settings of a NEAT run in the maze that the networks come from. They work in
memory and write nothing.
"""

import graphlib
import json
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepstones.algorithms.rtneat.genes import ENABLED, MUTATED_WEIGHT, WEIGHT
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Encoding
from stepstones.errors import UserError
from stepstones.studies.base import Study

Network = dict[str, Any]  # A genome's arrays, as lists.

WIRING_CONTROLS = ("Redrawn Weights", "Shuffled Weights")  # Novelty's links, with other weights.
RANDOM_SEARCHES = ("Random Search", "Random Redrawn")  # Scores drawn once, or at every review.
STOCKS = ("Novelty", "Fitness", "Naive", "NCC", *RANDOM_SEARCHES, *WIRING_CONTROLS)
EVOLVED = {"Novelty": "ns", "Fitness": "os"}  # The stocks of solvers, and the variant of each.


class Solver(NamedTuple):
    """The first network of a run that reached the goal, and the evaluations that it took."""

    network: Network
    evaluations: int


class Member(NamedTuple):
    """The description of one network of a stock, from which a job can make the network.

    Attributes:
        source: The maze that it was evolved in, or "none" for a control.
        stock: One of `STOCKS`.
        number: Its index in the stock.
        solver: For an evolved stock, the network itself. For a control, the Novelty solver that it
            is matched to, or None for Naive.
        settings: The settings of the run that it comes from. A control's run has random selection.
    """

    source: str
    stock: str
    number: int
    solver: Solver | None
    settings: RunSettings

    def network(self) -> Network:
        """Make the network. For a stock in `RANDOM_SEARCHES`, that runs a whole search."""
        seed = seed_for(self.settings, "control", self.stock, self.number)
        if self.solver is None:
            return random_network(self.settings, seed)
        if self.stock == "NCC":
            return random_network(self.settings, seed, like=self.solver.network)
        if self.stock in RANDOM_SEARCHES:
            return nearest_to_goal(self.settings, seed, self.solver.evaluations)
        if self.stock in WIRING_CONTROLS:
            shuffle = self.stock == "Shuffled Weights"
            return with_other_weights(self.solver.network, seed, shuffle=shuffle)
        return self.solver.network


def seed_for(settings: RunSettings, *labels: Any) -> int:
    """Return the seed of one search or network, which is independent of every other's.

    Args:
        settings: Run settings whose `seed` is the protocol's `seed_set`.
        labels: What the seed is for, and for which network.
    """
    if settings.seed:
        labels = (*labels, settings.seed)
    return int(np.random.SeedSequence(list(repr(labels).encode())).generate_state(1)[0])


def _network(encoding: Encoding[Any], genome: Any) -> Network:
    """Return a genome as plain lists, which can be stored as JSON."""
    return {name: array.tolist() for name, array in encoding.encode(genome).items()}


def genome_of(encoding: Encoding[Any], network: Network) -> Any:
    """Return the genome of a stored network."""
    return encoding.decode({name: np.array(values) for name, values in network.items()})


def anatomy(settings: RunSettings, network: Network) -> dict[str, int]:
    """Return a network's numbers of "neurons" (outputs included) and of enabled "links".

    The result's "loops" is 1 if the network has any loop, and otherwise 0.
    """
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
    """Return a network as compact JSON, for one cell of a table."""
    return json.dumps(network, separators=(",", ":"))


def solvers(runs: pd.DataFrame) -> list[Solver]:
    """Return the solvers in a table of source runs, in the order of the runs."""
    solved = runs.dropna().sort_values("run")
    pairs = zip(solved["network"], solved["solved_at"], strict=True)
    return [Solver(json.loads(text), int(cost)) for text, cost in pairs]


def first_solver(settings: RunSettings, seed: int) -> Solver | None:
    """Run a search until it reaches the goal, and return its solver, or None if it finds none."""
    search = Study.search(settings, seed)
    while search.solved_at is None and not search.done:
        search.step()
    if search.solved_at is None:
        return None
    genome = search.latest.genomes[search.latest.successes.argmax()]
    return Solver(_network(search.algorithm, genome), search.solved_at)


def random_network(settings: RunSettings, seed: int, like: Network | None = None) -> Network:
    """Return a random first-generation network. With `like`, it has as many neurons as that one."""
    if like is not None:
        hidden = anatomy(settings, like)["neurons"] - settings.env.task().interface.outputs
        algorithm = settings.algorithm.model_copy(update={"hidden": hidden})
        settings = settings.model_copy(update={"algorithm": algorithm})
    encoding = Study.search(settings, seed).algorithm
    return _network(encoding, encoding.ask(1, [])[0])


def with_other_weights(network: Network, seed: int, *, shuffle: bool) -> Network:
    """Return an `rtneat` network with the same neurons and links, but without what it learnt.

    Args:
        network: The network to copy.
        seed: Seeds the new weights.
        shuffle: If true, the enabled links swap their weights at random, which keeps the weights'
            sizes. If false, every link gets a weight from -1 to 1, as in a first generation.
    """
    links, rng = np.array(network["links"]), np.random.default_rng(seed)
    columns = np.array([WEIGHT, MUTATED_WEIGHT])
    if shuffle:
        enabled = np.ix_(np.flatnonzero(links[:, ENABLED]), columns)
        links[enabled] = rng.permutation(links[enabled])
    else:
        links[:, columns] = rng.uniform(-1, 1, (len(links), 1))
    return {"links": links.tolist()}


def nearest_to_goal(settings: RunSettings, seed: int, evaluations: int) -> Network:
    """Run a search for `evaluations` evaluations, and return the network nearest to the goal."""
    search, best, best_objective = Study.search(settings, seed), None, -math.inf
    while search.evaluations < evaluations:
        search.step()
        objectives = np.where(search.latest.ids < evaluations, search.latest.objectives, -math.inf)
        if objectives.max() > best_objective:
            best, best_objective = search.latest.genomes[objectives.argmax()], objectives.max()
    return _network(search.algorithm, best)
