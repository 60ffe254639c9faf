"""pyribs' evolution strategies, with what it takes to save them."""

import operator
from typing import Any

import numpy as np

from stepstones.compiled import import_compiled
from stepstones.contracts import Floats, State

_SHARED = ("current_eval", "sigma", "mean", "pc", "ps")
_DECOMPOSITION = ("cov", "eigenbasis", "eigenvalues", "condition_number", "invsqrt", "updated_eval")
# Each strategy's class, and the attributes that hold all that it has learnt.
_KINDS = {
    "full": ("CMAEvolutionStrategy", (*_SHARED, *(f"cov.{name}" for name in _DECOMPOSITION))),
    "separable": ("SeparableCMAEvolutionStrategy", (*_SHARED, "cov.cov")),
    "openai": ("OpenAIEvolutionStrategy", [f"adam_opt._{name}" for name in ("theta", *"mvt")]),
}


class Strategy:
    """One normal distribution over genomes, from which `size` are drawn at a time.

    `options` go to pyribs' class.
    """

    def __init__(
        self,
        kind: str,
        origin: Floats,
        sigma: float,
        size: int,
        rng: np.random.Generator,
        **options: Any,
    ) -> None:
        name, self._attributes = _KINDS[kind]
        strategy_type = getattr(import_compiled("ribs.emitters.opt"), name)
        self._own = strategy_type(sigma, len(origin), size, rng, **options)
        self._adapts = kind != "openai"
        self.reset(origin)

    @property
    def mean(self) -> Floats:
        return np.array(self._own.mean if self._adapts else self._own.adam_opt.theta)

    @property
    def sigma(self) -> float:
        return float(self._own.sigma if self._adapts else self._own.sigma0)

    def reset(self, origin: Floats) -> None:
        self._own.reset(origin)

    def ask(self) -> Floats:
        """(size, weights)."""
        return np.asarray(self._own.ask())

    def tell(self, played: Floats, values: Floats) -> bool:
        """Learn from the genomes as they were played. Returns whether it has converged."""
        if np.ptp(played, axis=0).any() or self._adapts:  # Copies tell OpenAI-ES nothing.
            self._own._solutions, ranking = played, np.argsort(-values, kind="stable")
            with np.errstate(invalid="ignore"):  # It divides its step by its length.
                self._own.tell(ranking, values, len(values) // 2)
        return bool(self._own.check_stop(np.sort(values)[::-1]))

    def state(self) -> State:
        return {
            path.rpartition(".")[2]: operator.attrgetter(path)(self._own)
            for path in self._attributes
        }

    def restore(self, state: State) -> None:
        for path in self._attributes:
            owner, _, name = path.rpartition(".")
            setattr(getattr(self._own, owner) if owner else self._own, name, state[name])
