"""Print the table of docs/results/stepping_stones.md as Markdown, and draw its pictures.

Runs are kept under --output, so the same command resumes where it stopped.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from search_tables import TABLES, Rows, publish, runs

import stepstones
from stepstones.analysis import lineage
from stepstones.tasks.maze import MazeSettings

IMAGES, SEEDS, VARIANTS = TABLES.parent / "images", range(10), ("os", "ns", "me_os")
GAME = {"env": "keepaway_3v2", "algorithm": "hyperneat", "generations": 50}
TASKS: dict[str, dict[str, Any]] = {
    "Hard Maze": {"env": "maze_hard"},
    "Keep-away": GAME | {"holdout": {"candidates": 5, "map_episodes": 1, "test_episodes": 100}},
}


def figures_of(run: stepstones.Run) -> Iterator[tuple[str, float]]:
    line, population = run.lineage(), run.config["population"]
    yield "Ancestors", len(line) - 1
    if len(line) > 1:  # A champion may be a founder.
        for name, best in (("Outside the best fifth, %", 0.2), ("In the worse half, %", 0.5)):
            yield name, 100 * lineage.share_outside_the_best(line, population, best)
    yield "Champion's objective", run.summary["holdout_objective"]


def rows(output: Path) -> Rows:
    for task, settings in TASKS.items():
        for variant in VARIANTS:
            for run in runs(output, SEEDS, variant=variant, **settings):
                keys = {"row": f"{task}, `{variant}`", "seed": run.summary["seed"]}
                yield from (keys | {"column": name, "value": v} for name, v in figures_of(run))


def draw(output: Path) -> None:
    """Draw the lineage of each variant's first seed, in docs/images."""
    for task, name in (("Hard Maze", "maze"), ("Keep-away", "keepaway")):
        first = {v: runs(output, SEEDS[:1], variant=v, **TASKS[task])[0] for v in VARIANTS}
        lines = {variant: run.lineage() for variant, run in first.items()}
        with_logs = {
            v: (lines[v], run.generations, run.config["population"]) for v, run in first.items()
        }
        label = first["os"].summary["task"]["objective"]
        lineage.courses(with_logs, label=label).savefig(IMAGES / f"ancestors_{name}.png", dpi=100)
        if name == "maze":
            view = MazeSettings.model_validate(first["os"].config["env"]).view()
            lineage.over_view(lines, view).savefig(IMAGES / "ancestor_paths.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("runs/stepping_stones"))
    output = parser.parse_args().output
    publish("stepping_stones", rows(output))
    draw(output)


if __name__ == "__main__":
    main()
