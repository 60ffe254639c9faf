"""Print the Hard Maze's table in docs/results/other_libraries.md, as Markdown.

It compares our MAP-Elites and CMA-MAE with the same methods written with pyribs' emitters.
Both sides search the same network on the Hard Maze through the same compiled evaluation, for 200
generations of 250. They take turns, and speed is by CPU time.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from ribs.archives import GridArchive
from ribs.emitters import EvolutionStrategyEmitter, IsoLineEmitter
from ribs.schedulers import Scheduler
from search_tables import FROM_MAP, print_markdown

from stepstones.analysis import statistics
from stepstones.config.composer import Composer
from stepstones.runs.preparation import new_loop, settings_from
from stepstones.search.loop import Loop
from stepstones.studies.comparisons import median_text, p_text

SEEDS, GENERATIONS = range(12), 200


def archive(search: Loop, seed: int, **options: Any) -> GridArchive:
    weights, ranges = search.algorithm.encoding.length, [(0, 1)] * len(search.map.shape)
    options |= {"dims": search.map.shape, "qd_score_offset": search.task.floor}
    return GridArchive(solution_dim=weights, ranges=ranges, seed=seed, **options)


def map_elites(search: Loop, seed: int) -> Scheduler:
    settings, elites = search.algorithm.settings, archive(search, seed)
    founders = np.random.default_rng(seed).normal(
        0, settings.initial_sigma, (250, elites.solution_dim)
    )
    sigmas = {"iso_sigma": settings.iso_sigma, "line_sigma": settings.line_sigma}
    emitter = IsoLineEmitter(
        elites, initial_solutions=founders, batch_size=250, seed=seed, **sigmas
    )
    return Scheduler(elites, [emitter])


def cma_mae(search: Loop, seed: int) -> Scheduler:
    thresholds = archive(search, seed, learning_rate=0.01, threshold_min=search.task.floor)
    options = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic", "batch_size": 50}
    options |= {"x0": np.zeros(thresholds.solution_dim), "sigma0": search.algorithm.settings.sigma}
    emitters = [
        EvolutionStrategyEmitter(thresholds, seed=5 * seed + n, **options) for n in range(5)
    ]
    return Scheduler(thresholds, emitters, archive(search, seed))


def both(schedule: Callable[[Loop, int], Scheduler], seed: int, **method: Any) -> list[float]:
    """Our QD-score, pyribs', and how many times as fast we are."""
    chosen = {"env": "maze_hard", "seed": seed, "stop_when_solved": False, **method}
    search = new_loop(settings_from(Composer().config_from_python(chosen)))
    start = time.process_time()
    for _ in range(GENERATIONS):
        search.step()
    between, scheduler = time.process_time(), schedule(search, seed)
    for _ in range(GENERATIONS):
        batch = search.evaluator.evaluate(search.algorithm, list(scheduler.ask()), np.arange(1), 0)
        scheduler.tell(batch.objectives, batch.behaviours.clip(0, 1))
    ratio = (time.process_time() - between) / (between - start)
    return [search.history[-1]["qd_score"], scheduler.result_archive.stats.qd_score, ratio]


def main() -> None:
    rows = {}
    for name, schedule, method in (
        ("MAP-Elites", map_elites, {"algorithm": "ga", "variant": FROM_MAP}),
        ("CMA-MAE", cma_mae, {"algorithm": "cma_es", "variant": "me_os"}),
    ):
        ours, theirs, ratios = np.array([both(schedule, seed, **method) for seed in SEEDS]).T
        rows[name] = {
            "Our QD-score": median_text(ours),
            "pyribs'": median_text(theirs),
            "p": p_text(statistics.mann_whitney(ours, theirs)),
            "Our speed over pyribs'": median_text(ratios),
        }
    print_markdown(pd.DataFrame.from_dict(rows, orient="index"))


if __name__ == "__main__":
    main()
