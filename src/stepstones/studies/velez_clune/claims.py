"""The claims of Velez & Clune (2014), as comparisons with one value per network."""

import itertools
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.studies.claims import Claim, Majority
from stepstones.studies.comparisons import Comparison, Expectation, between, paired
from stepstones.studies.velez_clune.settings import TransferProtocol

EARLY_SAMPLES = 3  # We read the paper's "early generations" as the first three samples.
SUMMARIES = ("area at 0", "mean area", "mean distance", "mean rank at the goals")
GOALS = [f"evaluations to {goal}" for goal in LARGE_GOALS]
_STOCKS_NEEDED: dict[str, set[str]] = {  # Beside Novelty.
    "M1": {"Naive", "NCC"},
    "M2": {"Naive"},
    "M3": {"Naive"},
    "M4": {"Naive", "NCC", "Random Search"},
    "M5": {"Fitness"},
    "M6": set(),
}


def by_network(
    exploration: pd.DataFrame, adaptation: pd.DataFrame | None, goals: Collection[str] = LARGE_GOALS
) -> pd.DataFrame:
    """Return a table with a row for each network, indexed by stock and number.

    Its columns are "area at G" (in per cent) and "distance at G" for each sampled generation,
    "evaluations to GOAL" for each of `goals`, and the `SUMMARIES`. A goal that was not reached
    costs infinity. A network's rank at a goal runs from 0, the quickest, to 1. Costs and ranks are
    NaN for a network that has not taken the adaptation test yet.
    """
    keys = ["stock", "number"]
    area, distance = (
        exploration.pivot(index=keys, columns="generation", values=name)
        for name in ("area", "distance")
    )
    costs = pd.DataFrame(np.nan, area.index, list(goals))
    if adaptation is not None:
        tested = adaptation.pivot(index=keys, columns="goal", values="solved_at")
        costs.update(tested.astype(float).fillna(np.inf))
    parts = [
        (100 * area).add_prefix("area at "),
        distance.add_prefix("distance at "),
        costs.add_prefix("evaluations to "),
    ]
    means = (100 * area, distance, costs.rank(pct=True))
    parts += [t.mean(axis=1).to_frame(name) for t, name in zip(means, SUMMARIES[1:], strict=True)]
    return pd.concat(parts, axis=1)


def compare(
    networks: pd.DataFrame, one: str, other: str, expected: Expectation, columns: Sequence[str]
) -> list[Comparison]:
    """Compare two stocks of a `by_network` table, in each of the columns where both have values."""
    stocks = networks.index.get_level_values("stock")
    return [
        between(f"{column}, {one} v {other}", first, second, expected)
        for column in columns
        for first, second in [[networks.loc[stocks == s, column].dropna() for s in (one, other)]]
        if len(first) and len(second)
    ]


def claims(
    networks: pd.DataFrame, generations: list[int], protocol: TransferProtocol
) -> list[Claim]:
    """Return those of M1 to M6 whose stocks the protocol makes.

    Args:
        networks: From `by_network`.
        generations: Those at which exploration was sampled.
        protocol: The study's settings.
    """
    goals = [column for column in networks.columns if column.startswith("evaluations to ")]
    source = protocol.named_sources[0]

    def ahead(other: str, columns: Sequence[str]) -> list[Comparison]:
        expected: Expectation = "lower" if columns == goals else "higher"
        return compare(networks, "Novelty", other, expected, columns)

    by_stock = {str(stock): rows for stock, rows in networks.groupby("stock")}
    areas = [f"area at {generation}" for generation in generations]
    distances = [f"distance at {generation}" for generation in generations]
    controls = (("NCC", "Naive"), ("Random Search", "Naive"), ("Random Search", "NCC"))
    dips = [
        paired(f"{stock}, {second} v {first}", rows[second], rows[first], "lower")
        for stock in ("Novelty", "Fitness")
        if (rows := by_stock.get(stock)) is not None
        for first, second in itertools.pairwise(distances[:2])
    ]
    # A claim about both evolved stocks stays undecided while one of them has no networks.
    missing = [] if {"Novelty", "Fitness"} <= by_stock.keys() else [Majority([])]
    found = [
        Claim(
            "M1",
            "Before further evolution, Novelty covers more area than Naive and NCC",
            ahead("Naive", areas[:1]) + ahead("NCC", areas[:1]),
            caveat="with the radar on goal L"
            if protocol.exploration_radar
            else "with a blank radar, which we chose with results in hand",
        ),
        Claim(
            "M2",
            "It covers more than Naive at every sampled generation, and travels further early on",
            ahead("Naive", areas + distances[:EARLY_SAMPLES]),
        ),
        Claim(
            "M3",
            "It reaches most goals significantly sooner than Naive, with the lower median at all",
            majorities=[Majority(ahead("Naive", goals), all_lean=True)],
        ),
        Claim(
            "M4",
            "It beats NCC at most generations and goals. NCC is little better than Naive, and "
            "Random Search is like both",
            [each for pair in controls for each in compare(networks, *pair, "near", SUMMARIES)],
            [Majority(ahead("NCC", columns)) for columns in (areas, distances, goals)],
        ),
        Claim(
            "M5",
            "Novelty and Fitness do not differ",
            compare(networks, "Novelty", "Fitness", "same", SUMMARIES),
            caveat=None
            if source == "maze_hard"
            else f"in a test of ours, with stocks from {source}",
        ),
        Claim("M6", "Distance Traveled dips at generation 5 for the evolved stocks", dips, missing),
    ]
    return [claim for claim in found if _STOCKS_NEEDED[claim.name] <= set(protocol.stocks)]
