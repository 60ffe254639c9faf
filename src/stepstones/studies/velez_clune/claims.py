"""The claims of Velez & Clune (2014), as comparisons with one value per network."""

import itertools

import numpy as np
import pandas as pd

from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.studies.claims import Claim, Comparison, Expectation, between, paired

NOT_SIGNIFICANT_GOALS = "ADLM"  # In the paper's Figure 7.
EARLY_SAMPLES = 3  # Ours: what "early on" is taken to mean.
SUMMARIES = ("area at 0", "mean area", "mean distance", "mean rank at the goals")


def by_network(exploration: pd.DataFrame, adaptation: pd.DataFrame) -> pd.DataFrame:
    """A row per network, indexed by stock and number. Areas are in per cent.

    An unreached goal costs infinity. A network's rank at a goal is from 0, the quickest, to 1.
    """
    keys = ["stock", "number"]
    area, distance = (
        exploration.pivot(index=keys, columns="generation", values=name)
        for name in ("area", "distance")
    )
    costs = adaptation.pivot(index=keys, columns="goal", values="solved_at").astype(float)
    costs = costs.fillna(np.inf)
    parts = [
        (100 * area).add_prefix("area at "),
        distance.add_prefix("distance at "),
        costs.add_prefix("evaluations to "),
    ]
    means = (100 * area, distance, costs.rank(pct=True))
    parts += [t.mean(axis=1).to_frame(name) for t, name in zip(means, SUMMARIES[1:], strict=True)]
    return pd.concat(parts, axis=1)


def claims(networks: pd.DataFrame, generations: list[int]) -> list[Claim]:
    """`networks` is from `by_network`, and `generations` are the sampled ones."""
    of = {str(stock): own for stock, own in networks.groupby("stock")}

    def compare(one: str, other: str, expected: Expectation, *columns: str) -> list[Comparison]:
        return [
            between(f"{column}, {one} v {other}", of[one][column], of[other][column], expected)
            for column in columns
            if one in of and other in of
        ]

    areas = [f"area at {generation}" for generation in generations]
    distances = [f"distance at {generation}" for generation in generations]
    goals: list[Comparison] = []
    for goal in LARGE_GOALS:
        sooner: Expectation = None if goal in NOT_SIGNIFICANT_GOALS else "lower"
        goals += compare("Novelty", "Naive", sooner, f"evaluations to {goal}")
    controls = (("NCC", "Naive"), ("Random Search", "Naive"), ("Random Search", "NCC"))
    dips = [
        paired(f"{stock}, {second} v {first}", of[stock][second], of[stock][first], "lower")
        for stock in ("Novelty", "Fitness")
        for first, second in itertools.pairwise(distances[:2])
        if stock in of
    ]
    return [
        Claim(
            "M1",
            "Before further evolution, Novelty covers more area than Naive and NCC",
            [
                c
                for other in ("Naive", "NCC")
                for c in compare("Novelty", other, "higher", areas[0])
            ],
        ),
        Claim(
            "M2",
            "It covers more than Naive at every sampled generation, and travels further early on",
            compare("Novelty", "Naive", "higher", *areas, *distances[:EARLY_SAMPLES]),
        ),
        Claim("M3", "It reaches the goals sooner than Naive, all but four significantly", goals),
        Claim(
            "M4",
            "NCC is little better than Naive, and Random Search is like both",
            [c for pair in controls for c in compare(*pair, "same", *SUMMARIES)],
        ),
        Claim(
            "M5",
            "Novelty and Fitness do not differ",
            compare("Novelty", "Fitness", "same", *SUMMARIES),
        ),
        Claim("M6", "Distance Traveled dips at generation 5 for the evolved stocks", dips),
    ]
