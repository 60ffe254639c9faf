"""Print the tables of methods.md, shared_network.md and racing.md in docs/results/, as Markdown.

Runs are kept under --output, so the same command goes on where it stopped. Each table's runs are
also listed in docs/tables/.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import stepstones
from stepstones.analysis import statistics
from stepstones.studies.comparisons import median_text, p_text

TABLES = Path(__file__).parents[2] / "docs" / "tables"
SEEDS, TICKS = range(8), 4_000_000
ROBOCUP = {"rules": "robocup"}
GAMES = {
    "3 v 2": {"name": "keepaway_3v2"},
    "Strict 3 v 2": {"name": "keepaway_3v2", "rules": "strict"},
    "4 v 3": {"name": "keepaway_4v3"},
    "5 v 4": {"name": "keepaway_5v4"},
    "6 v 5": {"name": "keepaway_6v5"},
    "RoboCup 3 v 2": {"name": "keepaway_3v2"} | ROBOCUP,
    "RoboCup 4 v 3, 25 m": {"name": "keepaway_4v3", "field_size": 25} | ROBOCUP,
}
HEAD_STARTS = {"5 v 4": "4 v 3", "RoboCup 4 v 3, 25 m": "RoboCup 3 v 2"}  # Game: smaller game.
FROM_MAP = {"name": "me_os", "map_share": 1}
# Each method's algorithm and variant, and whether it is tried on the maze and on Keep-away.
METHODS = {
    "NEAT": ("neat", "os", True, True),
    "NEAT, novelty": ("neat", "ns", True, False),
    "NEAT, novelty with local competition": ("neat", "nslc", True, False),
    "NEAT, MAP-Elites": ("neat", "me_os", True, True),
    "HyperNEAT": ("hyperneat", "os", False, True),
    "GA": ("ga", "os", True, True),
    "GA, MAP-Elites": ("ga", FROM_MAP, True, False),
    "CMA-ES": ("cma_es", "os", True, True),
    "Separable CMA-ES": ({"name": "cma_es", "strategy": "separable"}, "os", True, True),
    "OpenAI-ES": ({"name": "cma_es", "strategy": "openai"}, "os", True, True),
    "CMA-MAE": ("cma_es", "me_os", True, False),
    "Shared network": ("cma_es_shared", "os", False, True),
}

Rows = Iterator[dict[str, Any]]


def runs(output: Path, seeds: range = SEEDS, **settings: Any) -> list[stepstones.Run]:
    return [stepstones.run(seed=seed, output=output, progress=False, **settings) for seed in seeds]


def shared(output: Path, game: str, ticks: int = TICKS, **settings: Any) -> stepstones.Run:
    chosen = {"env": GAMES[game], "algorithm": "cma_es_shared", "ticks": ticks, "progress": False}
    return stepstones.run(output=output / f"{ticks}", **chosen, **settings)


def held_out(run: stepstones.Run) -> dict[str, Any]:
    return {"seed": run.summary["seed"], "value": run.summary["holdout_objective"]}


def games(output: Path) -> Rows:
    for game in GAMES:
        for seed in SEEDS:
            run = shared(output, game, seed=seed)
            yield {"row": game, "column": "Held-out seconds", **held_out(run)}


def head_start(output: Path) -> Rows:
    for game, smaller in HEAD_STARTS.items():
        for seed in SEEDS:
            source = str(shared(output, smaller, seed=seed).folder)
            for ticks in (TICKS // 20, TICKS):
                row = f"{game}, {ticks:,} cycles"
                for column, start in (("From nothing", None), ("From the smaller game", source)):
                    run = shared(output, game, ticks, seed=seed, init_from=start)
                    yield {"row": row, "column": column, **held_out(run)}


def methods(output: Path) -> Rows:
    for row, (algorithm, variant, on_maze, on_keepaway) in METHODS.items():
        method = {"algorithm": algorithm, "variant": variant}
        maze = {"env": "maze_hard", "stop_when_solved": False, "generations": 300}
        for run in runs(output, **maze, **method) if on_maze else ():
            labels = {"row": row, "seed": run.summary["seed"]}
            yield labels | {"column": "Maze: solved", "value": bool(run.summary["solved_at"])}
            qd_score = run.generations["qd_score"].iloc[-1]
            yield labels | {"column": "Maze: QD-score", "value": qd_score}
        keepaway = {"env": GAMES["Strict 3 v 2"], "ticks": TICKS}
        keepaway["holdout"] = {"candidates": 5, "map_episodes": 1}
        for run in runs(output, **keepaway, **method) if on_keepaway else ():
            yield {"row": row, "column": "Keep-away: held-out seconds", **held_out(run)}


def racing(output: Path) -> Rows:
    common = {"env": GAMES["3 v 2"], "algorithm": "hyperneat", "variant.map": None}
    for row, ticks, options in (
        ("10 episodes, 4 million cycles", TICKS, {}),
        ("10 episodes, 2 million cycles", TICKS // 2, {}),
        ("`racing=true`, 2 million cycles", TICKS // 2, {"racing": True}),
        ("`episodes=3`, 2 million cycles", TICKS // 2, {"episodes": 3}),
    ):
        for run in runs(output / f"{ticks}", range(20), ticks=ticks, **common, **options):
            yield {"row": row, "column": "Held-out seconds", **held_out(run)}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Medians with 95 % intervals, or counts. Two columns are compared by Mann-Whitney's test."""
    cells: dict[str, dict[str, str]] = {}
    for row, group in table.groupby("row", sort=False):
        samples = statistics.samples(group, "value", "column")
        cells[str(row)] = {
            name: f"{values.sum():.0f} of {len(values)}"
            if "solved" in name
            else median_text(values)
            for name, values in samples.items()
        }
        if table["column"].nunique() == 2:
            cells[str(row)]["p"] = p_text(statistics.mann_whitney(*samples.values()))
    return pd.DataFrame.from_dict(cells, orient="index").fillna("")


def print_markdown(table: pd.DataFrame) -> None:
    print("", "", *table.columns, "", sep=" | ")
    print("|---" * (1 + len(table.columns)) + "|")
    for row in table.itertuples():
        print("", *row, "", sep=" | ")


def publish(name: str, rows: Rows) -> None:
    table = pd.DataFrame(rows).astype({"value": float}).round(3)
    TABLES.mkdir(exist_ok=True)
    table.to_csv(TABLES / f"{name}.csv", index=False, lineterminator="\n")
    print_markdown(summary(table))


def main() -> None:
    parts = {part.__name__: part for part in (games, head_start, methods, racing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=parts)
    parser.add_argument("--output", type=Path, default=Path("runs/search_tables"))
    arguments = parser.parse_args()
    for name in arguments.tables:
        publish(name, parts[name](arguments.output))


if __name__ == "__main__":
    main()
