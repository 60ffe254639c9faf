"""Print the table in docs/results/cma_rank_one.md, as Markdown.

pyribs 0.12 multiplies CMA-ES's rank-one update by its learning rate twice, and does not divide it
by sigma squared. Each task is run with that update, and with the one in Hansen's tutorial (2016,
equation 47).
"""

import tempfile

import numpy as np
from ribs.emitters.opt import CMAEvolutionStrategy

import stepstones
from stepstones.analysis import statistics

SEEDS = range(16)
STRICT = {"name": "keepaway_3v2", "rules": "strict", "max_seconds": 60}
TASKS = {
    "Strict 3 v 2 cut at 60 s, 24 genomes × 5 episodes × 60: held-out seconds": (
        {"env": STRICT, "population": 24, "episodes": 5, "generations": 60, "variant.map": None},
        lambda run: run.summary["holdout_objective"],
    ),
    "Hard Maze, `me_os`, 250 genomes × 200: QD-score": (
        {"env": "maze_hard", "variant": "me_os", "generations": 200, "stop_when_solved": False},
        lambda run: run.generations["qd_score"].iloc[-1],
    ),
}


def hansens(cov, c1a, cmu, c1, pc, sigma, rank_mu_update, weights):
    kept = cov * (1 - c1a - cmu * np.sum(weights))
    return kept + (c1 * np.outer(pc, pc) + cmu * rank_mu_update) / sigma**2


def figures(settings, figure, update):
    CMAEvolutionStrategy._calc_cov_update = staticmethod(update)
    with tempfile.TemporaryDirectory() as output:
        common = {"algorithm": "cma_es", "output": output, "progress": False, "jobs": 1}
        return [figure(stepstones.run(seed=seed, **common, **settings)) for seed in SEEDS]


def main() -> None:
    updates = CMAEvolutionStrategy._calc_cov_update, hansens
    print("| Task | pyribs | Hansen's | p |\n|---|---|---|---|")
    for name, (settings, figure) in TASKS.items():
        samples = [figures(settings, figure, update) for update in updates]
        cells = [
            "{:,.1f} ({:,.1f} to {:,.1f})".format(*statistics.median_interval(s)) for s in samples
        ]
        print(f"| {name} | {' | '.join(cells)} | {statistics.mann_whitney(*samples):.2f} |")


if __name__ == "__main__":
    main()
