"""CMA-ES over the weights of a fixed network, as an `Algorithm`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.cma_es.settings import CmaSettings
from stepstones.contracts import Algorithm, Context, Diagram, Floats, Policy, State
from stepstones.contracts.batch import Batch
from stepstones.networks import genes as layout
from stepstones.networks.policy import NetworkPolicy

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
    """A genome is a vector of weights.

    Where the variant breeds from the map this is CMA-MAE: it ranks by improvement to the map, and
    a strategy that has converged restarts from an elite.
    """

    phenotype_settings = ("layers",)

    def __init__(self, settings: CmaSettings, context: Context) -> None:
        super().__init__(settings, context)
        interface, variant = self.task.interface, context.variant
        self._illuminates = variant.map_share > 0
        if self._illuminates and variant.scorer.name != "objective":
            raise ValueError(
                f"algorithm cma_es cannot run variant {variant.name}: with a map it ranks by "
                f"improvement to the map, so the {variant.scorer.name} score would be ignored. "
                "Use me_os, or a variant that does not breed from the map"
            )
        if self.task.noisy and getattr(variant.map, "retest_share", None):
            raise ValueError(
                f"algorithm cma_es cannot run variant {variant.name}: its strategies need the "
                "whole population, so none can go to evaluating elites again. Use me_os"
            )
        sizes = [interface.inputs, *settings.layers, interface.outputs]
        self._template = layout.layered(sizes, "tanh", "tanh")
        if len(self._template) > MAX_WEIGHTS:
            raise ValueError(
                f"algorithm.layers={list(settings.layers)} makes {len(self._template):,} weights "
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
        self._origin = np.zeros(len(self._template))
        self._copies = 0  # Of `_origin`, in the first generation.

    @cached_property
    def _strategies(self) -> list[Any]:
        from ribs.emitters.opt import CMAEvolutionStrategy

        strategies = [
            CMAEvolutionStrategy(self.settings.sigma, len(self._origin), len(share), self.rng)
            for share in self._shares
        ]
        for strategy in strategies:
            strategy.reset(self._origin)
        return strategies

    def prepare(self) -> None:
        import_module("ribs")

    def ask(self, count: int, parents: Sequence[Floats]) -> list[Floats]:
        if count != self.context.population:
            raise ValueError("algorithm cma_es needs the whole population, so its map can't retest")
        genomes: list[Floats] = []
        for index, strategy in enumerate(self._strategies):
            if self._stopped[index]:
                strategy.reset(parents[index % len(parents)] if parents else strategy.mean)
            genomes += [row.clip(-layout.MAX_WEIGHT, layout.MAX_WEIGHT) for row in strategy.ask()]
        genomes[: self._copies] = [self._origin] * self._copies
        self._copies = 0
        return genomes

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        values = improvements if self._illuminates else scores
        for index, (strategy, share) in enumerate(zip(self._strategies, self._shares, strict=True)):
            ranking = np.argsort(-values[share], kind="stable")
            strategy.tell(ranking, values[share], len(share) // 2)
            self._stopped[index] = bool(strategy.check_stop(values[share][ranking]))

    def policy(self, genomes: Sequence[Floats]) -> Policy:
        interface = self.task.interface
        return NetworkPolicy(self._networks(genomes), interface.inputs, interface.outputs)

    def statistics(self) -> dict[str, float]:
        return {"sigma": float(np.mean([strategy.sigma for strategy in self._strategies]))}

    def adopt(self, genome: Floats, *, exact: bool) -> None:
        self._origin, self._copies = genome, self.context.population if exact else 1

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Floats:
        values = arrays["values"]
        if values.shape != (len(self._template),) or not (abs(values) <= layout.MAX_WEIGHT).all():
            raise ValueError(f"this network needs {len(self._template)} finite weights")
        return values.astype(np.float64)

    def distances(self, genomes: Sequence[Floats], others: Sequence[Floats]) -> Floats:
        from scipy.spatial.distance import cdist

        return np.asarray(cdist(genomes, others))

    def size(self, genome: Floats) -> int:
        return len(genome)

    def diagram(self, genome: Floats) -> Diagram:
        interface = self.task.interface
        return layout.diagram(self._networks([genome])[0], interface.inputs, interface.outputs)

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

    def _networks(self, genomes: Sequence[Floats]) -> list[layout.Genes]:
        networks = np.repeat(self._template[None], len(genomes), axis=0)
        networks[..., layout.VALUE] = genomes
        return list(networks)
