"""The report of a study with `both_radars`: M1 to M4 and M6 in generated mazes."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.statistics import a12
from stepstones.analysis.style import INK, new_figure, new_panels, plain
from stepstones.envs.maze.layout import Maze
from stepstones.studies.claims import Claim, claims_section
from stepstones.studies.comparisons import comparison_table
from stepstones.studies.ledger import Tables
from stepstones.studies.velez_clune.claims import by_network, claims, compare
from stepstones.studies.velez_clune.figures import draw_walls, shortfalls
from stepstones.studies.velez_clune.jobs import TestMaze
from stepstones.studies.velez_clune.settings import LARGE, TransferProtocol
from stepstones.tasks.maze import MazeSettings

_RADARS = {"blank": ("o", "#004488"), "lit": ("^", "#ddaa33")}  # The marker and colour of each.


def _mean_over_mazes(samples: pd.DataFrame, goals: pd.DataFrame) -> pd.DataFrame:
    """Return `claims.by_network` for the mean of each network's samples over their mazes."""
    keys = ["stock", "number", "generation"]
    means = samples.groupby(keys)[["area", "distance"]].mean().reset_index()
    return by_network(means, goals, list(goals["goal"].unique()))


def _claims(
    networks: Mapping[str, pd.DataFrame], generations: list[int], protocol: TransferProtocol
) -> list[Claim]:
    """Return each claim once for each radar, except M3, whose searches always sense their goal."""
    found = [
        dataclasses.replace(
            claim, name=claim.name if claim.name == "M3" else f"{claim.name}, {radar}", caveat=None
        )
        for radar, table in networks.items()
        for claim in claims(table, generations, protocol)
        if (claim.name, radar) != ("M3", "lit")
    ]
    return sorted(found, key=lambda claim: claim.name)


def _maze_by_maze(samples: pd.DataFrame, mazes: list[str], second: int) -> pd.DataFrame:
    """Return a row for each maze and radar, with Novelty's effects against Naive, and its dip.

    `second` is the first sampled generation after 0.
    """
    rows = []
    for maze in mazes:
        for radar in _RADARS:
            chosen = samples[(samples["maze"] == maze) & (samples["radar"] == radar)]
            networks = by_network(chosen, None)
            novelty, naive = networks.loc["Novelty"], networks.loc["Naive"]
            before, after = novelty["distance at 0"], novelty[f"distance at {second}"]
            last = f"area at {chosen['generation'].max()}"
            rows.append(
                {
                    "maze": maze,
                    "radar": radar,
                    "effect on area at 0": f"{a12(novelty['area at 0'], naive['area at 0']):.2f}",
                    f"effect on {last}": f"{a12(novelty[last], naive[last]):.2f}",
                    "Novelty's distance at 0": before.median(),
                    f"Novelty's distance at {second}": after.median(),
                    "networks that dip (%)": round(100 * (after < before).mean()),
                }
            )
    return pd.DataFrame(rows)


def _effects(table: pd.DataFrame) -> Figure:
    """Draw the two effects and the share of dips in `_maze_by_maze`, with a row for each maze."""
    mazes, columns = list(table["maze"].unique()), [*table.columns[2:4], table.columns[-1]]
    figure, panels = new_figure(
        1, 3, figsize=(9, 0.28 * len(mazes) + 1.3), sharey=True, gridspec_kw={"wspace": 0.08}
    )
    for ax, column, top in zip(panels.flat, columns, (1, 1, 100), strict=True):
        for offset, (radar, (marker, colour)) in zip((-0.12, 0.12), _RADARS.items(), strict=True):
            values = table.loc[table["radar"] == radar, column].astype(float)
            places = [row + offset for row in range(len(mazes))]
            ax.plot(values, places, marker, color=colour, label=f"radar {radar}", clip_on=False)
        ax.axvline(top / 2, color=INK, lw=1)
        ax.set(xlim=(0, top), ylim=(len(mazes) - 0.5, -0.5), xlabel=column)
    panels[0, 0].set_yticks(range(len(mazes)), list(map(plain, mazes)))
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _layouts(mazes: Mapping[str, Maze]) -> Figure:
    """Draw each maze with its start as a square and its goal as a star, all at one scale."""
    figure, panels = new_panels(len(mazes), (2.0, 2.2), columns=5)
    side = max(maze.bounds.max() for maze in mazes.values()) + 5
    for ax, (name, maze) in zip(panels, mazes.items(), strict=True):
        draw_walls(ax, maze)
        ax.plot(*maze.goal, "*", color="#009e73", ms=10)
        ax.set(xlim=(-5, side), ylim=(side, -5))
        ax.set_title(plain(name), size=10, loc="left")
    return figure


def sections(
    tables: Tables, protocol: TransferProtocol, mazes: Mapping[str, TestMaze]
) -> list[Section]:
    """Return the verdicts over the generated mazes, and then the results maze by maze.

    A network's value in a verdict is its mean over the generated mazes, so networks are the sample.
    """
    if "tests" not in tables:
        return [Section("Stocks", [Caution("No network has been tested yet.")])]
    samples, generated = tables["exploration"], [name for name in mazes if name != LARGE]
    generations = sorted(set(samples["generation"]))
    goals = tables["tests"].rename(columns={"maze": "goal"}).query("goal != @LARGE")
    in_generated = samples[samples["maze"] != LARGE]
    networks = {
        radar: _mean_over_mazes(in_generated[in_generated["radar"] == radar], goals)
        for radar in _RADARS
    }
    layouts = {
        name: env.layout()
        for name in generated
        if isinstance(env := mazes[name].no_goal.env, MazeSettings)
    }
    items: list[Item] = [
        *shortfalls(networks["blank"], protocol),
        Plot("mazes", _layouts(layouts), "The test mazes. A square is the start, a star the goal."),
    ]
    if {"Novelty", "Naive"} <= set(samples["stock"]):
        by_maze = _maze_by_maze(samples, [*generated, LARGE], generations[1])
        columns = [f"evaluations to {name}" for name in generated]
        at_goals = comparison_table(compare(networks["blank"], "Novelty", "Naive", None, columns))
        at_goals["comparison"] = generated
        for stock in ("Novelty", "Naive"):
            reached = np.isfinite(networks["blank"].loc[stock][columns].to_numpy())
            at_goals[f"{stock} reached (%)"] = np.rint(100 * reached.mean(axis=0)).astype(int)
        effect = "An effect is Novelty's against Naive, and 0.5 is no difference."
        items += [
            Plot("by_maze", _effects(by_maze), effect),
            Table("each_maze", by_maze, f"{effect} Distances are medians."),
            Table(
                "goals",
                at_goals.rename(columns={"comparison": "maze"}),
                "Evaluations to each maze's goal, Novelty v Naive. An effect below 0.5 means "
                "that Novelty is sooner.",
            ),
        ]
    verdicts = claims_section(_claims(networks, generations, protocol), "in generated mazes")
    return [verdicts, Section("Maze by maze", items)]
