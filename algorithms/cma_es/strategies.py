"""pyribs' evolution strategies, with what it takes to save them."""

import contextlib
import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


@functools.cache
def _pyribs_class(name: str) -> Any:
    """Return a strategy's class, with a disk cache for the functions that it has numba compile.

    Without one, each process spends seconds on compiling them.
    """
    strategy_type = getattr(import_compiled("ribs.emitters.opt"), name)
    for member in vars(strategy_type):
        if enable_caching := getattr(getattr(strategy_type, member, None), "enable_caching", None):
            with contextlib.suppress(RuntimeError):  # No cache can be written.
                enable_caching()
    return strategy_type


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
        self._pyribs = _pyribs_class(name)(sigma, len(origin), size, rng, **options)
        self._adapts = kind != "openai"
        self.reset(origin)

    @property
    def mean(self) -> Floats:
        return np.array(self._pyribs.mean if self._adapts else self._pyribs.adam_opt.theta)

    @property
    def sigma(self) -> float:
        return float(self._pyribs.sigma if self._adapts else self._pyribs.sigma0)

    def reset(self, origin: Floats) -> None:
        self._pyribs.reset(origin)

    def keep_within(self, low: Floats, high: Floats) -> None:
        """Clip the mean. Only OpenAI-ES needs it, since the others average genomes as played."""
        if not self._adapts:
            self._pyribs.adam_opt._theta = self.mean.clip(low, high)

    def ask(self) -> Floats:
        """Draw (size, weights) genomes."""
        self._asked = np.asarray(self._pyribs.ask())
        return self._asked

    def tell(self, played: Floats, values: Floats) -> bool:
        """Learn from the ranks of the last genomes.

        Args:
            played: (size, weights): the genomes as they were played. They differ from those that
                `ask` gave where one was clipped, or where an adopted genome took its place.
            values: (size,): what to rank them by. Higher is better.

        Returns:
            Whether the distribution has converged, or all values are equal.
        """
        ranking = np.argsort(-values, kind="stable")
        if self._adapts:
            self._pyribs._solutions = played
            self._pyribs.tell(ranking, values, len(values) // 2)
        elif np.ptp(played, axis=0).any():  # Copies tell OpenAI-ES nothing.
            self._follow_gradient(played, ranking, values)
        # pyribs' own test for equal values has a tolerance in the objective's unit. It needs two
        # values, so it is given none.
        return bool(values.min() == values.max() or self._pyribs.check_stop(values[:0]))

    def _follow_gradient(self, played: Floats, ranking: NDArray[np.intp], values: Floats) -> None:
        """Take a step of OpenAI-ES, with each rank credited to the direction that was played."""
        strategy = self._pyribs
        strategy.mirror_sampling = np.array_equal(played, self._asked)
        if not strategy.mirror_sampling:
            # pyribs divides by the number of pairs if they are mirrored, and else by twice that.
            strategy.noise = 2 * (played - self.mean) / self.sigma
        with np.errstate(invalid="ignore", divide="ignore"):  # It divides its step by its length.
            strategy.tell(ranking, values, len(values) // 2)
        strategy.mirror_sampling = True

    def state(self) -> State:
        return {
            path.rpartition(".")[2]: operator.attrgetter(path)(self._pyribs)
            for path in self._attributes
        }

    def restore(self, state: State) -> None:
        for path in self._attributes:
            owner, _, name = path.rpartition(".")
            setattr(getattr(self._pyribs, owner) if owner else self._pyribs, name, state[name])
