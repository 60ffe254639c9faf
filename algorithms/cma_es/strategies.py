"""A wrapper that gives pyribs' evolution strategies one interface, and can save their state."""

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
# For each kind of strategy: its pyribs class, and the attributes that a checkpoint must store.
_KINDS = {
    "full": ("CMAEvolutionStrategy", (*_SHARED, *(f"cov.{name}" for name in _DECOMPOSITION))),
    "separable": ("SeparableCMAEvolutionStrategy", (*_SHARED, "cov.cov")),
    "openai": ("OpenAIEvolutionStrategy", [f"adam_opt._{name}" for name in ("theta", *"mvt")]),
}


@functools.cache
def _pyribs_class(name: str) -> Any:
    """Import a pyribs strategy class, and turn on numba's disk cache for its compiled functions.

    Without the cache, every process would spend seconds compiling them.
    """
    strategy_type = getattr(import_compiled("ribs.emitters.opt"), name)
    for member in vars(strategy_type):
        if enable_caching := getattr(getattr(strategy_type, member, None), "enable_caching", None):
            with contextlib.suppress(RuntimeError):  # No cache can be written.
                enable_caching()
    return strategy_type


class Strategy:
    """One evolution strategy: a normal distribution over genomes that learns from their ranks.

    Args:
        kind: "full", "separable" or "openai".
        origin: The initial mean, of shape (weights,).
        sigma: The initial step size.
        size: The number of genomes that `ask` draws.
        rng: The generator that genomes are drawn with.
        **options: Further arguments for the pyribs class.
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
        self._is_cma = kind != "openai"
        self.reset(origin)

    @property
    def mean(self) -> Floats:
        return np.array(self._pyribs.mean if self._is_cma else self._pyribs.adam_opt.theta)

    @property
    def sigma(self) -> float:
        return float(self._pyribs.sigma if self._is_cma else self._pyribs.sigma0)

    def reset(self, origin: Floats) -> None:
        """Discard what was learnt, and restart with `origin` as the mean."""
        self._pyribs.reset(origin)

    def keep_within(self, low: Floats, high: Floats) -> None:
        """Clip the mean of OpenAI-ES to the bounds.

        The mean of CMA-ES needs no clipping, since it is an average of clipped genomes.
        """
        if not self._is_cma:
            self._pyribs.adam_opt._theta = self.mean.clip(low, high)

    def ask(self) -> Floats:
        """Draw a batch of genomes, as an array of shape (size, weights)."""
        self._asked = np.asarray(self._pyribs.ask())
        return self._asked

    def tell(self, played: Floats, values: Floats) -> bool:
        """Update the distribution from the ranks of the genomes of the last `ask`.

        Args:
            played: (size, weights): the genomes as they were evaluated. A row differs from what
                `ask` returned if it was clipped, or replaced by the genome of `init_from`.
            values: (size,): the values to rank them by. Higher is better.

        Returns:
            True if the strategy should restart, because it has converged or all values are equal.
        """
        ranking = np.argsort(-values, kind="stable")
        if self._is_cma:
            self._pyribs._solutions = played
            self._pyribs.tell(ranking, values, len(values) // 2)
        elif np.ptp(played, axis=0).any():  # Identical genomes give no gradient.
            self._follow_gradient(played, ranking, values)
        # pyribs' test for equal values has a fixed tolerance, so it would depend on the objective's
        # unit. Passing no values turns that test off, and leaves its other tests of convergence.
        return bool(values.min() == values.max() or self._pyribs.check_stop(values[:0]))

    def _follow_gradient(self, played: Floats, ranking: NDArray[np.intp], values: Floats) -> None:
        """Take one step of OpenAI-ES, using the genomes as evaluated and not as they were drawn."""
        strategy = self._pyribs
        strategy.mirror_sampling = np.array_equal(played, self._asked)
        if not strategy.mirror_sampling:
            # pyribs divides the gradient by the number of pairs if samples are mirrored, and
            # otherwise by the number of genomes. The factor 2 keeps its scale the same.
            strategy.noise = 2 * (played - self.mean) / self.sigma
        # pyribs divides the step's length by that of the mean, which may be 0.
        with np.errstate(invalid="ignore", divide="ignore"):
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
