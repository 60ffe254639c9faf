"""The functions that the study's jobs call. Each returns rows for the study's tables."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stepstones.config.run_settings import RunSettings
from stepstones.studies.velez_clune import stocks
from stepstones.studies.velez_clune.stocks import Member, Network, seed_for
from stepstones.studies.velez_clune.transfer_tests import adapt, explore
from stepstones.sweeps.job import Progress, Rows


class TestMaze(NamedTuple):
    """The settings of the novelty searches that test a network in one maze.

    Attributes:
        no_goal: The search of the exploration test, which runs for all its `generations`.
        goals: The searches of the adaptation test, by the name of the goal.
        blank_radar: A second exploration search with a blank radar, or None to explore once.
    """

    no_goal: RunSettings
    goals: dict[str, RunSettings]
    blank_radar: RunSettings | None = None


def source_run(labels: Mapping[str, Any], settings: RunSettings) -> Rows:
    """Search for one solver. `labels` start its row, and include "stock" and "run"."""
    seed = seed_for(settings, "source", labels["stock"], labels["run"])
    solver = stocks.first_solver(settings, seed)
    network, solved_at = (stocks.to_text(solver[0]), solver[1]) if solver else (None, None)
    return {"sources": [{**labels, "solved_at": solved_at, "network": network}]}


def stored_runs(rows: list[dict[str, Any]]) -> Rows:
    """Return source runs that another study made, as rows of the table "sources"."""
    return {"sources": rows}


def exploration(member: Member, no_goal: RunSettings, every: int | None) -> Rows:
    """Make one network, evolve its clones with no goal, and measure them at intervals."""
    network, last = member.network(), no_goal.generations
    labels = {"stock": member.stock, "number": member.number}
    seed = seed_for(no_goal, "explore", member.stock, member.number)
    samples = explore(no_goal, seed, network, last, every or last)
    neurons = stocks.anatomy(no_goal, network)["neurons"]
    return {
        "networks": [labels | {"neurons": neurons, "network": stocks.to_text(network)}],
        "exploration": [labels | sample for sample in samples],
    }


def adaptation(
    table: str,
    stock: str,
    number: int,
    network: Network,
    goals: Mapping[str, RunSettings],
    progress: Progress,
) -> Rows:
    """Evolve one network's clones towards each goal, and return a row of `table` for each."""
    rows: list[dict[str, Any]] = []
    for goal, settings in goals.items():
        progress(len(rows) / len(goals))
        cost = adapt(settings, seed_for(settings, "adapt", goal, stock, number), network)
        rows.append({"stock": stock, "number": number, "goal": goal, "solved_at": cost})
    return {table: rows}


def both_tests(
    key: str, member: Member, mazes: Mapping[str, TestMaze], every: int | None, progress: Progress
) -> Rows:
    """Make one network, and give it both tests in each maze. The job's `key` sets the seeds.

    The table "tests" gets a row for each maze. With `every`, or with two radars, the table
    "exploration" also gets a row for each sample.
    """
    network = member.network()
    tests: list[dict[str, Any]] = []
    sampled: list[dict[str, Any]] = []
    for name, maze in mazes.items():
        progress(len(tests) / len(mazes))
        seed, last = seed_for(maze.no_goal, "test", key, name), maze.no_goal.generations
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
        if maze.blank_radar is not None:
            blank = explore(maze.blank_radar, seed, network, last, every or last)
            sampled += [labels | {"radar": "lit"} | sample for sample in samples]
            sampled += [labels | {"radar": "blank"} | sample for sample in blank]
        elif every:
            sampled += [labels | sample for sample in samples]
    return {"tests": tests} | ({"exploration": sampled} if sampled else {})
