"""Scores a run's results on episodes that the search never played.

The best of thousands of noisy evaluations is mostly luck. So the champion is chosen on fresh
episodes, and then tested on further ones. Every elite is evaluated again and refiled, which gives
the corrected map of Flageat & Cully (2023). The members of a Pareto front are evaluated again too.
"""

import contextlib
import dataclasses
from typing import Any, NamedTuple

import numpy as np

from stepstones.contracts import Batch, Task
from stepstones.envs.compiled.controller import Played
from stepstones.search import checks
from stepstones.search.evaluators.local import local_evaluator
from stepstones.search.front import Front
from stepstones.search.loop import Loop
from stepstones.search.probes import Probes
from stepstones.search.seeds import episode_seeds

_FRESH_EPISODES = 3


class Score(NamedTuple):
    """The results of one policy over some episodes.

    Attributes:
        objective: The mean return.
        se: The standard error of that mean.
        episodes: The number of episodes.
        success: The share of them that succeeded.
        measures: The mean of each measure, by name.
    """

    objective: float
    se: float
    episodes: int
    success: float
    measures: dict[str, float]


def score(played: Played, task: Task) -> Score:
    """Return the `Score` of episodes that one genome has played."""
    returns = played.returns[0]
    error = returns.std(ddof=1) / np.sqrt(len(returns)) if np.ptp(returns) else 0.0
    means = [np.ravel(played.measures[name][0].mean(axis=0)) for name in task.measure_sizes]
    measures = dict(zip(task.measures, np.concatenate([[], *means]).tolist(), strict=True))
    success = float(played.successes.mean())
    return Score(float(returns.mean()), float(error), len(returns), success, measures)


def choose_champion(loop: Loop) -> tuple[Batch, Score]:
    """Return the champion and its held-out score.

    The champion is a batch of one genome, with the results that it had in the search.
    """
    settings, candidates = loop.settings, loop.best
    if loop.task.noisy:
        if loop.map is not None and (contenders := loop.map.contenders()) is not None:
            checks.batch(contenders, f"map {loop.map.settings.name}", "contenders()")
            rows = range(len(contenders))[: settings.holdout.candidates]
            candidates = contenders.take(rows) if rows else candidates
        candidates += loop.leaders(loop.latest)
        candidates = candidates.take(np.unique(candidates.ids, return_index=True)[1])
        candidates += _recommended(loop)
        again = _evaluated_again(loop, candidates, "selection", settings.holdout.selection_episodes)
        candidates = candidates.take(np.flatnonzero(again.ids == loop.leaders(again).ids[0]))
    episodes = settings.holdout.test_episodes if loop.task.noisy else 1
    seeds = episode_seeds(settings.seed, "test", episodes)
    played = loop.evaluator.play(loop.algorithm, candidates.genomes, seeds)
    return candidates, score(played, loop.task)


def doubt_on_fresh_instances(loop: Loop, genome: Any) -> str | None:
    """Return a warning if the champion plays differently on a new instance of the environment.

    That happens when a wrapper keeps statistics from one episode to the next. If new instances
    also differ from each other, the environment is merely random, the held-out mean is valid, and
    this returns None. It closes the loop's evaluator, since some environments allow only one
    instance at a time.
    """
    env, encoding = loop.settings.env, loop.algorithm
    seeds = episode_seeds(loop.settings.seed, "test", _FRESH_EPISODES if loop.task.noisy else 1)
    used = Probes(encoding.pack([genome]), seeds).played(loop.evaluator, encoding)
    loop.evaluator.close()

    def on_new_instances() -> Probes:
        with contextlib.closing(local_evaluator(env, loop.evaluator.task)) as evaluator:
            return used.played(evaluator, encoding)

    fresh = on_new_instances()
    difference = used.difference(fresh, "on a used instance", "on a new one")
    if difference is None or fresh.difference(on_new_instances()):
        return None
    return (
        f"the champion will not get its held-out score on a new instance of env {env.label}: "
        f"{difference}. Something carries over between episodes, as the statistics of "
        "NormalizeObservation do. Remove that, or freeze it"
    )


def corrected_elites(loop: Loop) -> Batch:
    """Evaluate the map's elites on fresh episodes, and return the best that falls in each cell."""
    assert loop.map is not None
    elites = loop.parts.elites()
    if not len(elites):
        return elites
    again = _evaluated_again(loop, elites, "correction", loop.settings.holdout.map_episodes)
    again = loop.parts.described(again.take(np.argsort(-again.objectives, kind="stable")))
    return again.take(np.unique(checks.cells(loop.map, again), return_index=True)[1])


def tested_front(loop: Loop, champion: Batch) -> Front:
    """Return the run's Pareto front.

    On a noisy task, its members and the champion are first evaluated on fresh episodes, and a new
    front is built from those results.
    """
    assert loop.front is not None
    if not loop.task.noisy:
        return loop.front
    members, front = loop.front.members + champion, Front(loop.algorithm)
    front.add(_evaluated_again(loop, members, "correction", loop.settings.holdout.map_episodes))
    return front


def _recommended(loop: Loop) -> Batch:
    """Return the algorithm's `recommendations()` as a batch, with new ids and all results 0."""
    offered, source = loop.algorithm.recommendations(), f"algorithm {loop.settings.algorithm.name}"
    genomes = checks.genomes(offered, range(1001), source, "recommendations()")
    shapes = (), (), loop.best.measures.shape[1:], loop.best.behaviours.shape[1:]
    ids = loop.evaluations + np.arange(len(genomes))
    return Batch(genomes, ids, *(np.zeros((len(genomes), *shape)) for shape in shapes))  # type: ignore[arg-type]


def _evaluated_again(loop: Loop, batch: Batch, stream: str, episodes: int) -> Batch:
    """Return the batch evaluated again on seeds of this `stream`, with the same ids and parents."""
    seeds = episode_seeds(loop.settings.seed, stream, episodes)
    size = max(loop.settings.population, loop.settings.holdout.candidates * 2)  # It fits in memory.
    pieces = (batch.genomes[at : at + size] for at in range(0, len(batch), size))
    first, *others = (loop.evaluator.evaluate(loop.algorithm, each, seeds) for each in pieces)
    again = sum(others, first)
    return dataclasses.replace(again, ids=batch.ids, parents=batch.parents)
