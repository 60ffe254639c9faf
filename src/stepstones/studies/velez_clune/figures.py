"""The figures of Velez & Clune (2014), from our networks."""

import json

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from stepstones.analysis import plots
from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.statistics import median_interval
from stepstones.analysis.style import INK, VARIANT_COLOURS, new_figure, new_panels
from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.catalogue import LARGE_GOALS, find_maze
from stepstones.studies.claims import claims_section, median_text
from stepstones.studies.ledger import Tables
from stepstones.studies.velez_clune import claims as maze_transfer_claims
from stepstones.studies.velez_clune import transfer_tests
from stepstones.studies.velez_clune.settings import TransferProtocol
from stepstones.studies.velez_clune.stocks import STOCKS

PALETTE = {
    "Novelty": VARIANT_COLOURS["ns"],
    "Fitness": VARIANT_COLOURS["os"],
    "Naive": "#999933",
    "NCC": "#882255",
    "Random Search": VARIANT_COLOURS["random"],
}


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("stock", key=lambda names: names.map(STOCKS.index), kind="stable")


def _paths(networks: pd.DataFrame, settings: RunSettings) -> Figure:
    """A panel per stock, and one with the goals."""
    groups, maze = list(networks.groupby("stock", sort=False)), find_maze(name="large")
    figure, panels = new_panels(len(groups) + 1, (3.2, 3.4))
    for ax, (stock, own) in zip(panels, groups, strict=False):
        paths = [transfer_tests.first_path(settings, json.loads(text)) for text in own["network"]]
        ax.add_collection(LineCollection(paths, colors=PALETTE[str(stock)], lw=0.7, alpha=0.7))
        ax.set_title(stock)
    for goal, place in LARGE_GOALS.items():
        panels[-1].text(*place, goal, ha="center", va="center", weight="bold", color="#009e73")
    panels[-1].set_title("The goals")
    for ax in panels:
        ax.add_collection(LineCollection(list(maze.walls.reshape(-1, 2, 2)), colors=INK, lw=1.5))
        ax.plot(*maze.start, marker="s", mfc="white", mec=INK)
        low, high = maze.bounds + np.array([[-5], [5]])
        ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
        ax.set_axis_off()
    return figure


def _adaptation(networks: pd.DataFrame, budget: int) -> Figure:
    figure, panels = new_figure(figsize=(10, 4))
    ax, stocks = panels[0, 0], networks.groupby("stock", sort=False)
    for offset, (stock, own) in zip(np.linspace(-0.3, 0.3, len(stocks)), stocks, strict=True):
        intervals = [median_interval(own[f"evaluations to {goal}"]) for goal in LARGE_GOALS]
        median, low, high = np.clip(intervals, 1, budget).T
        places, colour = np.arange(len(LARGE_GOALS)) + offset, PALETTE[str(stock)]
        ax.errorbar(places, median, [median - low, high - median], fmt="o", ms=4, color=colour)
    if ax.dataLim.ymax >= budget:
        ax.axhline(budget, color=INK, ls=":", lw=1)
    ax.set_xticks(range(len(LARGE_GOALS)), list(LARGE_GOALS))
    ax.set(yscale="log", xlabel="goal, from the innermost", ylabel="evaluations to reach it")
    plots.add_legend(ax, {stock: PALETTE[str(stock)] for stock, _ in stocks})
    return figure


def _stock_table(tables: Tables, networks: pd.DataFrame) -> pd.DataFrame:
    sources, neurons = tables["sources"], tables["networks"].groupby("stock")["neurons"].mean()
    rows = []
    for stock, own in networks.groupby("stock", sort=False):
        runs = sources.loc[sources["stock"] == stock, "solved_at"]
        costs = own.filter(like="evaluations to ").to_numpy()
        rows.append(
            {
                "stock": stock,
                "networks": len(own),
                "source runs solved": f"{runs.count()} of {len(runs)}" if len(runs) else None,
                "mean neurons": neurons[str(stock)],
                "area at 0 (%)": median_text(own["area at 0"]),
                "mean area (%)": median_text(own["mean area"]),
                "mean distance": median_text(own["mean distance"]),
                "goals reached (%)": 100 * np.isfinite(costs).mean(),
            }
        )
    return pd.DataFrame(rows)


def sections(tables: Tables, protocol: TransferProtocol, settings: RunSettings) -> list[Section]:
    """`settings` are those of a novelty search in the Large Maze."""
    if "exploration" not in tables:
        return [Section("Stocks", [Caution("No network has been tested yet.")])]
    exploration = _in_order(tables["exploration"])
    indexed = maze_transfer_claims.by_network(exploration, tables["adaptation"])
    networks = _in_order(indexed.reset_index())
    claims = maze_transfer_claims.claims(indexed, sorted(set(exploration["generation"])))

    curves, panels = new_figure(1, 2, figsize=(12, 3.8))
    labels = {"area": "Area Covered (%)", "distance": "Distance Traveled (maze units)"}
    exploration = exploration.assign(area=100 * exploration["area"])
    for ax, (name, label) in zip(panels.flat, labels.items(), strict=True):
        plots.curves(exploration, "generation", name, "stock", label=label, ax=ax, palette=PALETTE)
    boxes = plots.box_plot(networks, "area at 0", "stock", label=labels["area"], palette=PALETTE)
    budget = protocol.adaptation_generations * settings.population
    counts = networks["stock"].value_counts().reindex(STOCKS, fill_value=0)
    items: list[Item] = [
        Caution(f"The {stock} stock is short: {count} of {protocol.networks} networks.")
        for stock, count in counts.items()
        if count < protocol.networks
    ]
    items += [
        Table("paper_stocks", _stock_table(tables, networks), "Medians with 95 % intervals."),
        Plot("paper_area", boxes, "Before further evolution: the paper's Figure 4."),
        Plot(
            "paper_paths",
            _paths(_in_order(tables["networks"]), settings),
            "Paths before further evolution, in our stand-in Large Maze: its Figures 5 and 2.",
        ),
        Plot("paper_exploration", curves, "Medians and quartiles: its Figure 6."),
        Plot(
            "paper_adaptation",
            _adaptation(networks, budget),
            "Medians with 95 % intervals, cut at the budget: its Figure 7.",
        ),
    ]
    return [claims_section(claims), Section("The paper's figures", items)]
