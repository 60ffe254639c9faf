"""The jobs that play a league's teams against each other, and fill the table "matches"."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Environment, Interface, Policy
from stepstones.runs.champion import read_champion
from stepstones.runs.retest import retest, retest_seeds
from stepstones.search import holdout
from stepstones.search.evaluators.local import SteppedEvaluator, local_evaluator, task_of
from stepstones.sweeps.job import Rows


class Match(NamedTuple):
    """A match to be played: one team against one opponent.

    Attributes:
        labels: The first columns of the match's row.
        champion: The run folder of the team that is scored, or None for the fixed policy.
        env: The game, with that team's side under `control` and the other as `opponent`.
    """

    labels: dict[str, Any]
    champion: Path | None
    env: Environment


class _FixedPolicy(Policy):
    """A policy that acts by the function `choose`, or at random if that is None."""

    def __init__(
        self, choose: Callable[[Any], Any] | None, interface: Interface, seed: int
    ) -> None:
        self._choose, self._interface, self._rng = choose, interface, np.random.default_rng(seed)

    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        if self._choose is None:
            return self._rng.uniform(-1, 1, (len(observations), self._interface.outputs))
        return self._interface.action.outputs(self._choose(observations))


def _fixed_score(name: str, env: Environment, episodes: int, seed: int) -> holdout.Score:
    """Return the score of the game's fixed policy over fresh episodes."""
    task = task_of(env)
    policy = _FixedPolicy(env.baselines(seed).get(name), task.interface, seed)
    with contextlib.closing(local_evaluator(env, task)) as evaluator:
        assert isinstance(evaluator, SteppedEvaluator), "a game of two sides can be stepped"
        played = evaluator.play_policy(policy, 1, retest_seeds(seed, episodes), name)
    return holdout.score(played, task)


def play(matches: Sequence[Match], fixed: str, episodes: int, seed: int) -> Rows:
    """Play some matches.

    Args:
        matches: The matches to play.
        fixed: The name of the game's fixed policy.
        episodes: How many episodes each match has. No run has played them.
        seed: Picks the episodes, as in `stepstones evaluate --seed`.

    Returns:
        The table "matches", with each scored team's mean return and its standard error.
    """
    rows = []
    for labels, champion, env in matches:
        if champion is None:
            score = _fixed_score(fixed, env, episodes, seed)
        else:
            score = retest(read_champion(champion), env, episodes, seed)
        rows.append(labels | {"score": round(score.objective, 3), "se": round(score.se, 3)})
    return {"matches": rows}
