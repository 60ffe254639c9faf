"""The report of a transfer study in the Large Maze, with the figures of Velez & Clune (2014)."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from stepstones.analysis import plots
from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.statistics import ALPHA
from stepstones.analysis.style import INK, VARIANT_COLOURS, new_figure, new_panels
from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.catalogue import LARGE_GOALS, find_maze
from stepstones.envs.maze.layout import Maze
from stepstones.studies.claims import claims_section
from stepstones.studies.ledger import Tables
from stepstones.studies.velez_clune import controls, transfer_tests
from stepstones.studies.velez_clune import tables as paper_tables
from stepstones.studies.velez_clune.claims import GOALS, by_network, claims, compare
from stepstones.studies.velez_clune.settings import TransferProtocol
from stepstones.studies.velez_clune.stocks import STOCKS

PALETTE = {
    "Novelty": VARIANT_COLOURS["ns"],
    "Fitness": VARIANT_COLOURS["os"],
    "Naive": "#999933",
    "NCC": "#882255",
    "Random Search": VARIANT_COLOURS["random"],
    "Random Redrawn": "#000000",
    "Redrawn Weights": "#66ccee",
    "Shuffled Weights": "#44aa99",
}
_LABELS = {"area": "Area Covered (%)", "distance": "Distance Traveled (maze units)"}


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table's rows in the order of `STOCKS`."""
    return table.sort_values("stock", key=lambda names: names.map(STOCKS.index), kind="stable")


def draw_walls(ax: Axes, maze: Maze) -> None:
    """Draw a maze's walls and its start, with y downward as in the papers, and hide the axes."""
    ax.add_collection(LineCollection(list(maze.walls.reshape(-1, 2, 2)), colors=INK, lw=1.5))
    ax.plot(*maze.start, marker="s", mfc="white", mec=INK)
    low, high = maze.bounds + np.array([[-5], [5]])
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.set_axis_off()


def _paths(networks: pd.DataFrame, settings: RunSettings) -> Figure:
    """Draw each stock's paths before further evolution in a panel, and the goals in a last one."""
    groups, maze = list(networks.groupby("stock", sort=False)), find_maze(name="large")
    figure, panels = new_panels(len(groups) + 1, (3.2, 3.4))
    for ax, (stock, rows) in zip(panels, groups, strict=False):
        paths = list(transfer_tests.first_paths(settings, map(json.loads, rows["network"])))
        ax.add_collection(LineCollection(paths, colors=PALETTE[str(stock)], lw=0.7, alpha=0.7))
        ax.set_title(stock)
    for goal, place in LARGE_GOALS.items():
        panels[-1].text(*place, goal, ha="center", va="center", weight="bold", color="#009e73")
    panels[-1].set_title("The goals")
    for ax in panels:
        draw_walls(ax, maze)
    return figure


def _mark(ax: Axes, networks: pd.DataFrame, columns: Sequence[str], at: Sequence[float]) -> None:
    """Draw a row of asterisks above the axes for each stock, where it differs from Novelty."""
    others = [stock for stock in STOCKS[1:] if stock in networks.index]
    for row, stock in enumerate(others):
        for place, column in zip(at, columns, strict=True):
            if any(
                comparison.p < ALPHA
                for comparison in compare(networks, "Novelty", stock, None, [column])
            ):
                height, above = 0.94 + 0.04 * (len(others) - row), ax.get_xaxis_transform()
                ax.text(
                    place, height, "*", transform=above, color=PALETTE[stock], size=14, ha="center"
                )


def _exploration(exploration: pd.DataFrame, networks: pd.DataFrame) -> Figure:
    """Draw each stock's Area Covered and Distance Traveled against the generation."""
    figure, panels = new_figure(1, 2, figsize=(12, 4.2))
    generations = sorted(set(exploration["generation"]))
    exploration = exploration.assign(area=100 * exploration["area"])
    for ax, (name, label) in zip(panels.flat, _LABELS.items(), strict=True):
        plots.curves(exploration, "generation", name, "stock", label=label, ax=ax, palette=PALETTE)
        _mark(ax, networks, [f"{name} at {each}" for each in generations], generations)
    return figure


def _adaptation(networks: pd.DataFrame, budget: int) -> Figure:
    """Draw each stock's evaluations to each goal. An unreached goal counts as `budget`."""
    figure, panels = new_figure(figsize=(10, 4.4))
    tested = _in_order(networks[GOALS].dropna().clip(1, budget).reset_index())
    ax, stocks = panels[0, 0], tested.groupby("stock", sort=False)
    for offset, (stock, rows) in zip(np.linspace(-0.3, 0.3, len(stocks)), stocks, strict=True):
        low, median, high = rows[GOALS].quantile([0.25, 0.5, 0.75]).to_numpy()
        places, colour = np.arange(len(GOALS)) + offset, PALETTE[str(stock)]
        ax.errorbar(places, median, [median - low, high - median], fmt="o", ms=4, color=colour)
    if ax.dataLim.ymax >= budget:
        ax.axhline(budget, color=INK, ls=":", lw=1)
    ax.set_xticks(range(len(GOALS)), list(LARGE_GOALS))
    ax.set(yscale="log", xlabel="goal, from the innermost", ylabel="evaluations to reach it")
    _mark(ax, networks, GOALS, range(len(GOALS)))
    plots.add_legend(ax, {stock: PALETTE[str(stock)] for stock, _ in stocks})
    return figure


def shortfalls(networks: pd.DataFrame, protocol: TransferProtocol) -> list[Item]:
    """Return a caution for each stock with fewer tested networks than the protocol asks for."""
    tested, wanted = networks[["area at 0", "mean rank at the goals"]], protocol.networks
    counts = tested.groupby("stock").count().reindex(protocol.stocks).fillna(0)
    return [
        Caution(
            f"The {stock} stock is short: of {wanted} networks, {explored:.0f} have explored and "
            f"{adapted:.0f} have adapted."
        )
        for stock, explored, adapted in counts.itertuples()
        if adapted < wanted
    ]


def sections(
    tables: Tables,
    protocol: TransferProtocol,
    no_goal: RunSettings,
    goals: Mapping[str, RunSettings],
) -> list[Section]:
    """Return the verdicts, the paper's figures from our networks, and the tables of our controls.

    Args:
        tables: The study's tables.
        protocol: Its settings.
        no_goal: The search of the exploration test in the Large Maze.
        goals: The searches of the adaptation test there, by goal.
    """
    if "exploration" not in tables:
        return [Section("Stocks", [Caution("No network has been tested yet.")])]
    exploration, stored = _in_order(tables["exploration"]), _in_order(tables["networks"])
    networks = by_network(exploration, tables.get("adaptation"))
    generations, listed = sorted(set(exploration["generation"])), _in_order(networks.reset_index())
    boxes = plots.box_plot(listed, "area at 0", "stock", label=_LABELS["area"], palette=PALETTE)
    marks = "An asterisk marks a stock that differs from Novelty at an uncorrected p below 0.05"
    items: list[Item] = [
        *shortfalls(networks, protocol),
        Table(
            "paper_stocks",
            paper_tables.origins(stored, tables["sources"], no_goal),
            "The networks as they came. Neurons include the outputs; links are the enabled ones.",
        ),
        Table("paper_skills", paper_tables.skills(listed), "Medians with 95 % intervals."),
        Plot("paper_area", boxes, "Before further evolution: the paper's Figure 4."),
        Table(
            "paper_directions",
            paper_tables.directions(stored, goals),
            "Area Covered before further evolution, in per cent, with the radar on each goal.",
        ),
        Plot(
            "paper_paths",
            _paths(stored, no_goal),
            "Paths before further evolution, in our stand-in Large Maze: its Figures 5 and 2.",
        ),
        Plot(
            "paper_exploration",
            _exploration(exploration, networks),
            f"Medians and quartiles: its Figure 6. {marks}.",
        ),
        Table(
            "paper_marks",
            paper_tables.marks(networks, generations),
            "At how many sampled generations and goals the first stock is significantly better, "
            "and at how many worse. As in the paper, p is not corrected.",
        ),
    ]
    if "adaptation" in tables:
        figure = _adaptation(networks, protocol.adaptation_generations * no_goal.population)
        caption = f"Medians and quartiles, cut at the budget: its Figure 7. {marks}."
        items.append(Plot("paper_adaptation", figure, caption))
    algorithm = no_goal.algorithm.name
    departure = "in our Large Maze" if algorithm == "rtneat" else f"with {algorithm}"
    verdicts = claims_section(claims(networks, generations, protocol), departure)
    mirrored = by_network(exploration, tables["mirrored"]) if "mirrored" in tables else None
    causes = controls.tables(networks, mirrored, generations)
    return [verdicts, Section("The paper's figures", items), Section("Our controls", causes)]
