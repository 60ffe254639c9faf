"""Compare rtneat's first solvers of the Hard Maze with the original's, and with single births.

Each run is a novelty search of up to 250,000 evaluations. Its row goes into a table beside the
studies' pages, so the command resumes, and prints at once if the table is complete.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from stepstones.analysis import statistics
from stepstones.config.composer import Composer
from stepstones.runs.preparation import settings_from
from stepstones.studies.comparisons import between, comparison_table
from stepstones.studies.velez_clune import stocks

TABLE = Path(__file__).parents[2] / "docs" / "studies" / "rtneat_solvers.csv"
BIRTHS_AT_ONCE = (12, 1)
FIGURES = ("evaluations", "neurons", "links")


def solve(births: int, seed: int) -> dict[str, float]:
    chosen = {"env": "maze_hard", "variant": "ns", "variant.map": None, "generations": 1000}
    algorithm = {"name": "rtneat", "births_at_once": births}
    settings = settings_from(
        Composer().config_from_python(chosen | {"algorithm": algorithm, "seed": seed})
    )
    network, cost = stocks.first_solver(settings, seed) or (None, None)
    anatomy = stocks.anatomy(settings, network) if network else {}
    return {"births_at_once": births, "seed": seed, "evaluations": cost or np.inf} | anatomy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40)
    runs = parser.parse_args().runs
    rows = pd.read_csv(TABLE).to_dict("records") if TABLE.exists() else []
    done = {(row["births_at_once"], row["seed"]) for row in rows}
    for case in ((births, seed) for births in BIRTHS_AT_ONCE for seed in range(runs)):
        if case not in done:
            rows.append(solve(*case))
            pd.DataFrame(rows).to_csv(TABLE, index=False, float_format="%g")

    table = pd.DataFrame(rows)
    solved = table.dropna().assign(grew=table["neurons"] > 3).groupby("births_at_once")
    print(solved[list(FIGURES)].agg(["mean", "sem", "median", "min", "max"]).T.round(2))
    print(solved[["grew", "loops"]].agg(["sum", "count"]).T)
    first, second = (table[table["births_at_once"] == births] for births in BIRTHS_AT_ONCE)
    comparisons = [between(n, first[n].dropna(), second[n].dropna(), None) for n in FIGURES]
    print(comparison_table(comparisons).to_string(index=False))
    print(
        "loops, Fisher's p:", statistics.fisher(first["loops"].dropna(), second["loops"].dropna())
    )


if __name__ == "__main__":
    main()
