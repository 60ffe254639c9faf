"""A grid for noisy tasks, which evaluates its genomes again so that lucky ones lose their place.

Each cell keeps several candidates, as in the deep grids of Flageat & Cully (2020). In each
generation some are evaluated and filed again, as in Extract-ME (Flageat et al. 2025).
"""

import dataclasses
from collections import Counter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.map_elites import DeepSettings
from stepstones.algorithms.map_elites.grid import Grid
from stepstones.contracts import Batch, Context, Encoding, Floats, State


class DeepGrid(Grid[DeepSettings]):
    """The map `deep`: a grid that keeps several candidates in each cell, and re-tests them.

    A candidate's objective and measures are the means of all its evaluations. It moves to another
    cell when its mean measures do.
    """

    report_terms: ClassVar = {
        "map_candidates": "The genomes that the map keeps, as elites or as their challengers.",
        "elite_evaluations": "How often an elite has been evaluated, as a mean over the elites.",
    }

    def __init__(self, settings: DeepSettings, context: Context, algorithm: Encoding[Any]) -> None:
        super().__init__(settings, context, algorithm)
        if self.task.noisy:
            population = context.population
            self.most_retests = min(round(settings.retest_share * population), population - 2)
        # Candidates, evaluations and ranks are ordered by cell, and best first within a cell.
        self._candidates = Batch.empty(len(self.task.measures), len(self.task.axes))
        self._evaluations = np.empty(0, np.int64)
        self._ranks = np.empty(0, np.intp)  # 0 for a cell's elite.
        self._retested = np.empty(0, np.intp)
        self._visits: Counter[int] = Counter()  # How many new genomes fell in each cell.

    def add(self, batch: Batch) -> Floats:
        self.count_outside(batch)
        cells, elites = self.cells(batch).tolist(), self.elites()
        self._visits.update(cells)
        best = dict(zip(self.cells(elites).tolist(), elites.objectives.tolist(), strict=True))
        before = [best.get(cell, np.nan) for cell in cells]
        self._file(self._candidates + batch, np.append(self._evaluations, [1] * len(batch)))
        return self.improvements(batch, np.array(before))

    def elites(self) -> Batch:
        return self._candidates.take(np.flatnonzero(self._ranks == 0))

    def contenders(self) -> Batch:
        rows = np.argsort(
            -self._cautious_objectives(self._candidates, self._evaluations), kind="stable"
        )
        return self._candidates.take(rows)

    def sample(self, count: int) -> list[Any]:
        """Return `count` parents, each the winner of a tournament among the elites.

        Tournaments favour a high cautious objective, and a cell that few genomes have reached.
        """
        rows = np.flatnonzero(self._ranks == 0)
        if not (count and len(rows)):
            return []
        elites, objectives = (
            self.elites(),
            self._cautious_objectives(self._candidates, self._evaluations)[rows],
        )
        visits = np.array([self._visits[cell] for cell in self.cells(elites).tolist()])
        priorities = objectives**self.settings.greed / (1 + visits)
        drawn = self.rng.integers(len(rows), size=(count, self.settings.tournament))
        winners = drawn[np.arange(count), priorities[drawn].argmax(axis=1)]
        return elites.pick(winners)

    def retests(self) -> list[Any]:
        """Return the candidates to evaluate again in this generation.

        Priority goes to those that have a high objective, few evaluations and a high rank in their
        cell. Only cells with enough reserves take part. Re-testing a lone candidate usually moves
        it and empties its cell, and losing such cells lowers the corrected QD-score.
        """
        settings, count = self.settings, self.most_retests
        if not (count and len(self._candidates)):
            return []
        objectives = self._cautious_objectives(self._candidates, self._evaluations)
        urgency = objectives / self._evaluations / 2.0**self._ranks
        cells = self.cells(self._candidates)
        with_reserves = cells[self._ranks == min(settings.reserves, settings.depth - 1)]
        rows = np.flatnonzero(np.isin(cells, with_reserves))
        self._retested = rows[np.argsort(-urgency[rows], kind="stable")[:count]]
        return self._candidates.pick(self._retested)

    def update(self, batch: Batch) -> None:
        rows, evaluations = self._retested, self._evaluations.copy()
        evaluations[rows] += 1
        means = {}
        for name in ("objectives", "successes", "measures"):
            means[name] = mean = getattr(self._candidates, name).copy()
            mean[rows] += ((getattr(batch, name) - mean[rows]).T / evaluations[rows]).T
        behaviours = self.context.describe(means["measures"])
        self._file(
            dataclasses.replace(self._candidates, behaviours=behaviours, **means), evaluations
        )

    def refile(self) -> None:
        self._visits.clear()
        if len(self._candidates):
            behaviours = self.context.describe(self._candidates.measures)
            self._file(
                dataclasses.replace(self._candidates, behaviours=behaviours), self._evaluations
            )

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {
            "map_candidates": len(self._candidates),
            "elite_evaluations": self._evaluations[self._ranks == 0].mean(),
        }

    def state(self) -> State:
        return {
            "candidates": self.algorithm.pack_batch(self._candidates),
            "evaluations": self._evaluations,
            "places": self._ranks,
            "visits": np.array(list(self._visits.items()), np.int64),
        }

    def restore(self, state: State) -> None:
        self._candidates = self.algorithm.unpack_batch(state["candidates"])
        self._evaluations, self._ranks = state["evaluations"], state["places"]
        self._visits = Counter(dict(state["visits"].tolist()))

    def _cautious_objectives(self, candidates: Batch, evaluations: NDArray[np.int64]) -> Floats:
        """Return each candidate's cautious objective, as (candidates,).

        That is its mean objective minus the worst candidate's, shrunk as if `caution` further
        evaluations had each given that worst objective.
        """
        above = candidates.objectives - candidates.objectives.min()
        return np.asarray(above * evaluations / (evaluations + self.settings.caution))

    def _file(self, candidates: Batch, evaluations: NDArray[np.int64]) -> None:
        """Sort candidates into cells, and keep the best `depth` in each. Older ones win ties."""
        cells = self.cells(candidates)
        order = np.lexsort(
            (candidates.ids, -self._cautious_objectives(candidates, evaluations), cells)
        )
        ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        kept = ranks < self.settings.depth
        self._candidates = candidates.take(order[kept])
        self._evaluations, self._ranks = evaluations[order[kept]], ranks[kept]
