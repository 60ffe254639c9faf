"""Algorithms that run evolution strategies on a fixed network's weights, or on a plain vector."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from stepstones.algorithms.cma_es import CmaSettings, SharedSettings, StrategySettings
from stepstones.algorithms.cma_es.shared_network import SharedNetwork
from stepstones.algorithms.cma_es.strategies import Strategy
from stepstones.algorithms.weights.encoding import WeightVector
from stepstones.compiled import import_compiled
from stepstones.contracts import Algorithm, Batch, Context, EliteMap, Floats, Scorer, State
from stepstones.errors import UserError

# A full covariance needs memory in the square of the number of weights, and time in its cube.
MAX_WEIGHTS = 3000
_SMALLEST_BATCH = 4

SettingsT = TypeVar("SettingsT", bound=StrategySettings)


class Strategies(Algorithm[SettingsT]):
    """An algorithm that divides the population among one or more evolution strategies.

    Each strategy adapts a normal distribution over genomes. It ranks genomes by their scores, and
    restarts from its mean once it has converged. If the variant breeds from the map, the algorithm
    is CMA-MAE instead: it ranks by improvement to the map, and restarts from an elite.
    """

    report_terms: ClassVar = {
        "sigma": "The step size: the scale of the distribution that genomes are drawn from, as a "
        "mean over the strategies.",
    }

    def __init__(self, settings: SettingsT, context: Context) -> None:
        super().__init__(settings, context)
        self._is_cma_mae, population = context.variant.map_share > 0, context.population
        if settings.strategy == "full" and self.encoding.length > MAX_WEIGHTS:
            raise ValueError(
                f"a genome here has {self.encoding.length:,} numbers, and {settings.name} takes at "
                f"most {MAX_WEIGHTS:,}. Set algorithm.strategy=separable or openai"
            )
        emitters = settings.emitters or max(1, self._is_cma_mae * population // 50)
        if population < _SMALLEST_BATCH * emitters:
            raise ValueError(
                f"population={population} is too small for {settings.name}, which needs "
                f"{_SMALLEST_BATCH} genomes for each of its {emitters} emitters"
            )
        self._rows = np.array_split(np.arange(population), emitters)  # Each strategy's genomes.
        if settings.strategy == "openai":
            if population % 2:
                raise ValueError(
                    f"OpenAI-ES draws genomes in pairs: population={population} is odd"
                )
            pairs = np.array_split(np.arange(population).reshape(-1, 2), emitters)
            self._rows = [rows.ravel() for rows in pairs]
        self._stopped = [False] * emitters
        self._origin = self.encoding.centre
        self._copies = 0  # How many genomes of the first generation are copies of `_origin`.

    @cached_property
    def _strategies(self) -> list[Strategy]:
        kind, sigma = self.settings.strategy, self.settings.sigma
        options = {"lr": self.settings.learning_rate} if kind == "openai" else {}
        return [
            Strategy(kind, self._origin, sigma, len(rows), self.rng, **options)
            for rows in self._rows
        ]

    def meet(self, scorer: Scorer[Any], elite_map: EliteMap[Any] | None) -> None:
        name, variant = self.settings.name, self.context.variant
        if self._is_cma_mae and not scorer.is_objective:
            raise ValueError(
                f"algorithm {name} cannot run variant {variant.name}: with a map it ranks by "
                f"improvement to the map, so the {variant.scorer.name} score would be ignored. "
                "Select by the objective, or do not breed from the map"
            )
        if elite_map is not None and elite_map.most_retests:
            raise ValueError(
                f"algorithm {name} cannot run variant {variant.name}: its strategies need the "
                "whole population, so none can go to evaluating elites again"
            )

    def prepare(self) -> None:
        import_compiled("ribs")

    def ask(self, count: int, parents: Sequence[Floats]) -> list[Floats]:
        if count != self.context.population:
            name = self.settings.name
            raise UserError(f"algorithm {name} needs the whole population, so its map can't retest")
        genomes: list[Floats] = []
        for index, strategy in enumerate(self._strategies):
            if self._stopped[index]:
                strategy.reset(parents[index % len(parents)] if parents else strategy.mean)
            genomes += self.encoding.genomes(strategy.ask())
        genomes[: self._copies] = [self._origin] * self._copies
        self._copies = 0
        return genomes

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        values = improvements if self._is_cma_mae else scores
        for index, (strategy, rows) in enumerate(zip(self._strategies, self._rows, strict=True)):
            played = np.array(batch.genomes[rows[0] : rows[-1] + 1])
            self._stopped[index] = strategy.tell(played, values[rows])
            strategy.keep_within(self.encoding.low, self.encoding.high)

    def statistics(self) -> dict[str, float]:
        return {"sigma": float(np.mean([strategy.sigma for strategy in self._strategies]))}

    def adopt(self, genome: Floats, *, exact: bool) -> None:
        self._origin, self._copies = genome, self.context.population if exact else 1

    def state(self) -> State:
        return {"strategies": [each.state() for each in self._strategies], "stopped": self._stopped}

    def restore(self, state: State) -> None:
        self._stopped, self._copies = state["stopped"], 0
        for strategy, saved in zip(self._strategies, state["strategies"], strict=True):
            strategy.restore(saved)


class CmaEs(Strategies[CmaSettings]):
    """The algorithm `cma_es`, which searches a fully connected network or a plain vector."""

    encoding_type = WeightVector

    def recommendations(self) -> list[Floats]:
        # `full` proposes no mean, so that it chooses the same champions as release 0.1.0.
        is_full = self.settings.strategy == "full"
        return [] if is_full else [strategy.mean for strategy in self._strategies]


class SharedCmaEs(Strategies[SharedSettings]):
    """The algorithm `cma_es_shared`, which searches the weights of a `SharedNetwork`.

    It proposes a running average of each strategy's mean as a candidate for champion. Under noise
    the mean wanders around the optimum, and its average lies nearer (Polyak & Juditsky 1992).
    """

    report_terms: ClassVar = {
        "Shared network": "A shared network scores every action of one kind, such as every pass. "
        "Its inputs and output are named here as for the first of those.",
    }
    encoding_type = SharedNetwork

    def __init__(self, settings: SharedSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._averages, self._steps = np.zeros((len(self._rows), len(self._origin))), 0

    def tell(self, batch: Batch, scores: Floats, improvements: Floats) -> None:
        super().tell(batch, scores, improvements)
        self._steps += 1
        means = np.array([strategy.mean for strategy in self._strategies])
        share = min(1.0, 1 / (self.settings.averaging * self._steps + 1e-9))
        self._averages = self._averages + share * (means - self._averages)

    def recommendations(self) -> list[Floats]:
        return list(self._averages)

    def state(self) -> State:
        return super().state() | {"averages": self._averages, "steps": self._steps}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._averages, self._steps = state["averages"], state["steps"]
