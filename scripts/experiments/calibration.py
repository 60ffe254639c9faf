"""Print the table of docs/results/calibration.md: false positives and interval coverage."""

import argparse
from collections.abc import Callable

import numpy as np

from stepstones.analysis import statistics
from stepstones.analysis.statistics import ALPHA, Floats

Draw = Callable[[np.random.Generator, int, float], Floats]  # Takes a number of runs and a shift.


def _unsolved(limit: float) -> Draw:
    def draw(rng: np.random.Generator, runs: int, shift: float) -> Floats:
        costs = rng.lognormal(shift, 1, runs)
        return np.where(costs < limit, costs, np.inf)

    return draw


KINDS: dict[str, Draw] = {
    "Normal": lambda rng, runs, shift: rng.normal(shift, 1, runs),
    "Whole numbers": lambda rng, runs, shift: rng.normal(shift, 1, runs).round(),
    "30 % unsolved": _unsolved(1.69),
    "70 % unsolved": _unsolved(0.59),
}


def _rates(draw: Draw, runs: int, trials: int, rng: np.random.Generator) -> Floats:
    """Return the two tests' false positive rates and the two intervals' coverage, in percent."""
    many, shifted = np.sort(draw(rng, 1_000_001, 0)), draw(rng, 1_000_001, 1)
    median = np.median(many)
    places = np.searchsorted(many, shifted, "left") + np.searchsorted(many, shifted, "right")
    effect, outcomes = places.mean() / 2 / len(many), []
    for _ in range(trials):
        one, alike, higher = (draw(rng, runs, shift) for shift in (0, 0, 1))
        _, low, high = statistics.median_interval(one)
        least, most = statistics.a12_interval(higher, one)
        outcomes.append(
            (
                statistics.mann_whitney(one, alike) < ALPHA,
                statistics.fisher(one < 1, alike < 1) < ALPHA,
                low <= median <= high,
                least <= effect <= most,
            )
        )
    return np.asarray(100 * np.mean(outcomes, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    print("| Values | Mann-Whitney | Fisher | Median's interval | A12's interval |")
    print("|---|---|---|---|---|")
    for kind, draw in KINDS.items():
        rates = np.array([_rates(draw, runs, trials, rng) for runs in (3, 6, 10, 20)])
        worst = *rates[:, :2].max(axis=0), *rates[:, 2:].min(axis=0)
        print(f"| {kind} | {' | '.join(f'{rate:.1f} %' for rate in worst)} |", flush=True)


if __name__ == "__main__":
    main()
