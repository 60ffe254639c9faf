"""The evaluator that implements `racing` and `cutoff`, which save time steps in a search."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Batch, Encoding, Evaluator, Floats
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError

# For each heat: the share of the seeds played by its end, and the share of the genomes in it.
_HEATS = ((0.2, 1.0), (0.4, 1 / 3), (1.0, 1 / 9))
_ONE_HEAT = ((1.0, 1.0),)
# The columns of a genome's totals. Uncut episodes are those that ended before the cutoff.
_EPISODES, _UNCUT, _RETURN, _SUCCESSES, _MEASURES = range(5)


def search_evaluator(evaluator: Evaluator, settings: RunSettings) -> Evaluator:
    """Return the evaluator for a search's generations: `evaluator`, wrapped if the settings ask.

    Held-out tests use the unwrapped `evaluator`, and so play all their episodes in full.
    """
    if settings.racing and not (evaluator.task.noisy and settings.episodes > 1):
        raise UserError("racing=true needs a noisy task, and episodes of 2 or more")
    if settings.cutoff is not None:
        evaluator = evaluator.for_env(settings.env.shortened(settings.cutoff))
    elif not settings.racing:
        return evaluator
    return RacingEvaluator(evaluator, _HEATS if settings.racing else _ONE_HEAT, settings.cutoff)


class RacingEvaluator(Evaluator):
    """An evaluator that plays a generation in heats, and drops the worst genomes after each heat.

    Seeds differ in difficulty, so a mean over a few seeds cannot be compared with a mean over more.
    A dropped genome's objective is therefore placed below those of the genomes that continued, by
    as much as it trailed them on the seeds that both played. The objectives of the genomes in the
    last heat need no such adjustment.

    Args:
        inner: The evaluator that plays the episodes.
        heats: A pair for each heat: the share of the seeds that have been played by its end, and
            the share of the genomes that take part.
        cutoff: The number of time steps after which `inner` ends an episode, or None.
    """

    def __init__(
        self, inner: Evaluator, heats: Sequence[tuple[float, float]], cutoff: int | None
    ) -> None:
        super().__init__(inner.env, inner.task)
        self._inner, self._heats, self._cutoff = inner, heats, cutoff

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        return self._inner.play(encoding, genomes, seeds)

    def evaluate(
        self,
        encoding: Encoding[Any],
        genomes: Sequence[Any],
        seeds: NDArray[np.int64],
        first_id: int = 0,
    ) -> Batch:
        stops = [0, *(math.ceil(share * len(seeds)) for share, _ in self._heats)]
        totals = np.zeros((len(genomes), _MEASURES + len(self.task.measures)))
        running, eliminations = np.arange(len(genomes)), []
        for (start, stop), (_, share) in zip(itertools.pairwise(stops), self._heats, strict=True):
            ranked = running[np.argsort(-self._objectives(totals[running]), kind="stable")]
            running, dropped = np.split(ranked, [math.ceil(share * len(genomes))])
            running = np.sort(running)
            if len(dropped):
                eliminations.append((dropped, running, totals[running]))
            if start < stop:
                runners = [genomes[index] for index in running.tolist()]
                totals[running] += self._totals(encoding, runners, seeds[start:stop])

        objectives, successes = self._objectives(totals), _successes(totals)
        for dropped, ahead, totals_then in reversed(eliminations):
            objectives[dropped] = self._placed_below(
                objectives[dropped], self._objectives(totals_then).min(), objectives[ahead].min()
            )
            fall = max(_successes(totals_then).max() - successes[ahead].max(), 0)
            successes[dropped] = np.maximum(successes[dropped] - fall, 0)
        measures = totals[:, _MEASURES:] / totals[:, [_EPISODES]]
        ids, behaviours = first_id + np.arange(len(genomes)), self.task.behaviours(measures)
        return Batch(list(genomes), ids, objectives, successes, measures, behaviours)

    def _totals(
        self, encoding: Encoding[Any], genomes: list[Any], seeds: NDArray[np.int64]
    ) -> Floats:
        """Play the episodes, and return a row of totals for each genome."""
        played = self.play(encoding, genomes, seeds)
        batch = self.batch_of(genomes, played)
        uncut = (played.ticks < (self._cutoff or math.inf)).sum(axis=1)
        means = np.column_stack([batch.objectives, batch.successes, batch.measures])
        return np.column_stack([np.full(len(genomes), len(seeds)), uncut, means * len(seeds)])

    def _objectives(self, totals: Floats) -> Floats:
        """Return each genome's total return, divided by its number of uncut episodes.

        Without a cutoff, that is the mean return. With one, it is the maximum-likelihood estimate
        of the mean of whole episodes, assuming that an episode is equally likely to end at every
        step. That estimate is raised to the task's floor if it lies below.
        """
        objectives = totals[:, _RETURN] / np.maximum(totals[:, _UNCUT], 1)
        if self._cutoff is None or self.task.floor is None:
            return np.asarray(objectives)
        return np.asarray(np.maximum(objectives, self.task.floor))

    def _placed_below(self, objectives: Floats, rival_then: float, rival_now: float) -> Floats:
        """Return the objectives of dropped genomes, adjusted to stay below those that continued.

        The rival is the worst genome that continued: `rival_then` is its objective at the time of
        the drop, and `rival_now` the worst final one. A dropped genome keeps its distance below the
        rival. If the task has a floor and no value lies under it, the genome instead keeps its
        fraction of the rival's height above the floor, so that it cannot be moved under the floor.
        """
        floor = self.task.floor
        if floor is None or min(objectives.min(), rival_now) < floor:
            return np.asarray(rival_now - (rival_then - objectives))
        shares = (objectives - floor) / ((rival_then - floor) or 1)
        return np.asarray(np.minimum(floor + shares * (rival_now - floor), rival_now))


def _successes(totals: Floats) -> Floats:
    return np.asarray(totals[:, _SUCCESSES] / totals[:, _EPISODES])
