"""The tables that go with the figures of Velez & Clune (2014)."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from stepstones.analysis.statistics import ALPHA
from stepstones.config.run_settings import RunSettings
from stepstones.envs.maze.catalogue import find_maze
from stepstones.envs.maze.routes import area_covered
from stepstones.studies.comparisons import between, effect_text, median_text
from stepstones.studies.velez_clune import stocks, transfer_tests
from stepstones.studies.velez_clune.claims import GOALS, compare

# From the paper's Figures 6 and 7 and section 4: how often the first stock is significantly better,
# in area and in distance at 11 generations, and at 14 goals.
PUBLISHED_MARKS = {
    ("Novelty", "Naive"): "11; about half; 10",
    ("Novelty", "NCC"): "8; 6; 11",
    ("Novelty", "Fitness"): "0; 2; 0",
    ("NCC", "Naive"): "0; 2; 2",
}


def origins(stored: pd.DataFrame, sources: pd.DataFrame, settings: RunSettings) -> pd.DataFrame:
    """Return each stock's source runs and network sizes, from "networks" and "sources"."""
    rows = []
    for stock, group in stored.groupby("stock", sort=False):
        runs = sources.loc[sources["stock"] == stock, "solved_at"]
        shapes = pd.DataFrame(stocks.anatomy(settings, json.loads(t)) for t in group["network"])
        rows.append(
            {
                "stock": stock,
                "networks": len(group),
                "source runs solved": f"{runs.count()} of {len(runs)}" if len(runs) else None,
                "mean evaluations": runs.mean(),
                "mean neurons": shapes["neurons"].mean(),
                "mean links": shapes["links"].mean(),
                "with a loop": shapes["loops"].sum(),
            }
        )
    return pd.DataFrame(rows)


def skills(networks: pd.DataFrame) -> pd.DataFrame:
    """Return each stock's medians in both tests, from the rows of `claims.by_network`."""
    return pd.DataFrame(
        {
            "stock": stock,
            "area at 0 (%)": median_text(group["area at 0"]),
            "mean area (%)": median_text(group["mean area"]),
            "mean distance": median_text(group["mean distance"]),
            "networks adapted": len(costs),
            "goals reached (%)": 100 * np.isfinite(costs).mean() if len(costs) else None,
        }
        for stock, group in networks.groupby("stock", sort=False)
        for costs in [group[GOALS].dropna().to_numpy()]
    )


def directions(stored: pd.DataFrame, goals: Mapping[str, RunSettings]) -> pd.DataFrame:
    """Compare Novelty's area at generation 0 with Naive's, with the radar on each goal in turn.

    The last row compares each network's mean over all the goals.
    """
    maze, networks = find_maze(name="large"), list(map(json.loads, stored["network"]))
    areas = pd.DataFrame(
        {
            goal: [
                100 * area_covered(maze, path[None])
                for path in transfer_tests.first_paths(settings, networks)
            ]
            for goal, settings in goals.items()
        },
        stored["stock"],
    )
    areas["mean of all"] = areas.mean(axis=1)
    novelty, naive = (areas[areas.index == stock] for stock in ("Novelty", "Naive"))
    return pd.DataFrame(
        {
            "radar on": goal,
            "Novelty": comparison.first,
            "Naive": comparison.second,
            "effect": effect_text(comparison),
        }
        for goal in (areas.columns if len(novelty) and len(naive) else ())
        for comparison in [between(goal, novelty[goal], naive[goal], None)]
    )


def marks(networks: pd.DataFrame, generations: list[int]) -> pd.DataFrame:
    """Count the generations and goals at which two stocks differ, beside the paper's counts.

    `networks` comes from `claims.by_network`. As in the paper, p is not corrected.
    """
    tests = {name: [f"{name} at {g}" for g in generations] for name in ("area", "distance")}
    rows = []
    for (one, other), published in PUBLISHED_MARKS.items():
        row = {"stocks": f"{one} v {other}"}
        for name, columns in (tests | {"goals": GOALS}).items():
            made = compare(networks, one, other, None, columns)
            better = [
                (comparison.effect > 0.5) != (name == "goals")
                for comparison in made
                if comparison.p < ALPHA
            ]
            if made:
                row[name] = f"{sum(better)} better, {better.count(False)} worse, of {len(made)}"
        rows.append(row | {"the paper's: better in area; distance; goals": published})
    return pd.DataFrame(rows)
