"""The work of the study's jobs. Each function returns rows for its tables."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stepstones.config.run_settings import RunSettings
from stepstones.studies.velez_clune import stocks
from stepstones.studies.velez_clune.stocks import Member, Network, seed_for
from stepstones.studies.velez_clune.transfer_tests import adapt, explore
from stepstones.sweeps.job import Progress, Rows


class TestMaze(NamedTuple):
    """The novelty searches of the two tests in one maze.

    Attributes:
        no_goal: For exploration. It lasts for all its `generations`.
        goals: For adaptation, by the name of the goal.
    """

    no_goal: RunSettings
    goals: dict[str, RunSettings]


def source_run(labels: Mapping[str, Any], settings: RunSettings) -> Rows:
    """Search for one solver. `labels` start its row, and include its "stock" and "run"."""
    solver = stocks.first_solver(settings, seed_for("source", labels["stock"], labels["run"]))
    network, solved_at = (stocks.to_text(solver[0]), solver[1]) if solver else (None, None)
    return {"sources": [{**labels, "solved_at": solved_at, "network": network}]}


def stored_runs(rows: list[dict[str, Any]]) -> Rows:
    """Take over source runs from another study."""
    return {"sources": rows}


def exploration(member: Member, no_goal: RunSettings, every: int | None) -> Rows:
    """Make one network and let it explore the Large Maze, sampled `every` so many generations."""
    network, last = member.network(), no_goal.generations
    labels = {"stock": member.stock, "number": member.number}
    seed = seed_for("explore", member.stock, member.number)
    samples = explore(no_goal, seed, network, last, every or last)
    neurons = stocks.anatomy(no_goal, network)["neurons"]
    return {
        "networks": [labels | {"neurons": neurons, "network": stocks.to_text(network)}],
        "exploration": [labels | sample for sample in samples],
    }


def adaptation(
    stock: str, number: int, network: Network, goals: Mapping[str, RunSettings], progress: Progress
) -> Rows:
    """Evolve one network afresh towards each goal of the Large Maze."""
    rows: list[dict[str, Any]] = []
    for goal, settings in goals.items():
        progress(len(rows) / len(goals))
        cost = adapt(settings, seed_for("adapt", goal, stock, number), network)
        rows.append({"stock": stock, "number": number, "goal": goal, "solved_at": cost})
    return {"adaptation": rows}


def both_tests(
    key: str, member: Member, mazes: Mapping[str, TestMaze], every: int | None, progress: Progress
) -> Rows:
    """Make one network and test it in many mazes, with one goal each. `key` is the job's.

    "tests" gets a row for each maze. With `every`, "exploration" gets each sample too.
    """
    network = member.network()
    tests: list[dict[str, Any]] = []
    sampled: list[dict[str, Any]] = []
    for name, maze in mazes.items():
        progress(len(tests) / len(mazes))
        seed, last = seed_for("test", key, name), maze.no_goal.generations
        samples = explore(maze.no_goal, seed, network, last, every or last)
        (goal,) = maze.goals.values()
        labels = {"source": member.source, "stock": member.stock, "number": member.number}
        labels["maze"] = name
        figures = {
            "area_before": samples[0]["area"],
            "area_after": samples[-1]["area"],
            "distance_after": samples[-1]["distance"],
            "solved_at": adapt(goal, seed, network),
        }
        tests.append(labels | figures)
        sampled += [labels | sample for sample in samples]
    return {"tests": tests} | ({"exploration": sampled} if every else {})
