"""CMA-ES over the weights of a fixed network, as an `Algorithm`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stepstones.algorithms.cma_es.encoding import WeightVector
from stepstones.algorithms.cma_es.settings import CmaSettings
from stepstones.compiled import import_compiled
from stepstones.contracts import Algorithm, Batch, Context, EliteMap, Floats, Scorer, State
from stepstones.errors import UserError
from stepstones.networks import genes as layout

MAX_WEIGHTS = 3000  # The covariance grows with the square, and its decomposition with the cube.
_SMALLEST_BATCH = 4
_STRATEGY_STATE = ("current_eval", "sigma", "mean", "pc", "ps")
_COVARIANCE_STATE = (
    "cov",
    "eigenbasis",
    "eigenvalues",
    "condition_number",
    "invsqrt",
    "updated_eval",
)


class CmaEs(Algorithm[CmaSettings]):
    """Adapts normal distributions over vectors of weights.

    Where the variant breeds from the map this is CMA-MAE: it ranks by improvement to the map, and
    a strategy that has converged restarts from an elite.
    """

    encoding_type = WeightVector

    def __init__(self, settings: CmaSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._illuminates = context.variant.map_share > 0
        if self.encoding.length > MAX_WEIGHTS:
            raise ValueError(
                f"algorithm.layers={list(settings.layers)} makes {self.encoding.length:,} weights "
                f"here, and cma_es takes at most {MAX_WEIGHTS:,}"
            )
        emitters = settings.emitters or max(1, self._illuminates * context.population // 50)
        if context.population < _SMALLEST_BATCH * emitters:
            raise ValueError(
                f"population={context.population} is too small for cma_es, which needs "
                f"{_SMALLEST_BATCH} genomes for each of its {emitters} emitters"
            )
        self._shares = np.array_split(np.arange(context.population), emitters)
        self._stopped = [False] * emitters
        self._origin = np.zeros(self.encoding.length)
        self._copies = 0  # Of `_origin`, in the first generation.

    @cached_property
    def _strategies(self) -> list[Any]:
        strategy_type = import_compiled("ribs.emitters.opt").CMAEvolutionStrategy
        strategies = [
            strategy_type(self.settings.sigma, len(self._origin), len(share), self.rng)
            for share in self._shares
        ]
        for strategy in strategies:
            strategy.reset(self._origin)
        return strategies

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        variant = self.context.variant
        if self._illuminates and not scorer.is_objective:
            raise ValueError(
                f"algorithm cma_es cannot run variant {variant.name}: with a map it ranks by "
                f"improvement to the map, so the {variant.scorer.name} score would be ignored. "
                "Select by the objective, or do not breed from the map"
            )
        if elite_map is not None and elite_map.most_retests:
            raise ValueError(
                f"algorithm cma_es cannot run variant {variant.name}: its strategies need the "
                "whole population, so none can go to evaluating elites again"
            )

    def prepare(self) -> None:
        import_compiled("ribs")

    def ask(self, count: int, parents: Sequence[Floats]) -> list[Floats]:
        if count != self.context.population:
            raise UserError("algorithm cma_es needs the whole population, so its map can't retest")
        genomes: list[Floats] = []
        for index, strategy in enumerate(self._strategies):
            if self._stopped[index]:
                strategy.reset(parents[index % len(parents)] if parents else strategy.mean)
            genomes += [row.clip(-layout.MAX_WEIGHT, layout.MAX_WEIGHT) for row in strategy.ask()]
        genomes[: self._copies] = [self._origin] * self._copies
        self._copies = 0
        # A strategy learns from the samples that it remembers, which must be those played.
        for strategy, share in zip(self._strategies, self._shares, strict=True):
            strategy._solutions = np.array(genomes[share[0] : share[-1] + 1])
        return genomes

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        values = improvements if self._illuminates else scores
        for index, (strategy, share) in enumerate(zip(self._strategies, self._shares, strict=True)):
            ranking = np.argsort(-values[share], kind="stable")
            strategy.tell(ranking, values[share], len(share) // 2)
            self._stopped[index] = bool(strategy.check_stop(values[share][ranking]))

    def statistics(self) -> dict[str, float]:
        return {"sigma": float(np.mean([strategy.sigma for strategy in self._strategies]))}

    def adopt(self, genome: Floats, *, exact: bool) -> None:
        self._origin, self._copies = genome, self.context.population if exact else 1

    def state(self) -> State:
        strategies = [
            {name: getattr(strategy, name) for name in _STRATEGY_STATE}
            | {name: getattr(strategy.cov, name) for name in _COVARIANCE_STATE}
            for strategy in self._strategies
        ]
        return {"strategies": strategies, "stopped": self._stopped}

    def restore(self, state: State) -> None:
        self._stopped, self._copies = state["stopped"], 0
        for strategy, saved in zip(self._strategies, state["strategies"], strict=True):
            for name, value in saved.items():
                setattr(strategy if name in _STRATEGY_STATE else strategy.cov, name, value)
