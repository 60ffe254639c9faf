"""Our tests of why the claims of Velez & Clune (2014) hold or fail: the report's last section."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import linregress

from stepstones.analysis.page import Item, Table
from stepstones.analysis.statistics import RESAMPLES
from stepstones.envs.maze.catalogue import LARGE_GOALS
from stepstones.studies.comparisons import comparison_table
from stepstones.studies.velez_clune.claims import GOALS, SUMMARIES, compare
from stepstones.studies.velez_clune.stocks import STOCKS, WIRING_CONTROLS

_WIRING_PAIRS = [
    pair for stock in WIRING_CONTROLS for pair in ((stock, "Naive"), ("Novelty", stock))
]
_RANDOM_PAIRS = [
    ("Random Search", "Naive"),
    ("Random Redrawn", "Naive"),
    ("Random Redrawn", "Random Search"),
]


def _by_stock(networks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split the rows of `claims.by_network` by stock, in the order of `STOCKS`."""
    groups = dict(list(networks.groupby("stock")))
    return {stock: groups[stock] for stock in STOCKS if stock in groups}


def lead_kept(networks: pd.DataFrame) -> pd.DataFrame:
    """Return each control's lead over Naive as a percentage of Novelty's lead over Naive.

    A lead is a difference of means, and its 95 % interval comes from resampling the networks.
    There is a row for each control and a column for each summary of the further evolution.
    """
    stocks, rng = _by_stock(networks.dropna()), np.random.default_rng(0)
    if not {"Novelty", "Naive"} <= stocks.keys():
        return pd.DataFrame()
    controls = [stock for stock in stocks if stock not in ("Novelty", "Fitness", "Naive")]
    table = pd.DataFrame({"stock": controls})
    for column in SUMMARIES[1:]:
        means = {  # The mean itself, and then that of each resample.
            stock: np.append(values.mean(), rng.choice(values, (RESAMPLES, len(values))).mean(1))
            for stock, rows in stocks.items()
            for values in [rows[column].to_numpy()]
        }
        with np.errstate(all="ignore"):  # In a tiny study, Novelty's lead may be 0.
            shares = [
                100 * (means[stock] - means["Naive"]) / (means["Novelty"] - means["Naive"])
                for stock in controls
            ]
            table[f"{column} (%)"] = [
                "{:.0f} ({:.0f} to {:.0f})".format(share[0], *np.quantile(share, [0.025, 0.975]))
                for share in shares
            ]
    return table


def _summaries(networks: pd.DataFrame, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Compare each pair of stocks in every summary, with Holm's correction over the whole table."""
    return comparison_table(
        [comparison for pair in pairs for comparison in compare(networks, *pair, None, SUMMARIES)]
    )


def mirror(networks: pd.DataFrame, mirrored: pd.DataFrame) -> pd.DataFrame:
    """Compare Novelty with Naive at each goal, in the Large Maze and with its walls mirrored.

    Both arguments come from `claims.by_network`. Holm's correction is within each maze.
    """
    halves = [
        comparison_table(compare(table, "Novelty", "Naive", None, GOALS))
        .drop(columns="comparison", errors="ignore")
        .add_prefix(prefix)
        for prefix, table in (("", networks), ("mirrored: ", mirrored))
    ]
    return pd.concat([pd.DataFrame({"goal": list(LARGE_GOALS)}), *halves], axis=1)


def dips(networks: pd.DataFrame, generation: int) -> pd.DataFrame:
    """Count each stock's networks whose Distance Traveled is lower at `generation` than at 0.

    A network *starts far* if its distance at 0 is above its stock's median at `generation`. The
    slope is that of the later distance on the first, by least squares: 1 would mean that the
    population keeps its founder's lead, and 0 that it keeps none.
    """
    rows = []
    for stock, values in _by_stock(networks).items():
        before, after = values["distance at 0"], values[f"distance at {generation}"]
        far, fell = before > after.median(), after < before
        has_slope = before.nunique() > 2
        rows.append(
            {
                "stock": stock,
                "median at 0": before.median(),
                f"median at {generation}": after.median(),
                "dips, of those that start far": f"{fell[far].sum()} of {far.sum()}",
                "dips, of the rest": f"{fell[~far].sum()} of {(~far).sum()}",
                "slope": f"{linregress(before, after).slope:z.2f}" if has_slope else None,
            }
        )
    return pd.DataFrame(rows)


def tables(
    networks: pd.DataFrame, mirrored: pd.DataFrame | None, generations: Sequence[int]
) -> list[Item]:
    """Return those of our tables for which the study has the stocks.

    Args:
        networks: From `claims.by_network`.
        mirrored: The same with the goals of the mirrored maze, if they were run.
        generations: Those at which exploration was sampled.
    """
    found = [
        Table(
            "lead_kept",
            lead_kept(networks),
            "Each control's lead over Naive, as a share of Novelty's, with 95 % intervals.",
        ),
        Table(
            "wiring",
            _summaries(networks, _WIRING_PAIRS),
            "Novelty's links with other weights, against Naive and against Novelty itself.",
        ),
        Table(
            "random_selection",
            _summaries(networks, _RANDOM_PAIRS),
            "Random selection with scores drawn once, and with scores drawn at every review.",
        ),
        Table(
            "mirror",
            pd.DataFrame() if mirrored is None else mirror(networks, mirrored),
            "Evaluations to each goal, Novelty v Naive, also with the walls flipped from top to "
            "bottom. An effect below 0.5 means that Novelty is sooner.",
        ),
        Table(
            "dips",
            dips(networks, generations[1]) if generations[1:] else pd.DataFrame(),
            "Distance Traveled at the first two samples. A network starts far if its first "
            "distance is above its stock's later median. The slope is that of the later distance "
            "on the first.",
        ),
    ]
    return [table for table in found if len(table.frame)]
