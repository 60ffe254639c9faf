"""The evaluator for a task whose genomes are plain vectors."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Encoding, Environment, Evaluator, Floats, Task
from stepstones.contracts.encoding import vectors_of
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError


@runtime_checkable
class ScoresVectors(Protocol):
    """An environment that scores plain vectors, as one whose task has `bounds` must."""

    def score(self, vectors: Floats, seed: int) -> Played:
        """Return a row of results for each of (genomes, size) vectors. It may modify `vectors`."""


class VectorEvaluator(Evaluator):
    """An evaluator that has the environment score all genomes in one call for each seed."""

    def __init__(self, env: Environment, task: Task) -> None:
        super().__init__(env, task)
        if not isinstance(env, ScoresVectors):
            raise UserError(
                f"the task of env {env.label} has bounds, as only a stepstones.VectorProblem's may"
            )
        self._score = env.score

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        vectors = vectors_of(encoding, genomes)
        calls = [self._score(vectors.copy(), seed) for seed in seeds[:-1].tolist()]
        calls.append(self._score(vectors, int(seeds[-1])))
        returns, successes, ticks, measures, cautions = zip(*calls, strict=True)
        return Played(
            np.stack(returns, axis=1),
            np.stack(successes, axis=1),
            np.stack(ticks, axis=1),
            {name: np.stack([each[name] for each in measures], axis=1) for name in measures[0]},
            cautions[0],
        )
