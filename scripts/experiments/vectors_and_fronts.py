"""Print tables of other_libraries.md, objectives.md and memory.md in docs/results/, as Markdown.

Each seed's figures are kept under --output, so the same command goes on where it stopped. They are
also listed in docs/tables/. `zdt1` and `speed` need `pip install pymoo`, and `speed` an idle
machine: it times whole runs, with their files, beside the other library's bare loop.
"""

import argparse
import json
import runpy
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from search_tables import FROM_MAP, TABLES, print_markdown

import stepstones
from stepstones import pareto
from stepstones.analysis import statistics

Figures = dict[str, float]  # Of one seed, by column.
Rows = Iterator[tuple[str, Callable[[int], Figures]]]

ZDT1_REFERENCE = 1.1
EMITTERS, BATCH, QD_GENERATIONS, CELLS = 15, 36, 300, 100
SIGMAS = {"sphere": (0.5, 0.5), "arm": (0.1, 0.2)}  # Of iso+line's noise, and of CMA-MAE.
SMALL_SIZES = (4, 6, 10)  # In genes. Three of a network's are its outputs, and it starts with 42.


def finished(read: Callable[[stepstones.Run], Figures], seed: int, **settings: Any) -> Figures:
    with tempfile.TemporaryDirectory() as output:
        return read(stepstones.run(seed=seed, output=output, progress=False, jobs=1, **settings))


def zdt1_costs(x: np.ndarray) -> np.ndarray:
    distance = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.column_stack([x[:, 0], distance * (1 - np.sqrt(x[:, 0] / distance))])


def zdt1_problem(x: np.ndarray, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    first, second = zdt1_costs(x).T
    return -second, {"f1": first, "f2": second}


def area_of(costs: np.ndarray) -> float:
    return pareto.hypervolume(-costs, np.full(2, -ZDT1_REFERENCE))


def our_zdt1(variation: str, seed: int) -> Figures:
    figures = {}

    def note_last_population(search: stepstones.Search) -> None:
        if search.done:
            figures["Last population"] = area_of(zdt1_costs(search.algorithm.state()["ranked"]))

    return finished(
        lambda run: figures | {"`run.front`": run.summary["holdout_hypervolume"]},
        seed,
        env=stepstones.VectorProblem(zdt1_problem, size=30, bounds=(0, 1)),
        algorithm={"name": "ga", "variation": variation},
        variant="nsga2",
        objectives=["-f1", "-f2"],
        reference=[ZDT1_REFERENCE] * 2,
        population=100,
        evaluations=25_000,
        callbacks=[note_last_population],
    )


def pymoo_zdt1(seed: int) -> Figures:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    result = minimize(get_problem("zdt1"), NSGA2(pop_size=100), ("n_eval", 25_000), seed=seed)
    return {"Last population": area_of(result.pop.get("F"))}


def zdt1() -> Rows:
    yield "pymoo's NSGA-II", pymoo_zdt1
    yield "`nsga2` with `sbx`", partial(our_zdt1, "sbx")
    yield "`nsga2` with `iso_line`", partial(our_zdt1, "iso_line")


def our_map(env: str, method: str, seed: int, generations: int = QD_GENERATIONS) -> Figures:
    chosen: dict[str, Any] = {"algorithm": "ga", "variant": FROM_MAP}
    if method == "CMA-MAE":
        chosen = {"algorithm": {"name": "cma_es", "emitters": EMITTERS}, "variant": "me_os"}
    chosen |= {"env": env, "population": EMITTERS * BATCH, "generations": generations}
    return finished(lambda run: {"Ours": run.generations["qd_score"].iloc[-1]}, seed, **chosen)


def benchmark(env: str, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return objectives and measures as the benchmarks are published: without bounds or a floor."""
    if env == "arm":
        headings = x.cumsum(axis=1)
        tips = np.column_stack([np.cos(headings).sum(axis=1), np.sin(headings).sum(axis=1)])
        return 100 * (1 - x.var(axis=1)), tips
    folded = np.divide(5.12, x, out=x.copy(), where=abs(x) > 5.12)
    losses = np.square(x - 2.048).mean(axis=1) / 7.168**2
    return 100 * (1 - losses), folded.reshape(len(x), 2, -1).sum(axis=2)


def pyribs_map(env: str, method: str, seed: int, generations: int = QD_GENERATIONS) -> Figures:
    from ribs.archives import GridArchive
    from ribs.emitters import EvolutionStrategyEmitter, IsoLineEmitter
    from ribs.schedulers import Scheduler

    reach, (iso_sigma, sigma), start = {"sphere": 256, "arm": 100}[env], SIGMAS[env], np.zeros(100)
    grid = partial(GridArchive, solution_dim=100, dims=[CELLS] * 2, ranges=[(-reach, reach)] * 2)
    elites = grid(seed=seed)
    if method == "CMA-MAE":
        thresholds = grid(seed=seed, learning_rate=0.01, threshold_min=0)
        options = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic"}
        options |= {"x0": start, "sigma0": sigma, "batch_size": BATCH}
        seeds = range(EMITTERS * seed, EMITTERS * (seed + 1))
        emitters = [EvolutionStrategyEmitter(thresholds, seed=each, **options) for each in seeds]
        scheduler = Scheduler(thresholds, emitters, elites)
    else:
        options = {"iso_sigma": iso_sigma, "line_sigma": 0.2, "batch_size": EMITTERS * BATCH}
        scheduler = Scheduler(elites, [IsoLineEmitter(elites, x0=start, seed=seed, **options)])
    for _ in range(generations):
        scheduler.tell(*benchmark(env, scheduler.ask()))
    return {"pyribs'": elites.data("objective").clip(0).sum()}


def qd_benchmarks() -> Rows:
    for env in SIGMAS:
        for method in ("MAP-Elites", "CMA-MAE"):
            yield f"{method} on `{env}`", partial(our_map, env, method)
            yield f"{method} on `{env}`", partial(pyribs_map, env, method)


def speed() -> Rows:
    def ratio(ours: Callable[[int], Any], theirs: Callable[[int], Any], seed: int) -> Figures:
        seconds = []
        for work in (ours, theirs):
            start = time.perf_counter()
            work(seed)
            seconds.append(time.perf_counter() - start)
        return {"Our seconds": seconds[0], "Theirs": seconds[1], "Ratio": seconds[1] / seconds[0]}

    our_zdt1("sbx", 0), pymoo_zdt1(0)  # Imports and compiling are not timed.
    yield "NSGA-II on ZDT1", partial(ratio, partial(our_zdt1, "sbx"), pymoo_zdt1)
    for env in SIGMAS:
        for method in ("MAP-Elites", "CMA-MAE"):
            sides = [partial(side, env, method) for side in (our_map, pyribs_map)]
            for side in sides:
                side(0, generations=2)
            yield f"{method} on `{env}`", partial(ratio, *sides)


def time_to_solve(run: stepstones.Run) -> Figures:
    solved_at = run.summary["solved_at"]
    return {"Solved": solved_at is not None, "Evaluations": solved_at or np.inf}


def pareto_novelty() -> Rows:
    for algorithm in ("neat", "ga"):
        for variant in ("pareto_ns", "ns", "ons"):
            chosen = {"env": "maze_hard", "algorithm": algorithm, "variant": variant}
            yield (
                f"`{algorithm}`, `{variant}`",
                partial(finished, time_to_solve, **chosen, evaluations=100_000),
            )


def small_networks() -> Rows:
    def read(run: stepstones.Run) -> Figures:
        seconds, sizes = run.front["objective"], run.front["size"]
        return {
            "Champion: seconds": run.summary["holdout_objective"],
            "Champion: size": run.summary["champion_size"],
            **{f"Size ≤ {n}: seconds": max(seconds[sizes <= n], default=0) for n in SMALL_SIZES},
            "Hypervolume": run.summary["holdout_hypervolume"],
        }

    chosen = {
        "env": {"name": "keepaway_3v2", "rules": "strict"},
        "algorithm": {"name": "neat", "delete_link": 0.8},
        "objectives": ["objective", "-size"],
        "reference": [0, 50],
        "episodes": 3,
        "population": 50,
        "evaluations": 6000,
        "holdout": {
            "candidates": 5,
            "selection_episodes": 30,
            "test_episodes": 200,
            "map_episodes": 50,
        },
    }
    for variant in ("os", "nsga2"):
        no_map = {"name": variant, "map": None, "survivors": 0.3}
        yield f"`{variant}`", partial(finished, read, **chosen, variant=no_map)
    yield "`mome`", partial(finished, read, **chosen, variant={"name": "mome", "map": {"cells": 3}})


def double_pole() -> Rows:
    env = runpy.run_path(str(Path(__file__).parents[2] / "examples/double_pole.py"))["double_pole"]
    for row, algorithm, population in (
        ("`cma_es`", {"name": "cma_es"}, 150),
        ("`neat`, `self_loops=true hidden=1`", {"self_loops": True, "hidden": 1}, 150),
        ("`cma_es`, `layers=[2] sigma=0.1`", {"name": "cma_es", "layers": [2], "sigma": 0.1}, 50),
        ("`cma_es`, `layers=[]`", {"name": "cma_es", "layers": []}, 30),
    ):
        chosen = {"env": env, "algorithm": algorithm | {"recurrent": True}}
        chosen |= {"population": population}
        yield row, partial(finished, time_to_solve, **chosen, evaluations=100_000)


def measured(rows: Rows, seeds: int, folder: Path) -> pd.DataFrame:
    """Return a line for each row, column and seed. Only those that `folder` lacks are run."""
    folder.mkdir(parents=True, exist_ok=True)
    lines, numbered = [], list(enumerate(rows))
    for seed in range(seeds):
        for index, (row, figures_of) in numbered:
            path = folder / f"{index}-{seed}.json"
            if not path.exists():
                path.write_text(json.dumps({k: float(v) for k, v in figures_of(seed).items()}))
            lines += [(row, k, seed, value) for k, value in json.loads(path.read_text()).items()]
    return pd.DataFrame(lines, columns=["row", "column", "seed", "value"])


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Return counts, or medians with 95 % intervals. Too few seeds for one get their range."""
    cells: dict[str, dict[str, str]] = {}
    for (row, column), values in table.groupby(["row", "column"], sort=False)["value"]:
        figures = statistics.median_interval(values)
        if len(values) < statistics.FEWEST_FOR_AN_INTERVAL:
            figures = figures[0], values.min(), values.max()
        text = "{:,.6g} ({:,.6g} to {:,.6g})".format(*figures)
        counted = f"{values.sum():.0f} of {len(values)}"
        cells.setdefault(str(row), {})[str(column)] = counted if column == "Solved" else text
    return pd.DataFrame.from_dict(cells, orient="index").fillna("")


def main() -> None:
    parts = (zdt1, qd_benchmarks, speed, pareto_novelty, small_networks, double_pole)
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=by_name)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--output", type=Path, default=Path("runs/vectors_and_fronts"))
    arguments = parser.parse_args()
    for name in arguments.tables:
        table = measured(by_name[name](), arguments.seeds, arguments.output / name)
        table.round(5).to_csv(TABLES / f"{name}.csv", index=False, lineterminator="\n")
        print_markdown(summary(table))


if __name__ == "__main__":
    main()
