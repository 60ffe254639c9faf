"""The report of `maze_deception`: Lehman's table of solved runs beside ours, and the verdicts."""

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from stepstones.analysis import plots, statistics
from stepstones.analysis.page import Item, Plot, Section, Table
from stepstones.studies.claims import Claim, claims_section
from stepstones.studies.comparisons import Expectation, between, p_text
from stepstones.studies.ledger import Tables

# Lehman's dissertation (2012): solved of 40 runs, and their mean evaluations where given.
PUBLISHED = {
    ("maze_medium", "ns"): (40, 18_274),
    ("maze_medium", "os"): (40, 56_334),
    ("maze_medium", "random"): (21, None),
    ("maze_hard", "ns"): (39, 35_109),
    ("maze_hard", "os"): (3, None),
    ("maze_hard", "random"): (4, None),
}
PUBLISHED_RUNS, PUBLISHED_BUDGET = 40, 250_000


def _mean_text(costs: statistics.Floats) -> str | None:
    """Return the mean as text, with a 95 % bootstrap interval if there are enough values."""
    if len(costs) < statistics.FEWEST_FOR_AN_INTERVAL:
        return f"{costs.mean():,.0f}" if len(costs) else None
    means = np.random.default_rng(0).choice(costs, (statistics.RESAMPLES, len(costs))).mean(axis=1)
    return "{:,.0f} ({:,.0f} to {:,.0f})".format(costs.mean(), *np.quantile(means, [0.025, 0.975]))


def _lehmans_table(costs: dict[tuple[str, str], statistics.Floats]) -> pd.DataFrame:
    """Return a row for each maze and variant. `costs` are evaluations, or infinity if unsolved."""
    rows, p_values = [], []
    for key, evaluations in costs.items():
        solved, (theirs, their_mean) = np.isfinite(evaluations), PUBLISHED[key]
        low, high = binomtest(int(solved.sum()), len(evaluations)).proportion_ci()
        p_values.append(statistics.fisher(solved, np.arange(PUBLISHED_RUNS) < theirs))
        rows.append(
            {
                "env": key[0],
                "variant": key[1],
                "solved, paper": f"{theirs} of {PUBLISHED_RUNS}",
                "solved, ours": f"{solved.sum()} of {len(evaluations)} ({low:.0%} to {high:.0%})",
                "mean evaluations, paper": their_mean,
                "mean evaluations, ours": _mean_text(evaluations[solved]),
            }
        )
    table = pd.DataFrame(rows)
    table.insert(4, "corrected p", list(map(p_text, statistics.holm(p_values))))
    return table


def sections(
    tables: Tables, budget: int, departure: str | None, *, with_claims: bool
) -> list[Section]:
    """Return the report's verdicts on L1 to L3, and Lehman's table beside ours.

    Args:
        tables: The study's tables.
        budget: The most evaluations that a run was allowed.
        departure: How the algorithm differs from the paper's, as in "with neat", or None.
        with_claims: Whether to give verdicts. A study of one variant has nothing to compare.
    """
    runs = tables["runs"].fillna({"solved_at": np.inf})
    groups = {key: rows["solved_at"].to_numpy() for key, rows in runs.groupby(["env", "variant"])}
    costs = {key: groups[key] for key in PUBLISHED if key in groups}

    def claim(name: str, says: str, env: str, *pairs: tuple[str, str, Expectation]) -> Claim:
        comparisons = [
            between(f"evaluations, {one} v {other}", costs[env, one], costs[env, other], expected)
            for one, other, expected in pairs
            if (env, one) in costs and (env, other) in costs
        ]
        return Claim(name, says, comparisons)

    hard = " and ".join(
        f"{np.isfinite(evaluations).sum()} of {len(evaluations)}"
        for evaluations in (
            costs.get(("maze_hard", variant), np.empty(0)) for variant in ("os", "random")
        )
    )
    claims = [
        claim(
            "L1",
            "In the Medium Maze novelty is quicker than fitness, and fitness than random selection",
            "maze_medium",
            ("ns", "os", "lower"),
            ("os", "random", "lower"),
        ),
        claim(
            "L2",
            "In the Hard Maze novelty beats both fitness and random selection",
            "maze_hard",
            ("ns", "os", "lower"),
            ("ns", "random", "lower"),
        ),
        Claim("L3", "There, fitness solves 3 of 40 runs and random selection 4", ours=hard),
    ]
    counts, caption = (
        _lehmans_table(costs),
        "Solved runs, and their mean evaluations, with 95 % intervals.",
    )
    if budget == PUBLISHED_BUDGET:
        caption += " The p is from Fisher's test of our count against the paper's."
    else:
        counts = counts.drop(columns="corrected p")
        caption += (
            f" Our runs had {budget:,} evaluations and the paper's had {PUBLISHED_BUDGET:,}, so "
            "the counts are not comparable, and are not tested."
        )
    items: list[Item] = [Table("paper_table", counts, caption)]
    for env, env_runs in runs.groupby("env"):
        figure = plots.solved_by_budget(env_runs, budget=budget)
        items.append(Plot(f"paper_{env}", figure, f"Runs that have solved {env}.", half=True))
    table = Section("The paper's table", items)
    return [claims_section(claims, departure), table] if with_claims else [table]
