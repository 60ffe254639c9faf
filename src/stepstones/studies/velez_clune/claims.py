"""The claims of Velez & Clune (2014), as comparisons with one value per network."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.studies.claims import Claim, Majority
from stepstones.studies.comparisons import Comparison, Expectation, between, paired

EARLY_SAMPLES = 3  # Ours: what "early on" is taken to mean.
SUMMARIES = ("area at 0", "mean area", "mean distance", "mean rank at the goals")
GOALS = [f"evaluations to {goal}" for goal in LARGE_GOALS]


def by_network(exploration: pd.DataFrame, adaptation: pd.DataFrame | None) -> pd.DataFrame:
    """A row per network, indexed by stock and number. Areas are in per cent.

    An unreached goal costs infinity. A network's rank at a goal is from 0, the quickest, to 1.
    Both are NaN for a network that has yet to take the adaptation test.
    """
    keys = ["stock", "number"]
    area, distance = (
        exploration.pivot(index=keys, columns="generation", values=name)
        for name in ("area", "distance")
    )
    costs = pd.DataFrame(np.nan, area.index, list(LARGE_GOALS))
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
    """Two stocks of `by_network`, in each of the columns in which both have values."""
    stocks = networks.index.get_level_values("stock")
    return [
        between(f"{column}, {one} v {other}", first, second, expected)
        for column in columns
        for first, second in [[networks.loc[stocks == s, column].dropna() for s in (one, other)]]
        if len(first) and len(second)
    ]


def claims(networks: pd.DataFrame, generations: list[int], *, radar: bool) -> list[Claim]:
    """Return M1 to M6.

    Args:
        networks: From `by_network`.
        generations: Those at which exploration was sampled.
        radar: Whether the radar pointed at a goal meanwhile. M1 turns on that.
    """

    def ahead(other: str, columns: Sequence[str]) -> list[Comparison]:
        return compare(
            networks, "Novelty", other, "lower" if columns == GOALS else "higher", columns
        )

    of = {str(stock): own for stock, own in networks.groupby("stock")}
    areas = [f"area at {generation}" for generation in generations]
    distances = [f"distance at {generation}" for generation in generations]
    controls = (("NCC", "Naive"), ("Random Search", "Naive"), ("Random Search", "NCC"))
    dips = [
        paired(f"{stock}, {second} v {first}", of[stock][second], of[stock][first], "lower")
        for stock in ("Novelty", "Fitness")
        for first, second in itertools.pairwise(distances[:2])
        if stock in of
    ]
    # A claim about both evolved stocks stays undecided while one of them has no networks.
    missing = [] if {"Novelty", "Fitness"} <= of.keys() else [Majority([])]
    return [
        Claim(
            "M1",
            "Before further evolution, Novelty covers more area than Naive and NCC",
            ahead("Naive", areas[:1]) + ahead("NCC", areas[:1]),
            caveat="with the radar on goal L"
            if radar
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
            majorities=[Majority(ahead("Naive", GOALS), all_lean=True)],
        ),
        Claim(
            "M4",
            "It beats NCC at most generations and goals. NCC is little better than Naive, and "
            "Random Search is like both",
            [each for pair in controls for each in compare(networks, *pair, "near", SUMMARIES)],
            [Majority(ahead("NCC", columns)) for columns in (areas, distances, GOALS)],
        ),
        Claim(
            "M5",
            "Novelty and Fitness do not differ",
            compare(networks, "Novelty", "Fitness", "same", SUMMARIES),
        ),
        Claim("M6", "Distance Traveled dips at generation 5 for the evolved stocks", dips, missing),
    ]
