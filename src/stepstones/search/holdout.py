"""Scores that survive a re-test.

The best of thousands of noisy evaluations is mostly luck. So the champion is chosen on fresh
episodes and tested on others, and every elite is evaluated again and filed anew (the corrected map
of Flageat & Cully 2023).
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from stepstones.contracts import EliteMap, Policy
from stepstones.contracts.batch import Batch
from stepstones.search.evaluation import Evaluator, episode_seeds
from stepstones.search.loop import Search


class Score(NamedTuple):
    """One policy's mean return, its standard error, its share of successes and its measures."""

    objective: float
    se: float
    episodes: int
    success: float
    measures: dict[str, float]


def score(evaluator: Evaluator, policy: Policy, seeds: Any, author: str) -> Score:
    played = evaluator.play(policy, 1, seeds, author)
    returns = played.returns[0]
    error = returns.std(ddof=1) / np.sqrt(len(returns)) if np.ptp(returns) else 0.0
    measures = {name: float(values.mean()) for name, values in played.measures.items()}
    success = float(played.successes.mean())
    return Score(float(returns.mean()), float(error), len(returns), success, measures)


def choose_champion(search: Search) -> tuple[Batch, Score]:
    """The champion, as a batch of one with its search results, and its held-out score."""
    settings, candidates = search.settings, search.best
    if search.task.noisy:
        if search.map and (contenders := search.map.contenders()):
            candidates = contenders.take(range(len(contenders))[: settings.holdout.candidates])
        candidates += search.leaders(search.latest)
        candidates = candidates.take(np.unique(candidates.ids, return_index=True)[1])
        again = _again(search, candidates, "selection", settings.holdout.selection_episodes)
        candidates = candidates.take(np.flatnonzero(again.ids == search.leaders(again).ids[0]))
    episodes = settings.holdout.test_episodes if search.task.noisy else 1
    seeds = episode_seeds(settings.seed, "test", episodes)
    policy = search.algorithm.policy(candidates.genomes)
    return candidates, score(search.evaluator, policy, seeds, settings.algorithm.name)


def corrected_elites(search: Search, elite_map: EliteMap[Any]) -> Batch:
    """The map's elites by their results on fresh episodes: the best one in each cell."""
    again = _again(search, elite_map.elites(), "correction", search.settings.holdout.map_episodes)
    again = again.take(np.argsort(-again.objectives, kind="stable"))
    return again.take(np.unique(elite_map.cells(again), return_index=True)[1])


def _again(search: Search, batch: Batch, stream: str, episodes: int) -> Batch:
    seeds = episode_seeds(search.settings.seed, stream, episodes)
    again = search.evaluator.evaluate(search.algorithm, batch.genomes, seeds)
    return dataclasses.replace(again, ids=batch.ids)
